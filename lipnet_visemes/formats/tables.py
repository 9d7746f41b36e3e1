"""Tables: CSV as spreadsheets save and open it, Markdown, and workbooks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from lipnet_visemes.errors import InputError, complain, listing
from lipnet_visemes.formats.text import is_workbook, read_bytes, read_text
from lipnet_visemes.formats.workbooks import Row, read_workbook

Parsed = TypeVar("Parsed")

_FIRST_LINES, _LONGEST_LINE = 100, 10_000
_DELIMITERS = "\t;,|"  # of two that split as many lines, the first wins
_RULER = re.compile(r"[ |:+=-]*[-=]{2}[ |:+=-]*")  # under the header of a Markdown table

# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe, which reading removes.
_FORMULA = re.compile(r"'*[=+\-@]")


def _cell(text: str) -> str:
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _opening(text: str) -> tuple[str, list[list[str]]]:
    """The delimiter that splits the most of the first lines, and those lines' cells."""
    lines = [line[:_LONGEST_LINE] for line in text[: _FIRST_LINES * _LONGEST_LINE].splitlines()[:_FIRST_LINES]]
    splits = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines]
        for mark in _DELIMITERS
    }
    return max(splits.items(), key=lambda item: sum(len(cells) > 1 for cells in item[1]))


def delimiter(path: Path) -> str | None:
    return None if is_workbook(path) else _opening(read_text(path))[0]


def _names(cells: Sequence[str], columns: Sequence[str]) -> bool:
    return set(columns) <= {cell.strip().lower() for cell in cells}


def first_rows(path: Path) -> list[list[str]]:
    """The rows among which a header would be. Any text has them, whether or not it is a table."""
    if is_workbook(path):
        return [cells for rows in read_workbook(path, read_bytes(path)).values() for _, cells in rows[:_FIRST_LINES]]
    return _opening(read_text(path))[1]


def has_header(path: Path, columns: Sequence[str]) -> bool:
    return any(_names(cells, columns) for cells in first_rows(path))


def _markdown_rows(text: str) -> list[Row]:
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    return [
        (number, [cell.strip().strip("*`") for cell in line.removeprefix("|").removesuffix("|").split("|")])
        for number, line in lines
        if not _RULER.fullmatch(line[:_LONGEST_LINE])
    ]


def _csv_rows(path: Path, text: str, mark: str) -> list[Row]:
    lines = (line.rstrip(" \r\n") + "\n" for line in io.StringIO(text, newline=""))
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    rows, number = [], 1
    try:
        for cells in reader:
            rows.append((number, [_cell(cell) for cell in cells]))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: a quotation mark is never closed, or is misplaced") from error
    return rows


def read_rows(path: Path) -> list[Row]:
    """The rows of a text that are not blank. Commas, semicolons, tabs or bars may separate the cells."""
    text = read_text(path)
    mark = _opening(text)[0]
    rows = _markdown_rows(text) if mark == "|" else _csv_rows(path, text, mark)
    return [(number, cells) for number, cells in rows if any(cells)]


def parse_rows(path: Path, parse: Callable[[list[Row]], Parsed]) -> Parsed:
    """What `parse` makes of a text's rows, or of the one sheet of a workbook that it does not refuse."""
    if not is_workbook(path):
        return parse(read_rows(path))
    parsed, errors = {}, []
    for name, rows in (read_workbook(path, read_bytes(path)) or {"": []}).items():
        try:
            parsed[name] = parse([(number, list(map(_cell, cells))) for number, cells in rows])
        except InputError as error:
            errors.append((len(rows), error))
    if not parsed:
        raise max(errors, key=lambda failure: failure[0])[1]  # the longest sheet is the likeliest to be meant
    if len(parsed) > 1:
        raise InputError(f"{path}: any of the sheets {listing(parsed)} could be meant; keep or show only one")
    return next(iter(parsed.values()))


def read_table(
    path: Path, columns: Sequence[str], keep_case: re.Pattern[str] | None = None
) -> list[tuple[int, dict[str, str]]]:
    """The records under a header that has `columns`, keyed in lower case, each with its line number.

    Names that match `keep_case` stay as they are.
    """

    def from_header(rows: list[Row]) -> list[Row]:
        for at, (_, cells) in enumerate(rows):  # titles may stand above it
            if _names(cells, columns):
                return rows[at:]
        raise InputError(f"{path}: needs a header row with the columns {', '.join(columns)}")

    (header_line, names), *rows = parse_rows(path, from_header)
    header = [cell if keep_case and keep_case.fullmatch(cell) else cell.lower() for cell in names]
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"{path}, line {header_line}: the column {name!r} occurs twice")
    records = []
    for number, cells in rows:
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
