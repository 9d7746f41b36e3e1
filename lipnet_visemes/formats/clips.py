"""What an utterance's data can be: stored features, pictures of a mouth, or a video of a face."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipnet_visemes.formats.htk_kinds import Kind

FRAME_RATES = 1, 10_000  # the least and the most, a second
MOST_BYTES = 4 << 30  # of a file's arrays, once unpacked


@dataclass(frozen=True)
class Features:
    values: np.ndarray  # (frames, dimensions)
    frame_rate: float
    kind: Kind | None = None  # as an HTK file states it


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
    shows_face: bool = True  # false where it is not known, and it may show only a mouth


Clip = Features | Mouth | Video


def usual_frame_rate(times: np.ndarray) -> float:
    """From the frames' times, whatever frames were dropped and however coarsely the times were rounded."""
    steps = np.diff(times)
    usual = np.quantile(steps, 0.5, method="lower")
    return round(1 / float(steps[abs(steps - usual) <= usual / 4].mean()), 2)


def natural(name: str) -> list[int | str]:
    """A sort key that puts s2 before s10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d{1,18})", name))]


def numbered_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """A folder's files of some kinds, one for each frame, in order."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(paths, key=lambda path: natural(path.name))
