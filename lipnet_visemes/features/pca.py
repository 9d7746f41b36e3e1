"""Principal component analysis."""

from typing import NamedTuple

import numpy as np
import torch

from lipnet_visemes.errors import InputError

_OVERSAMPLING, _POWER_ITERATIONS, _FIRST_RANK = 32, 4, 64


class Pca(NamedTuple):
    mean: np.ndarray  # (dimensions,)
    modes: np.ndarray  # (components, dimensions), orthonormal
    variances: np.ndarray  # (components,)
    total: np.ndarray  # (): the variance of the data, kept or not

    def project(self, x: np.ndarray) -> np.ndarray:
        centred = torch.from_numpy(np.subtract(x, self.mean, dtype=np.float32))
        return (centred @ torch.from_numpy(self.modes).T).numpy()

    def restore(self, coefficients: np.ndarray) -> np.ndarray:
        """The data that some leading coefficients stand for."""
        return self.mean + coefficients @ self.modes[: coefficients.shape[-1]]


def _leading(centred: torch.Tensor, rank: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The leading modes and their variances, by a seeded randomised SVD that is exact on narrow data."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        _, singular, modes = torch.svd_lowrank(centred, min(rank + _OVERSAMPLING, *centred.shape), _POWER_ITERATIONS)
    return modes.T[:rank], singular[:rank].square() / len(centred)


def fit_pca(x: np.ndarray, size: int | float) -> Pca:
    """Keep `size` components of (samples, dimensions) data, or for a size below one, that share of its variance."""
    if not (0 < size < 1 or (size >= 1 and size == int(size))):
        raise InputError(f"a PCA's size is a count such as 13 or a share of the variance such as 0.98, not {size}")
    mean = x.mean(0, np.float64).astype(np.float32)
    centred = torch.from_numpy(np.subtract(x, mean, dtype=np.float32))
    total = float(centred.square().sum(0).double().sum()) / len(x)
    rank = int(size) if size >= 1 else _FIRST_RANK
    modes, variances = _leading(centred, rank)
    while size < 1 and variances.sum() < size * total and rank < min(x.shape):
        modes, variances = _leading(centred, rank := 2 * rank)
    wanted = int(size) if size >= 1 else int((variances.cumsum(0) < size * total).sum()) + 1
    kept = max(min(wanted, int((variances > 1e-10 * total).sum())), 1)  # modes without variance are noise
    modes = modes[:kept]
    modes = modes * modes.gather(1, modes.abs().argmax(1, keepdim=True)).sign()
    return Pca(mean, modes.contiguous().numpy(), variances[:kept].numpy(), np.array(total))
