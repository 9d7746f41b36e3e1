"""Turned rectangles of an image."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from lipnet_visemes.formats.frames import Cutting, Frame

_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def as_complex(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(z: np.ndarray) -> np.ndarray:
    return np.asarray(z, np.complex128, order="C")[..., None].view(np.float64)


class Window(NamedTuple):
    """A rectangle in pixel indices. It has the proportions of whatever picture is cut from it."""

    x: float  # of its centre
    y: float
    width: float
    angle: float  # radians, clockwise on the screen

    @classmethod
    def along(cls, centre: complex, across: complex) -> "Window":
        return cls(centre.real, centre.imag, max(abs(across), 1e-3), math.atan2(across.imag, across.real))

    def _similarity(self, size: tuple[int, int]) -> tuple[complex, complex]:
        """From the pixels of a (width, height) picture of the window to those of the image: a factor and a shift."""
        factor = complex(math.cos(self.angle), math.sin(self.angle)) * self.width / size[0]
        return factor, complex(self.x, self.y) - factor * complex(size[0] - 1, size[1] - 1) / 2

    def cutter(self, size: tuple[int, int], smaller: int = 1) -> Callable[[np.ndarray], np.ndarray]:
        """What takes a (width, height) picture of the window from images that are so many times `smaller` than its own.

        A large window is averaged down, so that it does not alias.
        """
        times = min(round(self.width / smaller / size[0]) or 1, 8)
        a, b = self._similarity(fine := (size[0] * times, size[1] * times))
        a, b = a / smaller, (b + 0.5 + 0.5j) / smaller - 0.5 - 0.5j
        matrix = np.array((a.real, -a.imag, b.real, a.imag, a.real, b.imag)).reshape(2, 3)

        def cut(image: np.ndarray) -> np.ndarray:
            picture = cv2.warpAffine(image, matrix, fine, None, _FLAGS, cv2.BORDER_REPLICATE)
            return cv2.resize(picture, size, interpolation=cv2.INTER_AREA) if times > 1 else picture

        return cut

    def cut(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        return self.cutter(size)(image)

    def of(self, frame: Frame, size: tuple[int, int]) -> Cutting:
        return frame.cut(self.cutter(size), self.cutter(size, 2))

    def to_image(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        factor, shift = self._similarity(size)
        return as_points(as_complex(points) * factor + shift)

    def from_image(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        factor, shift = self._similarity(size)
        return as_points((as_complex(points) - shift) / factor)

    def overlaps(self, other: "Window") -> bool:
        """Whether two windows around faces are around the same one."""
        return math.hypot(self.x - other.x, self.y - other.y) < 0.35 * max(self.width, other.width)


def tilt(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The angle of the line between two points, or between two runs of points."""
    across = right - left
    return np.arctan2(across[..., 1], across[..., 0])
