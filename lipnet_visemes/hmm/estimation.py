"""Flat start, Baum-Welch and mixing up, with HTK's semantics.

Accumulating and updating are separate steps, so that statistics add across batches and processes. Both run on the
model's device, and neither waits for a GPU.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes.devices import upload
from lipnet_visemes.hmm import kernels
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.model import HMM, UNUSED
from lipnet_visemes.language.phones import SIL, SP

_LEAST_PROBABILITY = 1e-5  # of a transition or a mixture weight, so that EM never closes a path for good
_LEAST_OCCUPANCY = 1e-3  # below this a Gaussian's moments are rounding error
_EDGE = 7  # one frame in so many, at each end of an utterance, is taken for silence
_LEAST_VARIANCE = 1e-10  # for a feature that is constant in the training data


@dataclass
class Statistics:
    """Sums over utterances, in float64, with the model as the first axis."""

    moments: Tensor  # (models, densities, components, 2 * dimensions + 1): of x, of x^2 and of 1
    transitions: Tensor  # (models, transitions): expected counts, before tying
    log_likelihood: Tensor  # (models,)
    frames: Tensor  # (models,): of the utterances that some path fits

    @classmethod
    def zeros(cls, hmm: HMM) -> "Statistics":
        *gaussians, dimensions = hmm.means.shape
        shapes = (*gaussians, 2 * dimensions + 1), hmm.transition.shape, (hmm.models,), (hmm.models,)
        return cls(*(hmm.means.new_zeros(shape, dtype=torch.float64) for shape in shapes))

    def __iter__(self) -> Iterator[Tensor]:
        return iter(vars(self).values())

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*map(torch.add, self, other))

    @property
    def occupancy(self) -> Tensor:
        """(models, densities, components) expected frames."""
        return self.moments[..., -1]

    def counts(self) -> list[Tensor]:
        """The arguments of statistics with no moments but the occupancy, which is all that `grow` needs."""
        return [self.moments[..., -1:], self.transitions, self.log_likelihood, self.frames]


def _gaussians(hmm: HMM, batches: Iterable[Batch], *parts: Callable[[np.ndarray], np.ndarray]) -> tuple[Tensor, Tensor]:
    """(parts, models, dimensions): each model's mean and variance of a part of each of its utterances."""
    sums = np.zeros((len(parts), hmm.models, 2 * hmm.means.shape[3] + 1))
    for batch in batches:
        utterances = np.split(batch.frames.cpu().numpy(), batch.offsets[1:-1])
        for total, pieces in zip(sums, (map(part, utterances) for part in parts), strict=True):
            moments = [
                np.r_[x.sum(0, np.float64), np.einsum("td,td->d", x, x, dtype=np.float64), len(x)] for x in pieces
            ]
            total += np.einsum("mu,ud->md", batch.membership(hmm.models), np.stack(moments))
    mean, square = torch.from_numpy(sums[..., :-1] / np.maximum(sums[..., -1:], 1)).chunk(2, dim=2)
    return mean, (square - mean**2).clamp(min=_LEAST_VARIANCE)


@torch.no_grad()
def flat_start(hmm: HMM, batches: Iterable[Batch], variance_floor: float = 0.01) -> None:
    """Give every state its model's global mean and variance, and floor variances at a share of that variance."""
    (mean,), (variance,) = _gaussians(hmm, batches, np.asarray)
    hmm.means.copy_(mean[:, None, None])
    hmm.log_variances.copy_(variance.log()[:, None, None])
    hmm.variance_floor.copy_(variance_floor * variance)


@torch.no_grad()
def start_from_edges(hmm: HMM, batches: Iterable[Batch]) -> None:
    """After a flat start, give silence the look of the utterances' two ends, and speech that of their middles.

    Otherwise the first pass spreads the phones evenly, and in a recording with long silences they never leave them.
    """

    def ends(x: np.ndarray) -> np.ndarray:
        return np.concatenate([x[: (count := len(x) // _EDGE + 1)], x[-count:]])

    means, variances = _gaussians(hmm, batches, ends, lambda x: x[len(x) // 3 : 2 * len(x) // 3 + 1])
    speech = torch.zeros(hmm.means.shape[:2], dtype=torch.long)
    speech.scatter_(1, hmm.density.cpu(), torch.from_numpy(hmm.topology.is_speech).long().expand(hmm.models, -1))
    index = speech, torch.arange(hmm.models)[:, None]
    hmm.means.copy_(means[index][:, :, None])
    hmm.log_variances.copy_(variances.maximum(hmm.variance_floor.cpu().double())[index].log()[:, :, None])


@torch.no_grad()
def accumulate(hmm: HMM, batch: Batch) -> Statistics:
    """The E-step, on the model's device. No path is pruned."""
    frames, members = hmm.take(batch.frames), batch.membership(hmm.models)
    shape = hmm.models, len(frames), hmm.means.shape[1]
    search = kernels.Search.of(shape, hmm.log_transitions(), hmm.density, batch.graph, batch.offsets)
    totals, moments, counts = kernels.backend(frames).accumulate(hmm.mixtures(), frames, search, members)
    fits = totals > -math.inf
    sums = (
        totals.where(fits, totals.new_zeros(())).sum(1),
        (fits * upload(batch.lengths, frames.device)).sum(1).double(),
    )
    return Statistics(moments.view(*hmm.weight_logits.shape, -1), counts, *sums)


def expected_log_likelihood(hmm: HMM, statistics: Statistics) -> Tensor:
    """EM's auxiliary function, (models,).

    At the parameters that gave the statistics, its gradient is that of the log-likelihood (Fisher's identity). This
    is the gradient of `hmm(batch).sum(1)` without scoring the densities that an utterance does not use.
    """
    first, second = statistics.moments[..., :-1].chunk(2, dim=3)
    means, occupancy = hmm.means.double(), statistics.occupancy
    spread = (second + means * (means * occupancy[..., None] - 2 * first)) * (-hmm.log_variances).exp()
    gaussians = occupancy * hmm.log_constants() - spread.sum(3) / 2
    return gaussians.sum((1, 2)) + (statistics.transitions * hmm.log_transitions()).sum(1)


@torch.no_grad()
def allow_pauses(hmm: HMM, allowed: bool) -> None:
    """Switch `sp` and the jumps inside `sil` off, or on at their starting probabilities.

    From a flat start they would soak up speech, so HTK's recipes add them after the first passes.
    """
    for n, (phone, i, j) in enumerate(hmm.topology.transitions):
        is_pause = (phone, i, j) == (SP, 0, 1) or (phone == SIL and j not in (i, i + 1))
        if is_pause or (phone, i) == (SP, 0):
            hmm.transition_logits[:, n] = (
                UNUSED if is_pause and not allowed else math.log(hmm.topology.probabilities[n])
            )


def _sum_by(index: Tensor | np.ndarray, values: Tensor, size: int) -> Tensor:
    """For each model, the sums of the values that have the same index."""
    index = upload(index, values.device).expand_as(values)
    return values.new_zeros(len(values), size).scatter_add_(1, index, values)


def _pick(index: Tensor | np.ndarray, values: Tensor) -> Tensor:
    return values.gather(1, upload(index, values.device).expand(len(values), -1))


def examples(hmm: HMM, statistics: Statistics) -> Tensor:
    """(models, phones): how often each phone occurred, counting the phones that it is tied to."""
    topology, tied = hmm.topology, hmm.transition
    counts = _pick(tied, _sum_by(tied, statistics.transitions.to(tied.device), tied.shape[1]))
    phone = np.where(topology.is_entry, topology.transition_phone, len(topology.phones))
    return _sum_by(phone, counts, len(topology.phones) + 1)[:, :-1].round(decimals=3)


@torch.no_grad()
def update(hmm: HMM, statistics: Statistics, min_examples: float = 3) -> Tensor:
    """The M-step. A phone seen under `min_examples` times is starved and keeps its values.

    Returns which are starved, (models, phones).
    """
    topology = hmm.topology
    fed = examples(hmm, statistics) >= max(min_examples, _LEAST_OCCUPANCY)
    fed_states = _pick(topology.state_phone, fed).float()
    _update_mixtures(hmm, statistics, _sum_by(hmm.density, fed_states, hmm.means.shape[1]) > 0)
    _update_transitions(hmm, statistics, _pick(topology.transition_phone, fed))
    return ~fed


def _assign(parameter: Tensor, where: Tensor, value: Tensor) -> None:
    parameter.copy_(value.to(parameter.dtype).where(where, parameter))


def _update_mixtures(hmm: HMM, statistics: Statistics, fed: Tensor) -> None:
    occupancy = statistics.occupancy
    total = occupancy.sum(2, keepdim=True)
    weighed = hmm.in_use & fed[..., None] & (total > _LEAST_OCCUPANCY)
    _assign(hmm.weight_logits, weighed, (occupancy / total).clamp(min=_LEAST_PROBABILITY).log())
    moved = (weighed & (occupancy > _LEAST_OCCUPANCY))[..., None]
    mean, square = (statistics.moments[..., :-1] / occupancy.clamp(min=_LEAST_OCCUPANCY)[..., None]).chunk(2, dim=3)
    floor = hmm.variance_floor.clamp(min=_LEAST_VARIANCE / 100)[:, None, None]
    _assign(hmm.means, moved, mean)
    _assign(hmm.log_variances, moved, square.addcmul_(mean, mean, value=-1).to(floor.dtype).clamp_(min=floor).log_())


def _update_transitions(hmm: HMM, statistics: Statistics, fed: Tensor) -> None:
    rows = upload(hmm.topology.rows, fed.device)
    counts = _sum_by(hmm.transition, statistics.transitions, len(rows))
    total = _pick(rows, _sum_by(rows, counts, len(rows)))
    moved = fed & (total > _LEAST_OCCUPANCY) & (hmm.transition_logits > UNUSED / 2)
    _assign(hmm.transition_logits, moved, (counts / total).clamp(min=_LEAST_PROBABILITY).log())


@torch.no_grad()
def mix_up(hmm: HMM, components: int | np.ndarray) -> None:
    """Split Gaussians until each density has `components`: one number, or (models, densities).

    As in HHEd, the next to split has the largest weight less the times it has been split in this step. Its weight
    is halved, and the two means move 0.2 deviations each way.
    """
    if np.max(components) > hmm.means.shape[2]:
        raise ValueError(f"the model was built with room for {hmm.means.shape[2]} components")
    hmm.weight_logits.copy_(hmm.weight_logits.log_softmax(2))
    parameters = hmm.weight_logits, hmm.means, hmm.log_variances
    logits, means, log_variances = arrays = [parameter.detach().cpu().numpy().copy() for parameter in parameters]
    splits = np.zeros(logits.shape)
    while (growing := (in_use := logits > UNUSED / 2).sum(2) < components).any():
        old = (*growing.nonzero(), np.where(in_use, np.exp(logits) - splits, -np.inf)[growing].argmax(1))
        new = (*growing.nonzero(), in_use[growing].argmin(1))
        step = 0.2 * np.exp(log_variances[old] / 2)
        means[new], means[old] = means[old] - step, means[old] + step
        log_variances[new] = log_variances[old]
        logits[new] = logits[old] = logits[old] - math.log(2)
        splits[new] = splits[old] = splits[old] + 1
    for parameter, array in zip(parameters, arrays, strict=True):
        parameter.copy_(torch.from_numpy(array))


def grow(hmm: HMM, statistics: Statistics, most: int, frames_each: float) -> None:
    """Mix each density up to the `most` Gaussians that its frames allow. With no `frames_each`, any number do."""
    frames = statistics.occupancy.sum(2).cpu().numpy()
    mix_up(hmm, np.where(frames > 0, np.clip(frames // frames_each, 1, most) if frames_each else most, 1))
