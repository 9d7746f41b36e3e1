"""Turn posteriors into probabilities of being right, and measure how good those are."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

BINS = 10
_SUREST = 1e-6


def _odds(posteriors: np.ndarray) -> np.ndarray:
    return logit(np.clip(posteriors, _SUREST, 1 - _SUREST, dtype=float))


class Calibration(NamedTuple):
    """Platt's: a straight line between the log-odds of a posterior, at some temperature, and those of being right."""

    temperature: float = 1.0
    slope: float = 1.0
    offset: float = 0.0

    @classmethod
    def fit(cls, temperatures: list[float], posteriors: np.ndarray, right: np.ndarray) -> "Calibration":
        """The line and the temperature with the least log-loss, from (temperatures, words) posteriors."""
        from scipy.optimize import minimize

        hits, misses = right.sum(), (~right).sum()
        targets = np.where(right, (hits + 1) / (hits + 2), 1 / (misses + 2))  # so that few words cannot make it certain

        def loss(line: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
            odds = line[0] * x + line[1]
            errors = expit(odds) - targets
            return float((np.logaddexp(0, odds) - targets * odds).sum()), np.array([errors @ x, errors.sum()])

        bounds = (0.01, None), (None, None)
        fits = [minimize(loss, [0.5, 0], (_odds(row),), "L-BFGS-B", True, bounds=bounds) for row in posteriors]
        best = int(np.argmin([round(result.fun, 3) for result in fits]))
        return cls(temperatures[best], *fits[best].x.round(3).tolist())

    def __call__(self, posteriors: np.ndarray) -> np.ndarray:
        return expit(self.slope * _odds(posteriors) + self.offset)


def area_under_roc(confidences: np.ndarray, right: np.ndarray) -> float:
    """The chance that a right word is more confident than a wrong one, ties counting half. NaN without both."""
    wrong = np.sort(confidences[~right])
    below = sum(wrong.searchsorted(confidences[right], side).sum() for side in ("left", "right"))
    return below / (2 * len(wrong) * right.sum()) if len(wrong) and right.any() else np.nan


def reliability(confidences: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(3, bins): the count, the mean confidence and the share that is right, in the equal bins that have words."""
    place = np.minimum(confidences * BINS, BINS - 1).astype(int)
    counts, *sums = (np.bincount(place, weights, BINS) for weights in (None, confidences, right))
    return np.array([counts, *(total / np.maximum(counts, 1) for total in sums)])[:, counts > 0]


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    counts, expected, observed = reliability(confidences, right)
    return float(counts @ abs(expected - observed) / max(counts.sum(), 1))


def errors_left(confidences: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The share of the kept words that is wrong, after rejecting none, one, two and so on of the least confident."""
    wrong = ~right[np.argsort(-confidences, kind="stable")]
    return (wrong.cumsum() / np.arange(1, len(wrong) + 1))[::-1]
