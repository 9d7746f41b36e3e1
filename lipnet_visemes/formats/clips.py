"""What an utterance's data can be: stored features, pictures of a mouth, or a video of a face."""

import re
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
    """A video, a sound or a folder of pictures. It stays on disk, since its frames are large."""

    path: Path
    start: float = 0.0  # seconds
    end: float | None = None
    frame_rate: float = 25.0  # of a folder of pictures
    landmarks: Path | None = None  # the user's own, for the whole file


Clip = Features | Mouth | Video


def natural(name: str) -> list[int | str]:
    """A sort key that puts s2 before s10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d{1,18})", name))]


def numbered_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """A folder's files of some kinds, one for each frame, in order."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(paths, key=lambda path: natural(path.name))
