"""Landmarks through a clip."""

from typing import NamedTuple

import numpy as np


class Track(NamedTuple):
    """Points are x and y in the video's pixel indices."""

    times: np.ndarray  # (frames,) seconds
    lips: np.ndarray  # (frames, points, 2)
    eyes: np.ndarray  # (frames, 2, 2): the outer corners, left and right as seen
    found: np.ndarray  # (frames,) bool: false where there was no face

    @classmethod
    def bridging(cls, times: np.ndarray, lips: np.ndarray, eyes: np.ndarray) -> "Track":
        """Fill in the frames whose points are NaN."""
        found = ~np.isnan(lips).any((1, 2))
        return cls(times, bridge(lips[found], times[found], times), bridge(eyes[found], times[found], times), found)

    @property
    def frame_rate(self) -> float:
        """The usual rate, whatever frames were dropped."""
        return round(1 / float(np.median(np.diff(self.times))), 3) if len(self.times) > 1 else 25.0

    def evenly(self, values: np.ndarray) -> np.ndarray:
        """Put a value for each frame on an even clock, bridging the frames that are missing or have no face."""
        clock = np.arange(round(self.times[-1] * self.frame_rate) + 1) / self.frame_rate
        return bridge(values[self.found], self.times[self.found], clock)


def bridge(values: np.ndarray, known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Interpolate along the first axis, linearly between known times and holding the values beyond them."""
    place = np.interp(wanted, known, np.arange(len(known)))
    before = place.astype(int)
    share = (place - before).astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(known) - 1)] * share
