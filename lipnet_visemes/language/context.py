"""Expand graphs with cross-word phonetic context. Context reaches across `sp`, and `sil` is a context of its own."""

from typing import NamedTuple

import numpy as np

from lipnet_visemes.language.graph import FINAL, NONE, START, Graph
from lipnet_visemes.language.phones import SIL, SP
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.ragged import ranges


class Expanded(NamedTuple):
    """A graph in which every arc knows the phones on either side of its own. It has the same paths and weights."""

    graph: Graph
    left: np.ndarray  # (arcs,) phones
    right: np.ndarray
    origin: np.ndarray  # (arcs,): the arc that each is a copy of

    def labelled(self, topology: Topology) -> Graph:
        """The graph over the states of a topology with `contexts`."""
        assert topology.contexts is not None
        return self.graph._replace(label=topology.contexts[self.left, self.graph.label, self.right].astype(np.uint32))


def _members(sets: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (nodes, phones) sets: each position in `nodes` once for every member of its set, and that member."""
    sizes = sets.sum(1)
    owner, place = ranges((sizes.cumsum() - sizes)[nodes], sizes[nodes])
    return owner, sets.nonzero()[1][place]


def _spread(sets: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    """Hand the members of the sets along these arcs, until none grows."""
    moving = source != target
    source, target, grown = source[moving], target[moving], sets.sum(1) > 0
    while (live := np.flatnonzero(grown[source])).size:
        owner, member = _members(sets, source[live])
        reached = target[live[owner]]
        grown[:] = False
        grown[reached[~sets[reached, member]]] = True
        sets[reached, member] = True


def expand(graph: Graph, topology: Topology) -> Expanded:
    """Copy each node for every phone that can come before it and every phone that can start after it.

    For a node inside a phone, "before" is that phone's left neighbour. Between phones it is the last one spoken.
    """
    count, sil = len(topology.phones), topology.phones.index(SIL)
    first_node = graph.nodes.cumsum() - graph.nodes
    acceptor = np.arange(graph.acceptors).repeat(np.diff(graph.first_arc))
    source, target = graph.source + first_node[acceptor], graph.target + first_node[acceptor]
    phone = topology.state_phone[graph.label]
    spoken = phone != topology.phones.index(SP)
    starts = spoken & np.append(topology.starts_phone, False)[graph.transitions].any(1)
    inside = np.full(graph.nodes.sum(), NONE)
    inside[source[spoken & ~starts]] = phone[spoken & ~starts]

    before, after = np.zeros((2, len(inside), count), bool)
    after[first_node + FINAL, sil] = after[source[starts], phone[starts]] = before[first_node + START, sil] = True
    _spread(after, target[~starts], source[~starts])
    # What an arc hands on is fixed if it ends a phone, or leaves one for another. Otherwise it is its source's.
    fixed = np.where(spoken & (inside[target] == NONE), phone, np.where(spoken & ~starts, NONE, inside[source]))
    fixed[graph.target == FINAL] = sil
    before[target[fixed != NONE], fixed[fixed != NONE]] = True
    _spread(before, source[fixed == NONE], target[fixed == NONE])

    arc, was = _members(before, source)
    copy, right = _members(after, target[arc])
    arc, was = arc[copy], was[copy]
    left = np.where(starts[arc] & (inside[source[arc]] != NONE), inside[source[arc]], was)
    sizes = np.maximum(before.sum(1) * after.sum(1), 1)
    base = sizes.cumsum() - sizes
    ranks = before.cumsum(1, np.int16) - 1, after.cumsum(1, np.int16) - 1

    def number(node: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        return base[node] + ranks[0][node, earlier] * after.sum(1)[node] + ranks[1][node, later]

    sources = number(source[arc], was, np.where(starts[arc], phone[arc], right))
    targets = number(target[arc], np.where(fixed[arc] == NONE, was, fixed[arc]), right)
    order = np.argsort(targets, kind="stable")
    arc, offset = arc[order], base[first_node][acceptor[arc[order]]]
    first_arc = acceptor[arc].searchsorted(np.arange(graph.acceptors + 1))
    copies = _copied(graph, arc, sources[order] - offset, targets[order] - offset)
    return Expanded(
        copies._replace(first_arc=first_arc, nodes=np.add.reduceat(sizes, first_node)), left[order], right[order], arc
    )


def _copied(graph: Graph, arcs: np.ndarray, source: np.ndarray, target: np.ndarray) -> Graph:
    parts = {name: getattr(graph, name)[arcs] for name in ("label", "word", "lm", "penalties", "transitions")}
    return graph._replace(source=source.astype(np.uint32), target=target.astype(np.uint32), **parts)


def _scrambled(x: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    x = x.astype(np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return x ^ x >> np.uint64(31)


def _merge(near: np.ndarray, far: np.ndarray, kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the nodes so that those with the same paths towards the `far` ends share one, and say which arcs stay.

    Classes are split until they are stable, by a 64-bit hash of each node's arcs.
    """
    classes = np.minimum(np.arange(max(near.max(), far.max()) + 1), 2)
    while True:
        hashes = _scrambled(classes + 1)
        np.add.at(hashes, near, _scrambled(kind + hashes[far]))
        _, firsts, finer = np.unique(hashes, return_index=True, return_inverse=True)
        if len(firsts) == classes.max() + 1:
            return np.unique(firsts[finer], return_inverse=True)[1], firsts[finer[near]] == near
        classes = finer


def in_context(graph: Graph, topology: Topology) -> Graph:
    """One acceptor over the states of a topology with `contexts`, less the copies that its tying makes alike."""
    expanded = expand(graph, topology)
    whole = expanded.labelled(topology)
    arcs, source, target = np.arange(len(whole.source)), whole.source.astype(int), whole.target.astype(int)
    kind = _scrambled(expanded.origin * len(topology.states) + whole.label + 1)
    for forwards in True, False:
        number, kept = _merge(*((source, target) if forwards else (target, source)), kind[arcs])
        arcs, source, target = arcs[kept], number[source[kept]], number[target[kept]]
    order = np.lexsort((expanded.origin[arcs], target))
    merged = _copied(whole, arcs[order], source[order], target[order])
    return merged._replace(first_arc=np.array([0, len(arcs)]), nodes=np.array([number.max() + 1]))
