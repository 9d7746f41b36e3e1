"""How each phoneme looks, once its neighbours' part in that is taken out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_BLEND = 0.15  # of each neighbour's own pose, in what a phoneme shows
_CONTEXT_PRIOR, _POSE_PRIOR = 1.0, 0.02  # each pulls towards zero as hard as so many common triphones would
_ENOUGH = 10  # tokens, at which a mean counts half as much as one of very many
_SHRINKAGE = 0.1  # of the covariance, towards its diagonal
_WIDEST, _COMPONENTS = 64, 30
_STEADIEST = 0.1  # the least deviation of a log duration


class Tokens(NamedTuple):
    """Phonemes as they were spoken, with a row for each."""

    utterances: np.ndarray  # (tokens,) numbers
    speakers: np.ndarray  # (tokens,) numbers
    triphones: np.ndarray  # (tokens, 3): the numbers of the one before, itself and the one after; silence is the last
    frames: np.ndarray  # (tokens,): how long each lasts
    features: np.ndarray  # (tokens, dimensions): a mean of its frames' static features

    def take(self, chosen: np.ndarray) -> "Tokens":
        return Tokens(*(column[chosen] for column in self))

    def narrowed(self) -> "Tokens":
        """Wide features are cut to their first principal components, since the rest would add up to mostly noise."""
        if self.features.shape[1] <= _WIDEST or not len(self.features):
            return self
        centred = self.features - self.features.mean(0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, -_COMPONENTS:]
        return self._replace(features=centred @ axes)


class Looks(NamedTuple):
    """The first two are in deviations of one phoneme's tokens, so they compare between speakers and features."""

    distances: np.ndarray  # (phonemes, phonemes) between the poses
    durations: np.ndarray  # (phonemes,), logarithms, from their mean
    counts: np.ndarray  # (phonemes,) tokens


def reliability(counts: np.ndarray) -> np.ndarray:
    """The weight of a mean of so many tokens. It is near 1 for all but the rare."""
    return (counts + 0.01) / (counts + _ENOUGH)


def _means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column) for column in values.T]) / np.bincount(groups)[:, None]


def _fit(tokens: Tokens, values: np.ndarray, phonemes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each phoneme's own part in the tokens' values, as a pose, and the residuals.

    The mean of the triphone l-p+r is modelled as 0.7 pose[p] + 0.15 (pose[l] + pose[r]) + left[l] + right[r], by ridge
    regression. A triphone counts about the same however common it is, so that no one word decides a phoneme's look.
    """
    speakers = np.unique(tokens.speakers, return_inverse=True)[1]
    values = values - _means(speakers, values)[speakers]
    shape = (phonemes + 1,) * 3
    kinds, kind = np.unique(np.ravel_multi_index(tuple(tokens.triphones.T), shape), return_inverse=True)
    left, centre, right = (np.eye(phonemes + 1)[numbers] for numbers in np.unravel_index(kinds, shape))
    design = np.hstack([(1 - 2 * _BLEND) * centre + _BLEND * (left + right), left, right])
    weighted = design.T * reliability(np.bincount(kind))
    prior = np.diag(np.repeat([_POSE_PRIOR, _CONTEXT_PRIOR, _CONTEXT_PRIOR], phonemes + 1))
    effects = np.linalg.solve(weighted @ design + prior, weighted @ _means(kind, values))
    return effects[:phonemes], values - (design @ effects)[kind]


def poses_of(tokens: Tokens, phonemes: int) -> np.ndarray:
    """(phonemes, dimensions), in the units of the features."""
    return _fit(tokens, tokens.features, phonemes)[0] + tokens.features.mean(0)


def looks_of(tokens: Tokens, phonemes: int) -> Looks:
    counts = np.bincount(tokens.triphones[:, 1], minlength=phonemes)
    if not counts.any():
        return Looks(np.zeros((phonemes, phonemes)), np.zeros(phonemes), counts)
    poses, residuals = _fit(tokens, np.column_stack([tokens.features, np.log(tokens.frames)]), phonemes)
    covariance = (residuals.T @ residuals / len(residuals))[:-1, :-1]
    floor = 1e-6 * tokens.features.var(0).mean() + 1e-30  # for a feature that never varies
    covariance = (1 - _SHRINKAGE) * covariance + np.diag(_SHRINKAGE * np.diag(covariance) + floor)
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), poses[:, :-1].T).T
    distances = np.linalg.norm(whitened[:, None] - whitened, axis=2)
    return Looks(distances, poses[:, -1] / max(residuals[:, -1].std(), _STEADIEST), counts)


def pooled(speakers: Sequence[Looks]) -> Looks:
    """Of several speakers, whose features need have nothing in common."""
    distances, durations, counts = map(np.array, zip(*speakers, strict=True))
    weights = reliability(counts)
    squares = np.average(distances**2, 0, weights[:, :, None] * weights[:, None])
    return Looks(np.sqrt(squares), np.average(durations, 0, weights), counts.sum(0))
