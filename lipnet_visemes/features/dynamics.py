"""Resampling and deltas."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import correlate1d

from lipnet_visemes.formats.clips import Features

_VALUES_AT_ONCE = 1 << 17


def resampled_length(frames: int, source_rate: float, rate: float) -> int:
    return round(frames * rate / source_rate)


def _places(frames: int, source_rate: float, rate: float) -> np.ndarray:
    return np.minimum(np.arange(resampled_length(frames, source_rate, rate)) * source_rate / rate, frames - 1)


def nearest_frames(x: np.ndarray, source_rate: float, rate: float) -> np.ndarray:
    return x if source_rate == rate else x[_places(len(x), source_rate, rate).round().astype(int)]


def resample(x: np.ndarray, source_rate: float, rate: float) -> np.ndarray:
    """Follow a cubic spline along the first axis. Frame n is at time n / rate, and the last frame is held."""
    if source_rate == rate:
        return x
    places = _places(len(x), source_rate, rate)
    if len(x) == 1:
        return x.repeat(len(places), axis=0)
    return CubicSpline(np.arange(len(x)), x)(places).astype(np.float32)


def add_deltas(x: np.ndarray, orders: int, window: int = 2) -> np.ndarray:
    """Append HTK's regression coefficients to the last axis, repeating the first and last frames at the edges.

    d[t] = sum of k (x[t + k] - x[t - k]) / (2 sum of k^2), for k from 1 to `window`.
    """
    taps = np.arange(-window, window + 1.0)
    parts = [x]
    for _ in range(orders):
        parts.append(correlate1d(parts[-1], taps / (taps @ taps), axis=0, mode="nearest"))
    return np.concatenate(parts, axis=-1)


def dynamics(clips: Sequence[Features], rate: float, orders: int, window: int) -> list[np.ndarray]:
    """Resample and add deltas. Clips of one length go through together, which is far faster."""
    alike: dict[tuple[tuple[int, ...], float], list[int]] = {}
    for n, clip in enumerate(clips):
        alike.setdefault((clip.values.shape, clip.frame_rate), []).append(n)
    out: dict[int, np.ndarray] = {}
    for (shape, source_rate), members in alike.items():
        size = max(_VALUES_AT_ONCE // (shape[0] * shape[1]), 1)
        for group in (members[start : start + size] for start in range(0, len(members), size)):
            x = np.stack([clips[n].values for n in group], axis=1)
            x = add_deltas(resample(x, source_rate, rate), orders, window)
            out.update(zip(group, np.ascontiguousarray(x.swapaxes(0, 1), np.float32), strict=True))
    return [out[n] for n in range(len(clips))]
