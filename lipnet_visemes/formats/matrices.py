"""Confusion matrices, as spreadsheets, pandas, R, LaTeX and HResults write them. Rows are the true labels."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.tables import delimiter, first_rows, parse_rows
from lipnet_visemes.formats.text import is_workbook, read_text
from lipnet_visemes.formats.workbooks import Row

DELETIONS, INSERTIONS = "<del>", "<ins>"
Matrix = tuple[list[str], np.ndarray]
"""The labels, and their table with one more column, of deletions, and one more row, of insertions."""

_GAP_NAMES = {DELETIONS, INSERTIONS, "del", "ins", "deletions", "insertions", "<eps>", "***"}
_SUMMARY = re.compile(
    r"((row|col|column|grand)[ _]?)?(totals?|sum)|all|%[cde]|recall|precision|accuracy|support|f1", re.IGNORECASE
)
_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", ".", "nan", "na", "n/a"}
_HRESULTS_HEADER_END = "Del [ %c / %e]"
_HRESULTS_WIDTH = 4  # of a column, and the most that is kept of a row's label
_MOST_LABELS = 2000


def _hresults_rows(path: Path, lines: Sequence[str]) -> list[Row]:
    """`HResults -p` writes its columns' labels downwards, and lets counts of four digits touch."""
    ends = [n for n, line in enumerate(lines) if _HRESULTS_HEADER_END in line]
    if len(ends) > 1:
        raise InputError(f"{path}: holds {len(ends)} of HResults' matrices; keep one")
    above = takewhile(lambda line: line.startswith("   "), reversed(lines[: ends[0]]))
    heads = [*reversed(list(above)), lines[ends[0]].partition(_HRESULTS_HEADER_END)[0]]
    places = range(7, len(heads[-1]), _HRESULTS_WIDTH)
    columns = ["".join(line[place : place + 1] for line in heads).strip() for place in places]
    rows = [(ends[0] + 1, ["", *columns, DELETIONS])]
    for number, line in enumerate(lines[ends[0] + 1 :], ends[0] + 2):
        name, *counts = line.partition(" [")[0].split() or [""]
        if name == "Ins" or re.match(r"Ins \d", line):
            body, wanted = line[4:], len(columns)
        else:
            body, wanted = line[5:].partition(" [")[0], len(columns) + 1
        if len(counts) != wanted and len(body := body.rstrip()) == wanted * _HRESULTS_WIDTH:
            counts = [body[at : at + _HRESULTS_WIDTH].strip() for at in range(0, len(body), _HRESULTS_WIDTH)]
        if len(counts) != wanted:
            raise InputError(f"{path}, line {number}: should have {wanted} counts, four characters each")
        whole = [label for label in columns if label[:_HRESULTS_WIDTH] == name]
        rows.append((number, [whole[0] if len(whole) == 1 else name, *counts]))
        if name == "Ins":
            return rows
    raise InputError(f"{path}: HResults' matrix lacks its last row, Ins; is the file cut short?")


def _latex_rows(lines: Sequence[str]) -> list[Row]:
    def plain(cell: str) -> str:
        return re.sub(r"\\(cell|row)color(\[\w+\])?\{[^{}]*\}|\\[a-z]+|[\\{}$]", "", cell).strip()

    return [(number, list(map(plain, line.split("&")))) for number, line in enumerate(lines, 1) if "&" in line]


def _spaced_rows(lines: Sequence[str]) -> list[Row]:
    """As pandas and R print a table. The name of the rows may have a line to itself."""
    rows = [(number, line.split()) for number, line in enumerate(lines, 1)]
    return [(number, cells) for number, cells in rows if len(cells) > 1]


def _from_header(path: Path, rows: list[Row]) -> list[Row]:
    """Start at the header: of the first rows, the one that names the most rows under it."""
    names = {cells[0].lower() for _, cells in rows} - {""}

    def named(at: int) -> int:
        corner, *cells = rows[at][1]
        is_counts = corner.isdecimal() and all(map(str.isdecimal, cells))
        below = names - {row[0].lower() for _, row in rows[: at + 1]} | {
            row[0].lower() for _, row in rows[at + 1 : at + 2]
        }
        return 0 if is_counts else len((below - {""}) & {cell.lower() for cell in cells})

    at = max(range(min(len(rows) - 1, 100)), key=named, default=None)
    if at is None or not named(at):
        raise InputError(f"{path}: a confusion matrix needs the same labels in its first row and its first column")
    if len(rows) > _MOST_LABELS or len(rows[at][1]) > _MOST_LABELS:
        raise InputError(f"{path}: has more than the limit of {_MOST_LABELS:,} rows or columns")
    return rows[at:]


def _number_reader(path: Path, cells: Sequence[str], mark: str | None) -> Callable[[int, str], float]:
    """Whether `1,250` is about one or about a thousand shows in the matrix's other numbers."""
    grouping = ""
    for separator in ",." if mark == ";" else ",":
        marked = [cell for cell in cells if separator in cell]
        grouped = all(re.fullmatch(rf"[1-9]\d{{0,2}}([{separator}]\d{{3}})+([.,]\d+)?", cell) for cell in marked)
        if marked and grouped and any(cell.strip("0") and separator not in cell for cell in cells):
            grouping = separator

    def read(line: int, cell: str) -> float:
        if cell.lower() in _BLANKS:
            return 0
        digits = re.sub(rf"[\s%'{grouping}]|\(.*\)$", "", cell)  # a share may follow a count, in brackets
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = math.nan
        if not 0 <= value < 1e300:
            raise InputError(f"{path}, line {line}: {cell!r} is not a count")
        return value

    return read


def _without_margins(labels: list[str], table: np.ndarray) -> Matrix:
    """Totals under any name are a last label whose row and column are the sums of the others."""
    counts = table[:-1]
    is_margin = (
        len(labels) > 2
        and counts[-1].any()
        and np.allclose(counts[:-1, :-2].sum(0), counts[-1, :-2])
        and np.allclose(np.delete(counts[:-1], -2, 1).sum(1), counts[:-1, -2])
    )
    return (labels[:-1], np.delete(np.delete(table, -2, 0), -2, 1)) if is_margin else (labels, table)


def _matrix(path: Path, mark: str | None, rows: list[Row]) -> Matrix:
    (_, header), *body = _from_header(path, rows)
    row_names = [cells[0] for _, cells in body]
    if header[0] in row_names and header[0] not in header[1:] and len(header) < max(len(cells) for _, cells in body):
        header = ["", *header]  # R writes no corner cell
    spelling = {name.lower(): name for name in row_names}
    columns = [name if name in row_names else spelling.get(name.lower(), name) for name in header[1:]]
    for names in columns, row_names:
        if twice := sorted({name for name in names if name and names.count(name) > 1}):
            raise InputError(f"{path}: the label {listing(twice)} occurs twice")
    if not any(body[0][1][1:]) and body[0][1][0] not in columns:
        body = body[1:]  # pandas gives the name of the rows a row
    body = [(line, cells) for line, cells in body if not _SUMMARY.fullmatch(cells[0])]
    all_names = dict.fromkeys([cells[0] for _, cells in body] + columns)
    labels = [name for name in all_names if name and name.lower() not in _GAP_NAMES and not _SUMMARY.fullmatch(name)]
    index = {label: n for n, label in enumerate(labels)}
    counted = []
    for line, (name, *cells) in body:
        if len(cells) < len(list(filter(None, columns))) and name.lower() not in _GAP_NAMES:
            raise InputError(f"{path}, line {line}: has {len(cells)} counts, fewer than the header has labels")
        for column, cell in zip(columns + [""] * len(cells), cells, strict=False):
            if cell and not (name and column):
                raise InputError(f"{path}, line {line}: the cell {cell!r} has no label for its row or its column")
            if not _SUMMARY.fullmatch(column):
                counted.append((line, index.get(name, -1), index.get(column, -1), cell))
    read = _number_reader(path, [cell for *_, cell in counted], mark)
    table = np.zeros((len(labels) + 1,) * 2)
    for line, row, place, cell in counted:
        table[row, place] += read(line, cell)
    return _without_margins(labels, table)


def read_matrix(path: Path) -> Matrix:
    """Read a matrix with labels in its first row and column. `Del` and `Ins` are understood, and totals ignored."""
    parse = partial(_matrix, path, delimiter(path))
    if is_workbook(path):
        return parse_rows(path, parse)
    lines = read_text(path).splitlines()
    if any(_HRESULTS_HEADER_END in line for line in lines):
        return parse(_hresults_rows(path, lines))
    if any("&" in line and line.rstrip().endswith(("\\\\", "\\hline")) for line in lines):
        return parse(_latex_rows(lines))
    opening = [cells for cells in first_rows(path) if cells]
    if 2 * sum(len(cells) == 1 and len(cells[0].split()) > 2 for cells in opening) > len(opening):
        return parse(_spaced_rows(lines))
    return parse_rows(path, parse)
