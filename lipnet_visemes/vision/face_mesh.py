"""Track lips through videos with MediaPipe's attention face mesh.

Each frame's window comes from the frame before, so a clip is sequential, and batches run across clips.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from lipnet_visemes import devices, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.media import Frame, read_frames
from lipnet_visemes.vision.detector import FaceDetector
from lipnet_visemes.vision.face_models import DETECTOR, MESH, model_path
from lipnet_visemes.vision.tflite_graph import TfliteGraph
from lipnet_visemes.vision.tracks import Track
from lipnet_visemes.vision.windows import Window, tilt

_SIZE = (192, 192)
_MARGIN = 1.5
_EYE_CORNERS = [33, 263]
_LIP_POINTS = 40  # the outer and inner contours; the mesh's other 40 lie between them
_CLIPS_A_BATCH = 6, 48  # on the CPU, and on a GPU
_GPU_FEEDERS = 4  # more threads would only wait for each other


class _Clip:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames = read_frames(path)
        self.error: InputError | None = None
        self.window: Window | None = None
        self.times: list[float] = []
        self.points: list[np.ndarray] = []  # lips, then eye corners; NaN where there is no face

    def advance(self) -> Frame | None:
        try:
            frame = next(self.frames, None)
        except InputError as error:
            self.error, frame = error, None
        if frame is not None:
            self.times.append(frame.time)
            self.points.append(np.full((_LIP_POINTS + 2, 2), np.nan))
        return frame

    def result(self) -> Track | InputError:
        if self.error or np.isnan(self.points).all():
            return self.error or InputError(f"{self.path}: no face was found in any of its {len(self.times)} frames")
        points = np.array(self.points, np.float32)
        return Track.bridging(np.array(self.times), points[:, :_LIP_POINTS], points[:, _LIP_POINTS:])


class FaceMeshTracker:
    def __init__(self, device: torch.device = devices.CPU) -> None:
        self._device = device
        self._detect = FaceDetector(model_path(DETECTOR))
        self._mesh = TfliteGraph(model_path(MESH), ["output_lips", "output_mesh_identity", "conv_faceflag"])
        self._mesh.to(device)

    def __call__(self, paths: Sequence[Path]) -> Iterator[Track | InputError]:
        """Each video's track, in order, or the reason that it has none."""
        # Once glibc has freed a block this large it keeps smaller ones, and no longer faults in every activation.
        np.empty(30_000_000, np.uint8)
        on_gpu = self._device.type == "cuda"
        workers = min(threads.count(), _GPU_FEEDERS) if on_gpu else threads.count()
        size = max(min(_CLIPS_A_BATCH[on_gpu], len(paths) // workers), 1)
        batches = (paths[n : n + size] for n in range(0, len(paths), size))
        with devices.full_float32(self._device):
            for tracks in threads.spread_torch(self._track, batches, workers):
                yield from tracks

    def _track(self, paths: Sequence[Path]) -> list[Track | InputError]:
        clips = [_Clip(path) for path in paths]
        while images := {clip: frame.image for clip in clips if (frame := clip.advance())}:
            self._fit(images)
            if lost := {clip: image for clip, image in images.items() if clip.window is None}:
                for clip, image in lost.items():
                    clip.window = self._detect(image)
                self._fit(lost)  # the detector's window is rough, so fit again in the mesh's own
                self._fit(lost)
        return [clip.result() for clip in clips]

    @torch.no_grad()
    def _fit(self, images: dict[_Clip, np.ndarray]) -> None:
        """Find the latest points of each clip that has a window, and move the window, or drop it if it has no face."""
        windows = {clip: clip.window for clip in images if clip.window is not None}
        if not windows:
            return
        pictures = torch.from_numpy(np.stack([window.cut(images[clip], _SIZE) for clip, window in windows.items()]))
        outputs = (output.flatten(1).cpu().numpy() for output in self._mesh(pictures.to(self._device) / 255))
        for (clip, window), lips, mesh, flag in zip(windows.items(), *outputs, strict=True):
            clip.window = None
            if flag[0] > 0:
                # The mesh counts from the picture's corner, half a pixel before the first pixel's centre.
                face = window.to_image(mesh.reshape(-1, 3)[:, :2] - 0.5, _SIZE)
                mouth = window.to_image(lips.reshape(-1, 2)[:_LIP_POINTS] - 0.5, _SIZE)
                clip.points[-1] = np.concatenate([mouth, face[_EYE_CORNERS]])
                low, high = face.min(0), face.max(0)
                x, y = (low + high) / 2
                clip.window = Window(x, y, _MARGIN * (high - low).max(), float(tilt(*face[_EYE_CORNERS])))
