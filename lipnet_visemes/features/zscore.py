"""Z-scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class ZScore(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray  # one over the deviation; zero for a feature that never varied, which tells nothing

    @classmethod
    def fit(cls, utterances: Sequence[np.ndarray]) -> "ZScore":
        frames = np.concatenate(utterances)
        mean, deviation = frames.mean(0, np.float64), frames.std(0, np.float64)
        varies = deviation > 1e-7 * abs(mean) + 1e-30
        return cls(
            mean.astype(np.float32), np.divide(1, deviation, np.zeros_like(mean), where=varies).astype(np.float32)
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean) * self.scale
