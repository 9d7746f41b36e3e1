"""Viterbi search in a beam, which follows only the nodes that are close to each frame's best."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.hmm.cpu.forward_backward import acceptor, arc_weights
from lipnet_visemes.hmm.cpu.simd import kernel
from lipnet_visemes.language.graph import FINAL, START, Graph

_DEAD = np.float32(-np.inf)


def by_source(graph: Graph) -> np.ndarray:
    """The arcs of each acceptor in order of their source."""
    return np.lexsort((graph.source, np.repeat(np.arange(graph.acceptors), np.diff(graph.first_arc))))


class _Exits(NamedTuple):
    """The arcs that leave each node, under one model and one setting."""

    first: np.ndarray  # (nodes + 1,)
    arc: np.ndarray
    target: np.ndarray
    column: np.ndarray
    weight: np.ndarray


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
    return _Exits(first, number, target, column, weight)


@kernel
def _search(exits: _Exits, scores: np.ndarray, beam: np.float32, history: np.ndarray, path: np.ndarray) -> float:
    """Pass tokens along the arcs. `history` has room for each surviving token's arc and the token before it.

    Scores are kept and compared just as in the exact search, so a wide beam gives its very path.
    """
    first, number, target, column, weight = exits
    nodes = len(first) - 1
    best, exit_of, token_of = np.full(nodes, _DEAD), np.zeros(nodes, np.uint32), np.zeros(nodes, np.uint32)
    reached, active, score = np.empty(nodes + 1, np.uint32), np.empty(nodes, np.uint32), np.empty(nodes, np.float32)
    active[0], score[0], shift, count, base, leading = START, 0.0, np.float32(0), 1, 0, 0
    for t in range(len(scores)):
        row, top, size, width = scores[t], _DEAD, np.uint32(0), beam if t + 1 < len(scores) else -_DEAD
        for n in range(first[active[leading]], first[active[leading] + np.uint32(1)]):
            top = max(top, score[leading] + weight[n] + row[column[n]])
        for token in range(np.uint32(count)):
            own, node, floor = score[token], active[token], top - width
            for n in range(first[node], first[node + np.uint32(1)]):
                arriving = own + weight[n] + row[column[n]]
                if arriving >= floor:
                    to = target[n]
                    held = best[to]
                    if arriving > held or (arriving == held > _DEAD and number[n] < number[exit_of[to]]):
                        reached[size] = to
                        size += np.uint32(held == _DEAD)
                        best[to], exit_of[to], token_of[to], top = arriving, n, base + token, max(top, arriving)
        base, count, leader = base + count, 0, top - shift
        for node in reached[:size]:
            own, best[node] = best[node] - shift, _DEAD
            if own >= leader - width and (node == FINAL or t + 1 < len(scores)):
                leading = count if own == leader else leading
                active[count], score[count] = node, own
                history[base + count, 0], history[base + count, 1] = exit_of[node], token_of[node]
                count += 1
        if not count:
            return -np.inf
        shift = leader
    total = 0.0
    for t in range(len(scores) - 1, -1, -1):
        taken, base = history[base, 0], int(history[base, 1])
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
    history = np.empty((0, 2), np.uint32)  # only the pages that tokens reach are ever touched
    for job in range(len(jobs)):
        model, setting, utterance = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        index, start, stop = utterance % len(graph.nodes), offsets[utterance], offsets[utterance + 1]
        if job == 0 or len(graph.nodes) > 1 or model != jobs[job - 1, 0] or setting != jobs[job - 1, 1]:
            exits = _exits(graph, order, index, density[model], log_transitions[model], settings[setting])
        if len(history) <= (stop - start) * graph.nodes[index]:
            history = np.empty(((stop - start) * graph.nodes[index] + 1, 2), np.uint32)
        beam, path = np.float32(settings[setting, 2]), paths[model, setting, start:stop]
        totals[model, setting, utterance] = _search(exits, scores[model, start:stop], beam, history, path)
