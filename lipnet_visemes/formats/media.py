"""Video and sound through PyAV, and pictures through OpenCV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Video, numbered_files
from lipnet_visemes.formats.frames import Frame
from lipnet_visemes.formats.text import read_bytes

PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"}
SAMPLE_RATE = 16_000
# Before version 19, PyAV refuses a file whose title is not UTF-8 unless told otherwise.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_MOST_MISSING = 0.25  # seconds at the end; a video that was trimmed on purpose may count frames that it hides
_EARLY = 1e-4  # a time that was typed is rounded


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[Any]:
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


def _origin(file: Any) -> float:
    """The time stamp of the first picture, or else of the first sound."""
    stream = (file.streams.video or file.streams.audio)[0]
    return float((stream.start_time or 0) * stream.time_base)


def _from(file: Any, stream: Any, start: float) -> Iterator[Any]:
    """The frames from some time before `start`. A seek can land late, so go back further until it does not."""
    origin, back = _origin(file), 0.1
    while start:
        file.seek(int((origin + max(start - back, -1)) / stream.time_base), stream=stream)
        first = next(frames := _decoded(file, stream), None)
        if back > start or (first is not None and first.time is not None and first.time - origin <= start - 0.05):
            yield from () if first is None else [first]
            yield from frames
            return
        back *= 8
    yield from _decoded(file, stream)


def _check_span(video: Video, length: float) -> None:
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


def _pictures(video: Video) -> Iterator[Frame]:
    if not (paths := numbered_files(video.path, PICTURE_SUFFIXES)):
        raise InputError(f"{video.path}: is a folder with no pictures in it")
    _check_span(video, len(paths) / video.frame_rate)
    first, last = (int(np.ceil((t - _EARLY) * video.frame_rate)) for t in (video.start, video.end or 1e9))
    size = None
    for n, path in enumerate(paths[first:last]):
        if (picture := read_picture(path)).shape != (size := size or picture.shape):
            raise InputError(f"{path}: is not the size of the pictures before it")
        yield Frame(picture, n / video.frame_rate)


def _filmed(video: Video) -> Iterator[Frame]:
    path, shown, first, time, end = video.path, 0, None, 0.0, 0.0
    converter = VideoReformatter()

    def convert(frame: Any) -> np.ndarray:
        return converter.reformat(frame, format="rgb24").to_ndarray()

    with _opened(path, "a video") as file:
        if not file.streams.video:
            raise InputError(f"{path}: has no video stream")
        stream, origin = file.streams.video[0], _origin(file)
        stream.codec_context.thread_count = 1  # clips are decoded side by side
        step = 1 / float(stream.guessed_rate or 25)
        for frame in _from(file, stream, video.start):
            stamp = frame.time
            stamp = origin + shown * step if stamp is None else stamp
            if video.start and stamp - origin < video.start - _EARLY:
                continue
            if video.end and stamp - origin >= video.end - _EARLY:
                return
            first = stamp if first is None else first
            time = stamp - first if not shown or stamp - first > time else time + step
            yield Frame(frame, time, convert)
            shown += 1
        if shown:
            end = time + float((frame.duration or 0) * (frame.time_base or 0))
        promised = float((stream.duration or 0) * (stream.time_base or 0))
        if video.start or video.end:
            _check_span(video, video.start + end + step * bool(shown))
        elif 0 < shown < stream.frames and end < promised - _MOST_MISSING:
            raise InputError(f"{path}: is cut short or damaged: only {shown} of its {stream.frames} frames decode")


def read_frames(video: Video | Path) -> Iterator[Frame]:
    """The frames of a file's first video stream, or of a folder of pictures, one at a time."""
    video, frame = video if isinstance(video, Video) else Video(video), None
    for frame in (_pictures if video.path.is_dir() else _filmed)(video):
        yield frame
    if frame is None:
        raise InputError(f"{video.path}: cannot be read as a video: no frame could be decoded")


def read_sound(video: Video) -> np.ndarray:
    """Mono float32 at `SAMPLE_RATE`, from the moment of the first picture. What is missing is silent."""
    if video.path.is_dir():
        raise InputError(f"{video.path}: has no sound")
    with _opened(video.path, "sound") as file:
        if not file.streams.audio:
            raise InputError(f"{video.path}: has no sound")
        resampler, origin, parts, first = av.AudioResampler("flt", "mono", SAMPLE_RATE), _origin(file), [], None
        for frame in _from(file, file.streams.audio[0], video.start):
            time = (frame.time or 0.0) - origin
            if video.end and time > video.end + 0.1:
                break
            first = time if first is None else first
            try:
                parts += resampler.resample(frame)
            except ValueError as error:
                raise InputError(f"{video.path}: its sound changes format on the way") from error
        samples = np.concatenate(
            [np.zeros(0, np.float32), *(p.to_ndarray()[0] for p in parts + resampler.resample(None))]
        )
    if first is None or abs(first - video.start) > 60:
        raise InputError(f"{video.path}: has no sound that can be decoded at {video.start:g} s")
    _check_span(video, first + len(samples) / SAMPLE_RATE)
    late = round((first - video.start) * SAMPLE_RATE)
    samples = np.pad(samples, (late, 0)) if late > 0 else samples[-late:]
    return samples[: round((video.end - video.start) * SAMPLE_RATE)] if video.end else samples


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
    with _opened(video.path, "a video") as file:
        stream, origin = file.streams.video[0], _origin(file)
        stamps = (packet.dts if packet.pts is None else packet.pts for packet in file.demux(stream) if packet.size)
        return sum(float((stamp or 0) * stream.time_base) - origin < video.start - _EARLY for stamp in stamps)
