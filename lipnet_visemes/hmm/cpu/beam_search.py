"""Viterbi search in a beam, which follows only the nodes that are close to each frame's best."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.hmm.cpu.forward_backward import acceptor, arc_weights
from lipnet_visemes.hmm.cpu.simd import kernel
from lipnet_visemes.language.graph import FINAL, START, Graph

_LOWEST, _DEAD = np.float32(-1e30), np.float32(-np.inf)


def by_source(graph: Graph) -> np.ndarray:
    """The arcs of each acceptor in order of their source, then of their state, and then likeliest first."""
    return np.lexsort(
        (-graph.lm, graph.label, graph.source, np.arange(graph.acceptors).repeat(np.diff(graph.first_arc)))
    )


class _Exits(NamedTuple):
    """The arcs that leave each node, under one model and one setting."""

    first: np.ndarray  # (nodes + 1,)
    arc: np.ndarray
    target: np.ndarray
    column: np.ndarray
    weight: np.ndarray
    skip: np.ndarray  # the next arc that may be in the beam when this one is not


@kernel
def _exits(
    graph: Graph, order: np.ndarray, index: int, density: np.ndarray, log_transitions: np.ndarray, setting: np.ndarray
) -> _Exits:
    arcs = acceptor(graph, index)
    weights = arc_weights(graph, arcs, log_transitions, setting[0], setting[1])
    size = len(weights)
    first, weight = np.zeros(len(arcs.first), np.uint32), np.empty(size, np.float32)
    number, target, column = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    for n in range(size):
        arc = order[arcs.offset + n] - arcs.offset
        first[arcs.source[arc] + 1] += 1
        number[n], target[n], column[n] = arcs.offset + arc, arcs.target[arc], density[arcs.label[arc]]
        weight[n] = weights[arc]
    for node in range(len(first) - 1):
        first[node + 1] += first[node]
    skip = np.empty(size, np.uint32)
    for node in range(len(first) - 1):
        for n in range(np.int64(first[node + 1]) - 1, np.int64(first[node]) - 1, -1):
            no_better = n + 1 < first[node + 1] and column[n + 1] == column[n] and weight[n + 1] <= weight[n]
            skip[n] = skip[n + 1] if no_better else n + 1
    return _Exits(first, number, target, column, weight, skip)


@kernel
def _search(exits: _Exits, scores: np.ndarray, beam: np.float32, history: np.ndarray, path: np.ndarray) -> float:
    """Pass tokens along the arcs. `history` has room for each surviving token's arc and the token before it.

    Scores are kept and compared just as in the exact search, so a wide beam gives its very path. Which tokens survive
    cannot be predicted, so the loops write every item, and then move on only past those that they keep.
    """
    first, number, target, column, weight, skip = exits
    nodes, one = len(first) - 1, np.uint64(1)
    best, origin = np.full(nodes, _DEAD), np.zeros(nodes, np.uint64)  # an origin is a token above an exit
    reached, active, score = (
        np.empty(nodes + 1, np.uint32),
        np.empty(nodes + 1, np.uint32),
        np.empty(nodes + 1, np.float32),
    )
    active[0], score[0], shift, count, base = START, 0.0, np.float32(0), one, np.uint64(0)
    for t in range(len(scores)):
        row, top, size, is_last = scores[t], _LOWEST, np.uint64(0), t + 1 == len(scores)
        width = -_DEAD if is_last else beam
        for token in range(count):
            own, node, floor = score[token], active[token], max(top - width, _LOWEST)
            n, stop = np.uint64(first[node]), np.uint64(first[node + np.uint32(1)])
            while n < stop:
                arriving = own + weight[n] + row[column[n]]
                if arriving < floor:
                    n = np.uint64(skip[n])
                    continue
                to = target[n]
                held, before = best[to], origin[to]
                wins = arriving > held
                if arriving == held:
                    wins = number[n] < number[np.uint32(before)]
                reached[size], best[to], top = to, max(arriving, held), max(top, arriving)
                origin[to] = (base + token) << np.uint64(32) | n if wins else before
                size, n = size + np.uint64(held == _DEAD), n + one
        base, count, leader = base + count, np.uint64(0), top - shift
        for k in range(size):
            node = reached[k]
            own, best[node] = best[node] - shift, _DEAD
            active[count], score[count], history[base + count] = node, own, origin[node]
            count += np.uint64(node == FINAL if is_last else own >= leader - width)
        if not count:
            return -np.inf
        shift = leader
    total = 0.0
    for t in range(len(scores) - 1, -1, -1):
        taken, base = np.uint32(history[base]), history[base] >> np.uint64(32)
        total += np.float64(weight[taken]) + scores[t, column[taken]]
        path[t] = number[taken]
    return total if len(scores) else -np.inf


@kernel
def best_paths(
    graph: Graph,
    order: np.ndarray,
    offsets: np.ndarray,
    jobs: np.ndarray,
    scores: np.ndarray,
    density: np.ndarray,
    log_transitions: np.ndarray,
    settings: np.ndarray,
    totals: np.ndarray,
    paths: np.ndarray,
) -> None:
    """As the exact search, for `jobs` of (model, setting, utterance). `order` is `by_source(graph)`."""
    history = np.empty(0, np.uint64)  # only the pages that tokens reach are ever touched
    for job in range(len(jobs)):
        model, setting, utterance = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        index, start, stop = utterance % len(graph.nodes), offsets[utterance], offsets[utterance + 1]
        if job == 0 or len(graph.nodes) > 1 or model != jobs[job - 1, 0] or setting != jobs[job - 1, 1]:
            exits = _exits(graph, order, index, density[model], log_transitions[model], settings[setting])
        if len(history) < (stop - start) * graph.nodes[index] + 2:
            history = np.empty((stop - start) * graph.nodes[index] + 2, np.uint64)
        beam, path = np.float32(settings[setting, 2]), paths[model, setting, start:stop]
        totals[model, setting, utterance] = _search(exits, scores[model, start:stop], beam, history, path)
