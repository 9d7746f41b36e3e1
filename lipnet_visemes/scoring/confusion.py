"""Confusion matrices, and their CSV form."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipnet_visemes.formats.matrices import DELETIONS, INSERTIONS, read_matrix
from lipnet_visemes.scoring.alignment import Alignment, Counts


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
        totals = (self.table.sum(0) + self.table.sum(1))[:-1]
        return self.only([label for label, total in zip(self.labels, totals, strict=True) if total])

    def only(self, labels: list[str]) -> "Confusion":
        kept = [*map({label: n for n, label in enumerate(self.labels)}.__getitem__, labels), -1]
        return Confusion(labels, self.table[np.ix_(kept, kept)])

    @property
    def matrix(self) -> np.ndarray:
        return self.table[:-1, :-1]

    def counts(self) -> Counts:
        hits = int(self.matrix.trace())
        return Counts(hits, int(self.table[:, -1].sum()), int(self.matrix.sum()) - hits, int(self.table[-1].sum()))

    def rows(self) -> list[list[object]]:
        body = zip([*self.labels, INSERTIONS], self.table.tolist(), strict=True)
        return [["", *self.labels, DELETIONS], *([label, *counts] for label, counts in body)]


def read_confusion(path: Path) -> Confusion:
    return Confusion(*read_matrix(path))
