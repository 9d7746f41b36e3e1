"""Open utterances: check stored data, and track the lips in videos."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from lipnet_visemes import devices, progress, threads
from lipnet_visemes.errors import InputError, check_choice, unreadable
from lipnet_visemes.formats.clips import FRAME_RATES, Clip, Features, Mouth, Video
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.vision.tracks import Track

if TYPE_CHECKING:
    from lipnet_visemes.vision.face_mesh import FaceMeshTracker

TRACKERS = ("face_mesh",)
FACE_VIDEO = "video of a face"
_LARGEST_VALUE = 1e15  # its square still fits float32


@dataclass(frozen=True)
class Recording:
    """An utterance's data, known to be readable. Pictures are loaded again when wanted, and not kept."""

    form: str  # what kind of data it is, in words; one front end reads one form
    frames: int
    frame_rate: float
    digest: str
    load: Callable[[], Features | Mouth]
    track: Track | None = None
    peak: float = 0.0  # the largest size of a stored feature

    @property
    def faceless(self) -> int:
        return 0 if self.track is None else int((~self.track.found).sum())

    @property
    def gaps(self) -> str:
        return f"{self.faceless} of {self.frames} frames have no face"

    def unlike(self, form: str) -> InputError | None:
        return None if self.form == form else InputError(f"it holds {self.form}, but the training data is {form}")


def usual_rate(recordings: Sequence[Recording]) -> float:
    return float(statistics.median_low(recording.frame_rate for recording in recordings))


def _check(values: np.ndarray, name: str) -> None:
    if not len(values):
        raise InputError("it has no frames")
    if not (fine := abs(values.reshape(len(values), -1)) < _LARGEST_VALUE).all():
        frame, column = np.argwhere(~fine)[0]
        value = values[frame].ravel()[column]
        cause = "far too large" if np.isfinite(value) else "not finite"
        raise InputError(f"{name} {column} of frame {frame} is {cause} ({value})")


def _stored(clip: Features | Mouth, load: Callable[[], Features | Mouth]) -> Recording:
    if not FRAME_RATES[0] <= clip.frame_rate <= FRAME_RATES[1]:
        raise InputError(f"its frame rate is {clip.frame_rate:g} a second, outside {FRAME_RATES}")
    if isinstance(clip, Features):
        _check(clip.values, "feature")
        form, key = f"features {clip.values.shape[1]} wide", digest(clip.values, clip.frame_rate)
        return Recording(form, len(clip.values), clip.frame_rate, key, lambda: clip, peak=float(abs(clip.values).max()))
    _check(clip.frames[:, 0, 0], "pixel")
    _, height, width, channels = clip.frames.shape
    form = f"{width}x{height} {'grey' if channels == 1 else 'colour'} mouths"
    if clip.landmarks is not None:
        _check(clip.landmarks, "landmark coordinate")
        form += f" with {clip.landmarks.shape[1]} landmarks"
    key = digest(clip.frames, clip.landmarks, clip.frame_rate)
    return Recording(form, len(clip.frames), clip.frame_rate, key, load)


def _filmed(path: Path, key: str, track: Track) -> Recording:
    from lipnet_visemes.vision.crop import steady_mouth

    frames = len(track.evenly(track.times))
    return Recording(FACE_VIDEO, frames, track.frame_rate, key, partial(steady_mouth, path, track), track)


class Opener:
    def __init__(
        self, cache: Cache, tracker: str = "face_mesh", device: torch.device = devices.CPU, width: int | None = None
    ) -> None:
        check_choice("tracker", tracker, TRACKERS)
        self.cache, self.tracker, self.device, self.width = cache, tracker, device, width

    @cached_property
    def _track(self) -> "FaceMeshTracker":
        from lipnet_visemes.vision.face_mesh import FaceMeshTracker  # stored features need no video libraries

        return FaceMeshTracker(self.device)

    def _look(self, load: Callable[[], Clip]) -> Recording | InputError | tuple[Path, str]:
        """A recording, the reason that there is none, or the path and cache key of a video still to be tracked."""
        try:
            clip = load()
            if isinstance(clip, Features) and self.width:
                clip = Features(clip.values[:, : self.width], clip.frame_rate)
            if not isinstance(clip, Video):
                return _stored(clip, load)  # type: ignore[arg-type]
            key = digest(self.tracker, clip.path)
        except InputError as error:
            return error
        except OSError as error:
            return unreadable(error.filename, error)
        cached = self.cache.get("landmarks", key)
        return _filmed(clip.path, key, Track(**cached)) if cached else (clip.path, key)

    def __call__(self, loads: Sequence[Callable[[], Clip]], title: str = "clips") -> list[Recording | InputError]:
        """Open each clip, or give the reason that it is unusable."""
        looks = list(progress.track(threads.spread(self._look, loads), f"Reading {title}", len(loads)))
        opened = {n: look for n, look in enumerate(looks) if not isinstance(look, tuple)}
        if videos := {n: look for n, look in enumerate(looks) if isinstance(look, tuple)}:
            tracks = progress.track(
                self._track([path for path, _ in videos.values()]), f"Tracking {title}", len(videos)
            )
            for (n, (path, key)), track in zip(videos.items(), tracks, strict=True):
                if isinstance(track, Track):
                    self.cache.put("landmarks", key, track._asdict())
                opened[n] = _filmed(path, key, track) if isinstance(track, Track) else track
        return [opened[n] for n in range(len(loads))]
