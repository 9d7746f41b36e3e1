"""The E-step: emissions, forward-backward and moments, one utterance at a time while it is in the cache."""

import numpy as np

from lipnet_visemes.hmm.cpu import emissions, simd
from lipnet_visemes.hmm.cpu import forward_backward as recursion
from lipnet_visemes.hmm.cpu.emissions import TILE, Gaussians
from lipnet_visemes.hmm.cpu.simd import kernel
from lipnet_visemes.hmm.kernels import SMALLEST_POSTERIOR
from lipnet_visemes.language.graph import Graph

_FEW_VALUES = 5000  # an utterance with more frames times dimensions seldom fits the range of plain numbers


@kernel
def _used_densities(density: np.ndarray, label: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The densities that these arcs use, and where each arc's row starts in a table of only those."""
    place = np.full(len(density), -1)
    used = np.empty(len(density), np.int64)
    column = np.empty(len(label), np.uint64)
    count = 0
    for arc in range(len(label)):
        arc_density = density[label[arc]]
        if place[arc_density] < 0:
            place[arc_density], used[count] = count, arc_density
            count += 1
        column[arc] = place[arc_density] * stride
    return used[:count], column


@kernel
def _add_moments(
    frames: np.ndarray,
    occupancy: np.ndarray,
    shares: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    moments: np.ndarray,
) -> None:
    width = frames.shape[1]
    for density in range(len(occupancy)):
        for t in range(len(frames)):
            if occupancy[density, t] > SMALLEST_POSTERIOR:
                for row in range(first[density], first[density + 1]):
                    posterior = np.float64(occupancy[density, t] * shares[t // TILE, row, t % TILE])
                    if posterior > SMALLEST_POSTERIOR:
                        gaussian = np.uint64(rows[row])
                        for i in range(width):
                            x = np.float64(frames[t, i])
                            moments[gaussian, i] += posterior * x
                            moments[gaussian, np.uint64(width + i)] += posterior * x * x
                        moments[gaussian, 2 * width] += posterior


@kernel
def accumulate(
    graph: Graph,
    frames: np.ndarray,
    offsets: np.ndarray,
    utterances: np.ndarray,
    members: np.ndarray,
    gaussians: Gaussians,
    density: np.ndarray,
    log_transitions: np.ndarray,
    totals: np.ndarray,
    moments: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add `utterances` to the models that they are `members` of.

    Fills `totals` (models, utterances), and adds to `counts` (models, transitions) and to `moments`, whose row for
    each Gaussian is its posterior-weighted sums of x, x^2 and 1.
    """
    size = frames.shape[1] * TILE
    for utterance in utterances:
        features = frames[offsets[utterance] : offsets[utterance + 1]]
        count = (len(features) + TILE - 1) // TILE
        stride = count * TILE + 16  # rows a power of two apart would evict each other from the cache
        tiles = simd.aligned(count * size).reshape(count, size)
        for n in range(count):
            emissions.transpose_tile(features, n * TILE, len(features), tiles[n])
        arcs = recursion.acceptor(graph, utterance % len(graph.nodes))
        by_rank, alpha = recursion.ranked(arcs), np.empty((len(features) + 1, len(arcs.first) - 1))
        for model in np.flatnonzero(members[:, utterance]):
            used, column = _used_densities(density[model], arcs.label, stride)
            rows, first = emissions.select(gaussians, model, used)
            shares = simd.aligned(count * len(rows) * TILE).reshape(count, len(rows), TILE)
            scores = simd.aligned(len(used) * stride)
            for n in range(count):
                left, out = len(features) - n * TILE, scores[n * TILE :]
                emissions.score_tile(gaussians, rows, first, tiles[n], left, shares[n].ravel(), out, stride)
            weights = recursion.arc_weights(graph, arcs, log_transitions[model], 1.0, 0.0)
            occupancy = np.zeros((len(used), stride), np.float32)
            table = scores.reshape(len(used), stride), column, alpha, occupancy.ravel(), features.size <= _FEW_VALUES
            totals[model, utterance], arc_counts = recursion.both_ways(arcs, by_rank, weights, *table)
            if totals[model, utterance] > -np.inf:
                recursion.count_transitions(graph, arcs, arc_counts, counts[model])
                _add_moments(features, occupancy, shares, rows, first, moments)
