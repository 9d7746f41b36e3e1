"""CSV files, as spreadsheets save and open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from lipnet_visemes.errors import InputError, complain
from lipnet_visemes.formats.text import read_text

Row = tuple[int, list[str]]

_FIRST_LINES, _LONGEST_LINE = 100, 10_000

# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe, which reading removes.
_FORMULA = re.compile(r"'*[=+\-@]")


def _cell(text: str) -> str:
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _opening(text: str) -> tuple[str, list[list[str]]]:
    """The delimiter that splits the most of the first lines, and those lines' cells."""
    lines = [line[:_LONGEST_LINE] for line in text[: _FIRST_LINES * _LONGEST_LINE].splitlines()[:_FIRST_LINES]]
    splits = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines] for mark in ",;\t"
    }
    return max(splits.items(), key=lambda item: sum(len(cells) > 1 for cells in item[1]))


def delimiter(path: Path) -> str:
    return _opening(read_text(path))[0]


def _names(cells: Sequence[str], columns: Sequence[str]) -> bool:
    return set(columns) <= {cell.strip().lower() for cell in cells}


def has_header(path: Path, columns: Sequence[str]) -> bool:
    return any(_names(cells, columns) for cells in _opening(read_text(path))[1])


def read_rows(path: Path) -> list[Row]:
    """The rows that are not blank, each with its line number. Commas, semicolons or tabs may separate the cells."""
    text = read_text(path)
    lines = (line.rstrip(" \r\n") + "\n" for line in io.StringIO(text, newline=""))
    reader = csv.reader(lines, delimiter=_opening(text)[0], skipinitialspace=True, strict=True)
    rows, number = [], 1
    try:
        for cells in reader:
            rows.append((number, [_cell(cell) for cell in cells]))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: a quotation mark is never closed, or is misplaced") from error
    return [(number, cells) for number, cells in rows if any(cells)]


def read_table(
    path: Path, columns: Sequence[str], keep_case: re.Pattern[str] | None = None
) -> list[tuple[int, dict[str, str]]]:
    """The records under a header that has `columns`, keyed in lower case, each with its line number.

    Names that match `keep_case` stay as they are.
    """
    rows = read_rows(path)
    at = next((n for n, (_, cells) in enumerate(rows) if _names(cells, columns)), None)  # titles may stand above it
    if at is None:
        raise InputError(f"{path}: needs a header row with the columns {', '.join(columns)}")
    header = [cell if keep_case and keep_case.fullmatch(cell) else cell.lower() for cell in rows[at][1]]
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"{path}, line {rows[at][0]}: the column {name!r} occurs twice")
    records = []
    for number, cells in rows[at + 1 :]:
        if any(cells[len(header) :]):
            complain(f"{path}, line {number}: has more cells than the header; quote any cell with a comma")
        elif [cell.lower() for cell in cells] != header:
            records.append((number, dict(zip(header, cells + [""] * len(header), strict=False))))
    return records


def format_rows(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in rows)
    return buffer.getvalue()
