"""Whether two signals, lined up in time, are one recording.

Two takes of a sentence share their broad movement. Only a copy also shares the small ones, and the exact pose.
docs/benchmarks.md has the margins that the thresholds leave.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

LONG = 40  # frames at 25 a second, past which a clip has enough movement to be known by that alone
_COMPONENTS = 8
_STILL = 0.05  # grey levels of change, under which there is nothing to go by


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-20))


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Of two (frames, ...) signals, each about its own mean over time."""
    return cosine(a - a.mean(0), b - b.mean(0))


def overlap(a: np.ndarray, b: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames that both have, when frame `lag` of a is the first of b."""
    a, b = (a[lag:], b) if lag >= 0 else (a, b[-lag:])
    return a[: len(b)], b[: len(a)]


class Likeness(NamedTuple):
    """Correlations, which are 1 for a perfect copy."""

    change: float  # of the pictures over time
    movements: float  # the mean over the main movements, each counted once however large it is
    pose: float  # of the mean pictures' detail
    frames: int

    @property
    def is_copy(self) -> bool:
        return (self.frames >= LONG and self.movements >= 0.8) or (self.change >= 0.92 and self.pose >= 0.996)

    @property
    def is_likely(self) -> bool:
        """Enough for clips that also have the same words and the same length."""
        return self.frames >= LONG and self.movements >= 0.68 and self.pose >= 0.97

    @property
    def is_possible(self) -> bool:
        """What heavy compression leaves of a copy, and what some other takes reach."""
        return self.movements >= 0.25 and self.pose >= 0.93


def _detail(pictures: np.ndarray) -> np.ndarray:
    fine, coarse = (gaussian_filter(pictures, (0, sigma, sigma)) for sigma in (0.6, 2))
    return (fine - coarse).reshape(len(pictures), -1)


def _shared_movements(a: np.ndarray, b: np.ndarray) -> float:
    """Take the main ways in which a changes over time, and compare the two clips' pictures of each."""
    courses = np.linalg.eigh(a @ a.T)[1][:, -_COMPONENTS:].T
    return float(np.mean(list(map(cosine, courses @ a, courses @ b))))


def of_pictures(a: np.ndarray, b: np.ndarray) -> Likeness:
    """Of two (frames, height, width) clips of small grey pictures."""
    if min(a.std(0).mean(), b.std(0).mean()) < _STILL:
        return Likeness(0, 0, 0, len(a))
    x, y = _detail(a), _detail(b)
    pose = cosine(x.mean(0), y.mean(0))
    x, y = x - x.mean(0), y - y.mean(0)
    return Likeness(correlation(a, b), min(_shared_movements(x, y), _shared_movements(y, x)), pose, len(a))


def of_sounds(a: np.ndarray, b: np.ndarray, lags: range) -> float:
    """The best correlation of two clips' changes in MFCCs, over 20 ms."""
    a, b = (mfccs[2:] - mfccs[:-2] for mfccs in (a, b))
    return max((cosine(*overlap(a, b, lag)) for lag in lags), default=0)


def same_features(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether they differ by no more than a compressed archive would make them."""
    return a.shape == b.shape and bool(np.linalg.norm(a - b) < 0.02 * np.linalg.norm(a - a.mean(0)))
