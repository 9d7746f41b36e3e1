"""What a map costs: the word error that it is predicted to cause, and the differences in looks that it hides.

A map is a grouping here: each phoneme's viseme, as a number below the number of phonemes.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import brentq

from lipnet_visemes.visemes.clusterers import Evidence
from lipnet_visemes.visemes.looks import reliability
from lipnet_visemes.visemes.word_pairs import WordPairs, word_pairs

_INSERTION = 0.3  # the odds of fitting one more viseme into a word's frames
_EXPLAINED = 0.4  # of the phoneme recogniser's errors, by words that look alike; the rest are taken to stay as they are
_POWER = 1.5  # of the distance, in the fall of a phoneme's log-likelihood
_SHARPNESS = 1.0, 10.0  # the limits on that fall at the median distance


class Costs(NamedTuple):
    likeness: np.ndarray  # (phonemes, phonemes): how well one's model fits the other, from 0 to 1
    squares: np.ndarray  # (phonemes, phonemes): squared distances
    weights: np.ndarray  # (phonemes,): how far each one's look can be trusted
    pairs: WordPairs


@njit(cache=True, nogil=True, fastmath=True)
def hidden_looks(grouping: np.ndarray, squares: np.ndarray, weights: np.ndarray) -> float:
    """The share of the variance between the phonemes' poses that is within visemes."""
    within, sizes, total = np.zeros(len(grouping)), np.zeros(len(grouping)), 0.0
    for p, viseme in enumerate(grouping):
        inside = everywhere = 0.0
        for q in range(p):
            square = weights[q] * squares[p, q]
            everywhere += square
            inside += square * (grouping[q] == viseme)
        within[viseme] += weights[p] * inside
        sizes[viseme] += weights[p]
        total += weights[p] * everywhere
    hidden = 0.0
    for viseme in range(len(grouping)):
        hidden += within[viseme] / sizes[viseme] if sizes[viseme] else 0.0
    return hidden * weights.sum() / total if total else 0.0


@njit(cache=True, nogil=True, fastmath=True)
def _rival_odds(grouping: np.ndarray, costs: Costs) -> np.ndarray:
    """(pairs,): the odds that each rival is recognised in place of the spoken word.

    A viseme fits a phoneme as well as its members do on average. A rival fits a word by the best alignment of its
    visemes with that word's phonemes, against the fit of the word's own visemes.
    """
    count, pairs = len(grouping), costs.pairs
    by_viseme, sizes = np.zeros((count, count)), np.zeros(count)
    for member, viseme in enumerate(grouping):
        sizes[viseme] += costs.weights[member]
        for p in range(count):
            by_viseme[viseme, p] += costs.weights[member] * costs.likeness[member, p] ** 2
    fits, inverse = np.empty((count, count)), np.empty(count)
    for p, viseme in enumerate(grouping):
        inverse[p] = sizes[viseme] / by_viseme[viseme, p]
    for viseme in np.flatnonzero(sizes):
        for p in range(count):
            fits[viseme, p] = np.sqrt(min(by_viseme[viseme, p] / sizes[viseme] * inverse[p], 1.0))

    odds, best = np.empty(len(pairs.odds)), np.empty(pairs.spellings.shape[1])
    for n in range(len(odds)):
        word, rival = pairs.spoken[n], pairs.rivals[n]
        length = pairs.lengths[word]
        best[:length] = 0.0  # for each phoneme of the word, the best alignment so far that ends with it
        for j in range(pairs.lengths[rival]):
            viseme, diagonal, above = grouping[pairs.spellings[rival, j]], 1.0 * (j == 0), 0.0
            for i in range(length):
                above = max(max(diagonal, above), _INSERTION * best[i]) * fits[viseme, pairs.spellings[word, i]]
                diagonal, best[i] = best[i], above
        odds[n] = pairs.odds[n] * best[length - 1]
    return odds


@njit(cache=True, nogil=True, fastmath=True)
def predicted_error(grouping: np.ndarray, costs: Costs) -> float:
    """In percent. A word is recognised with the chance 1 / (1 + the sum of its rivals' odds)."""
    odds, spoken, error, against = _rival_odds(grouping, costs), costs.pairs.spoken, 0.0, 0.0
    for n, word in enumerate(spoken):
        against += odds[n]
        if n + 1 == len(spoken) or spoken[n + 1] != word:
            error += costs.pairs.shares[word] * against / (1 + against)
            against = 0.0
    return 100 * error


def costs_of(evidence: Evidence, work: int) -> Costs:
    """Keeps the likeliest pairs of words that can be aligned in so many steps of `work`.

    A recogniser tells phonemes apart by pose and by duration, and how sharply is found from its own word error.
    """
    pairs, seen = word_pairs(evidence.sentences, evidence.lexicon, evidence.phonemes), evidence.counts > 0
    distances = np.hypot(evidence.distances, evidence.durations[:, None] - evidence.durations)
    between = distances[np.ix_(seen, seen)]
    distances /= np.median(between[between > 0]) if between.any() else 1
    apart = np.arange(len(distances))

    def with_sharpness(sharpness: float, pairs: WordPairs) -> Costs:
        likeness = np.exp(-sharpness * distances**_POWER).clip(min=1e-30)
        return Costs(likeness, evidence.distances**2, reliability(evidence.counts), pairs)

    steps = pairs.lengths[pairs.spoken] * pairs.lengths[pairs.rivals]
    risks = pairs.shares[pairs.spoken] * _rival_odds(apart, with_sharpness(_SHARPNESS[0], pairs))
    order = np.argsort(-risks / steps, kind="stable")
    pairs = pairs.take(np.sort(order[steps[order].cumsum() <= work]))

    def excess(sharpness: float) -> float:
        return predicted_error(apart, with_sharpness(sharpness, pairs)) - _EXPLAINED * evidence.word_error

    low, high = _SHARPNESS
    sharpness = low if excess(low) <= 0 else high if excess(high) >= 0 else brentq(excess, low, high, xtol=1e-3)
    return with_sharpness(sharpness, pairs)
