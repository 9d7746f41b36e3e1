"""A steadied picture of the mouth, cut from a video as it is tracked or afterwards."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Mouth
from lipnet_visemes.formats.frames import Cutting, Frame, in_colour
from lipnet_visemes.vision.tracks import Track
from lipnet_visemes.vision.windows import Window, as_complex, as_points

SIZE = (80, 60)
_STEADYING = 0.5  # seconds
_FRAMES_A_PIECE = 250


def half_span(frame_rate: float) -> int:
    return round(_STEADYING * frame_rate / 2)


class Steadier:
    """Removes the face's rotation and scale, and follows the mouth's centre too slowly to follow speech.

    The picture is `reach` times as wide as the distance between the outer corners of the eyes. A frame is held only
    until `half` more have come.
    """

    def __init__(self, half: int, reach: float) -> None:
        self.half, self._reach = half, reach
        self._centres: deque[complex] = deque(maxlen=2 * half + 1)
        self._axes: deque[complex] = deque(maxlen=2 * half + 1)
        self._waiting: deque[tuple[Frame, np.ndarray]] = deque()
        self._done: list[tuple[Cutting, np.ndarray, complex, complex]] = []

    def _step(self, centre: complex, axis: complex) -> None:
        for _ in range(1 if self._centres else self.half + 1):
            self._centres.append(centre)
            self._axes.append(axis)
        if (span := len(self._centres)) > 2 * self.half:
            centre, across = sum(self._centres) / span, self._reach * sum(self._axes) / span
            frame, lips = self._waiting.popleft()
            self._done.append((Window.along(centre, across).of(frame, SIZE), lips, centre, across))

    def _piece(self) -> Mouth:
        cuttings, *rest = zip(*self._done, strict=True)
        self._done = []
        lips, centres, across = map(np.array, rest)
        scale = SIZE[0] / np.where(across == 0, 1, across)
        landmarks = (as_complex(lips) - centres[:, None]) * scale[:, None] + complex(SIZE[0] - 1, SIZE[1] - 1) / 2
        return Mouth(in_colour(cuttings), 0, as_points(landmarks).astype(np.float32))

    def add(self, frame: Frame, lips: np.ndarray, eyes: np.ndarray) -> list[Mouth]:
        """Returns a piece of the clip whenever one is ready. Pieces state no frame rate."""
        self._waiting.append((frame, lips))
        (x, y), (left, right) = lips.sum(0, np.float64).tolist(), eyes.tolist()
        self._step(complex(x, y) / len(lips), complex(*right) - complex(*left))
        return [self._piece()] if len(self._done) == _FRAMES_A_PIECE else []

    def finish(self) -> list[Mouth]:
        while self._waiting:
            self._step(self._centres[-1], self._axes[-1])
        return [self._piece()] if self._done else []


def steady_mouth(frames: Iterable[Frame], track: Track, reach: float = 1.0) -> Iterator[Mouth]:
    steadier, count = Steadier(half_span(track.frame_rate), reach), 0
    for count, (lips, eyes, frame) in enumerate(zip(track.lips, track.eyes, frames, strict=False), 1):  # noqa: B007
        yield from steadier.add(frame, lips, eyes)
    if count != len(track.times):
        raise InputError("a video has changed since it was tracked")
    yield from steadier.finish()
