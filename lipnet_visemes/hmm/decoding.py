"""Viterbi decoding and forced alignment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes import devices
from lipnet_visemes.hmm import kernels
from lipnet_visemes.hmm.batch import Batch, spans
from lipnet_visemes.hmm.paths import BestPath, Weights
from lipnet_visemes.language.graph import Graph, stack
from lipnet_visemes.language.topology import Topology

__all__ = ["Weights", "decode", "force_align", "search", "viterbi"]

Found = TypeVar("Found")

_WIDEST_BEAM = 200  # past it, the search is exact


class Emitter(Protocol):
    """What the decoders ask of a model, be it a GMM or a network."""

    topology: Topology
    density: Tensor  # (models, states)

    def log_transitions(self) -> Tensor:
        """(models, transitions)."""

    def scores(self, batch: Batch) -> Tensor:
        """(models, frames, densities), on the model's device."""

    def values_a_frame(self) -> int:
        """About how many floats `scores` holds at once for each frame."""


def widening(
    attempt: Callable[[Tensor, np.ndarray, float | None], list[Found]],
    failed: Callable[[Found], bool],
    scores: Tensor,
    offsets: np.ndarray,
    beam: float | None,
) -> list[list[Found]]:
    """Each utterance's results of `attempt(scores, offsets, beam)`, which doubles the beam while it fails."""
    attempts = [[found] for found in attempt(scores, offsets, beam)]
    while beam is not None and (lost := [n for n, own in enumerate(attempts) if failed(own[-1])]):
        beam = max(2 * beam, 1) if 2 * beam <= _WIDEST_BEAM else None
        own = torch.cat([scores[:, offsets[n] : offsets[n + 1]] for n in lost], dim=1)
        for n, found in zip(lost, attempt(own, np.cumsum([0, *np.diff(offsets)[lost]]), beam), strict=True):
            attempts[n].append(found)
    return attempts


def viterbi(
    scores: Tensor,
    log_transitions: Tensor,
    density: np.ndarray | Tensor,
    graph: Graph,
    offsets: np.ndarray,
    weights: Sequence[Weights] = (Weights(),),
    beam: float | None = None,
) -> list[list[list[BestPath]]]:
    """The best paths, indexed by model, weights and utterance. Ties go to the earlier word.

    The first arguments are those of `forward_backward`. All the weights share the one set of scores. The search is
    exact without a `beam`. With one, which needs one acceptor for all, it drops the nodes that are more than
    `Weights.width` behind their frame's best, and it is widened where that leaves no path.
    """
    whole = kernels.Search.of(scores.shape, log_transitions, density, graph, offsets)
    if beam is not None and (graph.acceptors > 1 or not beam > 0):
        raise ValueError("a beam must be positive, and needs one acceptor for all the utterances")

    def attempt(scores: Tensor, offsets: np.ndarray, beam: float | None) -> list[list[BestPath]]:
        settings = np.array([(*own, Weights(*own).width(beam)) for own in weights], np.float64)
        totals, arcs = kernels.backend(scores).best_paths(scores, whole._replace(offsets=offsets), settings)
        totals, rows = totals.reshape(-1, totals.shape[2]), list(arcs.reshape(totals.size // totals.shape[2], -1))
        return [
            [BestPath(graph, row[a : b if score > -np.inf else a], score) for row, score in zip(rows, own, strict=True)]
            for (a, b), own in zip(pairwise(offsets.tolist()), totals.T.tolist(), strict=True)
        ]

    def first_found(tries: tuple[BestPath, ...]) -> BestPath:
        retries = next((n for n, path in enumerate(tries) if len(path.arcs)), len(tries) - 1)
        return replace(tries[retries], retries=retries)

    attempts = widening(attempt, lambda paths: any(not len(p.arcs) for p in paths), scores, whole.offsets, beam)
    found = [own[0] if len(own) == 1 else list(map(first_found, zip(*own, strict=True))) for own in attempts]
    by_copy = list(map(list, zip(*found, strict=True)))
    return [by_copy[start : start + len(weights)] for start in range(0, len(by_copy), len(weights))]


@torch.no_grad()
def search(
    model: Emitter, batch: Batch, weights: Sequence[Weights] = (Weights(),), beam: float | None = None
) -> list[list[list[BestPath]]]:
    """`viterbi` on the model's own emissions."""
    return viterbi(
        model.scores(batch), model.log_transitions(), model.density, batch.graph, batch.offsets, weights, beam
    )


def runs(model: Emitter, features: Sequence[np.ndarray], settings: int = 1) -> Iterator[slice]:
    """Cut the utterances into runs whose scores fit the memory of the model's device."""
    a_frame = 4 * (model.values_a_frame() + len(model.density) * settings)
    return spans([len(x) for x in features], devices.tile_bytes(model.density.device) // a_frame)


def decode(
    hmm: Emitter,
    features: Sequence[np.ndarray],
    graph: Graph,
    weights: Sequence[Weights] = (Weights(),),
    beam: float | None = None,
) -> Iterator[list[list[BestPath]]]:
    """Recognise any number of utterances in bounded memory. Yields each one's paths, indexed by model and weights."""
    for span in runs(hmm, features, len(weights)):
        found = search(hmm, Batch.of(features[span], graph), weights, beam)
        for n in range(span.stop - span.start):
            yield [[paths[n] for paths in by_weights] for by_weights in found]


def force_align(hmm: Emitter, features: Sequence[np.ndarray], transcripts: Sequence[Graph]) -> Iterator[list[BestPath]]:
    """Align each utterance with its own graph. Yields each one's paths, indexed by model."""
    for span in runs(hmm, features):
        found = search(hmm, Batch.of(features[span], stack(transcripts[span])))
        for n in range(span.stop - span.start):
            yield [by_weights[0][n] for by_weights in found]
