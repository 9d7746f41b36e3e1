"""From videos to tracks and pictures of the mouth, decoding each only once where that can be done."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Mouth, Video
from lipnet_visemes.formats.frames import Frame
from lipnet_visemes.formats.landmarks import read_landmarks
from lipnet_visemes.formats.media import first_frame_number, read_frames
from lipnet_visemes.store.spool import Spool
from lipnet_visemes.vision.crop import Steadier, half_span, steady_mouth
from lipnet_visemes.vision.schemes import EXTRA, eyes_of, lips_of
from lipnet_visemes.vision.tracks import Track


class Cropper:
    """Cuts a video's mouth while it is tracked, into a spool. After a gap, or with no room, the video is read again."""

    def __init__(
        self, video: Video, reach: float, lips: Sequence[int] | None = None, spool: Spool | None = None
    ) -> None:
        self._video, self._reach, self._lips, self._spool = video, reach, lips, spool
        self._first: tuple[Frame, np.ndarray] | None = None
        self._steadier: Steadier | None = None
        self._mouth = slice(None)
        self._pieces: list[Sequence[Callable[[], np.ndarray]]] = []

    def _keep(self, pieces: list[Mouth]) -> None:
        for piece in pieces:
            assert piece.landmarks is not None
            self._pieces.append(
                [own for x in (piece.frames, piece.landmarks) if self._spool and (own := self._spool.put(x))]
            )
            if len(self._pieces[-1]) < 2:
                self._spool = None

    def __call__(self, frame: Frame, shape: np.ndarray | None) -> None:
        if shape is None or self._spool is None:
            self._spool = self._steadier = self._first = None
        elif self._steadier:
            self._keep(self._steadier.add(frame, shape[self._mouth], shape[-2:]))
        elif self._first is None:
            self._first, self._mouth = (frame, shape), lips_of(len(shape) - EXTRA, self._lips)
        else:  # the second frame gives the rate, which `finish` checks
            self._steadier = Steadier(half_span(min(1 / frame.time, 250)), self._reach)
            self(*self._first)
            self(frame, shape)

    def finish(self, track: Track | InputError) -> None:
        if (
            self._steadier
            and isinstance(track, Track)
            and track.found.all()
            and self._steadier.half == half_span(track.frame_rate)
        ):
            self._keep(self._steadier.finish())
        else:
            self._spool = None
        self._steadier = self._first = None

    def pieces(self, track: Track) -> Iterator[Mouth]:
        if self._spool is None:
            return steady_mouth(read_frames(self._video), track, self._reach)
        return (Mouth(frames(), 0, landmarks()) for frames, landmarks in self._pieces)


def given_track(video: Video, lips: Sequence[int] | None) -> Track:
    """The track of the user's own landmarks, which have a row for every frame of the whole file."""
    assert video.landmarks
    (points, eyes), times = read_landmarks(video.landmarks), np.array([frame.time for frame in read_frames(video)])
    own = slice(first := first_frame_number(video), first + len(times))
    if own.stop > len(points) or (own.stop < len(points) and not (video.start or video.end)):
        raise InputError(f"{video.landmarks}: has landmarks for {len(points)} frames, but {video.path} has {own.stop}")
    if np.isnan(points := points[own].astype(np.float32)).any((1, 2)).all():
        raise InputError(f"{video.landmarks}: has no frame with all its landmarks")
    mouth = lips_of(points.shape[1], lips)
    return Track.bridging(
        times, points, (eyes_of(points, mouth) if eyes is None else eyes[own]).astype(np.float32), mouth
    )


def frame_at(video: Video, number: int) -> Frame:
    return next(islice(read_frames(video), number, None))
