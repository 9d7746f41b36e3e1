"""Viterbi search in a beam, which follows only the nodes that are close to each frame's best."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.hmm.cpu.forward_backward import acceptor, arc_weights
from lipnet_visemes.hmm.cpu.simd import kernel
from lipnet_visemes.language.graph import FINAL, START, Graph

_LOWEST, _DEAD = np.float32(-1e30), np.float32(-np.inf)

# The search waits mostly for memory, so what it reads together lies together.
# An origin is a token's number above an exit's. `skip` is the next exit that may be in the beam when this one is not.
_NODE = np.dtype([("best", "f4"), ("first", "u4"), ("origin", "u8")], align=True)
_EXIT = np.dtype([("target", "u4"), ("column", "u4"), ("weight", "f4"), ("skip", "u4")], align=True)
_TOKEN = np.dtype([("score", "f4"), ("first", "u4"), ("stop", "u4")], align=True)


def by_source(graph: Graph) -> np.ndarray:
    """The arcs of each acceptor in order of their source, then of their state, and then likeliest first."""
    return np.lexsort(
        (-graph.lm, graph.label, graph.source, np.arange(graph.acceptors).repeat(np.diff(graph.first_arc)))
    )


class _Exits(NamedTuple):
    """The arcs that leave each node, under one model and one setting."""

    nodes: np.ndarray  # (nodes + 1,) of _NODE
    arcs: np.ndarray  # of _EXIT
    number: np.ndarray  # each one's in the graph


@kernel
def _exits(
    graph: Graph, order: np.ndarray, index: int, density: np.ndarray, log_transitions: np.ndarray, setting: np.ndarray
) -> _Exits:
    by_target = acceptor(graph, index)
    weights = arc_weights(graph, by_target, log_transitions, setting[0], setting[1])
    nodes, arcs = np.zeros(len(by_target.first), _NODE), np.empty(len(weights), _EXIT)
    number = order[by_target.offset :]
    for n in range(len(arcs) - 1, -1, -1):
        arc, out = number[n] - by_target.offset, arcs[n]
        nodes[by_target.source[arc] + 1].first += 1
        out.target, out.column = by_target.target[arc], density[by_target.label[arc]]
        out.weight, out.skip = weights[arc], n + 1
        if n + 1 < len(arcs) and graph.source[number[n + 1]] == by_target.source[arc]:
            after = arcs[n + 1]
            out.skip = after.skip if after.column == out.column and after.weight <= out.weight else n + 1
    for node in range(len(nodes) - 1):
        nodes[node].best = _DEAD
        nodes[node + 1].first += nodes[node].first
    return _Exits(nodes, arcs, number)


@kernel
def _search(exits: _Exits, scores: np.ndarray, beam: np.float32, history: np.ndarray, path: np.ndarray) -> float:
    """Pass tokens along the arcs. `history` has room for each surviving token's origin.

    Scores are kept and compared just as in the exact search, so a wide beam gives its very path. Which tokens survive
    cannot be predicted, so the loops write every item, and then move on only past those that they keep.
    """
    (nodes, arcs, number), one, half = exits, np.uint64(1), np.uint64(32)
    reached, tokens = np.empty(len(nodes), np.uint32), np.empty(len(nodes), _TOKEN)
    tokens[0].score, tokens[0].first, tokens[0].stop = 0.0, nodes[START].first, nodes[START + 1].first
    shift, count, base = np.float32(0), one, np.uint64(0)
    for t in range(len(scores)):
        row, top, size, is_last = scores[t], _LOWEST, np.uint64(0), t + 1 == len(scores)
        width = -_DEAD if is_last else beam
        for k in range(count):
            score, n, stop = tokens[k].score, np.uint64(tokens[k].first), tokens[k].stop
            floor = max(top - width, _LOWEST)
            while n < stop:
                arc = arcs[n]
                arriving = score + arc.weight + row[arc.column]
                if not arriving >= floor:
                    n = np.uint64(arc.skip)
                    continue
                node, reached[size] = nodes[arc.target], arc.target
                held, before = node.best, node.origin
                wins = arriving > held
                if arriving == held:
                    wins = number[n] < number[np.uint32(before)]
                node.best, node.origin = max(arriving, held), (base + k) << half | n if wins else before
                top, size, n = max(top, arriving), size + np.uint64(held == _DEAD), n + one
        base, count, leader = base + count, np.uint64(0), top - shift
        for k in range(size):
            node, token = nodes[reached[k]], tokens[count]
            score, node.best, history[base + count] = node.best - shift, _DEAD, node.origin
            token.score, token.first, token.stop = score, node.first, nodes[reached[k] + one].first
            count += np.uint64(reached[k] == FINAL if is_last else score >= leader - width)
        if not count:
            return -np.inf
        shift = leader
    total = 0.0
    for t in range(len(scores) - 1, -1, -1):
        taken, base = np.uint32(history[base]), history[base] >> half
        total += np.float64(arcs[taken].weight) + scores[t, arcs[taken].column]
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
