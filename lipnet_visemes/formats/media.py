"""Video frames, through PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from lipnet_visemes.errors import InputError

# Before version 19, PyAV refuses a file whose title is not UTF-8 unless told otherwise.
_LENIENT: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_MOST_MISSING = 0.25  # seconds at the end; a video that was trimmed on purpose may count frames that it hides


class Frame(NamedTuple):
    image: np.ndarray  # (height, width, 3) uint8 RGB, upright
    time: float  # seconds since the first frame


def read_frames(path: Path) -> Iterator[Frame]:
    """Decode a file's first video stream, one frame at a time. A damaged packet is passed over."""
    shown, start, time, end = 0, None, 0.0, 0.0
    converter = VideoReformatter()
    try:
        # A playlist must not make FFmpeg open anything but files.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}, **_LENIENT) as file:
            if not file.streams.video:
                raise InputError(f"{path}: has no video stream")
            stream = file.streams.video[0]
            stream.codec_context.thread_count = 1  # clips are decoded side by side
            step = 1 / float(stream.guessed_rate or 25)
            for packet in file.demux(stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    continue
                for frame in frames:
                    assert isinstance(frame, av.VideoFrame)
                    stamp = frame.time or 0.0
                    start = stamp if start is None else start
                    time = stamp - start if not shown or stamp - start > time else time + step
                    image = converter.reformat(frame, format="rgb24").to_ndarray()
                    yield Frame(np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90))), time)
                    shown += 1
                    end = time + float((frame.duration or 0) * (frame.time_base or 0))
            promised = float((stream.duration or 0) * (stream.time_base or 0))
            if 0 < shown < stream.frames and end < promised - _MOST_MISSING:
                raise InputError(f"{path}: is cut short or damaged: only {shown} of its {stream.frames} frames decode")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be read as a video: {error.strerror}") from error
    if not shown:
        raise InputError(f"{path}: cannot be read as a video: no frame could be decoded")
