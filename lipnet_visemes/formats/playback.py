"""What a player does between the decoder and the screen: the clock, interlacing, the pixels' shape and turning."""

import math
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter

from lipnet_visemes.formats.frames import Frame, View

RESTART = 0.5  # a clock that goes back more seconds than this has started again, as in files that were joined
_PRIMING = 0.15  # seconds by which a sound codec's lead-in may come before the first picture
_LEAST_RATE = 20  # frames a second, under which each field of interlaced video is shown
_MOST_STRETCH = 8


def picture_stream(file: Any) -> Any:
    """The first video stream that is not an album's cover, or None."""
    return next(
        (stream for stream in file.streams.video if not stream.disposition & stream.disposition.attached_pic), None
    )


def frame_step(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or 25)


def whole_frames(seconds: float, step: float) -> float:
    return max(math.floor(seconds / step + 0.05), 0) * step


def origin(file: Any) -> float:
    """The time stamp at which a player's clock reads zero: the first picture's, unless the sound starts well before.

    It is a whole number of frames before the first picture, so that pictures stay on an even clock.
    """
    video = picture_stream(file)
    streams = filter(None, [video, *file.streams.audio[:1]])
    starts = [float((stream.start_time or 0) * stream.time_base) for stream in streams]
    lead = starts[0] - starts[-1]
    return starts[0] - whole_frames(lead, frame_step(video)) if lead > _PRIMING else starts[0]


def _layout(frame: Any) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


def _deinterlacer(frame: Any, stream: Any) -> av.filter.Graph:
    graph = av.filter.Graph()
    mode = "send_field" if frame_step(stream) > 1 / _LEAST_RATE else "send_frame"
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=stream.time_base)
    graph.link_nodes(source, graph.add("bwdif", f"mode={mode}:deint=interlaced"), graph.add("buffersink")).configure()
    return graph


def _filtered(graph: av.filter.Graph, frame: Any) -> Iterator[Any]:
    graph.vpush(frame)
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return


def deinterlaced(frames: Iterator[Any], stream: Any) -> Iterator[Any]:
    """Frames that are marked as interlaced go through FFmpeg's bwdif."""
    graph, layout = None, None
    for frame in chain(frames, [None]):
        if graph and (frame is None or _layout(frame) != layout):
            yield from _filtered(graph, None)
            graph = None
        if frame is None:
            return
        if not graph and frame.interlaced_frame:
            graph, layout = _deinterlacer(frame, stream), _layout(frame)
        yield from _filtered(graph, frame) if graph else [frame]


class _Turn(NamedTuple):
    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False


def _turn(frame: Any) -> _Turn:
    """The display matrix takes (x, y) to (a x + c y, b x + d y). A turn is taken to the nearest right angle."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return _Turn()
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    return _Turn(True, c < 0, b < 0) if abs(b) > abs(a) else _Turn(False, a < 0, d < 0)


class Screen:
    """Shows all of a stream's frames at the size and the turn of its first, in square pixels."""

    def __init__(self, first: Any, stream: Any) -> None:
        aspect = float(stream.sample_aspect_ratio or 1)
        aspect = aspect if 1 / _MOST_STRETCH < aspect < _MOST_STRETCH else 1
        width = first.width if aspect == 1 else max(2 * round(first.width * aspect / 2), 2)
        self._size, self._turn = (width, first.height), _turn(first)
        self._scaler, self._converter = VideoReformatter(), VideoReformatter()

    def _in_rgb(self, frame: Any) -> np.ndarray:
        return self._converter.reformat(frame, format="rgb24").to_ndarray()

    def show(self, frame: Any, time: float) -> Frame:
        width, height = self._size
        stretch = width / frame.width, height / frame.height
        if stretch != (1, 1):
            frame = self._scaler.reformat(frame, width, height, interpolation="BICUBIC")
        return Frame(frame, time, self._in_rgb, View(*self._turn, stretch[::-1] if self._turn.transposed else stretch))
