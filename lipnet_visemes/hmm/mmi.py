"""Maximum mutual information, through the differentiable forward-backward."""

import torch
from torch import Tensor

from lipnet_visemes.hmm.assignments import signed_moments
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import Emitter
from lipnet_visemes.hmm.forward_backward import forward_backward
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.language.graph import Graph

_LEAST_WEIGHT = 1e-3
_CAUTION = 2.0  # E, in Povey's thesis


def mutual_information(
    model: Emitter, scores: Tensor, batch: Batch, denominator: Graph, scale: float = 1.0, boost: float = 0.0
) -> Tensor:
    """(models, utterances): the log of the summed paths of each transcript, less that of the `denominator` graph.

    `scores` have been multiplied by the acoustic `scale`, and here the transitions are. With a `boost`, a rival path
    gains that much for each frame in which it departs from the transcript's (Povey et al. 2008). An utterance that
    either graph does not fit gives zero.
    """
    tables = scale * model.log_transitions().detach(), model.density
    numerator = forward_backward(scores, *tables, batch.graph, batch.offsets)
    if boost:
        scores = scores - boost * torch.autograd.grad(numerator.sum(), scores, retain_graph=True)[0]
    difference = numerator - forward_backward(scores, *tables, denominator, batch.offsets)
    return difference.where(difference.isfinite(), torch.zeros_like(difference))


def accumulate(hmm: HMM, batch: Batch, denominator: Graph, scale: float, boost: float) -> tuple[Tensor, Tensor]:
    """One model's objective, and its `signed_moments` under the objective's gradient."""
    with torch.no_grad():
        scores = hmm.scores(batch).mul_(scale)
    with torch.enable_grad():
        objective = mutual_information(hmm, scores.requires_grad_(), batch, denominator, scale, boost).sum()
        (gradient,) = torch.autograd.grad(objective, scores)
    return objective.detach(), signed_moments(hmm, hmm.take(batch.frames), gradient[0], _LEAST_WEIGHT)


@torch.no_grad()
def update(hmm: HMM, moments: Tensor, smoothing: float) -> None:
    """Extended Baum-Welch: each Gaussian weighs the evidence against D frames of its own.

    D is `smoothing` plus twice the count against it, and is doubled until half of it keeps every variance positive.
    """
    means, variances = hmm.means[0].double(), hmm.log_variances[0].double().exp()
    current_moments = torch.cat([means, variances + means.square(), torch.ones_like(means[..., :1])], 2)

    def moved(inertia: Tensor) -> tuple[Tensor, Tensor]:
        sums = moments[0] - moments[1] + inertia * current_moments
        mean, square = (sums[..., :-1] / sums[..., -1:]).chunk(2, dim=2)
        return mean, square - mean.square()

    inertia = _CAUTION * moments[1, ..., -1:] + smoothing
    for _ in range(20):
        unsafe = ~(moved(inertia / 2)[1] > 0).all(2, keepdim=True)
        if not unsafe.any():
            break
        inertia = inertia * (1 + unsafe)
    mean, variance = moved(inertia)
    hmm.means[0], hmm.log_variances[0] = mean, variance.maximum(hmm.variance_floor[0].double()).log()
