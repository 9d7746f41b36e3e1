"""Deal the work of the CPU kernels out to threads."""

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes import threads
from lipnet_visemes.hmm.cpu import beam_search, emissions, forward_backward, simd, statistics, viterbi
from lipnet_visemes.hmm.kernels import Mixtures, Search

_FRAMES_A_TASK = 4096
_WIDE_TRELLIS_CELLS = 1 << 26  # past this, one lane searches at a time, to bound memory


def _array(values: Tensor, dtype: type | None = None) -> np.ndarray:
    return np.ascontiguousarray(values.detach().cpu().numpy(), dtype)


def _gaussians(mixtures: Mixtures) -> emissions.Gaussians:
    scale, shift, constant, in_use = map(_array, mixtures)
    return emissions.Gaussians(
        scale.reshape(constant.size, -1), shift.reshape(constant.size, -1), constant.ravel(), in_use
    )


def _tables(search: Search) -> tuple[np.ndarray, np.ndarray]:
    return _array(search.density, np.uint32), _array(search.log_transitions)


def score(mixtures: Mixtures, frames: Tensor) -> Tensor:
    """(models, frames, densities) log-densities."""
    gaussians, values = _gaussians(mixtures), _array(frames, np.float32)
    out = np.empty((len(mixtures.in_use), len(values), mixtures.in_use.shape[1]), np.float32)

    def run(start: int) -> None:
        emissions.score_frames(gaussians, values, start, min(start + _FRAMES_A_TASK, len(values)), out)

    list(threads.spread(run, range(0, len(values), _FRAMES_A_TASK)))
    return torch.from_numpy(out)


def posteriors(scores: Tensor, search: Search, scale: float, penalty: float) -> tuple[Tensor, Tensor, Tensor]:
    """Log-likelihoods (models, utterances), occupancies like `scores`, and counts (models, utterances, transitions)."""
    values, (density, transitions) = _array(scores), _tables(search)
    totals = np.empty((len(values), len(search.lengths)))
    out = totals, np.zeros_like(values), np.zeros((*totals.shape, transitions.shape[1]))

    def run(jobs: np.ndarray) -> None:
        model = values, density, transitions
        forward_backward.posteriors(search.graph, search.offsets, jobs, *model, scale, penalty, *out)

    jobs = np.ascontiguousarray(np.argwhere(np.ones(totals.shape)))
    list(threads.spread(run, np.array_split(jobs, threads.count())))
    return torch.from_numpy(out[0]), torch.from_numpy(out[1]), torch.from_numpy(out[2])


def accumulate(
    mixtures: Mixtures, frames: Tensor, search: Search, members: np.ndarray
) -> tuple[Tensor, Tensor, Tensor]:
    """Log-likelihoods (models, utterances), moments (Gaussians, 2 * dimensions + 1), and counts (models, transitions).

    A model's likelihood of an utterance is -inf unless it is one of its `members`.
    """
    values, model = _array(frames, np.float32), (_gaussians(mixtures), *_tables(search))
    totals = np.full(members.shape, -np.inf)

    def run(utterances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((mixtures.in_use.numel(), 2 * values.shape[1] + 1)), np.zeros(search.log_transitions.shape)
        statistics.accumulate(search.graph, values, search.offsets, utterances, members, *model, totals, *sums)
        return sums

    by_work = np.argsort(-search.lengths * search.graph.nodes * members.sum(0), kind="stable")
    workers = threads.count()
    (moments, counts), *others = threads.spread(run, (np.sort(by_work[n::workers]) for n in range(workers)))
    for more_moments, more_counts in others:
        moments += more_moments
        counts += more_counts
    return torch.from_numpy(totals), torch.from_numpy(moments), torch.from_numpy(counts)


def _jobs(search: Search, settings: int) -> np.ndarray:
    """Every (model, setting, utterance), longest first."""
    axes = np.argsort(-search.lengths, kind="stable"), np.arange(len(search.density)), np.arange(settings)
    utterance, model, setting = np.meshgrid(*axes, indexing="ij")
    return np.stack([model, setting, utterance], axis=-1).reshape(-1, 3)


def best_paths(scores: Tensor, search: Search, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores (models, settings, utterances) and the arcs (models, settings, frames) of the best paths.

    A row of `settings` is a grammar scale, a penalty and a beam, which is infinite for an exact search.
    """
    graph, offsets, jobs = search.graph, search.offsets, _jobs(search, len(settings))
    totals = np.empty((len(scores), len(settings), len(offsets) - 1))
    arcs = np.empty((*totals.shape[:2], offsets[-1]), np.int32)
    common = _array(scores, np.float32), *_tables(search), settings, totals, arcs
    fits = search.lengths.max() * graph.nodes[0] * simd.REGISTER <= _WIDE_TRELLIS_CELLS
    lanes = simd.REGISTER if graph.acceptors == 1 and fits else 1

    def exactly(worker_jobs: np.ndarray) -> None:
        padded = np.pad(worker_jobs, ((0, -len(worker_jobs) % lanes), (0, 0)), mode="edge")  # the last repeats
        groups = padded.reshape(-1, lanes, 3)
        viterbi.best_paths(graph, offsets, groups, (0,) * lanes, *common)

    def in_a_beam(worker_jobs: np.ndarray) -> None:
        beam_search.best_paths(
            graph, graph.derived(beam_search.by_source), offsets, worker_jobs[np.lexsort(worker_jobs.T[::-1])], *common
        )

    run, together = (exactly, lanes) if np.isinf(settings[:, 2]).all() else (in_a_beam, 1)
    worker = np.arange(len(jobs)) // together % threads.count()
    list(threads.spread(run, (jobs[worker == n] for n in np.unique(worker))))
    return totals, arcs
