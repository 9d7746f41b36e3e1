"""Tie the states of triphones by decision trees (Young, Odell and Woodland 1994), with questions found in the data."""

import heapq
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage

from lipnet_visemes.hmm.tying import Tying
from lipnet_visemes.language.topology import Topology


class Seen(NamedTuple):
    """The states in context that the training data holds, with their sums of x, x^2 and 1."""

    left: np.ndarray
    state: np.ndarray
    right: np.ndarray
    moments: np.ndarray  # (states in context, 2 * dimensions + 1)


class _Leaf(NamedTuple):
    root: int  # a density of the monophones
    members: np.ndarray  # positions in `Seen`
    sides: np.ndarray  # (2, phones) bool: the left and the right neighbours that lead here


def gaussians_of(moments: np.ndarray, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, square = np.split(moments[..., :-1] / np.maximum(moments[..., -1:], 1e-9), 2, axis=-1)
    return mean, np.maximum(square - mean**2, floor)


def _log_likelihood(moments: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Of frames under their own Gaussian, less what is the same however they are split."""
    return -0.5 * moments[..., -1] * np.log(gaussians_of(moments, floor)[1]).sum(-1)


def _questions(seen: Seen, topology: Topology, mono: Tying, floor: np.ndarray) -> np.ndarray:
    """(2, questions, phones) sets: of phones that end alike, to ask of a left neighbour, and that start alike.

    They are the clusters of Ward's method. Phones that are tied, as in a viseme, are never told apart.
    """
    moments = np.zeros((mono.density.max() + 1, seen.moments.shape[1]))
    np.add.at(moments, mono.density[seen.state], seen.moments)
    looks = gaussians_of(moments, floor)[0] / np.sqrt(gaussians_of(moments.sum(0), floor)[1])
    firsts = mono.density[[topology.state_id[phone, 1] for phone in topology.phones]]
    lasts = mono.density[[topology.state_id[phone, len(matrix) - 2] for phone, matrix in topology.matrices.items()]]
    _, examples, unit = np.unique(firsts, return_index=True, return_inverse=True)
    sides = []
    for densities in lasts, firsts:
        sets = [unit == n for n in range(len(examples))]
        for a, b in linkage(looks[densities[examples]], "ward")[:-1, :2].astype(int):
            sets.append(sets[a] | sets[b])
        sides.append(sets)
    return np.array(sides)


def grow(seen: Seen, topology: Topology, mono: Tying, leaves: int, least: float, floor: np.ndarray) -> np.ndarray:
    """(left phones, states, right phones): the density of every state in every context, seen or not.

    Each density of the monophones is a root. The split that gains the most likelihood comes first, until there are
    so many `leaves`, or every split would leave one with under `least` frames. Silence is never split.
    """
    questions, root = _questions(seen, topology, mono, floor), mono.density[seen.state]
    queue: list[tuple[float, int, int, np.ndarray]] = []
    open_leaves, numbers, speech = {}, count(), set(mono.density[topology.is_speech].tolist())

    def offer(leaf: _Leaf) -> None:
        open_leaves[number := next(numbers)] = leaf
        if leaf.root not in speech or len(leaf.members) < 2:
            return
        moments = seen.moments[leaf.members]
        answers = np.stack([questions[0][:, seen.left[leaf.members]], questions[1][:, seen.right[leaf.members]]])
        frames = answers @ moments[:, -1]
        if (fair := np.minimum(frames, moments[:, -1].sum() - frames) >= max(least, 1)).any():
            yes, whole = answers[fair] @ moments, moments.sum(0)
            gains = _log_likelihood(yes, floor) + _log_likelihood(whole - yes, floor) - _log_likelihood(whole, floor)
            side, question = np.argwhere(fair)[gains.round(6).argmax()]
            heapq.heappush(queue, (-gains.max(), number, side, questions[side, question]))

    for mono_density in range(mono.density.max() + 1):
        offer(_Leaf(mono_density, np.flatnonzero(root == mono_density), np.ones((2, len(topology.phones)), bool)))
    while queue and len(open_leaves) < leaves:
        _, number, side, question = heapq.heappop(queue)
        leaf = open_leaves.pop(number)
        for answer in question, ~question:
            sides = leaf.sides.copy()
            sides[side] &= answer
            offer(_Leaf(leaf.root, leaf.members[answer[(seen.left, seen.right)[side][leaf.members]]], sides))
    table = np.empty((len(topology.phones), len(topology.states), len(topology.phones)), np.int64)
    for density, leaf in enumerate(open_leaves.values()):
        table[np.ix_(leaf.sides[0], mono.density == leaf.root, leaf.sides[1])] = density
    return table


def tied(topology: Topology, mono: Tying, table: np.ndarray) -> tuple[Topology, Tying]:
    """The topology that has a copy of each state for each of its densities in a `table`, and its tying."""
    size = int(table.max()) + 1
    pairs, place = np.unique(np.arange(table.shape[1])[:, None] * size + table, return_inverse=True)
    order = np.argsort(np.diff(pairs // size, prepend=-1) == 0, kind="stable")  # each state's first keeps its number
    contexts = np.argsort(order)[place].reshape(table.shape).astype(np.int32)
    return Topology(topology.matrices, contexts), Tying(pairs[order] % size, mono.transition)
