"""Open utterances: check stored data, track the lips in videos, or listen to them."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lipnet_visemes import progress, threads
from lipnet_visemes.errors import InputError, unreadable
from lipnet_visemes.formats.clips import FRAME_RATES, Clip, Features, Mouth, Video
from lipnet_visemes.recogniser.forms import FaceForm, FeatureForm, Form, MouthForm
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.recogniser.trackers import Trackers
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.spool import Spool
from lipnet_visemes.vision.tracks import Track

if TYPE_CHECKING:  # stored features need no video libraries
    from lipnet_visemes.recogniser.videos import Pieces

MOST_FRAMES, MOST_WIDTH = 1_000_000, 8192
_TRACED_FEATURES = 4
_LARGEST_VALUE = 1e15  # its square still fits float32


@dataclass(frozen=True)
class Recording:
    """An utterance's data, known to be readable. Pictures are loaded again when wanted, in pieces, and not kept."""

    form: Form
    frames: int
    frame_rate: float
    digest: str  # of the data alone, so the same for two copies of it
    pieces: Callable[[], Iterable[Features | Mouth]]
    track: Track | None = None
    peak: float = 0.0  # the largest size of a stored feature
    video: Video | None = None
    treatment: str = ""  # a digest of how a video was tracked and cut
    trace: np.ndarray | None = None  # a few numbers a frame of stored data, by which a copy of it is looked for

    @property
    def key(self) -> tuple[str, str]:
        """All that its pictures depend on."""
        return self.digest, self.treatment

    @property
    def seconds(self) -> float:
        return self.frames / self.frame_rate

    @property
    def faceless(self) -> int:
        return 0 if self.track is None else int((~self.track.found).sum())

    @property
    def gaps(self) -> str:
        return f"{self.faceless} of {self.frames} frames have no face"

    def unlike(self, form: Form) -> InputError | None:
        return None if self.form == form else InputError(f"it holds {self.form}, but the training data is {form}")


def usual_rate(recordings: Sequence[Recording]) -> float:
    return float(statistics.median_low(recording.frame_rate for recording in recordings))


def _check(values: np.ndarray, name: str) -> None:
    if not 0 < len(values) <= MOST_FRAMES:
        raise InputError(
            f"it has {len(values):,} frames, over the limit of {MOST_FRAMES:,}" if len(values) else "it has no frames"
        )
    if not (fine := abs(values.reshape(len(values), -1)) < _LARGEST_VALUE).all():
        frame, column = np.argwhere(~fine)[0]
        value = values[frame].ravel()[column]
        cause = "far too large" if np.isfinite(value) else "not finite"
        raise InputError(f"{name} {column} of frame {frame} is {cause} ({value})")


def _brightness(frames: np.ndarray) -> np.ndarray:
    """(frames, 6): of the left and the right of three bands across the picture."""
    step = max(min(frames.shape[1:3]) // 24, 1)
    green = frames[:, ::step, ::step, frames.shape[3] // 2]
    rows, columns = (np.arange(parts) * size // parts for parts, size in zip((3, 2), green.shape[1:], strict=True))
    return np.add.reduceat(np.add.reduceat(green, rows, 1, np.float32), columns, 2).reshape(len(frames), -1)


def _stored(clip: Features | Mouth, load: Callable[[], Features | Mouth]) -> Recording:
    if not FRAME_RATES[0] <= clip.frame_rate <= FRAME_RATES[1]:
        raise InputError(f"its frame rate is {clip.frame_rate:g} a second, outside {FRAME_RATES}")
    if isinstance(clip, Features):
        if clip.values.shape[1] > MOST_WIDTH:
            raise InputError(f"its features are {clip.values.shape[1]:,} wide, over the limit of {MOST_WIDTH:,}")
        _check(clip.values, "feature")
        key = digest(clip.values, clip.frame_rate)
        peak, trace = float(abs(clip.values).max()), clip.values[:, :_TRACED_FEATURES]
        return Recording(
            FeatureForm(clip.values.shape[1]),
            len(clip.values),
            clip.frame_rate,
            key,
            lambda: [clip],
            peak=peak,
            trace=trace,
        )
    _check(clip.frames[:, 0, 0], "pixel")
    _, height, width, channels = clip.frames.shape
    if clip.landmarks is not None:
        _check(clip.landmarks, "landmark coordinate")
    form = MouthForm(height, width, channels, None if clip.landmarks is None else clip.landmarks.shape[1])
    key = digest(clip.frames, clip.landmarks, clip.frame_rate)
    return Recording(form, len(clip.frames), clip.frame_rate, key, lambda: [load()], trace=_brightness(clip.frames))


def sound_features(video: Video) -> Features:
    from lipnet_visemes.features import mfcc
    from lipnet_visemes.formats.sound import SAMPLE_RATE, read_sound

    if not (samples := read_sound(video)).any():
        raise InputError(f"{video.path}: has no sound, only silence")
    return Features(mfcc.mfcc(samples, SAMPLE_RATE), mfcc.RATE)


class Opener:
    def __init__(
        self,
        cache: Cache,
        features: FeatureSettings | None = None,
        trackers: Trackers | None = None,
        spools: bool = True,
        conform: Callable[[Clip], Clip] | None = None,
    ) -> None:
        """With `spools`, mouths are cut as videos are tracked, since they will be wanted.

        `conform` makes a clip the form that is to be read, as by resizing a mouth.
        """
        self._spools, self.conform = spools, conform
        self.cache, self.features, self.trackers = cache, features or FeatureSettings(), trackers or Trackers()
        self._spool: Spool | None = None

    def _loaded(self, load: Callable[[], Clip]) -> Clip:
        clip = load()
        if isinstance(clip, Video) and self.features.listens:
            return sound_features(clip)
        if isinstance(clip, Features) and self.features.width:
            return Features(clip.values[:, : self.features.width], clip.frame_rate)
        return self.conform(clip) if self.conform else clip

    def _look(self, load: Callable[[], Clip]) -> Recording | InputError | tuple[Video, str]:
        """A recording, the reason that there is none, or a video with its digest."""
        try:
            clip = self._loaded(load)
            return (clip, digest(clip)) if isinstance(clip, Video) else _stored(clip, partial(self._loaded, load))  # type: ignore[arg-type]
        except InputError as error:
            return error
        except OSError as error:
            return unreadable(error.filename, error)

    def _filmed(
        self, video: Video, key: str, method: str, track: Track, pieces: "Pieces | None" = None
    ) -> Recording | InputError:
        from lipnet_visemes.recogniser.videos import mouths

        if track.times[-1] * track.frame_rate > MOST_FRAMES or not FRAME_RATES[0] <= track.frame_rate <= FRAME_RATES[1]:
            return InputError(f"{video.path}: runs for {track.times[-1]:g} s at {track.frame_rate:g} frames a second")
        form, treatment = FaceForm(track.lips.shape[1]), digest(method, self.features.reach)
        length = len(track.evenly(track.times)), track.frame_rate
        return Recording(
            form,
            *length,
            key,
            partial(mouths, video, track, self.features.reach, self._spool, pieces),
            track,
            0,
            video,
            treatment,
        )

    def _tracked(
        self, videos: dict[int, tuple[Video, str]], speakers: Sequence[str | None], title: str
    ) -> dict[int, Recording | InputError]:
        from lipnet_visemes.formats.media import read_frames
        from lipnet_visemes.recogniser.videos import Cropper, given_track
        from lipnet_visemes.vision.tracking import Job

        trackers, reach, lips = self.trackers, self.features.reach, self.trackers.settings.lips
        trackers.learn(self.cache)
        methods = {speaker: trackers.of(speaker) for speaker in {speakers[n] for n in videos}}
        opened: dict[int, Recording | InputError] = {}
        jobs = {}
        for n, (video, key) in videos.items():
            followers, method = ((), digest(lips)) if video.landmarks else methods[speakers[n]]
            if (cached := self.cache.get("landmarks", digest(method, key))) is None and video.landmarks:
                try:
                    self.cache.put("landmarks", digest(method, key), cached := given_track(video, lips)._asdict())
                except InputError as error:
                    opened[n] = error
                    continue
            if cached:
                opened[n] = self._filmed(video, key, method, Track(**cached))
            else:
                self._spool = self._spool or (Spool(self.cache.folder) if self._spools else None)
                cropper = Cropper(self._spool, reach, trackers.tracker.lips) if self._spool else None
                jobs[n] = Job(video.path, read_frames(video), followers, cropper)
        if not jobs:
            return opened
        for n, (track, pieces) in zip(
            jobs, progress.track(trackers.tracker(list(jobs.values())), f"Tracking {title}", len(jobs)), strict=True
        ):
            (video, key), method = videos[n], methods[speakers[n]][1]
            if isinstance(track, Track):
                self.cache.put("landmarks", digest(method, key), track._asdict())
            opened[n] = self._filmed(video, key, method, track, pieces) if isinstance(track, Track) else track
        return opened

    def __call__(
        self, loads: Sequence[Callable[[], Clip]], title: str = "clips", speakers: Sequence[str | None] | None = None
    ) -> list[Recording | InputError]:
        """Open each clip, or give the reason that it is unusable."""
        looks = list(progress.track(threads.spread_torch(self._look, loads), f"Reading {title}", len(loads)))
        opened = {n: look for n, look in enumerate(looks) if not isinstance(look, tuple)}
        if videos := {n: look for n, look in enumerate(looks) if isinstance(look, tuple)}:
            opened |= self._tracked(videos, speakers or [None] * len(loads), title)
        return [opened[n] for n in range(len(loads))]
