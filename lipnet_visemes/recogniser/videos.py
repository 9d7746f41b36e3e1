"""From videos to tracks and pictures of the mouth, decoding each only once where that can be done."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Mouth, Video
from lipnet_visemes.formats.frames import Frame
from lipnet_visemes.formats.landmarks import read_landmarks
from lipnet_visemes.formats.media import first_frame_number, read_frames
from lipnet_visemes.store.spool import Spool, Spooled
from lipnet_visemes.vision.crop import Steadier, half_span, steady_mouth
from lipnet_visemes.vision.schemes import EXTRA, eyes_of, lips_of
from lipnet_visemes.vision.tracking import Watcher
from lipnet_visemes.vision.tracks import Track

Pieces = list[list[Spooled]]
"""Where the pictures and the landmarks of each piece of a clip are."""


class Cropper(Watcher):
    """Cuts a video's mouth into a spool while it is tracked. It gives up at a gap, or if there is no room."""

    def __init__(self, spool: Spool, reach: float, lips: Sequence[int] | None) -> None:
        self._spool, self._reach, self._lips, self._mouth = spool, reach, lips, slice(None)
        self._first: tuple[Frame, np.ndarray] | None = None
        self._steadier: Steadier | None = None
        self._pieces: Pieces | None = []

    def _keep(self, pieces: list[Mouth]) -> None:
        for piece in pieces:
            assert piece.landmarks is not None
            places = [place for x in (piece.frames, piece.landmarks) if (place := self._spool.put(x))]
            self._pieces = [*self._pieces, places] if self._pieces is not None and len(places) == 2 else None

    def see(self, frame: Frame, shape: np.ndarray | None) -> None:
        if shape is None or self._pieces is None:
            self._pieces = self._steadier = self._first = None
        elif self._steadier:
            self._keep(self._steadier.add(frame, shape[self._mouth], shape[-2:]))
        elif self._first is None:
            self._first, self._mouth = (frame, shape), lips_of(len(shape) - EXTRA, self._lips)
        else:  # the second frame gives the rate, which `finish` checks
            self._steadier = Steadier(half_span(min(1 / (frame.time - self._first[0].time), 250)), self._reach)
            self.see(*self._first)
            self.see(frame, shape)

    def finish(self, track: Track | InputError) -> Pieces | None:
        steadier, self._steadier, self._first = self._steadier, None, None
        if steadier and isinstance(track, Track) and track.found.all() and steadier.half == half_span(track.frame_rate):
            self._keep(steadier.finish())
            return self._pieces
        return None


def mouths(video: Video, track: Track, reach: float, spool: Spool | None, pieces: Pieces | None) -> Iterator[Mouth]:
    """From the spool if they are there, and otherwise by reading the video again."""
    if spool is None or pieces is None:
        return steady_mouth(read_frames(video), track, reach)
    return (Mouth(spool.get(frames), 0, spool.get(landmarks)) for frames, landmarks in pieces)


def given_track(video: Video, lips: Sequence[int] | None) -> Track:
    """The track of the user's own landmarks, which have a row for every frame of the whole file."""
    assert video.landmarks
    points, eyes, as_shown = read_landmarks(video.landmarks)
    times, views = zip(*((frame.time, frame.view) for frame in read_frames(video)), strict=True)
    span = slice(first := first_frame_number(video), first + len(times))
    if span.stop > len(points) or (span.stop < len(points) and not (video.start or video.end)):
        raise InputError(f"{video.landmarks}: has landmarks for {len(points)} frames, but {video.path} has {span.stop}")
    points, eyes = points[span], None if eyes is None else eyes[span]
    if not as_shown:
        points = np.array([view.stretched(x) for view, x in zip(views, points, strict=True)])
        eyes = None if eyes is None else np.array([view.stretched(x) for view, x in zip(views, eyes, strict=True)])
    if np.isnan(points := points.astype(np.float32)).any((1, 2)).all():
        raise InputError(f"{video.landmarks}: has no frame with all its landmarks")
    mouth = lips_of(points.shape[1], lips)
    return Track.bridging(
        np.array(times), points, (eyes_of(points, mouth) if eyes is None else eyes).astype(np.float32), mouth
    )


def frame_at(video: Video, number: int) -> Frame:
    return next(islice(read_frames(video), number, None))
