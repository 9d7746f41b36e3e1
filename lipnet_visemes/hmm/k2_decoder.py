"""Decode with k2: lattices, their best paths, and n-best lists. This module imports only where k2 is installed."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import k2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lipnet_visemes import devices
from lipnet_visemes.hmm.acceptors import arc_tables
from lipnet_visemes.hmm.batch import Batch, spans
from lipnet_visemes.hmm.decoding import Emitter, beams, runs, viterbi
from lipnet_visemes.hmm.paths import BestPath, Weights
from lipnet_visemes.language.graph import NONE, Graph

LATTICE_BEAM = 8.0
_NO_ARC = 1 << 30
_MOST_WORK = 1 << 30  # k2 multiplies the utterances by the most active states, and by the frames or by 4, in int32
_CEILING, _MOST_LEAD = 1000.0, 3e5  # above the best path: on one frame, and on all of an utterance's
_WIDEST_BEAM, _FLOOR = 5e5, -5e5  # beyond any lead. k2 checks the sums of every state that it keeps, however bad
_BYTES_AN_ARC = 500  # k2 holds some tens of frames of an utterance's arcs before it prunes them


def to_fsa(graph: Graph, log_transitions: Tensor, density: Tensor, weights: Weights = Weights()) -> k2.Fsa:  # noqa: B008
    """The `arc_tables` as an arc-sorted FsaVec. `aux_labels` are the words, and `arc` numbers the graph's arcs."""
    acceptors = []
    for table, scores in arc_tables(graph, log_transitions, density, weights):
        rows = torch.from_numpy(table)
        fsa = k2.Fsa(rows[:, :4].contiguous(), rows[:, 4].contiguous())
        fsa.arc, fsa.scores = rows[:, 5].contiguous(), scores
        acceptors.append(fsa)
    return k2.arc_sort(k2.create_fsa_vec(acceptors))


def to_dense(scores: Tensor, offsets: np.ndarray, utterances: Sequence[int]) -> k2.DenseFsaVec:
    """Some utterances of one model's (frames, densities) scores, in the columns that `to_fsa` reads."""
    segments = torch.tensor([[0, offsets[n], offsets[n + 1] - offsets[n]] for n in utterances], dtype=torch.int32)
    return k2.DenseFsaVec(functional.pad(scores.float(), (1, 0))[None], segments)


@dataclass(frozen=True)
class Lattice:
    """The paths of one utterance that are close to its best."""

    graph: Graph
    fsa: k2.Fsa | None  # an FsaVec of one, with the attributes of `to_fsa`; None if no path fits the frames
    retries: int = 0  # how often the beam had to be widened

    def best_path(self) -> BestPath:
        """k2 breaks ties as it likes, so only the earliest of the best arcs into each state is left open to it."""
        if self.fsa is None:
            return BestPath(self.graph, np.empty(0, np.int32), -np.inf, self.retries)
        forward = self.fsa.get_forward_scores(use_double_scores=True, log_semiring=False)
        source, target = self.fsa.arcs.values()[:, :2].long().T
        tied = (forward[source] + self.fsa.scores == forward[target]).cpu().numpy()
        arc, target = self.fsa.arc.cpu().numpy(), target.cpu().numpy()
        earliest = np.full(len(forward), _NO_ARC)
        np.minimum.at(earliest, target[tied], arc[tied])
        choices = k2.Fsa(self.fsa.arcs.clone())
        choices.arc, choices.scores = self.fsa.arc, torch.from_numpy(arc == earliest[target]).to(self.fsa.scores)
        path = k2.shortest_path(choices, use_double_scores=True)
        return BestPath(self.graph, path.arc[:-1].cpu().numpy(), float(forward[-1]), self.retries)

    def n_best(self, count: int) -> list[BestPath]:
        """The best path of each of the best `count` word sequences, best first. A lattice may hold fewer."""
        best = self.best_path()
        by_words = {self._words(best): best} if self.fsa else {}
        for path in self._by_score() if self.fsa else ():
            if len(by_words) >= count:
                break
            by_words.setdefault(self._words(path), path)
        return list(by_words.values())[:count]

    def _words(self, path: BestPath) -> tuple[int, ...]:
        return tuple(word for word in self.graph.word[path.arcs].tolist() if word != NONE)

    def _by_score(self) -> Iterator[BestPath]:
        """An A* search over (state, words so far), whose estimate of the rest of a path is exact."""
        assert self.fsa is not None
        rest = self.fsa.get_backward_scores(use_double_scores=True, log_semiring=False).cpu().numpy()
        source, target = self.fsa.arcs.values()[:, :2].cpu().numpy().T
        first = source.searchsorted(np.arange(len(rest) + 1)).tolist()
        losses = rest[source] - (self.fsa.scores.cpu().numpy() + rest[target])
        exits = list(
            zip(losses.tolist(), target.tolist(), self.fsa.aux_labels.tolist(), self.fsa.arc.tolist(), strict=True)
        )
        queue: list[tuple[float, int, tuple[int, ...], tuple[int, ...]]] = [(0.0, 0, (), ())]
        seen = set()
        while queue:
            lost, state, words, arcs = heapq.heappop(queue)
            if (state, words) in seen:
                continue
            seen.add((state, words))
            if -state == len(rest) - 1:
                yield BestPath(self.graph, np.array(arcs[:-1], np.int32), float(rest[0] - lost), self.retries)
            for loss, to, word, arc in exits[first[-state] : first[1 - state]]:  # of equal ones, later states go first
                heapq.heappush(queue, (lost + loss, -to, (*words, word) if word > 0 else words, (*arcs, arc)))


def _centred(scores: Tensor, density: Tensor, best: BestPath) -> Tensor:
    """One utterance's (frames, densities) scores, less what makes the running score of its `best` path about zero.

    k2 sums in float32, and aborts the process when its sums disagree, as they do near 1e7. A constant for each frame
    changes no ranking. A density that beats the path's by a wide margin is held at a ceiling, which can only lower its
    rivals. The floor is too deep for any path to win from. So the best path stays the best, however badly it fits.
    """
    states = torch.from_numpy(best.graph.label[best.arcs].astype(np.int64)).to(scores.device)
    emitted = scores.gather(1, density[states, None]).double()
    arc_weights = (best.score - float(emitted.sum())) / len(scores)
    return ((scores - emitted).clamp(_FLOOR, min(_CEILING, _MOST_LEAD / len(scores))) - arc_weights).float()


def _with_total(lattice: k2.Fsa, total: float) -> k2.Fsa:
    """Put what was taken out of the frames on the one arc that ends every path."""
    lattice.scores = torch.where(lattice.labels == -1, total, lattice.scores)
    return lattice


@torch.no_grad()
def lattices(
    model: Emitter,
    features: Sequence[np.ndarray],
    graph: Graph,
    weights: Weights = Weights(),  # noqa: B008
    beam: float | None = None,
    lattice_beam: float = LATTICE_BEAM,
) -> Iterator[Lattice]:
    """Intersect one model's scores with one graph, and give an empty lattice a wider beam.

    It runs on the model's device, or on the CPU if k2 was built without CUDA. Both beams are in the units of
    `Weights.width`. Without a `beam`, the best path is never dropped.
    """
    if len(model.density) != 1 or graph.acceptors != 1:
        raise ValueError("k2 decodes one model with one acceptor")
    device = model.density.device if k2.with_cuda else devices.CPU
    log_transitions, density = model.log_transitions(), model.density
    fsa = to_fsa(graph, log_transitions[0], density[0], weights).to(device)
    most_active = 2 * (int(graph.nodes[0]) + 1)  # twice all the states, since k2 halves it for the last frames

    def intersect(scores: Sequence[Tensor], beam: float | None) -> Iterator[k2.Fsa]:
        widths = min(weights.width(beam), _WIDEST_BEAM), weights.width(lattice_beam)
        lengths = list(map(len, scores))
        at_once = min(
            devices.tile_bytes(device) // (_BYTES_AN_ARC * len(graph.source)),
            _MOST_WORK // (most_active * (max(lengths, default=0) + 4)),
        )
        for span in spans([1] * len(scores), max(at_once, 1)):
            joined, offsets = torch.cat(list(scores[span])).to(device), np.cumsum([0, *lengths[span]])
            several = k2.intersect_dense_pruned(
                fsa, to_dense(joined, offsets, range(len(offsets) - 1)), *widths, 0, most_active
            )
            for n in torch.arange(several.shape[0], dtype=torch.int32, device=device):
                yield k2.connect(k2.index_fsa(several, n[None]))

    for span in runs(model, features):
        batch = Batch.of(features[span], graph)
        scores = model.scores(batch)
        ((paths,),) = viterbi(scores, log_transitions, density, graph, batch.offsets, [weights], beam)
        parts = scores[0].split(batch.lengths.tolist())
        centred = {n: _centred(parts[n], density[0], path) for n, path in enumerate(paths) if len(path.arcs)}
        results = [Lattice(graph, None, path.retries) for path in paths]
        for retries, tried_beam in enumerate(beams(beam)):
            lost = [n for n in centred if results[n].fsa is None]
            for n, lattice in zip(lost, intersect([centred[n] for n in lost], tried_beam), strict=True):
                results[n] = Lattice(graph, _with_total(lattice, paths[n].score) if lattice.num_arcs else None, retries)
        yield from results
