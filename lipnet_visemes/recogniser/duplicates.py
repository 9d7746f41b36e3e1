"""Find recordings that are one and the same, by what they show, however each was saved.

A few numbers a frame, its trace, give each recording some likely partners. Only those are compared in full.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional

from lipnet_visemes import threads
from lipnet_visemes.errors import InputError
from lipnet_visemes.features import likeness
from lipnet_visemes.features.dynamics import nearest_frames
from lipnet_visemes.formats.clips import Features, Mouth
from lipnet_visemes.recogniser.forms import FeatureForm
from lipnet_visemes.recogniser.recordings import Recording, sound_features
from lipnet_visemes.store.cache import Cache, digest

_RATE = 25
_WINDOW, _STEP = 24, 2  # frames of a trace, by which a recording is looked up
_PARTNERS = 3
_LEAST_TRACE = 0.92, 0.98  # correlations of long clips' traces and of short ones', under which they are not compared
_LEAST_TRACE_OF_TWINS = 0.6  # for the same words and the same length
_SAME_SOUND = 0.8
_MOST_FRAMES = 500  # that are compared
_FACE, _MOUTH = (32, 32), (24, 32)  # the sizes that they are compared at
_WINDOWS_AT_ONCE, _QUERIES_AT_ONCE = 20_000, 1000


class Said(NamedTuple):
    recording: Recording
    words: tuple[str, ...]


class _Pair(NamedTuple):
    wanted: int
    partner: int
    lag: int  # the frame of the partner at which the wanted one starts


def _trace(recording: Recording) -> np.ndarray:
    if (track := recording.track) is None:
        assert recording.trace is not None
        return nearest_frames(recording.trace, recording.frame_rate, _RATE)
    eyes = np.median(np.linalg.norm(track.eyes[:, 1] - track.eyes[:, 0], axis=1)) + 1e-9
    lips = np.hstack([np.ptp(track.lips, axis=1), track.lips.mean(1)]) / eyes
    return nearest_frames(track.evenly(lips), recording.frame_rate, _RATE).astype(np.float32)


def _windows(trace: np.ndarray, shifted: bool) -> np.ndarray:
    """(places, values), each about its mean. Unless `shifted`, only the one in the middle."""
    padded = trace if len(trace) >= _WINDOW else np.resize(trace, (_WINDOW, trace.shape[1]))
    if shifted:
        windows = sliding_window_view(padded, _WINDOW, axis=0)[..., ::_STEP]
    else:
        windows = padded[(len(padded) - _WINDOW) // 2 :][:_WINDOW:_STEP].T[None]
    return (windows - windows.mean(2, keepdims=True)).reshape(len(windows), -1)


def _nearest(wanted: Sequence[np.ndarray], pool: Sequence[np.ndarray], shifted: bool, count: int) -> Iterator[_Pair]:
    """For each wanted trace, the places in the pool that are most like its liveliest window."""
    queries, starts = [], []
    for windows in (_windows(trace, shifted) for trace in wanted):
        starts.append(int(np.square(windows).sum(1).argmax()))
        queries.append(windows[starts[-1]])
    asked = torch.from_numpy(np.array(queries, np.float32))
    best, places = torch.empty(len(asked), 0), torch.empty(len(asked), 0, 2).long()
    first, block = 0, []
    for last, trace in enumerate(pool, 1):
        block.append(_windows(trace, shifted))
        if last < len(pool) and (len(block) % 100 or sum(map(len, block)) < _WINDOWS_AT_ONCE):
            continue
        keys = functional.normalize(torch.from_numpy(np.concatenate(block, dtype=np.float32)), dim=1)
        sizes = list(map(len, block))
        where = torch.from_numpy(
            np.column_stack([np.arange(first, last).repeat(sizes), np.concatenate([np.arange(size) for size in sizes])])
        )
        tops = [(part @ keys.T).topk(min(count, len(keys))) for part in asked.split(_QUERIES_AT_ONCE)]
        best = torch.cat([best, torch.cat([top.values for top in tops])], 1)
        places = torch.cat([places, where[torch.cat([top.indices for top in tops])]], 1)
        best, kept = best.topk(min(count, best.shape[1]))
        places, first, block = places.gather(1, kept[..., None].expand(-1, -1, 2)), last, []
    for n, neighbours in enumerate(places.tolist()):
        yield from (_Pair(n, other, place - starts[n]) for other, place in neighbours)


def _pictures(recording: Recording, first: int) -> np.ndarray:
    """Small grey pictures at 25 a second, from the `first`: of the mouth, or of where the face usually is."""
    shown = nearest_frames(np.arange(recording.frames), recording.frame_rate, _RATE)[first:][:_MOST_FRAMES]
    if (track := recording.track) is None:
        (mouth,) = recording.pieces()
        assert isinstance(mouth, Mouth)
        grey = torch.from_numpy(mouth.frames[shown].sum(3, np.float32)[:, None]) / mouth.frames.shape[3]
        return functional.adaptive_avg_pool2d(grey, _MOUTH)[:, 0].numpy()
    from lipnet_visemes.formats.media import read_frames
    from lipnet_visemes.vision.windows import Window, as_complex

    assert recording.video
    left, right = as_complex(np.median(track.eyes, axis=0)).tolist()
    centre = (left + right + complex(*np.median(track.lips.mean(1), axis=0))) / 3
    numbers = np.maximum(track.times.searchsorted((shown + 0.5) / recording.frame_rate) - 1, 0)
    cut = Window.along(centre, 2 * (right - left)).cutter(_FACE)
    faces = [cut(frame.planes[0]) for frame in islice(read_frames(recording.video), numbers[0], numbers[-1] + 1)]
    return np.array(faces, np.float32)[numbers - numbers[0]]


def _values(recording: Recording) -> np.ndarray:
    (features,) = recording.pieces()
    assert isinstance(features, Features)
    return features.values


def _same_pictures(a: Recording, b: Recording, lag: int, are_twins: bool) -> bool:
    x, y = _pictures(a, max(lag - 1, 0)), _pictures(b, max(-lag - 1, 0))
    lags = [near - max(lag - 1, 0) + max(-lag - 1, 0) for near in (lag - 1, lag, lag + 1)]
    pairs = [pair for pair in (likeness.overlap(x, y, near) for near in lags) if len(pair[0]) > _WINDOW // 3]
    if not pairs:
        return False
    similarity = likeness.of_pictures(*max(pairs, key=lambda pair: likeness.correlation(*pair)))
    if similarity.is_copy or (are_twins and similarity.is_likely):
        return True
    with suppress(InputError):  # where the pictures cannot tell, the sound can
        if are_twins and similarity.is_possible and a.video and b.video:
            return (
                likeness.of_sounds(sound_features(a.video).values, sound_features(b.video).values, range(-15, 16))
                >= _SAME_SOUND
            )
    return False


class Finder:
    """Recordings that are `sounds` are MFCCs, which a new encoding changes more than it does other features."""

    def __init__(self, cache: Cache, sounds: bool) -> None:
        self._cache, self._sounds = cache, sounds

    def _confirmed(self, a: Recording, b: Recording, lag: int, are_twins: bool) -> bool:
        if isinstance(a.form, FeatureForm) and not self._sounds:
            return likeness.same_features(_values(a), _values(b))
        if self._sounds:
            step = round(a.frame_rate / _RATE)
            return likeness.of_sounds(_values(a), _values(b), range(step * (lag - 2), step * (lag + 2))) >= _SAME_SOUND
        if not a.video:
            return _same_pictures(a, b, lag, are_twins)
        key = digest(a.digest, a.treatment, b.digest, b.treatment, lag, are_twins)  # since it takes decoding
        return bool(
            self._cache.remember("likeness", key, lambda: {"same": np.array(_same_pictures(a, b, lag, are_twins))})[
                "same"
            ]
        )

    def _alike(self, wanted: Sequence[Said], pool: Sequence[Said]) -> Iterator[tuple[int, int]]:
        """Of recordings of one form."""
        traces, pooled = ([_trace(utterance.recording) for utterance in side] for side in (wanted, pool))
        shifted = self._sounds or not isinstance(wanted[0].recording.form, FeatureForm)

        def are_twins(pair: _Pair) -> bool:
            same_length = abs(len(traces[pair.wanted]) - len(pooled[pair.partner])) <= 2 and abs(pair.lag) <= 1
            return same_length and wanted[pair.wanted].words == pool[pair.partner].words

        def strength(pair: _Pair) -> float:
            a, b = pooled[pair.partner], traces[pair.wanted]
            x, y = likeness.overlap(a, b, pair.lag)
            is_other = wanted[pair.wanted].recording.digest != pool[pair.partner].recording.digest
            return likeness.correlation(x, y) if is_other and 2 * len(x) > min(len(a), len(b)) else 0

        pairs: dict[tuple[int, int], _Pair] = {}
        for pair in _nearest(traces, pooled, shifted, 3 * _PARTNERS if shifted else _PARTNERS):
            is_short = min(len(traces[pair.wanted]), len(pooled[pair.partner])) < likeness.LONG
            if pair[:2] not in pairs and strength(pair) >= _LEAST_TRACE[is_short or not shifted]:
                pairs[pair.wanted, pair.partner] = pair
        by_words: dict[tuple[str, ...], list[int]] = {}
        for n, utterance in enumerate(pool if shifted else ()):
            by_words.setdefault(utterance.words, []).append(n)
        for n, utterance in enumerate(wanted):
            twins = filter(are_twins, (_Pair(n, other, 0) for other in by_words.get(utterance.words, ())))
            if (twin := max(twins, key=strength, default=None)) and strength(twin) >= _LEAST_TRACE_OF_TWINS:
                pairs.setdefault((n, twin.partner), twin)

        def confirmed(pair: _Pair) -> bool:
            return self._confirmed(
                pool[pair.partner].recording, wanted[pair.wanted].recording, pair.lag, are_twins(pair)
            )

        yield from (
            key for key, same in zip(pairs, threads.spread_torch(confirmed, pairs.values()), strict=True) if same
        )

    def __call__(self, wanted: Sequence[Said], pool: Sequence[Said]) -> Iterator[tuple[int, int]]:
        """The positions of each wanted recording and of one in the pool that is the same."""
        exact: dict[str, list[int]] = {}
        for n, utterance in enumerate(pool):
            exact.setdefault(utterance.recording.digest, []).append(n)
        for n, utterance in enumerate(wanted):
            yield from ((n, other) for other in exact.get(utterance.recording.digest, ()))
        for form in dict.fromkeys(utterance.recording.form for utterance in wanted):
            in_wanted, in_pool = (
                [
                    n
                    for n, utterance in enumerate(side)
                    if utterance.recording.form == form and utterance.recording.seconds > 0.3
                ]
                for side in (wanted, pool)
            )
            if in_wanted and in_pool:
                for a, b in self._alike([wanted[n] for n in in_wanted], [pool[n] for n in in_pool]):
                    yield in_wanted[a], in_pool[b]
