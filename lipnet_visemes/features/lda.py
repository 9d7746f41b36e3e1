"""Linear discriminant analysis of windows of frames."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.linalg import eigh

WIDEST = 8000  # hypervector, whose scatter takes half a gigabyte
_RIDGE = 1e-4  # as a share of each dimension's variance; neighbouring frames of smooth features nearly repeat


def hypervectors(x: np.ndarray, reach: int, step: int = 1) -> np.ndarray:
    """Each frame with `reach` neighbours on each side, `step` frames apart. The first and last frames repeat."""
    places = np.clip(np.arange(len(x))[:, None] + step * np.arange(-reach, reach + 1), 0, len(x) - 1)
    return x[places].reshape(len(x), x.shape[1] * (2 * reach + 1))


def fit_lda(parts: Iterable[tuple[np.ndarray, np.ndarray]], classes: int, size: float) -> np.ndarray:
    """From runs of (frames, their classes), a (kept, dimensions + 1) affine map, whose last column is its offset.

    It centres the data, and makes the variance within the classes one. `size` is a count of directions, or below
    one, a share of the variance between the classes.
    """
    counts, sums, scatter = np.zeros(classes), torch.zeros(()).double(), torch.zeros(()).double()
    for frames, labels in parts:
        x = torch.from_numpy(frames).double()
        counts += np.bincount(labels, minlength=classes)
        sums = sums + x.new_zeros(classes, x.shape[1]).index_add_(0, torch.from_numpy(labels), x)
        scatter = scatter + x.T @ x
    shares, means = counts / counts.sum(), sums.numpy() / np.maximum(counts, 1)[:, None]
    mean = shares @ means
    total = scatter.numpy() / counts.sum() - np.outer(mean, mean)
    between = (means - mean).T * shares @ (means - mean)
    floor = _RIDGE * total.diagonal() + 1e-9 * total.diagonal().max() + 1e-30
    ratios, directions = (ascending[..., ::-1] for ascending in eigh(between, total - between + np.diag(floor)))
    kept = int(size) if size >= 1 else int((ratios.cumsum() < size * ratios.sum()).sum()) + 1
    rows = directions.T[:kept]
    rows = rows * np.sign(np.take_along_axis(rows, abs(rows).argmax(1)[:, None], 1))
    return np.column_stack([rows, -rows @ mean]).astype(np.float32)


def affine(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a map whose last column is its offset."""
    weights = torch.from_numpy(matrix.astype(np.float32))
    return torch.addmm(weights[:, -1], torch.as_tensor(x, dtype=torch.float32), weights[:, :-1].T).numpy()
