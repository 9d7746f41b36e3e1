"""Landmarks drawn on their frames."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from lipnet_visemes.formats.frames import Frame, in_colour
from lipnet_visemes.vision.tracks import Track
from lipnet_visemes.vision.windows import Window, as_complex

_FOLLOWED, _MESHED, _BRIDGED = (0, 255, 0), (0, 200, 255), (255, 0, 0)
_CLOSE_UP = 200, 150
_SUBPIXEL = 4


def _draw(image: np.ndarray, points: np.ndarray, track: Track, frame: int, radius: float) -> np.ndarray:
    colour = _BRIDGED if not track.found[frame] else _MESHED if track.meshed[frame] else _FOLLOWED
    for x, y in np.rint(points * 2**_SUBPIXEL).clip(-1e6, 1e6).astype(int).tolist():
        cv2.circle(image, (x, y), round(radius * 2**_SUBPIXEL), colour, -1, cv2.LINE_AA, _SUBPIXEL)
    return image


def overlaid(frames: Iterable[Frame], track: Track) -> Iterator[tuple[np.ndarray, float]]:
    radius = float(np.median(np.linalg.norm(track.eyes[:, 1] - track.eyes[:, 0], axis=1))) / 150
    for n, frame in enumerate(frames):
        yield _draw(frame.image.copy(), np.vstack([track.points[n], track.eyes[n]]), track, n, radius), frame.time


def close_up(frame: Frame, track: Track, number: int) -> np.ndarray:
    left, right = as_complex(track.eyes[number]).tolist()
    window = Window.along(complex(*track.lips[number].mean(0)), 1.2 * (right - left))
    return _draw(
        in_colour([window.of(frame, _CLOSE_UP)])[0],
        window.from_image(track.lips[number], _CLOSE_UP),
        track,
        number,
        1.1,
    )
