"""Viterbi decoding and forced alignment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from lipnet_visemes import threads
from lipnet_visemes.hmm.batch import Batch, check_search, spans
from lipnet_visemes.hmm.cpu import simd
from lipnet_visemes.hmm.cpu.viterbi import best_paths
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.language.graph import NONE, Graph, stack
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.language.topology import Topology

_SCORES_AT_ONCE = 1 << 25
_WIDE_TRELLIS_CELLS = 1 << 26  # past this, one lane searches at a time, to bound memory


class Weights(NamedTuple):
    """A path scores its emissions and transitions, plus `scale` times its log LM, plus `penalty` for each word."""

    scale: float = 1.0
    penalty: float = 0.0


class Segment(NamedTuple):
    name: str
    start: int  # frames; the end is exclusive
    end: int


@dataclass(frozen=True)
class BestPath:
    graph: Graph
    arcs: np.ndarray  # (frames,), or empty if no path fits the frames
    score: float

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
        words: list[Segment] = []
        opened = self.graph.word[self.arcs].tolist()
        for phone, start, end in self.phones(topology):
            if opened[start] != NONE:
                words.append(Segment(names[opened[start]], start, end))
            elif phone not in SILENCES:
                words[-1] = Segment(*words[-1][:2], end)
        return words


def _groups(graph: Graph, lengths: np.ndarray, models: int, settings: int) -> np.ndarray:
    """Deal (model, setting, utterance) into groups of lanes, longest first. The last group repeats a job to fill up."""
    longest_first = np.argsort(-lengths, kind="stable")
    utterance, model, setting = np.meshgrid(longest_first, np.arange(models), np.arange(settings), indexing="ij")
    jobs = np.stack([model, setting, utterance], axis=-1).reshape(-1, 3)
    fits = lengths.max() * graph.nodes[0] * simd.REGISTER <= _WIDE_TRELLIS_CELLS
    lanes = simd.REGISTER if graph.acceptors == 1 and fits else 1
    return np.pad(jobs, ((0, -len(jobs) % lanes), (0, 0)), mode="edge").reshape(-1, lanes, 3)


def viterbi(
    scores: torch.Tensor,
    log_transitions: torch.Tensor,
    density: np.ndarray,
    graph: Graph,
    offsets: np.ndarray,
    weights: Sequence[Weights] = (Weights(),),
) -> list[list[list[BestPath]]]:
    """The exact best paths, indexed by model, weights and utterance. Ties go to the earlier word.

    The arguments are those of `forward_backward`. All the weights share the one set of scores.
    """
    values = np.ascontiguousarray(scores.detach().cpu().numpy(), np.float32)
    transitions = np.ascontiguousarray(log_transitions.detach().cpu().numpy(), np.float64)
    density, offsets = np.ascontiguousarray(density, np.uint32), np.asarray(offsets, np.int64)
    check_search(graph, offsets, values.shape, density, transitions)
    groups, settings = _groups(graph, np.diff(offsets), len(values), len(weights)), np.array(weights, np.float64)
    totals = np.empty((len(values), len(weights), len(offsets) - 1))
    arcs = np.empty((*totals.shape[:2], offsets[-1]), np.int32)
    lanes, workers = (0,) * groups.shape[1], min(threads.count(), len(groups))

    def run(worker: int) -> None:
        own = np.ascontiguousarray(groups[worker::workers])
        best_paths(graph, offsets, own, lanes, values, density, transitions, settings, totals, arcs)

    def paths(own_arcs: np.ndarray, own_totals: np.ndarray) -> list[BestPath]:
        found = zip(pairwise(offsets.tolist()), own_totals.tolist(), strict=True)
        return [BestPath(graph, own_arcs[a : b if score > -np.inf else a], score) for (a, b), score in found]

    list(threads.spread(run, range(workers)))
    return [[paths(arcs[m, w], totals[m, w]) for w in range(len(weights))] for m in range(len(values))]


@torch.no_grad()
def search(hmm: HMM, batch: Batch, weights: Sequence[Weights] = (Weights(),)) -> list[list[list[BestPath]]]:
    """`viterbi` on the model's own emissions."""
    scores = hmm.emissions(batch.frames)
    return viterbi(scores, hmm.log_transitions(), hmm.density.cpu().numpy(), batch.graph, batch.offsets, weights)


def _spans(hmm: HMM, features: Sequence[np.ndarray], settings: int) -> Iterator[slice]:
    a_frame = hmm.models * (hmm.means.shape[1] + settings) + hmm.means.shape[3]
    return spans([len(x) for x in features], _SCORES_AT_ONCE // a_frame)


def decode(
    hmm: HMM, features: Sequence[np.ndarray], graph: Graph, weights: Sequence[Weights] = (Weights(),)
) -> Iterator[list[list[BestPath]]]:
    """Recognise any number of utterances in bounded memory. Yields each one's paths, indexed by model and weights."""
    for span in _spans(hmm, features, len(weights)):
        found = search(hmm, Batch.of(features[span], graph), weights)
        for n in range(span.stop - span.start):
            yield [[paths[n] for paths in by_weights] for by_weights in found]


def force_align(hmm: HMM, features: Sequence[np.ndarray], transcripts: Sequence[Graph]) -> Iterator[list[BestPath]]:
    """Align each utterance with its own graph. Yields each one's paths, indexed by model."""
    for span in _spans(hmm, features, 1):
        found = search(hmm, Batch.of(features[span], stack(transcripts[span])))
        for n in range(span.stop - span.start):
            yield [by_weights[0][n] for by_weights in found]
