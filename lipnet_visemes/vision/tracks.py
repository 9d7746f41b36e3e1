"""Landmarks through a clip."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.formats.clips import usual_frame_rate


def fits_a_mouth(shape: tuple[int, ...]) -> bool:
    """Whether a picture is the size of a crop: under a camera's smallest 320x240, or a square of up to 256."""
    return min(shape[:2]) < 240 or max(shape[:2]) <= 256


def room_above_eyes(eyes: np.ndarray) -> float:
    """How far two eyes are below the top of their picture, in distances between them."""
    return float(eyes[:, 1].mean() / max(float(np.linalg.norm(eyes[1] - eyes[0])), 1e-9))


class Track(NamedTuple):
    """Points are x and y in the video's pixel indices."""

    times: np.ndarray  # (frames,) seconds
    points: np.ndarray  # (frames, points, 2)
    mouth: np.ndarray  # (2,): the lips are the points from the first of these up to the second
    eyes: np.ndarray  # (frames, 2, 2): the outer corners, left and right as seen
    found: np.ndarray  # (frames,) bool: false where there was no face
    residual: np.ndarray  # (frames,): a follower's, which is lost above 1; NaN where none ran
    meshed: np.ndarray  # (frames,) bool: true where the points are the face mesh's

    @classmethod
    def bridging(cls, times: np.ndarray, points: np.ndarray, eyes: np.ndarray, mouth: slice = slice(None)) -> "Track":
        """Fill in the frames whose points are NaN."""
        found = ~(np.isnan(points).any((1, 2)) | np.isnan(eyes).any((1, 2)))
        points, eyes = (bridge(values[found], times[found], times) for values in (points, eyes))
        lips = np.array(mouth.indices(points.shape[1])[:2])
        return cls(times, points, lips, eyes, found, np.full(len(times), np.nan, np.float32), np.zeros_like(found))

    @property
    def lips(self) -> np.ndarray:
        return self.points[:, self.mouth[0] : self.mouth[1]]

    @property
    def doubt(self) -> np.ndarray:
        """For each frame, the follower's residual, or where none ran, how abruptly the lips move."""
        padded = np.pad(self.lips, ((1, 1), (0, 0), (0, 0)), mode="edge")
        jerk = np.linalg.norm(np.diff(padded, 2, axis=0), axis=2).mean(1) / (np.ptp(self.lips, axis=1).max() + 1e-9)
        return self.found * (jerk if np.isnan(self.residual).all() else np.nan_to_num(self.residual))

    @property
    def frame_rate(self) -> float:
        """The usual rate, whatever frames were dropped."""
        return usual_frame_rate(self.times) if len(self.times) > 1 else 25.0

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
