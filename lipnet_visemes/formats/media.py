"""Video through PyAV, and pictures through OpenCV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats import playback
from lipnet_visemes.formats.clips import Video, numbered_files
from lipnet_visemes.formats.frames import Frame, View
from lipnet_visemes.formats.text import read_bytes

PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"}
# Before version 19, PyAV refuses a file whose title is not UTF-8 unless told otherwise.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_MOST_MISSING = 0.25  # seconds at the end; a video that was trimmed on purpose may count frames that it hides
_EARLY = 1e-4  # a time that was typed is rounded


@contextmanager
def opened(path: Path, kind: str) -> Iterator[Any]:
    try:
        # A playlist must not make FFmpeg open anything but files.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}, **_LENIENT) as file:
            yield file
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be read as {kind}: {error.strerror}") from error


def _decoded(file: Any, stream: Any) -> Iterator[Any]:
    """A damaged packet is passed over."""
    for packet in file.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            continue


def decoded_from(file: Any, stream: Any, start: float) -> Iterator[Any]:
    """The frames from some time before `start`. A seek can land late, so go back further until it does not."""
    origin, back = playback.origin(file), 0.1
    while start:
        file.seek(int((origin + max(start - back, -1)) / stream.time_base), stream=stream)
        first = next(frames := _decoded(file, stream), None)
        if back > start or (first is not None and first.time is not None and first.time - origin <= start - 0.05):
            yield from () if first is None else [first]
            yield from frames
            return
        back *= 8
    yield from _decoded(file, stream)


def check_span(video: Video, length: float) -> None:
    if length < (video.end or video.start) - _MOST_MISSING or length <= video.start:
        raise InputError(f"{video.path}: ends before {video.end or video.start:g} s, which the manifest asks for")


def read_picture(path: Path) -> np.ndarray:
    content = np.frombuffer(read_bytes(path), np.uint8)
    try:
        picture = cv2.imdecode(content, cv2.IMREAD_COLOR)
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(f"{path}: cannot be read as a picture")
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)


def _pictures(video: Video, one_size: bool) -> Iterator[Frame]:
    if not (paths := numbered_files(video.path, PICTURE_SUFFIXES)):
        raise InputError(f"{video.path}: is a folder with no pictures in it")
    check_span(video, len(paths) / video.frame_rate)
    first, last = (int(np.ceil((t - _EARLY) * video.frame_rate)) for t in (video.start, video.end or 1e9))
    size = None
    for n, path in enumerate(paths[first:last]):
        picture = read_picture(path)
        height, width = picture.shape[:2]
        size = size if size and one_size else (width, height)
        view = View(stretch=(size[0] / width, size[1] / height))
        picture = picture if size == (width, height) else cv2.resize(picture, size, interpolation=cv2.INTER_CUBIC)
        yield Frame(picture, n / video.frame_rate, view=view)


def _filmed(video: Video) -> Iterator[Frame]:
    path, shown, screen, zero, time, end = video.path, 0, None, 0.0, 0.0, 0.0
    with opened(path, "a video") as file:
        if not (stream := playback.picture_stream(file)):
            raise InputError(f"{path}: has no video stream")
        stream.codec_context.thread_count = 1  # clips are decoded side by side
        origin, step = playback.origin(file), playback.frame_step(stream)
        for frame in playback.deinterlaced(decoded_from(file, stream, video.start), stream):
            stamp = shown * step if frame.time is None else frame.time - origin
            if video.start and stamp < video.start - _EARLY:
                continue
            if video.end and stamp >= video.end - _EARLY:
                return
            if screen is None:
                screen, time = playback.Screen(frame, stream), playback.whole_frames(stamp - video.start, step)
                zero = stamp - time
            elif stamp - zero > time:
                time = stamp - zero
            else:
                time += step
                zero = stamp - time if stamp - zero < time - playback.RESTART else zero
            yield screen.show(frame, time)
            shown += 1
        if shown:
            end = time + float((frame.duration or 0) * (frame.time_base or 0))
        promised = float(((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0)) - origin
        if video.start or video.end:
            check_span(video, video.start + end + step * bool(shown))
        elif 0 < shown < stream.frames and end < promised - _MOST_MISSING:
            raise InputError(f"{path}: is cut short or damaged: only {shown} of its {stream.frames} frames decode")


def read_frames(video: Video | Path, one_size: bool = True) -> Iterator[Frame]:
    """The frames of a file's first video stream as a player shows them, or a folder's pictures, one at a time.

    With `one_size`, a folder's pictures are all made the size of the first, as a video's are.
    """
    video, frame = video if isinstance(video, Video) else Video(video), None
    for frame in _pictures(video, one_size) if video.path.is_dir() else _filmed(video):
        yield frame
    if frame is None:
        raise InputError(f"{video.path}: cannot be read as a video: no frame could be decoded")


def write_video(path: Path, frames: Iterable[tuple[np.ndarray, float]], frame_rate: float) -> None:
    """An MP4 of (RGB picture, time). It loses a last odd row or column."""
    with av.open(str(path), "w", "mp4") as file:
        stream = file.add_stream(
            "h264", Fraction(frame_rate).limit_denominator(1001), {"preset": "veryfast", "crf": "20"}
        )
        codec = stream.codec_context
        codec.time_base = tick = Fraction(1, 90_000)
        for n, (image, time) in enumerate(frames):
            if not n:
                codec.height, codec.width = (size // 2 * 2 for size in image.shape[:2])
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image[: codec.height, : codec.width]), "rgb24")
            frame.pts, frame.time_base = round(time / tick), tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


def first_frame_number(video: Video) -> int:
    """How many frames of the whole file come before the clip's start. Nothing is decoded."""
    if video.path.is_dir() or not video.start:
        return int(np.ceil((video.start - _EARLY) * video.frame_rate))
    with opened(video.path, "a video") as file:
        stream, origin = playback.picture_stream(file), playback.origin(file)
        stamps = (packet.dts if packet.pts is None else packet.pts for packet in file.demux(stream) if packet.size)
        return sum(float((stamp or 0) * stream.time_base) - origin < video.start - _EARLY for stamp in stamps)
