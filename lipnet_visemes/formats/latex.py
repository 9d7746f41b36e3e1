"""Tables for papers. They need the `booktabs` package."""

from collections.abc import Sequence

_PLAIN = {mark: f"\\{mark}" for mark in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, this or a star would belong to the line break before it
    "*": "{*}",
    "\n": " ",
    "\r": " ",
    "±": r"$\pm$",
}


def escape(text: str) -> str:
    return text.translate(str.maketrans(_PLAIN))


def tabular(rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
    """The first row is the header. `numeric` columns are set to the right."""
    header, *body = (" & ".join(map(escape, row)) + r" \\" for row in rows)
    columns = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    lines = (
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    )
    return "\n".join(lines) + "\n"
