"""The one place where users' text files are opened."""

from pathlib import Path

from lipnet_visemes.errors import InputError, unreadable


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte-order mark."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text (at byte {error.start}); save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text (it has zero bytes); save it as UTF-8")
    return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    stripped = (line.strip() for line in read_text(path).splitlines())
    return [(number, line) for number, line in enumerate(stripped, 1) if line]


def read_keyed(path: Path) -> dict[str, str]:
    """Read lines of `id rest of the line`, as Kaldi writes them."""
    table: dict[str, str] = {}
    for number, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in table:
            raise InputError(f"{path}, line {number}: the id {key!r} occurs twice")
        table[key] = "".join(rest)
    return table
