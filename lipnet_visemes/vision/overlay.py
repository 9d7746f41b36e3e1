"""Landmarks drawn on their frames."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from lipnet_visemes.formats.frames import Frame, in_colour
from lipnet_visemes.vision.schemes import contours
from lipnet_visemes.vision.tracks import Track
from lipnet_visemes.vision.windows import Window, as_complex

_FOLLOWED, _MESHED, _BRIDGED = (0, 255, 0), (0, 200, 255), (255, 0, 0)
_CLOSE_UP = 200, 150
_SUBPIXEL = 4
_BACKGROUND, _USUAL, _OUTLINE = 32, 96, 224


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.rint(points * 2**_SUBPIXEL).clip(-1e6, 1e6).astype(np.int32)


def _draw(image: np.ndarray, points: np.ndarray, track: Track, frame: int, radius: float) -> np.ndarray:
    colour = _BRIDGED if not track.found[frame] else _MESHED if track.meshed[frame] else _FOLLOWED
    for x, y in _fixed_point(points).tolist():
        cv2.circle(image, (x, y), round(radius * 2**_SUBPIXEL), colour, -1, cv2.LINE_AA, _SUBPIXEL)
    return image


def overlaid(frames: Iterable[Frame], track: Track) -> Iterator[tuple[np.ndarray, float]]:
    radius = float(np.median(np.linalg.norm(track.eyes[:, 1] - track.eyes[:, 0], axis=1))) / 150
    for n, frame in enumerate(frames):
        yield _draw(frame.image.copy(), np.vstack([track.points[n], track.eyes[n]]), track, n, radius), frame.time


def close_up(frame: Frame | None, track: Track, number: int) -> np.ndarray:
    """The lips of one frame, on its picture, or without one as an outline over their usual shape in the clip."""
    left, right = as_complex(track.eyes[number]).tolist()
    window = Window.along(complex(*track.lips[number].mean(0)), 1.2 * (right - left))
    points = window.from_image(track.lips[number], _CLOSE_UP)
    if frame is not None:
        return _draw(in_colour([window.of(frame, _CLOSE_UP)])[0], points, track, number, 1.1)
    image = np.full((*_CLOSE_UP[::-1], 3), _BACKGROUND, np.uint8)
    usual = np.median(track.lips - track.lips.mean(1, keepdims=True), axis=0) + track.lips[number].mean(0)
    for shape, colour in (window.from_image(usual, _CLOSE_UP), _USUAL), (points, _OUTLINE):
        lines = [_fixed_point(shape[contour]) for contour in contours(len(shape))]
        cv2.polylines(image, lines, True, (colour,) * 3, 1, cv2.LINE_AA, _SUBPIXEL)
    return _draw(image, points, track, number, 1.6)
