"""What an utterance's data can be: stored features, pictures of a mouth, or a video of a face."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

FRAME_RATES = 1, 10_000  # the least and the most, a second


@dataclass(frozen=True)
class Features:
    values: np.ndarray  # (frames, dimensions)
    frame_rate: float


@dataclass(frozen=True)
class Mouth:
    frames: np.ndarray  # (frames, height, width, channels) uint8
    frame_rate: float
    landmarks: np.ndarray | None = None  # (frames, points, 2), x and y in pixel indices


@dataclass(frozen=True)
class Video:
    """A video stays on disk, since its frames are large and are read one at a time."""

    path: Path


Clip = Features | Mouth | Video
