"""Tables for papers. They need the `booktabs` package, and those in the IPA need `tipa` too."""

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
_TIPA = {  # the letters of the IPA that text fonts lack
    pair[0]: rf"\textipa{{{pair[1:]}}}"
    for pair in (
        r"ɑA ɒ6 ɐ5 ʌ2 ə@ ɛE ɜ3 ɝ\textrhookrevepsilon ɚ\textrhookschwa ɪI ɨ1 ɔO ʊU ʉ0 ɯW ʏY ɵ8 "  # noqa: RUF001
        r"ɡg ðD θT ʃS ʒZ ŋN ɲ\textltailn ɱM ɹ\*r ɾR ʁK ʎL ɫ\textltilde ɣG βB χX ʔP ɥ4 ʤdZ ʧtS ː: ˈ\textprimstress "  # noqa: RUF001
        r"ˌ\textsecstress"
    ).split()
}


def escape(text: str, is_ipa: bool = False) -> str:
    return text.translate(str.maketrans(_PLAIN | _TIPA if is_ipa else _PLAIN))


def tabular(rows: Sequence[Sequence[str]], numeric: Sequence[bool], ipa: Sequence[int] = ()) -> str:
    """The first row is the header. `numeric` columns are set to the right, and those in `ipa` are in the IPA."""
    header, *body = (" & ".join(escape(text, n in ipa) for n, text in enumerate(row)) + r" \\" for row in rows)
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
