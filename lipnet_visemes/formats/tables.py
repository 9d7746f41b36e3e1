"""CSV files, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.text import read_text

Row = tuple[int, list[str]]

# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe, which reading removes.
_FORMULA = re.compile(r"'*[=+\-@]")


def _cell(text: str) -> str:
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _split(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [_cell(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    return [(number, cells) for number, cells in rows if any(cells)]


def read_rows(path: Path) -> list[Row]:
    """The rows that are not blank, each with its line number. Commas, semicolons or tabs may separate the cells."""
    text = read_text(path)
    opening = text[:20_000]
    delimiter = max(",;\t", key=lambda mark: sum(len(cells) > 1 for _, cells in _split(path, opening, mark)))
    return _split(path, text, delimiter)


def find_header(rows: Sequence[Row], columns: Sequence[str]) -> int | None:
    """The index of the first row that names all the columns. Titles may stand above it."""
    return next((i for i, (_, cells) in enumerate(rows) if set(columns) <= {c.lower() for c in cells}), None)


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """The records under a header that has `columns`, keyed in lower case, each with its line number."""
    rows = read_rows(path)
    at = find_header(rows, columns)
    if at is None:
        raise InputError(f"{path}: needs a header row with the columns {', '.join(columns)}")
    header = [cell.lower() for cell in rows[at][1]]
    for name in filter(None, header):
        if header.count(name) > 1:
            raise InputError(f"{path}, line {rows[at][0]}: the column {name!r} occurs twice")
    records = []
    for number, cells in rows[at + 1 :]:
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {number}: has more cells than the header; quote any cell with a comma")
        if [cell.lower() for cell in cells] != header:
            records.append((number, dict(zip(header, cells + [""] * len(header), strict=False))))
    return records


def format_rows(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in rows)
    return buffer.getvalue()
