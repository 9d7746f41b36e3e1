"""Turned rectangles of an image."""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Window(NamedTuple):
    """A rectangle in pixel indices. It has the proportions of whatever picture is cut from it."""

    x: float  # of its centre
    y: float
    width: float
    angle: float  # radians, clockwise on the screen

    def matrix(self, size: tuple[int, int]) -> np.ndarray:
        """(2, 3), from the pixels of a (width, height) picture of the window to those of the image."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        linear = np.array([[cos, -sin], [sin, cos]]) * self.width / size[0]
        return np.column_stack([linear, [self.x, self.y] - linear @ (np.array(size) - 1) / 2])

    def cut(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A (width, height) picture of the window. A large window is averaged down, so that it does not alias."""
        factor = min(max(round(self.width / size[0]), 1), 8)
        fine = size[0] * factor, size[1] * factor
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        picture = cv2.warpAffine(image, self.matrix(fine), fine, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return cv2.resize(picture, size, interpolation=cv2.INTER_AREA) if factor > 1 else picture

    def to_image(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        matrix = self.matrix(size)
        return points @ matrix[:, :2].T + matrix[:, 2]

    def from_image(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        matrix = self.matrix(size)
        return (points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T


def tilt(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The angle of the line between two points, or between two runs of points."""
    across = right - left
    return np.arctan2(across[..., 1], across[..., 0])
