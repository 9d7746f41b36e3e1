"""Confusion matrices, and their CSV form."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.formats.tables import Row, read_rows
from lipnet_visemes.scoring.alignment import Alignment, Counts

_DELETIONS, _INSERTIONS = "<del>", "<ins>"
_GAP_NAMES = {_DELETIONS, _INSERTIONS, "del", "ins", "deletions", "insertions"}
_SUMMARY_NAMES = {"total", "totals", "grand total", "sum", "%c", "%d", "%e"}


@dataclass(frozen=True)
class Confusion:
    """Rows are the true labels. `table` has one more column, of deletions, and one more row, of insertions."""

    labels: list[str]
    table: np.ndarray

    @classmethod
    def of(cls, alignment: Alignment) -> "Confusion":
        table = np.zeros((len(alignment.symbols) + 1,) * 2, np.int32)
        np.add.at(table, (alignment.reference, alignment.hypothesis), 1)  # a gap is -1, the last row or column
        return cls(alignment.symbols, table)

    def occurring(self) -> "Confusion":
        """Without the labels that were neither spoken nor recognised."""
        kept = [*np.flatnonzero((self.table.sum(0) + self.table.sum(1))[:-1]).tolist(), -1]
        return Confusion([self.labels[n] for n in kept[:-1]], self.table[np.ix_(kept, kept)])

    @property
    def matrix(self) -> np.ndarray:
        return self.table[:-1, :-1]

    def counts(self) -> Counts:
        hits = int(self.matrix.trace())
        return Counts(hits, int(self.table[:, -1].sum()), int(self.matrix.sum()) - hits, int(self.table[-1].sum()))

    def rows(self) -> list[list[object]]:
        body = zip([*self.labels, _INSERTIONS], self.table.tolist(), strict=True)
        return [["", *self.labels, _DELETIONS], *([label, *counts] for label, counts in body)]


def _count(path: Path, line: int, cell: str) -> float:
    try:
        value = float(cell or 0)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{path}, line {line}: {cell!r} is not a count")
    return value


def _below_titles(path: Path, rows: list[Row]) -> list[Row]:
    """Start at the header: the first row whose cells name the rows under it."""
    for at, (_, cells) in enumerate(rows):
        names = {below[0].lower() for _, below in rows[at + 1 :]} - {""}
        if names & {cell.lower() for cell in cells[1:]} and not (
            cells[0].isdecimal() and all(map(str.isdecimal, cells))
        ):
            return rows[at:]
    raise InputError(f"{path}: a confusion matrix needs the same labels in its first row and its first column")


def read_confusion(path: Path) -> Confusion:
    """Read a matrix with labels in its first row and column. `Del` and `Ins` are understood, and totals ignored."""
    (_, header), *body = _below_titles(path, read_rows(path))
    if header[0] and header[0] == body[0][1][0] and header[0] not in header[1:]:
        header = ["", *header]  # R writes no corner cell
    row_names = [cells[0] for _, cells in body]
    spelling = {name.lower(): name for name in row_names}
    columns = [name if name in row_names else spelling.get(name.lower(), name) for name in header[1:]]
    for names in columns, row_names:
        if twice := sorted({name for name in names if name and names.count(name) > 1}):
            raise InputError(f"{path}: the label {listing(twice)} occurs twice")
    labels = [n for n in dict.fromkeys(row_names + columns) if n and n.lower() not in _GAP_NAMES | _SUMMARY_NAMES]
    index = {label: n for n, label in enumerate(labels)}
    table = np.zeros((len(labels) + 1,) * 2)
    for line, (name, *cells) in body:
        if name.lower() in _SUMMARY_NAMES:
            continue
        if len(cells) < len(list(filter(None, columns))) and name.lower() not in _GAP_NAMES:
            raise InputError(f"{path}, line {line}: has {len(cells)} counts, fewer than the header has labels")
        for column, cell in zip(columns + [""] * len(cells), cells, strict=False):
            if cell and not (name and column):
                raise InputError(f"{path}, line {line}: the cell {cell!r} has no label for its row or its column")
            if column.lower() not in _SUMMARY_NAMES:
                table[index.get(name, -1), index.get(column, -1)] += _count(path, line, cell)
    return Confusion(labels, table)
