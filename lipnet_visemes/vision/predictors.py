"""Flocks of linear predictors (Ong and Bowden 2011), from coarse to fine, under a shape model.

A predictor reads its support pixels around a point, and says by a linear map how far the landmark is from there.
"""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit

_SHRINK = np.array([4, 2, 1])  # the size of each level's pixels
_RADIUS = 7, 8, 9  # of the support, in those pixels
_RANGE = 11.0, 5.0, 2.2  # of the displacements that each level learns to undo
_MARGIN = max(_RADIUS)
_POOL, _SUPPORT, _TRIED, _FLOCK = 96, 64, 8, 4
_DISPLACEMENTS = 8  # of each picture
_RIDGE = 4e-3


@njit(cache=True, nogil=True, fastmath=True)
def _pyramid(picture: np.ndarray, levels: np.ndarray) -> None:
    """Fill the flat `levels`, each within a margin of zeros, and all with rows as far apart as the finest's."""
    size, row = len(picture), len(picture) + 2 * _MARGIN
    grids = levels.reshape(len(_SHRINK), row, row)
    for y in range(size):
        for x in range(size):
            grids[-1, y + _MARGIN, x + _MARGIN] = picture[y, x]
    for level in range(len(_SHRINK) - 2, -1, -1):
        for y in range(size // _SHRINK[level]):
            upper, lower = grids[level + 1, 2 * y + _MARGIN, _MARGIN:], grids[level + 1, 2 * y + _MARGIN + 1, _MARGIN:]
            out = grids[level, y + _MARGIN, _MARGIN:]
            for x in range(size // _SHRINK[level]):
                out[x] = np.float32(0.25) * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])


@njit(cache=True, nogil=True, fastmath=True)
def _nearest(x: float, y: float, level: int, size: int) -> tuple[int, float, float]:
    """The nearest pixel of a level: where it is among the flat levels, and its centre in the picture."""
    shrink, row = _SHRINK[level], size + 2 * _MARGIN
    i, j = int(min(max(y + 0.5, 0), size - 1) / shrink), int(min(max(x + 0.5, 0), size - 1) / shrink)
    return (level * row + i + _MARGIN) * row + j + _MARGIN, (j + 0.5) * shrink - 0.5, (i + 0.5) * shrink - 0.5


@njit(cache=True, nogil=True, fastmath=True)
def _examples(pictures: np.ndarray, starts: np.ndarray, level: int, offsets: np.ndarray) -> np.ndarray:
    """(points, pictures, displacements, support + 1), whose last is 1. Moves the `starts` onto their pixels."""
    count, tries, points = starts.shape[:3]
    out = np.ones((points, count, tries, offsets.shape[1] + 1), np.float32)
    levels = np.zeros(len(_SHRINK) * (pictures.shape[1] + 2 * _MARGIN) ** 2, np.float32)
    for n in range(count):
        _pyramid(pictures[n], levels)
        for point in range(points):
            for k in range(tries):
                start = starts[n, k, point]
                at, start[0], start[1] = _nearest(start[0], start[1], level, pictures.shape[1])
                for s in range(offsets.shape[1]):
                    out[point, n, k, s] = levels[np.uint64(at + offsets[point, s])]
    return out


@njit(cache=True, nogil=True, fastmath=True)
def _follow(
    pictures: np.ndarray, shapes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, basis: np.ndarray
) -> None:
    size, support = pictures.shape[1], offsets.shape[2]
    levels, seen = np.zeros(len(_SHRINK) * (size + 2 * _MARGIN) ** 2, np.float32), np.empty(support, np.float32)
    for n in range(len(pictures)):
        _pyramid(pictures[n], levels)
        shape, flat = shapes[n], shapes[n].ravel()
        for level in range(len(_SHRINK)):
            for point in range(len(shape)):
                at, x, y = _nearest(shape[point, 0], shape[point, 1], level, size)
                pixels, across, down = offsets[level, point], weights[level, point, 0], weights[level, point, 1]
                for s in range(support):
                    seen[s] = levels[np.uint64(at + pixels[s])]
                dx, dy = across[support], down[support]
                for s in range(support):
                    dx += across[s] * seen[s]
                    dy += down[s] * seen[s]
                shape[point, 0], shape[point, 1] = x + dx, y + dy
            parameters = np.zeros(len(basis))
            for k in range(len(basis)):
                for i in range(len(flat)):
                    parameters[k] += basis[k, i] * flat[i]
            flat[:] = 0
            for k in range(len(basis)):
                for i in range(len(flat)):
                    flat[i] += basis[k, i] * parameters[k]


def _flocks(seen: torch.Tensor, wanted: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
    """For each point, the mean of the best of several predictors, each with its own part of the support.

    `seen` is (points, examples, support + 1), and `wanted` is (points, examples, 2).
    """
    gram, cross = (seen.mT @ seen).double().numpy(), (seen.mT @ wanted).double().numpy()
    parts = [np.append(rng.permutation(_POOL)[:_SUPPORT], _POOL) for _ in range(_TRIED)]
    members = np.zeros((_TRIED, *cross.shape))
    for member, support in zip(members, parts, strict=True):
        ridge = _RIDGE * seen.shape[1] * np.eye(len(support))
        member[:, support] = np.linalg.solve(gram[:, support][:, :, support] + ridge, cross[:, support])
    errors = (members * (gram @ members - 2 * cross)).sum((2, 3))
    return np.take_along_axis(members, errors.argsort(0)[:_FLOCK, :, None, None], 0).mean(0).swapaxes(1, 2)


class Predictors(NamedTuple):
    """A flock's mean is linear too, so each is kept as one map over all its members' support pixels."""

    offsets: np.ndarray  # (levels, points, support) int32, among the flat levels
    weights: np.ndarray  # (levels, points, 2, support + 1) float32

    @classmethod
    def fit(cls, pictures: np.ndarray, shapes: np.ndarray) -> "Predictors":
        """Learn from synthetic displacements of the (pictures, points, 2) landmarks of square float32 pictures."""
        count, points, _ = shapes.shape
        rng, levels = np.random.default_rng(0), []
        for level, (radius, reach) in enumerate(zip(_RADIUS, _RANGE, strict=True)):
            y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
            disc = (y * (pictures.shape[1] + 2 * _MARGIN) + x)[np.hypot(x, y) <= radius + 0.5]
            offsets = np.sort([rng.permutation(disc)[:_POOL] for _ in range(points)]).astype(np.int32)
            starts = shapes[:, None] + rng.normal(0, reach / 2, (count, _DISPLACEMENTS, points, 2))
            seen = torch.from_numpy(_examples(pictures, starts, level, offsets)).flatten(1, 2)
            wanted = torch.from_numpy(shapes[:, None] - starts).float().flatten(0, 1).transpose(0, 1)
            levels.append((offsets, _flocks(seen, wanted, rng).astype(np.float32)))
        return cls(*(np.ascontiguousarray(arrays) for arrays in zip(*levels, strict=True)))

    def __call__(self, pictures: np.ndarray, shapes: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Move shapes onto the faces. After each level they are projected onto the orthonormal rows of `basis`."""
        _follow(pictures, moved := shapes.copy(), self.offsets, self.weights, basis)
        return moved
