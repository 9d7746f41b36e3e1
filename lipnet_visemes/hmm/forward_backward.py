"""Differentiable forward-backward on any emission scores."""

from typing import Any

import numpy as np
import torch

from lipnet_visemes import threads
from lipnet_visemes.hmm.batch import check_search
from lipnet_visemes.hmm.cpu.forward_backward import posteriors
from lipnet_visemes.language.graph import Graph


class _ForwardBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, log_transitions: torch.Tensor, search: tuple[Any, ...]) -> torch.Tensor:
        density, graph, offsets, scale, penalty = search
        values = np.ascontiguousarray(scores.detach().cpu().numpy())
        transitions = np.ascontiguousarray(log_transitions.detach().cpu().numpy(), np.float64)
        check_search(graph, offsets, values.shape, density, transitions)
        totals = np.empty((len(values), len(offsets) - 1))
        occupancy, counts = np.zeros_like(values), np.zeros((*totals.shape, transitions.shape[1]))

        def run(jobs: np.ndarray) -> None:
            posteriors(graph, offsets, jobs, values, density, transitions, scale, penalty, totals, occupancy, counts)

        jobs = np.ascontiguousarray(np.argwhere(np.ones(totals.shape)))
        list(threads.spread(run, np.array_split(jobs, threads.count())))
        ctx.lengths = torch.from_numpy(np.diff(offsets)).to(scores.device)
        ctx.save_for_backward(torch.from_numpy(occupancy).to(scores), torch.from_numpy(counts).to(log_transitions))
        return torch.from_numpy(totals).to(scores)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        occupancy, counts = ctx.saved_tensors
        by_frame = gradient.repeat_interleave(ctx.lengths, dim=1)
        return occupancy * by_frame[..., None], (counts * gradient[..., None]).sum(1), None


def forward_backward(
    scores: torch.Tensor,
    log_transitions: torch.Tensor,
    density: np.ndarray,
    graph: Graph,
    offsets: np.ndarray,
    scale: float = 1.0,
    penalty: float = 0.0,
) -> torch.Tensor:
    """The log of the summed weight of all paths, (models, utterances); -inf where no path fits the frames.

    Its gradient with respect to `scores` is the occupancy of each density at each frame, and with respect to
    `log_transitions` the expected count of each transition. Both are zero where no path fits.

    Args:
        scores: (models, frames, densities) float32 or float64 log-scores, from a GMM or from anything else.
        log_transitions: (models, transitions).
        density: (models, states), the column of `scores` that each state reads.
        graph: one acceptor for each utterance, or one for all.
        offsets: (utterances + 1,), where each utterance's frames start.
        scale: the grammar scale.
        penalty: the score added for each word.
    """
    search = (
        np.ascontiguousarray(density, np.uint32),
        graph,
        np.asarray(offsets, np.int64),
        float(scale),
        float(penalty),
    )
    return _ForwardBackward.apply(scores, log_transitions, search)
