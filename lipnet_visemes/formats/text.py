"""The one place where users' text files are opened."""

import json
from pathlib import Path
from typing import Any

from lipnet_visemes.errors import InputError, complain, listing, unreadable
from lipnet_visemes.formats.workbooks import ZIP_SIGNATURE, read_workbook

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error


def is_workbook(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte-order mark. A workbook of one sheet is read as its cells between tabs."""
    content = read_bytes(path)
    if content.startswith(_OLD_WORKBOOK):
        raise InputError(f"{path}: is an .xls workbook, or has a password; save it as .xlsx or CSV UTF-8")
    if content.startswith(ZIP_SIGNATURE):
        if len(sheets := read_workbook(path, content)) > 1:
            raise InputError(f"{path}: has the sheets {listing(sheets)}; keep only the one that is meant")
        lines = {number: "\t".join(cells) for rows in sheets.values() for number, cells in rows}
        return "".join(lines.get(number + 1, "") + "\n" for number in range(max(lines, default=0)))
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


def parse_json(path: Path, text: str) -> Any:
    """JSON that a user wrote, in which a repeated key would silently hide the one before."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for key, value in pairs:
            if record.setdefault(key, value) != value:
                raise ValueError(f"{key!r} occurs twice")
        return record

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from error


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
    stats = [file.stat() for file in ([path, *path.iterdir()] if path.is_dir() else [path])]
    size = sum(stat.st_size for stat in stats)
    return stats[0].st_ino, size, sum(stat.st_mtime_ns + stat.st_ctime_ns for stat in stats)
