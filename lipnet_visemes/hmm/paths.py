"""Paths through a graph, and the words and phones along them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lipnet_visemes.language.graph import NONE, Graph
from lipnet_visemes.language.topology import Topology


class Weights(NamedTuple):
    """A path scores its emissions and transitions, plus `scale` times its log LM, plus `penalty` for each word."""

    scale: float = 1.0
    penalty: float = 0.0

    def width(self, beam: float | None) -> float:
        """A beam as a difference of scores. It is given in units of the log LM, as Kaldi's is. None is infinite."""
        return np.inf if beam is None else beam * max(self.scale, 1)


class Segment(NamedTuple):
    name: str
    start: int  # frames; the end is exclusive
    end: int


@dataclass(frozen=True)
class BestPath:
    graph: Graph
    arcs: np.ndarray  # (frames,), or empty if no path fits the frames
    score: float
    retries: int = 0  # how often the beam had to be widened

    def words(self, names: Sequence[str]) -> tuple[str, ...]:
        words = self.graph.word[self.arcs]
        return tuple(names[n] for n in words[words != NONE].tolist())

    def phones(self, topology: Topology) -> list[Segment]:
        """The phones in order, silences included."""
        taken = self.graph.transitions.take(self.arcs, axis=0)
        starts = np.unique(np.flatnonzero(topology.starts_phone[taken] & (taken != NONE)) // taken.shape[1])
        names = (topology.states[state][0] for state in self.graph.label[self.arcs[starts]].tolist())
        bounds = pairwise([*starts.tolist(), len(self.arcs)])
        return [Segment(name, *bound) for name, bound in zip(names, bounds, strict=True)]

    def timed_words(self, names: Sequence[str], topology: Topology) -> list[Segment]:
        """The words in order. A word ends where its last phone does, before any pause."""
        return timed_words([self], names, topology)[0]


def timed_words(paths: Sequence[BestPath], names: Sequence[str], topology: Topology) -> list[list[Segment]]:
    """`BestPath.timed_words` of several paths through one graph, which is far faster than one by one."""
    if not paths:
        return []
    graph, arcs = paths[0].graph, np.concatenate([path.arcs for path in paths])
    offsets, opened = np.cumsum([0, *(len(path.arcs) for path in paths)]), graph.word.take(arcs)
    starts = np.flatnonzero(opened != NONE)
    spoken = np.flatnonzero(topology.is_speech.take(graph.label.take(arcs)) | (opened != NONE))
    ends = spoken[spoken.searchsorted(np.append(starts, len(arcs))[1:]) - 1] + 1
    firsts = starts.searchsorted(offsets)
    origin = offsets[:-1].repeat(np.diff(firsts))
    texts = map(names.__getitem__, opened[starts].tolist())
    words = list(map(Segment, texts, (starts - origin).tolist(), (ends - origin).tolist()))
    return [words[a:b] for a, b in pairwise(firsts.tolist())]
