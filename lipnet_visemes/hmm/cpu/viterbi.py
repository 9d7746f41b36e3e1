"""Exact Viterbi search. Each vector lane runs its own model, weights and utterance over the same acceptor."""

from typing import Any

import numpy as np

from lipnet_visemes.hmm.cpu import simd
from lipnet_visemes.hmm.cpu.forward_backward import Acceptor, acceptor, arc_weights
from lipnet_visemes.hmm.cpu.simd import kernel, load, store
from lipnet_visemes.language.graph import FINAL, START, Graph


@kernel
def _advance(arcs: Acceptor, weights: np.ndarray, emitted: np.ndarray, trellis: np.ndarray, t: int, lanes: Any) -> None:
    """Fill row t + 1 of the trellis, whose last column holds the row's best score.

    That best score is taken off the next row, which keeps float32 precise however long the utterance is.
    """
    width, nodes = len(lanes), len(arcs.first) - 1
    source, label, first = arcs.source, arcs.label, arcs.first
    zero = simd.zeros(lanes)
    before, after = t * (nodes + 1), (t + 1) * (nodes + 1)
    shift = load(trellis, (before + nodes) * width, zero)
    leader = simd.fill(-1e30, zero)
    for node in range(nodes):
        best = simd.fill(-np.inf, zero)
        for arc in range(first[node], first[node + 1]):
            arriving = load(trellis, (before + source[arc]) * width, zero) + load(weights, arc * width, zero)
            best = simd.maximum(arriving + load(emitted, label[arc] * width, zero), best)
        best = best - shift
        store(trellis, (after + node) * width, best)
        leader = simd.maximum(best, leader)
    store(trellis, (after + nodes) * width, leader)


@kernel
def _trace(
    arcs: Acceptor, weights: np.ndarray, scores: np.ndarray, density: np.ndarray, trellis: np.ndarray, path: np.ndarray
) -> float:
    """Find one lane's path again from its scores, which is cheaper than keeping pointers. A tie takes the first arc."""
    node, total = np.int64(FINAL), 0.0
    if not trellis[len(path), node] > -np.inf:
        return -np.inf
    for t in range(len(path) - 1, -1, -1):
        best, chosen = -np.inf, np.int64(arcs.first[node])
        for arc in range(arcs.first[node], arcs.first[node + 1]):
            arriving = trellis[t, arcs.source[arc]] + weights[arc] + scores[t, density[arcs.label[arc]]]
            if arriving > best:
                best, chosen = arriving, np.int64(arc)
        total += np.float64(weights[chosen]) + scores[t, density[arcs.label[chosen]]]
        path[t] = arcs.offset + chosen
        node = np.int64(arcs.source[chosen])
    return total


@kernel
def best_paths(
    graph: Graph,
    offsets: np.ndarray,
    groups: np.ndarray,
    lanes: Any,
    scores: np.ndarray,
    density: np.ndarray,
    log_transitions: np.ndarray,
    settings: np.ndarray,
    totals: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Search `groups`, (groups, lanes, 3), of (model, setting, utterance). A group shares its first lane's acceptor.

    `scores` is (models, frames, densities) float32, and `settings` starts each row with a scale and a penalty.
    Fills `totals` (models, settings, utterances) and `paths` (models, settings, frames), the arc of each frame.
    """
    width, states = len(lanes), density.shape[1]
    memory, emitted = simd.aligned(0), simd.aligned(states * width)
    for group in groups:
        arcs = acceptor(graph, group[0, 2] % len(graph.nodes))
        weights = simd.aligned(len(arcs.source) * width).reshape(len(arcs.source), width)
        longest = 0
        for lane in range(width):
            model, setting, utterance = group[lane, 0], group[lane, 1], group[lane, 2]
            lane_weights = arc_weights(graph, arcs, log_transitions[model], settings[setting, 0], settings[setting, 1])
            for arc in range(len(lane_weights)):
                weights[arc, lane] = lane_weights[arc]
            longest = max(longest, offsets[utterance + 1] - offsets[utterance])
        size = (longest + 1) * len(arcs.first) * width
        if size > len(memory):
            memory = simd.aligned(size)
        trellis = memory[:size].reshape(longest + 1, len(arcs.first), width)
        trellis[0] = -np.inf
        trellis[0, START] = trellis[0, -1] = 0.0
        for t in range(longest):
            for lane in range(width):
                model, frame = np.uint64(group[lane, 0]), offsets[group[lane, 2]] + t
                if frame < offsets[group[lane, 2] + 1]:
                    for state in range(states):
                        emitted[state * width + lane] = scores[model, np.uint64(frame), density[model, state]]
            _advance(arcs, weights, emitted, trellis, t, lanes)
        for lane in range(width):
            model, setting, utterance = group[lane, 0], group[lane, 1], group[lane, 2]
            start, stop = offsets[utterance], offsets[utterance + 1]
            totals[model, setting, utterance] = _trace(
                arcs,
                weights[:, lane],
                scores[model, start:stop],
                density[model],
                trellis[:, :, lane],
                paths[model, setting, start:stop],
            )
