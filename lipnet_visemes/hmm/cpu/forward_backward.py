"""The forward-backward recursion over a graph's arcs, exact, in either of the `semirings`."""

from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.hmm.cpu import semirings
from lipnet_visemes.hmm.cpu.semirings import LOGS, PLAIN, plus, times
from lipnet_visemes.hmm.cpu.simd import kernel
from lipnet_visemes.hmm.kernels import CLOSED
from lipnet_visemes.language.graph import FINAL, NONE, START, Graph

_NEGLIGIBLE = 1e-10  # an occupancy too small to pass back; it never affects the likelihood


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


class Ranked(NamedTuple):
    """An acceptor's arcs with each node's first ones `leading`, then the second ones, and so on.

    A node's first arc only sets it, and the others add to it. In this order no branch is mispredicted, and no arc waits
    for the one before.
    """

    order: np.ndarray
    source: np.ndarray
    target: np.ndarray
    leading: int


@kernel
def ranked(arcs: Acceptor) -> Ranked:
    """By a stable counting sort, which compiles far faster than `np.argsort`."""
    rank = np.arange(len(arcs.source)) - arcs.first[arcs.target]
    place = np.zeros(len(rank) + 2, np.int64)
    for arc_rank in rank:
        place[arc_rank + 1] += 1
    leading, place, order = place[1], np.cumsum(place), np.empty_like(rank)
    for n in range(len(rank)):
        order[place[rank[n]]] = n
        place[rank[n]] += 1
    return Ranked(order, arcs.source[order], arcs.target[order], leading)


@kernel
def forward(
    arcs: Acceptor,
    by_rank: Ranked,
    weights: np.ndarray,
    scores: np.ndarray,
    column: np.ndarray,
    alpha: np.ndarray,
    ring: Any,
) -> float:
    """Fill `alpha`, (frames + 1, nodes), and return the likelihood.

    The flat array `scores` holds an arc's emission at frame t in element `column[arc] + t`.
    """
    source, target, leading = by_rank.source, by_rank.target, np.uint64(by_rank.leading)
    weights, column = weights[by_rank.order], column[by_rank.order]
    for node in range(alpha.shape[1]):
        for t in range(1 if arcs.first[node] < arcs.first[node + 1] else len(alpha)):
            alpha[t, node] = semirings.zero(ring)
    alpha[0, START] = semirings.start(ring)
    for t in range(len(alpha) - 1):
        now = np.uint64(t)
        for arc in range(leading):
            alpha[t + 1, target[arc]] = times(alpha[t, source[arc]], weights[arc], scores[column[arc] + now], ring)
        for arc in range(leading, np.uint64(len(source))):
            arriving = times(alpha[t, source[arc]], weights[arc], scores[column[arc] + now], ring)
            alpha[t + 1, target[arc]] = plus(alpha[t + 1, target[arc]], arriving, ring)
    return alpha[-1, FINAL]


@kernel
def backward(
    arcs: Acceptor,
    weights: np.ndarray,
    scores: np.ndarray,
    column: np.ndarray,
    alpha: np.ndarray,
    occupancy: np.ndarray,
    ring: Any,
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
        now = np.uint64(t)
        for node in range(nodes):
            mass, after[node] = after[node], 0.0
            if mass > _NEGLIGIBLE:
                whole = semirings.inverse(alpha[now + np.uint64(1), node], ring)
                for arc in range(first[node], first[node + 1]):
                    arriving = times(alpha[now, source[arc]], weights[arc], scores[column[arc] + now], ring)
                    posterior = mass * semirings.share(arriving, whole, ring)
                    before[source[arc]] += posterior
                    counts[arc] += posterior
                    occupancy[column[arc] + now] += posterior
        after, before = before, after
    return counts


@kernel
def both_ways(
    arcs: Acceptor,
    by_rank: Ranked,
    weights: np.ndarray,
    scores: np.ndarray,
    column: np.ndarray,
    alpha: np.ndarray,
    occupancy: np.ndarray,
    try_plain: bool,
) -> tuple[float, np.ndarray]:
    """The log-likelihood and the arcs' counts: in plain numbers, unless those prove to be out of range."""
    if try_plain:
        plain, log_scale = semirings.plain_emissions(scores, len(alpha) - 1)
        odds = np.exp(weights)
        total = semirings.plain_log(forward(arcs, by_rank, odds, plain, column, alpha, PLAIN)) + log_scale
        if np.isfinite(total):
            return total, backward(arcs, odds, plain, column, alpha, occupancy, PLAIN)
    total = forward(arcs, by_rank, weights, scores.ravel(), column, alpha, LOGS)
    if total > -np.inf:
        return total, backward(arcs, weights, scores.ravel(), column, alpha, occupancy, LOGS)
    return total, np.zeros(len(weights))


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
        column = (density[model][arcs.label] * (stop - start)).astype(np.uint64)
        alpha = np.empty((stop - start + 1, len(arcs.first) - 1))
        emissions = np.ascontiguousarray(scores[model, start:stop].T)
        posterior = np.zeros_like(emissions)
        is_grammar = len(graph.nodes) == 1 and scores.itemsize == 4  # its best path stays near each frame's best
        total, arc_counts = both_ways(
            arcs, ranked(arcs), weights, emissions, column, alpha, posterior.ravel(), is_grammar
        )
        totals[model, utterance] = total
        count_transitions(graph, arcs, arc_counts, counts[model, utterance])
        for t in range(stop - start):
            for n in range(len(emissions)):
                occupancy[model, start + t, n] = posterior[n, t]
