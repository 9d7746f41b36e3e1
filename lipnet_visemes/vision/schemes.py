"""Which landmarks are which. A tracker follows a scheme's points, then the face mesh's skin points and anchors."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes.errors import InputError

LIP_POINTS = 40  # the mesh's outer and inner contours; its other 40 lie between them
CHIN_AND_CHEEKS = [207, 210, 199, 430, 427]
ANCHORS = [168, 4, 98, 327, 133, 362, 33, 263]  # the nose, and the eyes' inner and then outer corners
EXTRA = len(CHIN_AND_CHEEKS) + len(ANCHORS)
_IBUG, _IBUG_LIPS, _IBUG_EYES = 68, (48, 67), [36, 45]
_FEWEST = 4
_MOUTHS_ACROSS_EYES = 1.85


def contours(points: int) -> list[list[int]]:
    """The outer and the inner edge of the lips, in the mesh's scheme or iBUG's. Of any other, none is known."""
    if points == LIP_POINTS:  # each edge is its lower part from left to right, and then its upper part likewise
        return [[*range(first, first + 11), *range(first + 19, first + 10, -1)] for first in (0, 20)]
    return [list(range(12)), list(range(12, 20))] if points == _IBUG_LIPS[1] - _IBUG_LIPS[0] + 1 else []


def lips_of(points: int, given: Sequence[int] | None) -> slice:
    """The lips are the points from the first `given` to the last, or else iBUG's of 68, or else all."""
    first, last = given or (_IBUG_LIPS if points == _IBUG else (0, points - 1))
    if not 0 <= first <= last + 1 - _FEWEST <= points - _FEWEST:
        raise InputError(f"the lips need {_FEWEST} of the {points} landmarks, counted from 0; see tracking.lips")
    return slice(first, last + 1)


def eyes_of(points: np.ndarray, lips: slice) -> np.ndarray:
    """(frames, 2, 2): iBUG's outer corners of the eyes, or a steady pair as far apart as the lips suggest."""
    if points.shape[1] == _IBUG:
        return points[:, _IBUG_EYES]
    z = points[:, lips] @ np.array([1, 1j])
    usual = np.nanmedian(points[:, lips] - points[:, lips].mean(1, keepdims=True), axis=0) @ np.array([1, 1j])
    corners = usual.real.argmin(), usual.real.argmax()
    centre, direction = z.mean(1), z[:, corners[1]] - z[:, corners[0]]
    half = _MOUTHS_ACROSS_EYES / 2 * np.nanmedian(abs(direction)) * np.exp(1j * np.angle(direction))
    return np.stack([centre - half, centre + half], 1)[..., None].view(float)
