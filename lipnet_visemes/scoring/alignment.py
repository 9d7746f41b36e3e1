"""Align hypotheses with references exactly as HResults does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.ragged import Ragged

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
    place: np.ndarray  # of the token in its hypothesis

    def by_utterance(self) -> np.ndarray:
        """(utterances, 4) counts, in the order of `Counts`."""
        cases = [self.reference == self.hypothesis, self.hypothesis == GAP, self.reference == GAP]
        kind = np.select(cases, [0, 1, 3], 2)
        return np.bincount(4 * self.utterance + kind, minlength=4 * self.utterances).reshape(-1, 4)

    def counts(self) -> Counts:
        return Counts(*self.by_utterance().sum(0).tolist())


def _moves(reference: np.ndarray, hypothesis: np.ndarray) -> np.ndarray:
    """Fill the edit tables of a padded batch, (reference, hypothesis, utterance), one reference position at a time."""
    columns = np.ascontiguousarray(hypothesis.T)
    gaps = GAP_COST * np.arange(len(columns) + 1, dtype=np.int32)[:, None]
    cost = np.tile(gaps, len(reference))
    moves = np.full((reference.shape[1] + 1, *cost.shape), _DELETION, np.int8)
    moves[0] = _INSERTION
    for i, token in enumerate(reference.T, 1):
        diagonal = cost[:-1] + np.int32(SUBSTITUTION_COST) * (columns != token)
        deletion = cost + GAP_COST
        cost = deletion.copy()
        np.minimum(diagonal, deletion[1:], out=cost[1:])
        cost = np.minimum.accumulate(cost - gaps) + gaps  # runs of insertions
        moves[i, 1:] = (diagonal != cost[1:]) * (np.int8(_DELETION) - (cost[1:] < deletion[1:]))
    return moves


def _batches(sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Positions in order of size, in runs whose padded tables are small."""
    if sizes.max(initial=0) > MOST_TOKENS:
        raise InputError(f"an utterance has {sizes.max()} tokens, and at most {MOST_TOKENS} can be scored; split it")
    order = np.argsort(sizes, kind="stable")
    while len(order):
        head = order[: _CELLS_AT_ONCE // (sizes[order[0]] + 1) ** 2 + 1]
        count = max(np.count_nonzero(np.arange(1, len(head) + 1) * (sizes[head] + 1) ** 2 <= _CELLS_AT_ONCE), 1)
        yield order[:count]
        order = order[count:]


def _steps(references: Ragged, hypotheses: Ragged) -> Iterator[Alignment]:
    """The aligned pairs, a few at a time."""
    for batch in _batches(np.maximum(references.lengths, hypotheses.lengths)):
        sides = references.take(batch), hypotheses.take(batch)
        reference, hypothesis = (side.padded() for side in sides)
        i, j = (side.lengths for side in sides)
        moves = _moves(reference, hypothesis)
        rows, steps = np.arange(len(batch)), [np.zeros((4, 0), int)]
        while (going := i + j > 0).any():
            rows, i, j = rows[going], i[going], j[going]
            move = moves[i, j, rows]
            reference_tokens = np.where(move == _INSERTION, GAP, reference[rows, i - 1])
            hypothesis_tokens = np.where(move == _DELETION, GAP, hypothesis[rows, j - 1])
            steps.append(np.stack([batch[rows], reference_tokens, hypothesis_tokens, j - 1]))
            i, j = i - (move != _INSERTION), j - (move != _DELETION)
        yield Alignment([], len(references.lengths), *np.concatenate(steps, axis=1))


def count_numbers(references: Ragged, hypotheses: Ragged) -> np.ndarray:
    """`align_numbers(...).by_utterance()`, without keeping every pair."""
    return sum(
        (part.by_utterance() for part in _steps(references, hypotheses)), np.zeros((len(references.lengths), 4), int)
    )


def align_numbers(references: Ragged, hypotheses: Ragged, symbols: list[str]) -> Alignment:
    """As `align`, for tokens that are positions in `symbols`."""
    pairs = [
        np.stack([part.utterance, part.reference, part.hypothesis, part.place])
        for part in _steps(references, hypotheses)
    ]
    return Alignment(symbols, len(references.lengths), *np.concatenate([np.zeros((4, 0), int), *pairs], axis=1))


def align(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> Alignment:
    """Align each pair at the least cost: 10 for a substitution, 7 for an insertion or a deletion.

    A cell takes the diagonal if that is no worse than both gaps, and an insertion only if it is strictly cheaper
    than a deletion. Unlike in HResults, an empty hypothesis counts, as deletions.
    """
    if len(references) != len(hypotheses):
        raise ValueError(f"there are {len(references)} references and {len(hypotheses)} hypotheses")
    symbols = sorted({token for side in (references, hypotheses) for tokens in side for token in tokens})
    number = {symbol: n for n, symbol in enumerate(symbols)}
    return align_numbers(Ragged.of(references, number), Ragged.of(hypotheses, number), symbols)


def hits(references: Sequence[Tokens], hypotheses: Sequence[Tokens]) -> np.ndarray:
    """For each token of the hypotheses, laid end to end, whether it is aligned with the same token."""
    alignment, starts = align(references, hypotheses), np.cumsum([0, *map(len, hypotheses)])
    right = np.zeros(starts[-1], bool)
    right[(starts[alignment.utterance] + alignment.place)[alignment.reference == alignment.hypothesis]] = True
    return right
