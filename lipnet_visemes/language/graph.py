"""The one graph type that training, alignment and decoding share."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

START, FINAL = 0, 1
NONE = -1

Derived = TypeVar("Derived")


class _Arrays(NamedTuple):
    source: np.ndarray  # (arcs,) uint32
    target: np.ndarray  # (arcs,) uint32
    label: np.ndarray  # (arcs,) uint32: the topology's state that emits the frame
    word: np.ndarray  # (arcs,) int32: the word that starts with this frame, or NONE
    lm: np.ndarray  # (arcs,) float32
    penalties: np.ndarray  # (arcs,) int8
    transitions: np.ndarray  # (arcs, most) int32: the topology's transitions, padded with NONE
    first_arc: np.ndarray  # (acceptors + 1,) int64
    nodes: np.ndarray  # (acceptors,) int64


class Graph(_Arrays):
    """One or several epsilon-free weighted acceptors, laid end to end. Every arc consumes one frame.

    An acceptor numbers its own nodes. Paths run from node `START` to node `FINAL`, which no arc leaves, so a path's
    final weight is part of its last arc. Arcs are sorted by target, and then in word order, which breaks ties.

    An arc holds its parts and not a weight, so that new transition probabilities, a new grammar scale s or a new
    insertion penalty p rebuild nothing:

        weight = s * lm + p * penalties + the sum of log a[t] for t in transitions

    Change a graph with `_replace`, and not in place: copies of its arrays are kept, on a GPU for one.
    """

    @property
    def acceptors(self) -> int:
        return len(self.nodes)

    def derived(self, build: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """`build(graph, *arguments)`, computed once."""
        if (build, arguments) not in (kept := vars(self).setdefault("kept", {})):
            kept[build, arguments] = build(self, *arguments)
        return kept[build, arguments]

    def __getstate__(self) -> None:
        """What was derived stays with this process."""


def stack(graphs: Sequence[Graph]) -> Graph:
    """Lay graphs from one compiler end to end."""
    sizes = np.concatenate([graph.first_arc[1:] - graph.first_arc[:-1] for graph in graphs])
    joined = Graph(*map(np.concatenate, zip(*graphs, strict=True)))
    return joined._replace(first_arc=np.concatenate([[0], np.cumsum(sizes)]))


def unstack(graph: Graph) -> list[Graph]:
    def one(n: int) -> Graph:
        start, stop = graph.first_arc[n : n + 2]
        arcs = {name: getattr(graph, name)[start:stop] for name in graph._fields[:-2]}
        return Graph(**arcs, first_arc=np.array([0, stop - start]), nodes=graph.nodes[n : n + 1])

    return list(map(one, range(graph.acceptors)))
