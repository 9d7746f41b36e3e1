"""Linear transforms of features that raise their likelihood: MLLT (Gales 1999) and fMLLR (Gales 1998)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lipnet_visemes.hmm.assignments import likeliest_gaussians
from lipnet_visemes.hmm.model import HMM

_SWEEPS = 8
_MOST_FRAMES = 24_000  # more would hardly change a transform
_VALUES_AT_ONCE = 1 << 21


class _Objective(NamedTuple):
    """frames log|det A| + the sum over the rows w of [A b] of (w k - w G w / 2)."""

    frames: float
    quadratic: np.ndarray  # G, (dimensions, columns, columns)
    linear: np.ndarray  # k, (dimensions, columns)

    @classmethod
    def of(cls, x: Tensor, precisions: Tensor, targets: Tensor, frames: float) -> "_Objective":
        x, precisions = x.double(), precisions.double()
        rows = _VALUES_AT_ONCE // x.shape[1] ** 2 + 1
        parts = zip(x.split(rows), precisions.split(rows), strict=True)
        quadratic = sum(p.T @ (chunk[:, :, None] * chunk[:, None]).flatten(1) for chunk, p in parts)
        assert isinstance(quadratic, Tensor)
        linear = (precisions * targets).T @ x
        return cls(frames, quadratic.view(-1, x.shape[1], x.shape[1]).cpu().numpy(), linear.cpu().numpy())

    def best(self) -> np.ndarray:
        """Start from the identity, and set one row after another to its best given the rest."""
        size, columns = self.linear.shape
        ridge = 1e-9 * np.einsum("ijj->", self.quadratic) / size / columns * np.eye(columns)
        matrix, inverses = np.eye(size, columns), np.linalg.inv(self.quadratic + ridge)
        for _ in range(_SWEEPS):
            inverse = np.linalg.inv(matrix[:, :size])
            for i in range(size):
                towards = (
                    inverses[i, :, :size] @ inverse[:, i]
                )  # a column of the inverse is the row's cofactors, scaled
                a, b = towards[:size] @ inverse[:, i], towards @ self.linear[i]
                row = (np.copysign(np.sqrt(b * b + 4 * a * self.frames), b) - b) / (2 * a) * towards
                row += inverses[i] @ self.linear[i]
                change = (row - matrix[i])[:size] @ inverse
                inverse -= np.outer(inverse[:, i], change) / (1 + change[i])
                matrix[i] = row
        return matrix


def _sample(hmm: HMM, density: np.ndarray, *frames: np.ndarray) -> list[Tensor]:
    step = len(density) // _MOST_FRAMES + 1
    return [torch.from_numpy(x[::step]).to(hmm.means.device) for x in (density, *frames)]


def mllt(hmm: HMM, frames: np.ndarray, density: np.ndarray) -> np.ndarray:
    """The square matrix that, applied to the frames and to the means, best suits diagonal Gaussians."""
    densities, x = _sample(hmm, density, frames)
    means, precisions = likeliest_gaussians(hmm, x, densities)
    return _Objective.of(x - means, precisions, torch.zeros_like(means), len(x)).best()


class Adapter:
    """Finds fMLLR transforms for one model.

    Each speaker's frames are joined by `prior` frames that fit the model exactly, so little data means little change.
    """

    @torch.no_grad()
    def __init__(self, hmm: HMM, prior: float) -> None:
        self.hmm, used = hmm, hmm.in_use[0]
        weights = (prior * hmm.weight_logits[0].softmax(1) / len(used))[used][:, None]
        means, variances = hmm.means[0][used], hmm.log_variances[0][used].exp()
        self._prior = _Objective.of(functional.pad(means, (0, 1), value=1), weights / variances, means, prior)
        diagonal = np.arange(means.shape[1])
        self._prior.quadratic[:, diagonal, diagonal] += ((weights / variances).T @ variances).cpu().numpy()

    def __call__(self, frames: np.ndarray, adapted: np.ndarray, density: np.ndarray) -> np.ndarray:
        """The (dimensions, dimensions + 1) map of `frames`, given how their latest `adapted` form was aligned."""
        if not len(frames):
            return np.eye(*self._prior.linear.shape)
        densities, x, latest = _sample(self.hmm, density, frames, adapted)
        means, precisions = likeliest_gaussians(self.hmm, latest, densities)
        objective = _Objective.of(functional.pad(x, (0, 1), value=1), precisions, means, len(x))
        return _Objective(*(a + b for a, b in zip(objective, self._prior, strict=True))).best()  # type: ignore[operator]
