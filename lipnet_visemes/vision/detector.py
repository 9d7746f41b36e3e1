"""Find faces with MediaPipe's short-range BlazeFace, through OpenCV."""

import math
import threading
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from lipnet_visemes.vision.windows import Window, tilt

_SIZE = 128
_MARGIN = 1.5
_ZOOM, _SMALLEST_TILE, _OVERLAP = 2.5, 200, 0.3  # from one size of tile to the next; pixels; of a tile


def _anchors() -> np.ndarray:
    """The centre of each of the 896 boxes: two on each cell of a 16x16 grid, then six on each of an 8x8 one."""
    grids = [(np.mgrid[:cells, :cells].reshape(2, -1).T[:, ::-1] + 0.5) * _SIZE / cells for cells in (16, 8)]
    return np.concatenate([grids[0].repeat(2, axis=0), grids[1].repeat(6, axis=0)]) - 0.5


def _centres(length: int, side: float) -> list[float]:
    """Of tiles that cover a length, and overlap by enough for a face to be whole in one."""
    count = math.ceil(max(length - side, 0) / (side * (1 - _OVERLAP))) + 1
    return np.linspace(side / 2, length - side / 2, count).tolist() if count > 1 else [length / 2]


class FaceDetector:
    """Threads may share one. They must not each make their own, since OpenCV's importer is not thread-safe."""

    def __init__(self, model: Path) -> None:
        self._net = cv2.dnn.readNetFromTFLite(str(model))
        self._anchors = _anchors()
        self._lock = threading.Lock()

    def __call__(self, image: np.ndarray, whole: Window | None = None) -> list[Window]:
        """The windows in which the face mesh should look for faces, the largest first.

        It finds those that fill a good part of the image, or of the `whole` window that is to be searched.
        """
        height, width = image.shape[:2]
        whole = whole or Window((width - 1) / 2, (height - 1) / 2, max(width, height), 0.0)
        picture = whole.cut(image, (_SIZE, _SIZE)).transpose(2, 0, 1)[None]
        with self._lock:
            self._net.setInput(picture.astype(np.float32) / 127.5 - 1)
            boxes, logits = (output.copy() for output in self._net.forward(["regressors", "classificators"]))
        likely, faces = logits.ravel() > 0, []
        points, anchors = boxes.reshape(-1, 8, 2), self._anchors  # centre, size, two eyes, four more
        centres, sizes = points[:, 0] + anchors, abs(points[:, 1]).max(1) + 1e-6
        while likely.any():
            largest = (sizes * likely).argmax()
            same = likely & (np.linalg.norm(centres - centres[largest], axis=1) < sizes[largest] / 3)
            x, y = whole.to_image(centres[same].mean(0), (_SIZE, _SIZE))
            angle = tilt(points[same, 2].mean(0), points[same, 3].mean(0))
            faces.append(Window(x, y, _MARGIN * sizes[same].mean() * whole.width / _SIZE, float(angle)))
            likely &= ~same
        return faces

    def small_faces(self, image: np.ndarray) -> Iterator[Window]:
        """Search ever smaller tiles of the image, which takes some fifty times as long at 1080p."""
        height, width = image.shape[:2]
        side = max(width, height) / _ZOOM
        while side >= _SMALLEST_TILE:
            tiles = (Window(x, y, side, 0.0) for y in _centres(height, side) for x in _centres(width, side))
            faces = [face for tile in tiles for face in self(image, tile)]
            yield from sorted(faces, key=lambda face: -face.width)
            side /= _ZOOM
