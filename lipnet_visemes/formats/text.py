"""The one place where users' text files are opened."""

from pathlib import Path

from lipnet_visemes.errors import InputError, complain, unreadable


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte-order mark."""
    if (content := read_bytes(path)).startswith(b"PK\3\4"):
        raise InputError(f"{path}: is a workbook or an archive; save it as CSV UTF-8")
    try:
        text = content.decode("utf-8-sig")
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
            complain(f"{path}, line {number}: the id {key!r} occurs twice")
        table.setdefault(key, "".join(rest))
    return table


def stamp(path: Path) -> tuple[int, ...]:
    """What changes whenever a file does, or the files in a folder."""
    found = [own.stat() for own in ([path, *path.iterdir()] if path.is_dir() else [path])]
    return found[0].st_ino, sum(own.st_size for own in found), sum(own.st_mtime_ns + own.st_ctime_ns for own in found)
