"""Differentiable forward-backward on any emission scores."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes.devices import upload
from lipnet_visemes.hmm import kernels
from lipnet_visemes.language.graph import Graph


class _ForwardBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, log_transitions: Tensor, search: kernels.Search, *setting: float) -> Tensor:
        totals, *expected = kernels.backend(scores).posteriors(scores, search, *setting)
        ctx.save_for_backward(*expected)
        ctx.lengths, ctx.like = upload(search.lengths, scores.device), (log_transitions.device, log_transitions.dtype)
        return totals.to(scores)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        occupancy, counts = ctx.saved_tensors
        by_frame = gradient.repeat_interleave(ctx.lengths, dim=1, output_size=occupancy.shape[1])
        transitions = (counts * gradient[..., None]).sum(1).to(*ctx.like) if ctx.needs_input_grad[1] else None
        return occupancy * by_frame[..., None], transitions, None, None, None


def forward_backward(
    scores: Tensor,
    log_transitions: Tensor,
    density: np.ndarray | Tensor,
    graph: Graph,
    offsets: np.ndarray,
    scale: float = 1.0,
    penalty: float = 0.0,
) -> Tensor:
    """The log of the summed weight of all paths, (models, utterances); -inf where no path fits the frames.

    Its gradient with respect to `scores` is the occupancy of each density at each frame, and with respect to
    `log_transitions` the expected count of each transition. Both are zero where no path fits.

    Args:
        scores: (models, frames, densities) log-scores, from a GMM or from anything else. The kernels run on their
            device, in float64 if they are float64 and otherwise on float32 scores.
        log_transitions: (models, transitions).
        density: (models, states), the column of `scores` that each state reads.
        graph: one acceptor for each utterance, or one for all.
        offsets: (utterances + 1,), where each utterance's frames start.
        scale: the grammar scale.
        penalty: the score added for each word.
    """
    search = kernels.Search.of(scores.shape, log_transitions, density, graph, offsets)
    scores = scores if scores.dtype == torch.float64 else scores.float()
    return _ForwardBackward.apply(scores, log_transitions, search, float(scale), float(penalty))
