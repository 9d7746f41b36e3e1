"""Videos and folders of pictures that show only a mouth."""

import statistics
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import MOST_BYTES, Mouth, Video, usual_frame_rate
from lipnet_visemes.formats.media import read_frames


def usual_size(shapes: Iterable[tuple[int, ...]]) -> tuple[int, int]:
    """The median (height, width) of some pictures' shapes."""
    heights, widths = zip(*(shape[:2] for shape in shapes), strict=True)
    return statistics.median_low(heights), statistics.median_low(widths)


def _resized(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    if picture.shape[:2] == (height, width):
        return picture
    shrinks = height * width < picture.shape[0] * picture.shape[1]
    resized = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    return resized.reshape(height, width, -1)


def read_mouth(video: Video) -> Mouth:
    """On an even clock, at the clip's usual size. A picture stays until the next one's time, as in a player."""
    pictures, times, size = [], [], 0
    for frame in read_frames(video, one_size=False):
        pictures.append(frame.image)
        times.append(frame.time)
        if (size := size + frame.image.nbytes) > MOST_BYTES:
            raise InputError(f"{video.path}: its pictures are over the limit of {MOST_BYTES:,} bytes")
    height, width = usual_size(picture.shape for picture in pictures)
    rate = usual_frame_rate(np.array(times)) if len(times) > 1 else video.frame_rate
    count = round(times[-1] * rate) + 1
    if min(height, width) < 2 or 3 * count * height * width > MOST_BYTES:
        raise InputError(f"{video.path}: has {count:,} pictures of {width}x{height}, which is outside the limits")
    shown = np.maximum(np.searchsorted(times, (np.arange(count) + 0.5) / rate) - 1, 0)
    return Mouth(np.stack([_resized(picture, height, width) for picture in pictures])[shown], rate)


def reshaped(mouth: Mouth, height: int, width: int, channels: int) -> Mouth:
    """At another size, and in grey or in colour."""
    frames, landmarks = mouth.frames, mouth.landmarks
    if landmarks is not None:
        landmarks = ((landmarks + 0.5) * np.divide((width, height), frames.shape[2:0:-1]) - 0.5).astype(np.float32)
    frames = np.stack([_resized(picture, height, width) for picture in frames])
    if frames.shape[3] > channels:
        frames = np.stack([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in frames])[..., None]
    return replace(mouth, frames=frames.repeat(channels // frames.shape[3], axis=3), landmarks=landmarks)
