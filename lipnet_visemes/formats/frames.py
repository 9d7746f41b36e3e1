"""One frame of video. Its colours are converted only where they are wanted."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np

_PLANAR = "yuv420p", "yuvj420p"
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_LUMA = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}  # red and blue, by AVColorSpace
_BT601 = 0.299, 0.114


@cache
def _to_rgb(space: int, full_range: bool) -> np.ndarray:
    """(3, 4), from Y, Cb, Cr and 1."""
    red, blue = _LUMA.get(space, _BT601)
    luma = np.array([red, 1 - red - blue, blue])
    encoding = np.stack([luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(encoding) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ [0 if full_range else 16, 128, 128]])


class View(NamedTuple):
    """How a stored picture is shown. It is transposed first."""

    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False
    stretch: tuple[float, float] = 1, 1  # across and down the upright picture, which the source has had already

    def stretched(self, points: np.ndarray) -> np.ndarray:
        """Points that were marked on the stored pixels, as OpenCV reads them, in the pixels that are shown."""
        return points if self.stretch == (1, 1) else (points + 0.5) * self.stretch - 0.5


_AS_STORED = View()


class Frame:
    """An upright picture in square pixels, at so many seconds into its clip."""

    def __init__(
        self, source: Any, time: float, convert: Callable[[Any], np.ndarray] = np.asarray, view: View = _AS_STORED
    ) -> None:
        self.time, self._source, self._convert = time, source, convert
        self.view = view
        kind = "" if isinstance(source, np.ndarray) else source.format.name
        self._planar, self._jpeg = kind in _PLANAR, kind.startswith("yuvj")
        self._image: np.ndarray | None = None
        self._planes: list[np.ndarray] = []

    def _upright(self, picture: np.ndarray) -> np.ndarray:
        transposed, mirrored, upside_down, _ = self.view
        if not (transposed or mirrored or upside_down):
            return picture
        picture = picture.swapaxes(0, 1) if transposed else picture
        return np.ascontiguousarray(picture[:: -1 if upside_down else 1, :: -1 if mirrored else 1])

    @property
    def image(self) -> np.ndarray:
        """(height, width, 3) uint8 RGB."""
        if self._image is None:
            self._image = self._upright(self._convert(self._source))
        return self._image

    @property
    def planes(self) -> list[np.ndarray]:
        """The brightness, and if the video holds them apart, the two colour differences at half its size."""
        if not self._planes and not self._planar:
            self._planes = [cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)]
        for plane in () if self._planes else self._source.planes:
            values = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
            self._planes.append(self._upright(values))
        return self._planes

    def cut(self, whole: Callable[[np.ndarray], np.ndarray], half: Callable[[np.ndarray], np.ndarray]) -> "Cutting":
        """What two functions take from the planes of the frame's size, and from those of half its size."""
        if not self._planar:
            return Cutting([whole(self.image)], None)
        (y, u, v), source = self.planes, self._source
        full_range = source.color_range == _FULL_RANGE or self._jpeg
        return Cutting([whole(y), half(u), half(v)], (source.colorspace, full_range))


class Cutting(NamedTuple):
    planes: list[np.ndarray]
    encoding: tuple[int, bool] | None  # the colour space and whether its range is full; None for one plane of RGB


def in_colour(cuttings: Sequence[Cutting]) -> np.ndarray:
    """(cuttings, height, width, 3) RGB. Many are converted at once, which is far faster."""
    parts = []
    for encoding, run in groupby(cuttings, lambda cutting: cutting.encoding):
        planes = [np.concatenate(pieces) for pieces in zip(*(cutting.planes for cutting in run), strict=True)]
        parts.append(cv2.transform(cv2.merge(planes), _to_rgb(*encoding)) if encoding else planes[0])
    return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(len(cuttings), -1, parts[0].shape[1], 3)
