"""A steadied picture of the mouth, cut from a tracked video."""

from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.formats.media import read_frames
from lipnet_visemes.vision.tracks import Track
from lipnet_visemes.vision.windows import Window, tilt

SIZE = (80, 60)
_WIDTH = 1.0  # in distances between the outer corners of the eyes
_STEADYING = 0.5  # seconds


def steady_mouth(path: Path, track: Track) -> Mouth:
    """Remove the face's rotation and scale, and follow the mouth's centre too slowly to follow speech."""
    left, right = track.eyes[:, 0], track.eyes[:, 1]
    poses = np.column_stack(
        [track.lips.mean(1), _WIDTH * np.linalg.norm(right - left, axis=1), np.unwrap(tilt(left, right))]
    )
    span = 2 * round(_STEADYING * track.frame_rate / 2) + 1
    windows = [Window(*pose) for pose in uniform_filter1d(poses, span, axis=0, mode="nearest").tolist()]
    frames = [window.cut(frame.image, SIZE) for window, frame in zip(windows, read_frames(path), strict=True)]
    landmarks = [window.from_image(lips, SIZE) for window, lips in zip(windows, track.lips, strict=True)]
    return Mouth(np.stack(frames), track.frame_rate, np.array(landmarks, np.float32))
