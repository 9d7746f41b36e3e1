"""Gaussian mixture scores. Vector lanes run along time, so any list of densities is scored where it lies."""

from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.hmm.cpu import simd
from lipnet_visemes.hmm.cpu.simd import fma, kernel, load, store

TILE = 64 if simd.REGISTER == 16 else 16
"""Frames scored at once: as many as leave four Gaussians' sums in the registers."""

_WHOLE, _HALF = (0,) * TILE, (0,) * (TILE // 2)
_BLOCK = 4


class Gaussians(NamedTuple):
    """`Mixtures` as arrays."""

    scale: np.ndarray  # (models * densities * components, dimensions) float32
    shift: np.ndarray
    constant: np.ndarray  # (models * densities * components,) float32
    in_use: np.ndarray  # (models, densities, components) bool


@kernel
def transpose_tile(frames: np.ndarray, start: int, stop: int, tile: np.ndarray) -> None:
    """Lay up to `TILE` frames out as (dimensions, TILE), repeating the last to fill it."""
    for lane in range(0, TILE, 4):
        a, b = frames[min(start + lane, stop - 1)], frames[min(start + lane + 1, stop - 1)]
        c, d = frames[min(start + lane + 2, stop - 1)], frames[min(start + lane + 3, stop - 1)]
        for i in range(frames.shape[1]):
            at = np.uint64(i * TILE + lane)
            tile[at], tile[at + np.uint64(1)], tile[at + np.uint64(2)], tile[at + np.uint64(3)] = a[i], b[i], c[i], d[i]


@kernel
def select(gaussians: Gaussians, model: int, densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the components in use of some densities, padded to whole blocks, and where each density's begin."""
    _, count, components = gaussians.in_use.shape
    rows = np.zeros(len(densities) * components + _BLOCK, np.int64)
    first = np.zeros(len(densities) + 1, np.int64)
    size = 0
    for n, density in enumerate(densities):
        for k in range(components):
            if gaussians.in_use[model, density, k]:
                rows[size] = (model * count + density) * components + k
                size += 1
        first[n + 1] = size
    return rows[: (size + _BLOCK - 1) // _BLOCK * _BLOCK], first


@kernel
def _score_components(gaussians: Gaussians, rows: np.ndarray, tile: np.ndarray, out: np.ndarray, lanes: Any) -> None:
    """Fill `out`, (rows, TILE), with the weighted log-densities of one tile of frames."""
    scale, shift, constant, _ = gaussians
    zero = simd.zeros(lanes)
    for n in range(0, len(rows), _BLOCK):
        g0, g1, g2, g3 = np.uint64(rows[n]), np.uint64(rows[n + 1]), np.uint64(rows[n + 2]), np.uint64(rows[n + 3])
        sum0 = sum1 = sum2 = sum3 = zero
        for i in range(scale.shape[1]):
            x = load(tile, i * TILE, zero)
            z = fma(x, scale[g0, i], shift[g0, i])
            sum0 = fma(z, z, sum0)
            z = fma(x, scale[g1, i], shift[g1, i])
            sum1 = fma(z, z, sum1)
            z = fma(x, scale[g2, i], shift[g2, i])
            sum2 = fma(z, z, sum2)
            z = fma(x, scale[g3, i], shift[g3, i])
            sum3 = fma(z, z, sum3)
        store(out, n * TILE, constant[g0] - sum0)
        store(out, (n + 1) * TILE, constant[g1] - sum1)
        store(out, (n + 2) * TILE, constant[g2] - sum2)
        store(out, (n + 3) * TILE, constant[g3] - sum3)


@kernel
def _mix_components(components: np.ndarray, first: np.ndarray, out: np.ndarray, stride: int, lanes: Any) -> None:
    """Log-sum each density's components into its row of `out`, and leave in their place their shares of it."""
    zero = simd.zeros(lanes)
    for density in range(len(first) - 1):
        best = load(components, first[density] * TILE, zero)
        for row in range(first[density] + 1, first[density + 1]):
            best = simd.maximum(best, load(components, row * TILE, zero))
        total = zero
        for row in range(first[density], first[density + 1]):
            share = simd.exp(load(components, row * TILE, zero) - best)
            store(components, row * TILE, share)
            total = total + share
        store(out, density * stride, best + simd.log(total))
        inverse = 1.0 / total
        for row in range(first[density], first[density + 1]):
            store(components, row * TILE, load(components, row * TILE, zero) * inverse)


@kernel
def score_tile(
    gaussians: Gaussians,
    rows: np.ndarray,
    first: np.ndarray,
    tile: np.ndarray,
    frames: int,
    shares: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    """Score the first `frames` of a tile against what `select` listed: densities into `out`, and their `shares`."""
    if frames > TILE // 2:
        _score_components(gaussians, rows, tile, shares, _WHOLE)
        _mix_components(shares, first, out, stride, _WHOLE)
    else:
        _score_components(gaussians, rows, tile, shares, _HALF)
        _mix_components(shares, first, out, stride, _HALF)


@kernel
def score_frames(gaussians: Gaussians, frames: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """Fill frames `start` to `stop` of `out`, (models, frames, densities)."""
    models, densities, components = gaussians.in_use.shape
    tile = simd.aligned(frames.shape[1] * TILE)
    parts = simd.aligned((densities * components + _BLOCK) * TILE)
    scores = simd.aligned(densities * TILE)
    for model in range(models):
        rows, first = select(gaussians, model, np.arange(densities))
        for at in range(start, stop, TILE):
            transpose_tile(frames, at, stop, tile)
            score_tile(gaussians, rows, first, tile, stop - at, parts, scores, np.int64(TILE))
            for t in range(min(TILE, stop - at)):
                row = out[model, at + t]
                for density in range(densities):
                    row[density] = scores[np.uint64(density * TILE + t)]
