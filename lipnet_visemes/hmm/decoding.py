"""Viterbi decoding and forced alignment."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from lipnet_visemes import devices
from lipnet_visemes.hmm import kernels
from lipnet_visemes.hmm.batch import Batch, spans
from lipnet_visemes.hmm.paths import BestPath, Weights
from lipnet_visemes.language.graph import NONE, Graph, stack
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.ragged import Ragged, ranges

__all__ = ["Weights", "decode", "force_align", "search", "viterbi"]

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


def beams(beam: float | None) -> Iterator[float | None]:
    """The beams to try in turn, for as long as they leave no path. Each is twice the last, and the last is no beam."""
    while beam is not None:
        yield beam
        beam = max(2 * beam, 1) if 2 * beam <= _WIDEST_BEAM else None
    yield None


class _BestArcs(NamedTuple):
    totals: np.ndarray  # (models, weights, utterances); -inf where there is no path
    arcs: np.ndarray  # (models, weights, frames); anything where there is no path
    retries: np.ndarray  # like totals


def _best_arcs(scores: Tensor, whole: kernels.Search, weights: Sequence[Weights], beam: float | None) -> _BestArcs:
    if beam is not None and (whole.graph.acceptors > 1 or not beam > 0):
        raise ValueError("a beam must be positive, and needs one acceptor for all the utterances")

    def attempt(scores: Tensor, offsets: np.ndarray, beam: float | None) -> tuple[np.ndarray, np.ndarray]:
        settings = np.array([(*setting, Weights(*setting).width(beam)) for setting in weights], np.float64)
        return kernels.backend(scores).best_paths(scores, whole._replace(offsets=offsets), settings)

    totals, arcs = attempt(scores, whole.offsets, beam)
    retries = np.zeros(totals.shape, int)
    for wider in islice(beams(beam), 1, None):
        if not len(lost := np.flatnonzero(np.isinf(totals).any((0, 1)))):
            break
        failed = np.isinf(totals[..., lost])
        owner, frames = ranges(whole.offsets[lost], whole.lengths[lost])
        again = attempt(scores[:, torch.from_numpy(frames)], np.cumsum([0, *whole.lengths[lost]]), wider)
        totals[..., lost] = np.where(failed, again[0], totals[..., lost])
        arcs[..., frames] = np.where(failed[..., owner], again[1], arcs[..., frames])
        retries[..., lost] += failed
    return _BestArcs(totals, arcs, retries)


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

    def paths(totals: np.ndarray, arcs: np.ndarray, retries: np.ndarray) -> list[BestPath]:
        rows = zip(pairwise(whole.offsets.tolist()), totals.tolist(), retries.tolist(), strict=True)
        return [BestPath(graph, arcs[a : b if score > -np.inf else a], score, tries) for (a, b), score, tries in rows]

    return [list(map(paths, *of_model)) for of_model in zip(*_best_arcs(scores, whole, weights, beam), strict=True)]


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
        by_model = search(hmm, Batch.of(features[span], graph), weights, beam)
        for n in range(span.stop - span.start):
            yield [[paths[n] for paths in by_weights] for by_weights in by_model]


def force_align(hmm: Emitter, features: Sequence[np.ndarray], transcripts: Sequence[Graph]) -> Iterator[list[BestPath]]:
    """Align each utterance with its own graph. Yields each one's paths, indexed by model."""
    for span in runs(hmm, features):
        by_model = search(hmm, Batch.of(features[span], stack(transcripts[span])))
        for n in range(span.stop - span.start):
            yield [by_weights[0][n] for by_weights in by_model]


@torch.no_grad()
def _tokens(
    model: Emitter, batch: Batch, token: np.ndarray, weights: Sequence[Weights], beam: float | None = None
) -> Ragged:
    """The `token` of each arc that has one along the best paths: by utterance, then by model, and then by weights."""
    scores = model.scores(batch)
    whole = kernels.Search.of(scores.shape, model.log_transitions(), model.density, batch.graph, batch.offsets)
    totals, arcs, _ = _best_arcs(scores, whole, weights, beam)
    places = np.flatnonzero((token != NONE).take(arcs, mode="clip"))
    copy, frame = np.divmod(places, max(arcs.shape[2], 1))
    path = copy * totals.shape[2] + np.arange(totals.shape[2]).repeat(batch.lengths)[frame]
    real = np.isfinite(totals).ravel()[path]
    tokens = Ragged(token[arcs.ravel()[places[real]]], np.bincount(path[real], minlength=totals.size))
    return tokens.take(np.arange(totals.size).reshape(-1, totals.shape[2]).T.ravel())


def decode_words(
    model: Emitter,
    features: Sequence[np.ndarray],
    graph: Graph,
    weights: Sequence[Weights] = (Weights(),),
    beam: float | None = None,
) -> Ragged:
    """As `decode`, but only the word numbers, which is far faster. An utterance over the limit has none."""
    features = [x[:0] if kernels.too_long(len(x), graph.nodes[0]) else x for x in features]
    batches = (Batch.of(features[span], graph) for span in runs(model, features, len(weights)))
    return Ragged.join(_tokens(model, batch, graph.word, weights, beam) for batch in batches)


def align_phones(
    model: Emitter, features: Sequence[np.ndarray], transcripts: Sequence[Graph], number: Mapping[str, int]
) -> Ragged:
    """As `force_align`, but only the phones that have a `number`."""
    topology, phones = model.topology, []
    started = np.array([number.get(phone, NONE) for phone in topology.phones], np.int32)[topology.transition_phone]
    started = np.append(np.where(topology.starts_phone, started, NONE), NONE)
    for span in runs(model, features):
        graph = stack(transcripts[span])
        phones.append(_tokens(model, Batch.of(features[span], graph), started[graph.transitions].max(1), [Weights()]))
    return Ragged.join(phones)
