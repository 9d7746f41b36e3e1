"""A file's sound, laid on the clock of its pictures."""

import av
import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.formats.clips import Video
from lipnet_visemes.formats.media import check_span, decoded_from, opened
from lipnet_visemes.formats.playback import RESTART, origin

SAMPLE_RATE = 16_000
_SLACK = 0.015  # seconds by which time stamps may stray before they are obeyed
_LONGEST = 10_000  # seconds


class _Run:
    """Frames of one format that follow each other without a gap."""

    def __init__(self, start: float, form: object) -> None:
        self.start, self.end, self.form = start, start, form
        self._resampler, self._parts = av.AudioResampler("flt", "mono", SAMPLE_RATE), list[av.AudioFrame]()

    def add(self, frame: av.AudioFrame) -> None:
        self.end += frame.samples / frame.sample_rate
        self._parts += self._resampler.resample(frame)

    def samples(self) -> np.ndarray:
        parts = self._parts + self._resampler.resample(None)
        return np.concatenate([np.zeros(0, np.float32), *(part.to_ndarray()[0] for part in parts)])


def _runs(video: Video) -> list[_Run]:
    runs: list[_Run] = []
    with opened(video.path, "sound") as file:
        if not file.streams.audio:
            raise InputError(f"{video.path}: has no sound")
        zero = origin(file)
        for frame in decoded_from(file, file.streams.audio[0], video.start):
            expected = runs[-1].end if runs else 0.0
            time = expected if frame.time is None else frame.time - zero
            if runs and time < expected - RESTART:
                zero, time = zero + time - expected, expected
            if video.end and time > video.end + 0.1:
                break
            if time - video.start > _LONGEST:
                raise InputError(f"{video.path}: its sound is longer than the limit of {_LONGEST:,} s")
            form = frame.format.name, frame.layout.name, frame.sample_rate
            if not runs or abs(time - expected) > _SLACK or form != runs[-1].form:
                runs.append(_Run(time, form))
            runs[-1].add(frame)
    return runs


def read_sound(video: Video) -> np.ndarray:
    """Mono float32 at `SAMPLE_RATE`. Each stretch is put where its time stamps say, and what is missing is silent."""
    if video.path.is_dir():
        raise InputError(f"{video.path}: has no sound")
    placed = [(round((run.start - video.start) * SAMPLE_RATE), run.samples()) for run in _runs(video)]
    if not placed:
        raise InputError(f"{video.path}: has no sound that can be decoded at {video.start:g} s")
    length = max(at + len(samples) for at, samples in placed)
    check_span(video, video.start + length / SAMPLE_RATE)
    sound = np.zeros(length, np.float32)
    for at, samples in placed:
        kept = samples[max(-at, 0) :]
        sound[max(at, 0) :][: len(kept)] = kept
    return sound[: round((video.end - video.start) * SAMPLE_RATE)] if video.end else sound
