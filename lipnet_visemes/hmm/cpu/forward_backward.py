"""The forward-backward recursion over a graph's arcs, exact and in the log domain."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from lipnet_visemes.hmm.cpu.simd import kernel
from lipnet_visemes.hmm.kernels import CLOSED
from lipnet_visemes.language.graph import FINAL, NONE, START, Graph

_NEGLIGIBLE = 1e-10  # an occupancy too small to pass back; it never affects the likelihood
_STEPS, _REACH = 16, 24


def _softplus_table() -> np.ndarray:
    """Cubic Hermite pieces of log(1 + exp(-d)), good to 5e-9 and smooth, then a last piece of zero."""
    d = np.arange(_STEPS * _REACH + 1) / _STEPS
    value, slope = np.log1p(np.exp(-d)), -1 / (1 + np.exp(d)) / _STEPS
    rise, left, right = np.diff(value), slope[:-1], slope[1:]
    pieces = np.stack([value[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise], axis=1)
    return np.vstack([pieces, np.zeros(4)])


_SOFTPLUS = _softplus_table()


@njit(inline="always")
def _log_add(a: float, b: float) -> float:
    distance = abs(a - b) * _STEPS
    distance = distance if distance < _STEPS * _REACH else _STEPS * _REACH  # also catches the NaN of two -inf
    piece, x = np.uint32(distance), distance - np.floor(distance)
    correction = _SOFTPLUS[piece, 0] + x * (_SOFTPLUS[piece, 1] + x * (_SOFTPLUS[piece, 2] + x * _SOFTPLUS[piece, 3]))
    return (a if a > b else b) + correction


class Acceptor(NamedTuple):
    """One acceptor of a `Graph`, with the range of arcs that enter each node."""

    offset: int
    source: np.ndarray
    target: np.ndarray
    label: np.ndarray
    first: np.ndarray  # (nodes + 1,)


@kernel
def acceptor(graph: Graph, index: int) -> Acceptor:
    start, stop = graph.first_arc[index], graph.first_arc[index + 1]
    first = np.zeros(graph.nodes[index] + 1, np.uint32)
    for arc in range(start, stop):
        first[graph.target[arc] + 1] += 1
    for node in range(graph.nodes[index]):
        first[node + 1] += first[node]
    return Acceptor(start, graph.source[start:stop], graph.target[start:stop], graph.label[start:stop], first)


@kernel
def arc_weights(graph: Graph, arcs: Acceptor, log_transitions: np.ndarray, scale: float, penalty: float) -> np.ndarray:
    weights = np.empty(len(arcs.source))
    for n in range(len(weights)):
        arc = arcs.offset + n
        weights[n] = scale * graph.lm[arc] + penalty * graph.penalties[arc]
        for k in range(graph.transitions.shape[1]):
            if graph.transitions[arc, k] != NONE:
                weights[n] += log_transitions[graph.transitions[arc, k]]
        if weights[n] < CLOSED:
            weights[n] = -np.inf
    return weights


@kernel
def count_transitions(graph: Graph, arcs: Acceptor, arc_counts: np.ndarray, counts: np.ndarray) -> None:
    for n in range(len(arc_counts)):
        for k in range(graph.transitions.shape[1]):
            if graph.transitions[arcs.offset + n, k] != NONE:
                counts[graph.transitions[arcs.offset + n, k]] += arc_counts[n]


@kernel
def _by_rank(rank: np.ndarray) -> np.ndarray:
    """A stable counting sort, which compiles far faster than `np.argsort`."""
    place = np.zeros(len(rank) + 1, np.int64)
    for own in rank:
        place[own + 1] += 1
    place, order = np.cumsum(place), np.empty_like(rank)
    for n in range(len(rank)):
        order[place[rank[n]]] = n
        place[rank[n]] += 1
    return order


@kernel
def forward(
    arcs: Acceptor, weights: np.ndarray, scores: np.ndarray, column: np.ndarray, step: int, alpha: np.ndarray
) -> float:
    """Fill `alpha`, (frames + 1, nodes), and return the log-likelihood.

    The flat array `scores` holds an arc's emission at frame t in element `column[arc] + t * step`.
    """
    # A node's first arc only sets it, and the others add to it. In order of that rank, no branch is mispredicted
    # and no arc waits for the one before.
    rank = np.arange(len(weights)) - arcs.first[arcs.target]
    order, leading = _by_rank(rank), np.uint64(np.count_nonzero(rank == 0))
    source, target, weights, column = arcs.source[order], arcs.target[order], weights[order], column[order]
    for node in range(alpha.shape[1]):
        alpha[: 1 if arcs.first[node] < arcs.first[node + 1] else len(alpha), node] = -np.inf
    alpha[0, START] = 0.0
    for t in range(len(alpha) - 1):
        now = np.uint64(t * step)
        for arc in range(leading):
            alpha[t + 1, target[arc]] = alpha[t, source[arc]] + weights[arc] + scores[column[arc] + now]
        for arc in range(leading, np.uint64(len(source))):
            arriving = alpha[t, source[arc]] + weights[arc] + scores[column[arc] + now]
            alpha[t + 1, target[arc]] = _log_add(alpha[t + 1, target[arc]], arriving)
    return alpha[-1, FINAL]


@kernel
def backward(
    arcs: Acceptor,
    weights: np.ndarray,
    scores: np.ndarray,
    column: np.ndarray,
    step: int,
    alpha: np.ndarray,
    occupancy: np.ndarray,
) -> np.ndarray:
    """Add each emission's posterior to `occupancy`, laid out like `scores`, and return the arcs' expected counts.

    This is the reverse-mode derivative of `forward`: a node passes its occupancy back along its arcs in proportion
    to what each brought. It needs no beta, and visits only the few nodes that have anything to pass.
    """
    source, first, nodes = arcs.source, arcs.first, alpha.shape[1]
    counts = np.zeros(len(source))
    after, before = np.zeros(nodes), np.zeros(nodes)
    after[FINAL] = 1.0
    for t in range(len(alpha) - 2, -1, -1):
        now = np.uint64(t * step)
        for node in range(nodes):
            mass, after[node] = after[node], 0.0
            if mass > _NEGLIGIBLE:
                for arc in range(first[node], first[node + 1]):
                    share = alpha[t, source[arc]] + weights[arc] + scores[column[arc] + now] - alpha[t + 1, node]
                    if share > -_REACH:
                        posterior = mass * math.exp(share)
                        before[source[arc]] += posterior
                        counts[arc] += posterior
                        occupancy[column[arc] + now] += posterior
        after, before = before, after
    return counts


@kernel
def posteriors(
    graph: Graph,
    offsets: np.ndarray,
    jobs: np.ndarray,
    scores: np.ndarray,
    density: np.ndarray,
    log_transitions: np.ndarray,
    scale: float,
    penalty: float,
    totals: np.ndarray,
    occupancy: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Run each (model, utterance) of `jobs` on given `scores`, (models, frames, densities).

    Fills `totals` (models, utterances), `occupancy` (like `scores`) and `counts` (models, utterances, transitions).
    """
    for job in range(len(jobs)):
        model, utterance = jobs[job, 0], jobs[job, 1]
        start, stop = offsets[utterance], offsets[utterance + 1]
        arcs = acceptor(graph, utterance % len(graph.nodes))
        weights = arc_weights(graph, arcs, log_transitions[model], scale, penalty)
        column = density[model][arcs.label].astype(np.uint64)
        alpha = np.empty((stop - start + 1, len(arcs.first) - 1))
        own, step = scores[model, start:stop].ravel(), scores.shape[2]
        totals[model, utterance] = forward(arcs, weights, own, column, step, alpha)
        if totals[model, utterance] > -np.inf:
            arc_counts = backward(arcs, weights, own, column, step, alpha, occupancy[model, start:stop].ravel())
            count_transitions(graph, arcs, arc_counts, counts[model, utterance])
