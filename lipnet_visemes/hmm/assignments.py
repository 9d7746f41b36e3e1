"""Share frames that have been given to densities among those densities' Gaussians."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.ragged import ranges

_BLOCK, _BLOCKS_AT_ONCE = 32, 1024


def _blocks(hmm: HMM, frames: Tensor, frame: Tensor, density: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Lay (frame, density) pairs out in blocks of one density, so that one batched product scores them all.

    Yields each block's density, its pairs' positions (-1 pads), their [x, x^2, 1], and their Gaussians' log-scores.
    """
    order = np.argsort(densities := density.cpu().numpy(), kind="stable")
    counts = np.bincount(densities, minlength=hmm.means.shape[1])
    sizes = -(-counts // _BLOCK)
    places = np.full(sizes.sum() * _BLOCK, -1)
    places[ranges((sizes.cumsum() - sizes) * _BLOCK, counts)[1]] = order
    means, precisions = hmm.means[0].double(), (-hmm.log_variances[0].double()).exp()
    constants = hmm.log_constants()[0] - (means.square() * precisions).sum(2) / 2
    weights = torch.cat([means * precisions, -precisions / 2, constants[..., None]], 2).mT
    tables = np.arange(len(sizes)).repeat(sizes), places.reshape(-1, _BLOCK)
    for owner, pairs in zip(
        *(torch.from_numpy(x).to(frames.device).split(_BLOCKS_AT_ONCE) for x in tables), strict=True
    ):
        x = frames[frame[pairs]].double()
        powers = torch.cat([x, x.square(), torch.ones_like(x[..., :1])], 2)
        yield owner, pairs, powers, powers @ weights[owner]


@torch.no_grad()
def likeliest_gaussians(hmm: HMM, frames: Tensor, density: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the precision of the likeliest Gaussian of each frame's density, in the first model."""
    component = density.new_zeros(len(frames) + 1)
    for _, pairs, _, scores in _blocks(hmm, frames, torch.arange(len(frames), device=frames.device), density):
        component[pairs] = scores.argmax(2)
    return hmm.means[0, density, component[:-1]], (-hmm.log_variances[0, density, component[:-1]]).exp()


@torch.no_grad()
def signed_moments(hmm: HMM, frames: Tensor, weights: Tensor, least: float) -> Tensor:
    """(2, densities, components, 2 * dimensions + 1): sums of x, x^2 and 1 under (frames, densities) weights.

    The positive weights give the first and the negative ones the second. Those under `least` in size are left out.
    """
    frame, density = (weights.abs() > least).nonzero().T
    kept = weights[frame, density]
    *gaussians, dimensions = hmm.means.shape[1:]
    moments = frames.new_zeros(2, *gaussians, 2 * dimensions + 1, dtype=torch.float64)
    for owner, pairs, powers, scores in _blocks(hmm, frames, frame, density) if len(frame) else ():
        shares = scores.softmax(2) * (kept[pairs] * (pairs >= 0))[..., None]
        for sums, signed_shares in zip(moments, (shares, -shares), strict=True):
            sums.index_add_(0, owner, signed_shares.clamp(min=0).mT @ powers)
    return moments
