"""Flat start, Baum-Welch and mixing up, with HTK's semantics.

Accumulating and updating are separate steps, so that statistics add across batches and processes.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from lipnet_visemes import threads
from lipnet_visemes.hmm.batch import Batch, check_search
from lipnet_visemes.hmm.cpu import statistics as kernels
from lipnet_visemes.hmm.model import HMM, UNUSED
from lipnet_visemes.language.phones import SIL, SP

_LEAST_PROBABILITY = 1e-5  # of a transition or a mixture weight, so that EM never closes a path for good
_LEAST_OCCUPANCY = 1e-3  # below this a Gaussian's moments are rounding error
_LEAST_VARIANCE = 1e-10  # for a feature that is constant in the training data


@dataclass
class Statistics:
    """Sums over utterances, in float64, with the model as the first axis."""

    moments: np.ndarray  # (models, densities, components, 2 * dimensions + 1): of x, of x^2 and of 1
    transitions: np.ndarray  # (models, transitions): expected counts, before tying
    log_likelihood: np.ndarray  # (models,)
    frames: np.ndarray  # (models,): of the utterances that some path fits

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def occupancy(self) -> np.ndarray:
        """(models, densities, components) expected frames."""
        return self.moments[..., -1]


def _assign(parameter: torch.Tensor, value: np.ndarray) -> None:
    parameter.detach().numpy()[...] = value


def flat_start(hmm: HMM, batches: Iterable[Batch], variance_floor: float = 0.01) -> None:
    """Give every state its model's global mean and variance, and floor variances at a share of that variance."""
    sums = np.zeros((hmm.models, 2 * hmm.means.shape[3] + 1))
    for batch in batches:
        own = np.split(batch.frames.numpy(), batch.offsets[1:-1])
        moments = [np.r_[x.sum(0, np.float64), np.einsum("td,td->d", x, x, dtype=np.float64), len(x)] for x in own]
        sums += np.einsum("mu,ud->md", batch.membership(hmm.models), np.stack(moments))
    mean, square = np.split(sums[:, :-1] / np.maximum(sums[:, -1:], 1), 2, axis=1)
    variance = np.maximum(square - mean**2, _LEAST_VARIANCE)
    _assign(hmm.means, mean[:, None, None])
    _assign(hmm.log_variances, np.log(variance)[:, None, None])
    _assign(hmm.variance_floor, variance_floor * variance)


@torch.no_grad()
def accumulate(hmm: HMM, batch: Batch) -> Statistics:
    """The E-step. Each utterance is scored against only the densities in its own graph; nothing else is pruned."""
    gaussians, frames = hmm.kernel_inputs(batch.frames)
    density, log_transitions = hmm.density.numpy().astype(np.uint32), hmm.log_transitions().double().numpy()
    check_search(batch.graph, batch.offsets, (hmm.models, len(frames), hmm.means.shape[1]), density, log_transitions)
    members, lengths = batch.membership(hmm.models), batch.lengths
    totals = np.full(members.shape, -np.inf)

    def run(utterances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((len(gaussians.constant), 2 * frames.shape[1] + 1)), np.zeros(log_transitions.shape)
        model = gaussians, density, log_transitions
        kernels.accumulate(batch.graph, frames, batch.offsets, utterances, members, *model, totals, *sums)
        return sums

    by_work, workers = np.argsort(-lengths * batch.graph.nodes * members.sum(0), kind="stable"), threads.count()
    (moments, counts), *others = threads.spread(run, (np.sort(by_work[n::workers]) for n in range(workers)))
    for more_moments, more_counts in others:
        moments += more_moments
        counts += more_counts
    fits = np.isfinite(totals)
    return Statistics(moments.reshape(*gaussians.in_use.shape, -1), counts, totals.sum(1, where=fits), fits @ lengths)


def expected_log_likelihood(hmm: HMM, statistics: Statistics) -> torch.Tensor:
    """EM's auxiliary function, (models,).

    At the parameters that gave the statistics, its gradient is that of the log-likelihood (Fisher's identity). This
    is the gradient of `hmm(batch).sum(1)` without scoring the densities that an utterance does not use.
    """
    in_use = hmm.in_use
    moments = torch.from_numpy(statistics.moments)[in_use]
    first, second = moments[:, :-1].chunk(2, dim=1)
    means, occupancy = hmm.means[in_use].double(), moments[:, -1]
    spread = (second - 2 * means * first + means.square() * occupancy[:, None]) * (-hmm.log_variances[in_use]).exp()
    gaussians = occupancy * hmm.log_constants()[in_use] - spread.sum(1) / 2
    transitions = (torch.from_numpy(statistics.transitions) * hmm.log_transitions()).sum(1)
    return transitions.index_add(0, in_use.nonzero()[:, 0], gaussians)


def allow_pauses(hmm: HMM, allowed: bool) -> None:
    """Switch `sp` and the jumps inside `sil` off, or on at their starting probabilities.

    From a flat start they would soak up speech, so HTK's recipes add them after the first passes.
    """
    topology, logits = hmm.topology, hmm.transition_logits.detach().numpy()
    for n, (phone, i, j) in enumerate(topology.transitions):
        if (phone, i, j) == (SP, 0, 1) or (phone == SIL and j not in (i, i + 1)):
            logits[:, n] = math.log(topology.probabilities[n]) if allowed else UNUSED
        elif (phone, i) == (SP, 0):
            logits[:, n] = math.log(topology.probabilities[n])


def _sum_by(index: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """For each model, the sums of the values that have the same index."""
    return np.stack([np.bincount(own, weights, size) for own, weights in zip(index, values, strict=True)])


def examples(hmm: HMM, statistics: Statistics) -> np.ndarray:
    """(models, phones): how often each phone occurred, counting the phones that it is tied to."""
    topology, tied = hmm.topology, hmm.transition.numpy()
    entries = np.flatnonzero(topology.is_entry)
    counts = np.take_along_axis(_sum_by(tied, statistics.transitions, tied.shape[1]), tied[:, entries], axis=1)
    phone = np.array([topology.phones.index(topology.transitions[n][0]) for n in entries])
    return _sum_by(np.broadcast_to(phone, counts.shape), counts, len(topology.phones)).round(3)


def update(hmm: HMM, statistics: Statistics, min_examples: float = 3) -> np.ndarray:
    """The M-step. A phone seen under `min_examples` times is starved and keeps its values.

    Returns which are starved, (models, phones).
    """
    topology = hmm.topology
    fed = examples(hmm, statistics) >= max(min_examples, _LEAST_OCCUPANCY)
    number = {phone: n for n, phone in enumerate(topology.phones)}
    fed_states = fed[:, [number[phone] for phone, _ in topology.states]]
    _update_mixtures(hmm, statistics, _sum_by(hmm.density.numpy(), fed_states, hmm.means.shape[1]) > 0)
    _update_transitions(hmm, statistics, fed[:, [number[phone] for phone, _, _ in topology.transitions]])
    return ~fed


def _update_mixtures(hmm: HMM, statistics: Statistics, fed: np.ndarray) -> None:
    occupancy = statistics.occupancy
    total = occupancy.sum(2, keepdims=True)
    weighed = hmm.in_use.numpy() & fed[..., None] & (total > _LEAST_OCCUPANCY)
    weights = np.maximum(occupancy / np.maximum(total, _LEAST_OCCUPANCY), _LEAST_PROBABILITY)
    hmm.weight_logits.detach().numpy()[weighed] = np.log(weights[weighed])
    moved = weighed & (occupancy > _LEAST_OCCUPANCY)
    moments = statistics.moments[moved]
    mean, square = np.split(moments[:, :-1] / moments[:, -1:], 2, axis=1)
    floor = np.maximum(hmm.variance_floor.numpy()[moved.nonzero()[0]], _LEAST_VARIANCE / 100)
    hmm.means.detach().numpy()[moved] = mean
    hmm.log_variances.detach().numpy()[moved] = np.log(np.maximum(square - mean**2, floor))


def _update_transitions(hmm: HMM, statistics: Statistics, fed: np.ndarray) -> None:
    rows = hmm.topology.rows
    counts = _sum_by(hmm.transition.numpy(), statistics.transitions, len(rows))
    total = _sum_by(np.broadcast_to(rows, counts.shape), counts, len(rows))[:, rows]
    logits = hmm.transition_logits.detach().numpy()
    moved = fed & (total > _LEAST_OCCUPANCY) & (logits > UNUSED / 2)
    logits[moved] = np.log(np.maximum(counts[moved] / total[moved], _LEAST_PROBABILITY))


def mix_up(hmm: HMM, components: int | np.ndarray) -> None:
    """Split Gaussians until each density has `components`: one number, or (models, densities).

    As in HHEd, the next to split has the largest weight less the times it has been split in this step. Its weight
    is halved, and the two means move 0.2 deviations each way.
    """
    if np.max(components) > hmm.means.shape[2]:
        raise ValueError(f"the model was built with room for {hmm.means.shape[2]} components")
    logits, means, log_variances = (p.detach().numpy() for p in (hmm.weight_logits, hmm.means, hmm.log_variances))
    _assign(hmm.weight_logits, hmm.weight_logits.detach().log_softmax(2).numpy())
    splits = np.zeros(logits.shape)
    while (growing := (in_use := hmm.in_use.numpy()).sum(2) < components).any():
        old = (*growing.nonzero(), np.where(in_use, np.exp(logits) - splits, -np.inf)[growing].argmax(1))
        new = (*growing.nonzero(), in_use[growing].argmin(1))
        step = 0.2 * np.exp(log_variances[old] / 2)
        means[new], means[old] = means[old] - step, means[old] + step
        log_variances[new] = log_variances[old]
        logits[new] = logits[old] = logits[old] - math.log(2)
        splits[new] = splits[old] = splits[old] + 1
