"""The two arithmetics of the forward-backward recursion, in float64: logarithms, and plain numbers.

Plain numbers are faster, but span only some 1,200 nats. With each frame's emissions scaled to at most one, no path can
gain, so whatever underflows on the way is nothing beside a likelihood that ends well within the range.
A `ring` is a tuple, since its length is part of its type, and so each has its own compiled code.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from lipnet_visemes.hmm.cpu.simd import kernel

LOGS, PLAIN = (0,), (0, 0)

_STEPS, _REACH = 16, 24
_START, _LEAST_TOTAL, _LEAST_EMISSION = 1e280, 1e-250, -700.0
_LOG2_E, _LN_2, _ROUNDING = 1 / math.log(2), math.log(2), 1.5 * 2**52
_SERIES = tuple(1 / math.factorial(n) for n in range(8, -1, -1))


def _softplus_table() -> np.ndarray:
    """Cubic Hermite pieces of log(1 + exp(-d)), good to 5e-9 and smooth, then a last piece of zero."""
    d = np.arange(_STEPS * _REACH + 1) / _STEPS
    value, slope = np.log1p(np.exp(-d)), -1 / (1 + np.exp(d)) / _STEPS
    rise, left, right = np.diff(value), slope[:-1], slope[1:]
    pieces = np.stack([value[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise], axis=1)
    return np.vstack([pieces, np.zeros(4)])


_SOFTPLUS = _softplus_table()


@njit(inline="always")
def _log_add(a: float, b: float) -> float:
    distance = abs(a - b) * _STEPS
    distance = distance if distance < _STEPS * _REACH else _STEPS * _REACH  # also catches the NaN of two -inf
    piece, x = np.uint32(distance), distance - np.floor(distance)
    correction = _SOFTPLUS[piece, 0] + x * (_SOFTPLUS[piece, 1] + x * (_SOFTPLUS[piece, 2] + x * _SOFTPLUS[piece, 3]))
    return (a if a > b else b) + correction


@kernel
def zero(ring: Any) -> float:
    return 0.0 if len(ring) == len(PLAIN) else -np.inf


@kernel
def start(ring: Any) -> float:
    return _START if len(ring) == len(PLAIN) else 0.0


@kernel
def times(a: float, b: float, c: float, ring: Any) -> float:
    return a * b * c if len(ring) == len(PLAIN) else a + b + c


@kernel
def plus(a: float, b: float, ring: Any) -> float:
    return a + b if len(ring) == len(PLAIN) else _log_add(a, b)


@kernel
def inverse(a: float, ring: Any) -> float:
    return 1 / a if len(ring) == len(PLAIN) else -a


@kernel
def share(part: float, inverse_of_whole: float, ring: Any) -> float:
    if len(ring) == len(PLAIN):
        return part * inverse_of_whole
    return math.exp(part + inverse_of_whole) if part + inverse_of_whole > -_REACH else 0.0


@njit(inline="always")
def _exp(x: float) -> float:
    """To 3e-10 relative, for x from -700 to 0. Unlike a call of `math.exp`, a loop over it is vectorised."""
    shifted = x * _LOG2_E + _ROUNDING  # whose lowest bits are then the nearest whole number
    r, c = x - (shifted - _ROUNDING) * _LN_2, _SERIES
    series = (((((((c[0] * r + c[1]) * r + c[2]) * r + c[3]) * r + c[4]) * r + c[5]) * r + c[6]) * r + c[7]) * r + c[8]
    return series * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)


@kernel
def plain_emissions(scores: np.ndarray, frames: int) -> tuple[np.ndarray, float]:
    """(densities, stride) log-scores as flat plain ones, and the log of their scale, which is NaN if out of range."""
    best, worst, plain = scores[0, :frames].copy(), scores[0, :frames].copy(), np.empty(scores.shape)
    for density in range(1, len(scores)):
        row = scores[density]
        for t in range(frames):
            best[t], worst[t] = row[t] if row[t] > best[t] else best[t], row[t] if row[t] < worst[t] else worst[t]
    for density in range(len(scores)):
        row, out = scores[density], plain[density]
        for t in range(frames):
            out[t] = _exp(np.float64(row[t]) - best[t])
    log_scale = 0.0
    for t in range(frames):
        log_scale += best[t] if worst[t] - best[t] > _LEAST_EMISSION else np.nan
    return plain.ravel(), log_scale


@kernel
def plain_log(total: float) -> float:
    """The log of a plain likelihood; NaN if underflow may have touched it."""
    return math.log(total) - math.log(_START) if total > _LEAST_TOTAL else np.nan
