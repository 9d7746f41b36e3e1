"""Many short sequences of numbers, laid end to end so that none needs a Python object."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np


def ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay the ranges [start, start + count) end to end. Returns each element's range, and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


class Ragged(NamedTuple):
    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[Sequence[str]], number: Mapping[str, int]) -> "Ragged":
        values = np.array([number[token] for tokens in sequences for token in tokens], np.int32)
        return cls(values, np.array([len(tokens) for tokens in sequences], np.int64))

    @classmethod
    def join(cls, parts: Iterable["Ragged"]) -> "Ragged":
        return cls(*map(np.concatenate, zip(cls.of([], {}), *parts, strict=True)))

    def take(self, positions: np.ndarray, each: int = 1) -> "Ragged":
        """The sequences at these positions, or the runs of `each` sequences at these positions among such runs."""
        positions = (positions[:, None] * each + np.arange(each)).ravel()
        lengths = self.lengths[positions]
        return Ragged(self.values[ranges(self.lengths.cumsum()[positions] - lengths, lengths)[1]], lengths)

    def padded(self) -> np.ndarray:
        table = np.zeros((len(self.lengths), self.lengths.max(initial=1)), np.int32)
        table[np.arange(table.shape[1]) < self.lengths[:, None]] = self.values
        return table

    def named(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        tokens = [names[n] for n in self.values.tolist()]
        return [tuple(tokens[a:b]) for a, b in pairwise([0, *self.lengths.cumsum().tolist()])]
