"""Align hypotheses with references exactly as HResults does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError

Tokens = Sequence[str]

SUBSTITUTION_COST, GAP_COST = 10, 7
GAP = -1
MOST_TOKENS = 20_000  # in one utterance; the table of moves is its square
_CELLS_AT_ONCE = 1 << 22
_DIAGONAL, _INSERTION, _DELETION = 0, 1, 2


class Counts(NamedTuple):
    """Hits, deletions, substitutions and insertions, under HTK's letters."""

    H: int
    D: int
    S: int
    I: int  # noqa: E741

    @property
    def N(self) -> int:
        return self.H + self.D + self.S

    @property
    def correctness(self) -> float:
        return 100 * self.H / max(self.N, 1)

    @property
    def accuracy(self) -> float:
        return 100 * (self.H - self.I) / max(self.N, 1)

    def summary(self) -> dict[str, float]:
        return {"N": self.N, **self._asdict(), "correctness": self.correctness, "accuracy": self.accuracy}


@dataclass(frozen=True)
class Alignment:
    """The aligned token pairs of many utterances, in no particular order. Tokens index `symbols`, or are `GAP`."""

    symbols: list[str]
    utterances: int
    utterance: np.ndarray
    reference: np.ndarray
    hypothesis: np.ndarray

    def by_utterance(self) -> np.ndarray:
        """(utterances, 4) counts, in the order of `Counts`."""
        cases = [self.reference == self.hypothesis, self.hypothesis == GAP, self.reference == GAP]
        kind = np.select(cases, [0, 1, 3], 2)
        return np.bincount(4 * self.utterance + kind, minlength=4 * self.utterances).reshape(-1, 4)

    def counts(self) -> Counts:
        return Counts(*self.by_utterance().sum(0).tolist())


def _moves(reference: np.ndarray, hypothesis: np.ndarray) -> np.ndarray:
    """Fill the edit tables of a padded batch, one reference position at a time."""
    gaps = GAP_COST * np.arange(hypothesis.shape[1] + 1, dtype=np.int32)
    cost = np.tile(gaps, (len(reference), 1))
    moves = np.full((reference.shape[1] + 1, *cost.shape), _DELETION, np.int8)
    moves[0] = _INSERTION
    for i, token in enumerate(reference.T, 1):
        diagonal = cost[:, :-1] + np.int32(SUBSTITUTION_COST) * (hypothesis != token[:, None])
        deletion = cost + GAP_COST
        cost = deletion.copy()
        np.minimum(diagonal, deletion[:, 1:], out=cost[:, 1:])
        cost = np.minimum.accumulate(cost - gaps, axis=1) + gaps  # runs of insertions
        gap = np.where(cost[:, 1:] < deletion[:, 1:], _INSERTION, _DELETION)
        moves[i, :, 1:] = np.where(diagonal == cost[:, 1:], _DIAGONAL, gap)
    return moves


def _padded(sequences: list[Tokens], number: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array([len(tokens) for tokens in sequences])
    table = np.zeros((len(sequences), max(lengths.max(), 1)), np.int32)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [number[token] for tokens in sequences for token in tokens]
    return table, lengths


def _batches(sizes: list[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    for n in sorted(range(len(sizes)), key=sizes.__getitem__):
        if batch and len(batch) * (sizes[n] + 1) ** 2 > _CELLS_AT_ONCE:
            yield batch
            batch = []
        batch.append(n)
    if batch:
        yield batch


def align(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> Alignment:
    """Align each pair at the least cost: 10 for a substitution, 7 for an insertion or a deletion.

    A cell takes the diagonal if that is no worse than both gaps, and an insertion only if it is strictly cheaper
    than a deletion. Unlike in HResults, an empty hypothesis counts, as deletions.
    """
    sizes = [max(len(a), len(b)) for a, b in zip(references, hypotheses, strict=True)]
    if max(sizes, default=0) > MOST_TOKENS:
        raise InputError(f"an utterance has {max(sizes)} tokens, and at most {MOST_TOKENS} can be scored; split it")
    symbols = sorted({token for side in (references, hypotheses) for tokens in side for token in tokens})
    number = {symbol: n for n, symbol in enumerate(symbols)}
    steps = [np.zeros((3, 0), int)]
    for batch in _batches(sizes):
        reference, i = _padded([references[n] for n in batch], number)
        hypothesis, j = _padded([hypotheses[n] for n in batch], number)
        moves, utterance, rows = _moves(reference, hypothesis), np.array(batch), np.arange(len(batch))
        while (going := i + j > 0).any():
            rows, i, j = rows[going], i[going], j[going]
            move = moves[i, rows, j]
            said = np.where(move == _INSERTION, GAP, reference[rows, i - 1])
            heard = np.where(move == _DELETION, GAP, hypothesis[rows, j - 1])
            steps.append(np.stack([utterance[rows], said, heard]))
            i, j = i - (move != _INSERTION), j - (move != _DELETION)
    return Alignment(symbols, len(sizes), *np.concatenate(steps, axis=1))
