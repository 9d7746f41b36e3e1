"""Track lips through videos: with a person's own follower while it holds, and otherwise with the face mesh.

Each frame starts from the one before, so a clip is sequential, and batches run across clips.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
import torch

from lipnet_visemes import devices, threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.frames import Frame
from lipnet_visemes.vision.face_mesh import FaceMesh
from lipnet_visemes.vision.schemes import EXTRA, lips_of
from lipnet_visemes.vision.tracks import Track, fits_a_mouth, room_above_eyes
from lipnet_visemes.vision.windows import Window

if TYPE_CHECKING:
    from lipnet_visemes.vision.follower import Follower

_CLIPS_A_BATCH = 6, 48  # on the CPU, and for the mesh alone on a GPU
_GPU_FEEDERS = 4  # more threads would only wait for each other
_WORTH_A_FORK = 24  # clips
_SETTLING = 3  # steps from a guess at where the face is
_GLANCE, _MEMORY = 5, 250  # frames
_EYES_IN_VIEW = 0.1  # the least room above them
_STRANGER = 1.25  # the residual at the mesh's points above which a follower is someone else's


class Watcher:
    """Sees a clip as it is tracked, perhaps in another process, from which only what `finish` returns comes back."""

    def see(self, frame: Frame, shape: np.ndarray | None) -> None:
        raise NotImplementedError

    def finish(self, track: Track | InputError) -> Any:
        raise NotImplementedError


class Tracked(NamedTuple):
    track: Track | InputError
    seen: Any  # by the watcher


class Job(NamedTuple):
    name: object
    frames: Iterator[Frame]
    followers: Sequence["Follower"] = ()  # of the people who it may be
    watcher: Watcher | None = None


def _around(shape: np.ndarray) -> Window:
    """Roughly the face mesh's window."""
    left, right = (complex(*point) for point in shape[-2:])
    return Window.along((left + right) / 2 + 0.35j * (right - left), 2.9 * (right - left))


def _are_false_faces(eyes: np.ndarray) -> bool:
    """The mesh also finds faces in a bare mouth, but only now and then, or with their eyes out of the picture."""
    return bool(np.isnan(eyes).mean() > 0.5 or room_above_eyes(np.nanmedian(eyes, axis=0)) < _EYES_IN_VIEW)


class _Clip:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.error: InputError | None = None
        self.follower: Follower | None = job.followers[0] if len(job.followers) == 1 else None
        self.frame: Frame | None = None
        self.before: tuple[Frame, np.ndarray] | None = None  # the last frame, if it had a face
        self.shape: np.ndarray | None = None
        self.window: Window | None = None  # the mesh's own, if it was the last to run
        self.bystanders: list[Window] = []
        self.is_small, self.next_search = False, 0
        self.decided, self.residual, self.meshed = not job.followers, np.nan, False
        self.rows: list[tuple[float, np.ndarray | None, float, bool]] = []

    def advance(self) -> bool:
        if self.frame is not None:
            shape = None if self.shape is None else self.shape.astype(np.float32)
            self.rows.append((self.frame.time, shape, self.residual, self.meshed))
            if self.job.watcher:
                self.job.watcher.see(self.frame, shape)
            self.before = None if self.shape is None else (self.frame, self.shape)
        try:
            self.frame = next(self.job.frames, None)
        except InputError as error:
            self.error, self.frame = error, None
        self.shape, self.residual, self.meshed = None, np.nan, False
        return self.frame is not None

    def result(self, lips: Sequence[int] | None) -> Track | InputError:
        any_shape = next((row[1] for row in self.rows if row[1] is not None), None)
        if self.error or any_shape is None:
            return self.error or InputError(f"{self.job.name}: no face was found in any of its {len(self.rows)} frames")
        times, shapes, residuals, meshed = zip(*self.rows, strict=True)
        points = np.array([any_shape * np.nan if shape is None else shape for shape in shapes])
        followed = any(shape is not None and not by_mesh for shape, by_mesh in zip(shapes, meshed, strict=True))
        if self.is_small and not followed and _are_false_faces(points[:, -2:]):
            return InputError(f"{self.job.name}: no face was found: it seems to show only a mouth")
        scheme = points[:, :-EXTRA]
        track = Track.bridging(np.array(times), scheme, points[:, -2:], lips_of(scheme.shape[1], lips))
        return track._replace(residual=np.array(residuals, np.float32), meshed=np.array(meshed))


class Tracker:
    def __init__(self, device: torch.device = devices.CPU, lips: Sequence[int] | None = None) -> None:
        self._device, self.lips, self._lock = device, lips, threading.Lock()
        self._loaded: FaceMesh | None = None

    @property
    def mesh(self) -> FaceMesh:
        with self._lock:
            self._loaded = self._loaded or FaceMesh(self._device)
            return self._loaded

    def __call__(self, jobs: Sequence[Job]) -> Iterator[Tracked]:
        """Each job's track, in order, or the reason that it has none."""
        # Once glibc has freed a block this large it keeps smaller ones, and no longer faults in every activation.
        np.empty(30_000_000, np.uint8)
        on_gpu = self._device.type == "cuda" and not any(job.followers for job in jobs)
        workers = min(threads.count(), _GPU_FEEDERS) if on_gpu else threads.count()
        size = max(min(_CLIPS_A_BATCH[on_gpu], len(jobs) // workers), 1)
        batches = [jobs[n : n + size] for n in range(0, len(jobs), size)]
        if len(jobs) >= _WORTH_A_FORK and all(job.followers for job in jobs) and threads.can_fork():
            yield from self._in_processes(batches)
            return
        with devices.full_float32(self._device):
            for tracks in threads.spread_torch(self._track, batches, workers):
                yield from tracks

    def _in_processes(self, batches: Sequence[Sequence[Job]]) -> Iterator[Tracked]:
        """A follower's steps are so short that threads would queue for the GIL. The mesh then runs on the CPU."""
        tracker = self if self._device.type == "cpu" else Tracker(lips=self.lips)
        pool = cv2.getNumThreads()
        cv2.setNumThreads(0)  # a child would wait for OpenCV's threads, which it does not inherit
        try:
            for tracks in threads.spread_forked(tracker._track, batches):
                yield from tracks
        finally:
            cv2.setNumThreads(pool)

    def _track(self, jobs: Sequence[Job]) -> list[Tracked]:
        going = clips = [_Clip(job) for job in jobs]
        while going := [clip for clip in going if clip.advance()]:
            for clip in (clip for clip in going if not clip.rows):
                self._begin(clip)
            self._follow([clip for clip in going if clip.before and clip.follower])
            if lost := [clip for clip in going if clip.shape is None]:
                self._restart(lost)
        tracks = [(clip.result(self.lips), clip.job.watcher) for clip in clips]
        return [Tracked(track, watcher and watcher.finish(track)) for track, watcher in tracks]

    def _begin(self, clip: _Clip) -> None:
        """People sit in much the same place, so look where they were in training before asking the mesh."""
        assert clip.frame is not None
        clip.is_small = fits_a_mouth(clip.frame.planes[0].shape)
        for follower in clip.job.followers:
            shapes = follower.starts
            for _ in range(_SETTLING):
                shapes, residuals = follower([clip.frame.planes[0]] * len(shapes), shapes)
                shapes, residual = shapes[np.argsort(residuals)[: len(shapes) // 2 + 1]], residuals.min()
            if residual <= min(clip.residual if clip.shape is not None else 1, 1):
                clip.follower, clip.shape, clip.residual, clip.decided = follower, shapes[0], residual, True

    def _follow(self, clips: list[_Clip]) -> None:
        for follower in {id(clip.follower): clip.follower for clip in clips if clip.follower}.values():
            followed = [
                (clip, clip.frame.planes[0], clip.before[1])
                for clip in clips
                if clip.follower is follower and clip.frame and clip.before
            ]
            shapes, residuals = follower([grey for _, grey, _ in followed], np.array([shape for *_, shape in followed]))
            for (clip, *_), shape, residual in zip(followed, shapes, residuals.tolist(), strict=True):
                clip.residual = residual
                if residual <= 1:
                    clip.shape, clip.window = shape, None

    def _restart(self, clips: list[_Clip]) -> None:
        """A rough window is fitted twice, the second time in the mesh's own."""
        rough = [clip for clip in clips if clip.window is None and clip.before]
        for clip in rough:
            assert clip.before
            clip.window = _around(clip.before[1])
        self._fit(rough)
        self._fit(clips)
        for clip in (lost := [clip for clip in clips if clip.window is None]):
            self._detect(clip)
        self._fit(lost)
        self._fit(lost)
        for clip in clips:
            if clip.shape is not None and clip.job.followers:
                self._convert(clip)
            if clip.shape is not None and clip.residual > _STRANGER and not len(clip.rows) % _GLANCE:
                self._look_around(clip)

    def _look_around(self, clip: _Clip) -> None:
        """The mesh is on a face unlike the speaker's. If theirs is there too, the frames on this one are a gap."""
        assert clip.frame is not None and clip.follower is not None and clip.window is not None
        for face in (window for window in self.mesh.detect(clip.frame.image) if not window.overlaps(clip.window)):
            if mesh := self.mesh.settled(clip.frame.image, face):
                (shape,), (residual,) = clip.follower([clip.frame.planes[0]], clip.follower.from_mesh(mesh[0][None]))
                if residual <= 1:
                    clip.shape, clip.residual, clip.window, clip.meshed = shape, residual, None, False
                    for n in takewhile(lambda n: clip.rows[n][3], reversed(range(len(clip.rows)))):
                        clip.rows[n] = clip.rows[n][0], None, np.nan, False
                    return

    def _faces(self, clip: _Clip) -> list[Window]:
        """A face too small to be found in the whole picture is looked for where it was, and now and then everywhere."""
        assert clip.frame is not None
        image, detect = clip.frame.image, self.mesh.detect
        if (faces := detect(image)) or clip.is_small:
            return faces
        last = next((shape for _, shape, *_ in reversed(clip.rows[-_MEMORY:]) if shape is not None), None)
        if last is not None:
            nearby = (place := _around(last))._replace(width=2 * place.width, angle=0.0)
            if nearby.width < max(image.shape[:2]) and (faces := detect(image, nearby)):
                return faces
        if len(clip.rows) < clip.next_search:
            return []
        clip.next_search = len(clip.rows) + max(_GLANCE, len(clip.rows) // 10)
        others = (face for face in detect.small_faces(image) if not any(map(face.overlaps, clip.bystanders)))
        return list(islice((face for face in others if self.mesh.settled(image, face)), 1))

    def _detect(self, clip: _Clip) -> None:
        """Take the largest face, unless it was in the picture together with the one that has gone."""
        assert clip.frame is not None
        if clip.before:
            gone = _around(clip.before[1])
            image = clip.before[0].image
            faces = self.mesh.detect(image) or ([] if clip.is_small else list(self.mesh.detect.small_faces(image)))
            clip.bystanders = [window for window in faces if not window.overlaps(gone)]
        for face in self._faces(clip):
            if known := [n for n, bystander in enumerate(clip.bystanders) if bystander.overlaps(face)]:
                clip.bystanders[known[0]] = face
            else:
                clip.window = clip.window or face

    def _fit(self, clips: list[_Clip]) -> None:
        """Find the points of each clip that has a window, and move the window, or drop it if it has no face."""
        if windowed := [(clip, clip.frame.image, clip.window) for clip in clips if clip.window and clip.frame]:
            clips, images, windows = map(list, zip(*windowed, strict=True))
            for clip, fit in zip(clips, self.mesh(images, windows), strict=True):
                clip.shape, clip.window = fit or (None, None)
                clip.meshed = bool(fit)

    def _convert(self, clip: _Clip) -> None:
        """Put the mesh's points in the followers' scheme. At a clip's first face, choose whose follower it gets."""
        assert clip.frame is not None and clip.shape is not None
        mesh, followers = clip.shape[None], clip.job.followers
        if not clip.decided and not clip.follower:
            residuals = [follower([clip.frame.planes[0]], follower.from_mesh(mesh))[1][0] for follower in followers]
            clip.follower = followers[int(np.argmin(residuals))] if min(residuals) < _STRANGER else None
        clip.shape, clip.decided = (clip.follower or followers[0]).from_mesh(mesh)[0], True
