"""Find faces with MediaPipe's short-range BlazeFace, through OpenCV."""

import threading
from pathlib import Path

import cv2
import numpy as np

from lipnet_visemes.vision.windows import Window, tilt

_SIZE = 128
_MARGIN = 1.5


def _anchors() -> np.ndarray:
    """The centre of each of the 896 boxes: two on each cell of a 16x16 grid, then six on each of an 8x8 one."""
    grids = [(np.mgrid[:cells, :cells].reshape(2, -1).T[:, ::-1] + 0.5) * _SIZE / cells for cells in (16, 8)]
    return np.concatenate([grids[0].repeat(2, axis=0), grids[1].repeat(6, axis=0)]) - 0.5


class FaceDetector:
    """Threads may share one. They must not each make their own, since OpenCV's importer is not thread-safe."""

    def __init__(self, model: Path) -> None:
        self._net = cv2.dnn.readNetFromTFLite(str(model))
        self._anchors = _anchors()
        self._lock = threading.Lock()

    def __call__(self, image: np.ndarray) -> list[Window]:
        """The windows in which the face mesh should look for faces, the largest first."""
        height, width = image.shape[:2]
        whole = Window((width - 1) / 2, (height - 1) / 2, max(width, height), 0.0)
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
