"""MediaPipe's attention face mesh, on a batch of windows."""

from collections.abc import Sequence

import numpy as np
import torch

from lipnet_visemes import devices
from lipnet_visemes.vision.detector import FaceDetector
from lipnet_visemes.vision.face_models import DETECTOR, MESH, model_path
from lipnet_visemes.vision.schemes import ANCHORS, CHIN_AND_CHEEKS, LIP_POINTS
from lipnet_visemes.vision.tflite_graph import TfliteGraph
from lipnet_visemes.vision.windows import Window, tilt

_SIZE = (192, 192)
_MARGIN = 1.5


class FaceMesh:
    def __init__(self, device: torch.device = devices.CPU) -> None:
        self.device, self.detect = device, FaceDetector(model_path(DETECTOR))
        self._mesh = TfliteGraph(model_path(MESH), ["output_lips", "output_mesh_identity", "conv_faceflag"]).to(device)

    @torch.no_grad()
    def __call__(
        self, images: Sequence[np.ndarray], windows: Sequence[Window]
    ) -> list[tuple[np.ndarray, Window] | None]:
        """In each window that holds a face: the lips, the skin and the anchors, and the window to look in next."""
        pictures = torch.from_numpy(np.stack([region.cut(x, _SIZE) for x, region in zip(images, windows, strict=True)]))
        outputs = (output.flatten(1).cpu().numpy() for output in self._mesh(pictures.to(self.device) / 255))
        fits: list[tuple[np.ndarray, Window] | None] = []
        for window, lips, mesh, flag in zip(windows, *outputs, strict=True):
            # The mesh counts from the picture's corner, half a pixel before the first pixel's centre.
            face = window.to_image(mesh.reshape(-1, 3)[:, :2] - 0.5, _SIZE)
            mouth = window.to_image(lips.reshape(-1, 2)[:LIP_POINTS] - 0.5, _SIZE)
            low, high = face.min(0), face.max(0)
            x, y = (low + high) / 2
            later = Window(x, y, _MARGIN * (high - low).max(), float(tilt(*face[ANCHORS[-2:]])))
            fits.append((np.concatenate([mouth, face[CHIN_AND_CHEEKS + ANCHORS]]), later) if flag[0] > 0 else None)
        return fits

    def settled(self, image: np.ndarray, rough: Window) -> tuple[np.ndarray, Window] | None:
        """Fit in a rough window, and again in the mesh's own."""
        (first,) = self([image], [rough])
        return first and self([image], [first[1]])[0]
