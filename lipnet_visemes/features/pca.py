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

    def project(self, x: np.ndarray | torch.Tensor) -> np.ndarray:
        """The work is done on the device that holds `x`."""
        values = torch.as_tensor(x, dtype=torch.float32)
        mean, modes = (torch.from_numpy(array).to(values.device) for array in (self.mean, self.modes))
        return ((values - mean) @ modes.T).cpu().numpy()

    def restore(self, coefficients: np.ndarray) -> np.ndarray:
        """The data that some leading coefficients stand for."""
        return self.mean + coefficients @ self.modes[: coefficients.shape[-1]]


def _leading(centred: torch.Tensor, rank: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The leading modes and their variances, by a randomised SVD that is exact on narrow data.

    Its seeded start is drawn on the CPU, so that every device finds the same modes; `torch.svd_lowrank`'s is not.
    """
    size = min(rank + _OVERSAMPLING, *centred.shape)
    basis = torch.randn(centred.shape[1], size, generator=torch.Generator().manual_seed(0)).to(centred)
    for _ in range(_POWER_ITERATIONS + 1):
        samples = torch.linalg.qr(centred @ basis).Q
        basis, weights = torch.linalg.qr(centred.T @ samples)
    turn, singular, _ = torch.linalg.svd(weights.cpu())
    return (basis.cpu() @ turn).T[:rank], singular[:rank].square() / len(centred)


def fit_pca(x: np.ndarray | torch.Tensor, size: int | float) -> Pca:
    """Keep `size` components of (samples, dimensions) data, or for a size below one, that share of its variance."""
    if not (0 < size < 1 or (size >= 1 and size == int(size))):
        raise InputError(f"a PCA's size is a count such as 13 or a share of the variance such as 0.98, not {size}")
    values = torch.as_tensor(x, dtype=torch.float32)
    centred = values - values[0]  # so that it is exact for a column that never varies
    mean = values[0] + (shift := centred.mean(0))
    total = float(torch.linalg.vector_norm(centred.sub_(shift), dim=1).double().square().sum()) / len(x)
    rank = int(size) if size >= 1 else _FIRST_RANK
    modes, variances = _leading(centred, rank)
    while size < 1 and variances.sum() < size * total and rank < min(x.shape):
        modes, variances = _leading(centred, rank := 2 * rank)
    wanted = int(size) if size >= 1 else int((variances.cumsum(0) < size * total).sum()) + 1
    kept = max(min(wanted, int((variances > 1e-10 * total).sum())), 1)  # modes without variance are noise
    modes = modes[:kept]
    modes = modes * modes.gather(1, modes.abs().argmax(1, keepdim=True)).sign()
    return Pca(mean.cpu().numpy(), modes.contiguous().numpy(), variances[:kept].numpy(), np.array(total))
