"""Compile transcripts and n-grams into graphs.

Words lie between junctions, nodes that belong to no word: the gaps of a transcript, or the n-grams' histories and
the back-off state. Each word is compiled once into a piece with a way in and a way out. A graph is those pieces, with
the arcs at their two ends copied for each junction that they touch, so its size is linear in the language model's.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.language.context import expand, in_context
from lipnet_visemes.language.graph import FINAL, NONE, START, Graph, stack, unstack
from lipnet_visemes.language.lexicon import Lexicon, Pronunciation
from lipnet_visemes.language.ngrams import ENTER, EXIT, NGrams
from lipnet_visemes.language.phones import SIL, SP
from lipnet_visemes.language.topology import Topology
from lipnet_visemes.ragged import ranges

_IN, _OUT = -1, -2  # a piece's two ends; its own nodes count from zero


class _Arc(NamedTuple):
    source: int
    target: int
    label: int
    transitions: tuple[int, ...]


_Frontier = list[tuple[int, tuple[int, ...]]]  # nodes from which the next phone is reached, and by which transitions
_Link = tuple[int, int, float]  # a word's place in the graph, a junction, and the language-model score between them


class _Piece:
    """One word's arcs: its pronunciations side by side, then a shared ending. A node is "just emitted this state"."""

    def __init__(self, topology: Topology, variants: Sequence[Pronunciation], ending: Pronunciation) -> None:
        self.topology = topology
        self.arcs: list[_Arc] = []
        self.nodes = 0
        ends = [end for variant in variants for end in self._chain([(_IN, ())], variant)]
        for node, leaving in self._chain(ends, ending):
            entering = [arc for arc in self.arcs if arc.target == node]
            self.arcs += [arc._replace(target=_OUT, transitions=arc.transitions + leaving) for arc in entering]

    def _chain(self, frontier: _Frontier, phones: Pronunciation) -> _Frontier:
        for phone in phones:
            matrix = self.topology.matrices[phone]
            before, frontier, base = frontier, [], self.nodes - 1
            self.nodes += len(matrix) - 2
            for i, j in np.argwhere(matrix).tolist():
                step = self.topology.transition_id[phone, i, j]
                for node, taken in before if i == 0 else [(base + i, ())]:
                    if j == len(matrix) - 1:
                        frontier.append((node, (*taken, step)))
                    else:
                        self.arcs.append(_Arc(node, base + j, self.topology.state_id[phone, j], (*taken, step)))
        return frontier

    def shortest(self) -> int:
        """The fewest frames that lead through the piece."""
        reached, frames = {_IN}, 0
        while _OUT not in reached:
            reached, frames = {arc.target for arc in self.arcs if arc.source in reached}, frames + 1
        return frames


def _attach(place: np.ndarray, at_end: np.ndarray, links: list[_Link]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copy each arc that is `at_end` once for each link of its place. Returns the arc, junction and score of each."""
    table = np.array(links)
    linked, junction, score = table[np.lexsort(table.T[::-1])].T
    counts = np.bincount(linked.astype(int), minlength=place[-1] + 1)
    arc, link = ranges((np.cumsum(counts) - counts)[place] * at_end, np.where(at_end, counts[place], 1))
    return arc, junction[link].astype(int), score[link] * at_end[arc]


def _backwards(history: str) -> list[str]:
    return history.split()[::-1]


class Compiler:
    """Builds graphs over one lexicon. Every word may end in `sp`, and every sentence starts and ends in `sil`.

    A graph's word numbers index `words`, which is the sorted lexicon.
    """

    def __init__(self, topology: Topology, lexicon: Lexicon) -> None:
        self.topology, self.words = topology, sorted(lexicon)
        self._piece_of = {word: n for n, word in enumerate(self.words)}
        self._piece_of[ENTER] = self._piece_of[EXIT] = len(self.words)
        sizes, columns = [], tuple(list[Any]() for _ in _Arc._fields)
        spoken = (_Piece(topology, lexicon[word], (SP,)) for word in self.words)
        for piece in chain(spoken, [_Piece(topology, [(SIL,)], ())]):  # not kept, or garbage collection slows with size
            sizes.append((piece.shortest(), piece.nodes, len(piece.arcs)))
            for column, values in zip(columns, zip(*piece.arcs, strict=True), strict=True):
                column += values
        self._shortest, self._nodes, self._sizes = np.array(sizes).T
        self._starts = np.cumsum(self._sizes) - self._sizes
        source, target, label, steps = columns
        self._source, self._target, self._label = np.array(source), np.array(target), np.array(label, np.uint32)
        most = max(map(len, steps))
        self._transitions = np.array([taken + (NONE,) * (most - len(taken)) for taken in steps], np.int32)

    def unknown(self, words: Sequence[str]) -> InputError | None:
        missing = [repr(word) for word in dict.fromkeys(words) if word not in self._piece_of]
        return InputError(f"unknown word: the lexicon lacks {listing(missing)}") if missing else None

    def _pieces(self, words: Sequence[str]) -> list[int]:
        if error := self.unknown(words):
            raise error
        return [self._piece_of[word] for word in words]

    def fewest_frames(self, words: Sequence[str]) -> int:
        return int(self._shortest[self._pieces([ENTER, *words, EXIT])].sum())

    def transcript_nodes(self, words: Sequence[str]) -> int:
        return int(self._nodes[self._pieces([ENTER, *words, EXIT])].sum()) + len(words) + 3

    def _transcript(self, words: Sequence[str], may_stop: bool = False) -> Graph:
        junctions = [START, *range(2, len(words) + 3), FINAL]
        entries = [(place, junction, 0.0) for place, junction in enumerate(junctions[:-1])]
        entries += [(len(words) + 1, junction, 0.0) for junction in junctions[1:-2] if may_stop]
        exits = [(place, junction, 0.0) for place, junction in enumerate(junctions[1:])]
        return self._assemble([ENTER, *words, EXIT], entries, exits, len(junctions))

    def transcripts(self, sentences: Sequence[Sequence[str]], may_stop: bool = False) -> list[Graph]:
        """For each sentence, the graph of exactly its words, in any of their pronunciations.

        If it `may_stop`, any number of its first words will do.
        """
        graphs = [self._transcript(words, may_stop) for words in sentences]
        if self.topology.contexts is None or not graphs:
            return graphs
        return unstack(expand(stack(graphs), self.topology).labelled(self.topology))

    def transcript(self, words: Sequence[str]) -> Graph:
        return self.transcripts([words])[0]

    def grammar(self, model: NGrams) -> Graph:
        """The graph of all sentences. A word may take its own score or a back-off route, as in HVite.

        Each history is a junction, reached through a copy of its last word.
        """
        known = [word for word in model.words if word in self._piece_of]
        longer = (context for context in model.followers.keys() | model.backoffs.keys() if " " in context)
        usable = {ENTER, *known}.issuperset
        contexts = (context for context in longer if usable(context.split()))
        histories = [ENTER, *sorted([*known, *contexts], key=_backwards)]
        place = {history: n for n, history in enumerate([*histories, EXIT])}
        junction = {history: 2 + n for n, history in enumerate([*histories, ""])}
        entries, exits = [(place[ENTER], START, 0.0)], [(place[EXIT], FINAL, 0.0)]
        for history, node in junction.items():
            for word, score in (model.followers.get(history, {}) if history else model.unigrams).items():
                if word in place and word != ENTER:
                    reached = model.longest(f"{history} {word}") if word != EXIT and history else word
                    entries.append((place[reached], node, score))
            exits += [
                (place[history], junction[fallback], weight) for fallback, weight in model.fallbacks(history) if history
            ]
        graph = self._assemble([context.rpartition(" ")[2] for context in place], entries, exits, len(junction) + 2)
        return graph if self.topology.contexts is None else in_context(graph, self.topology)

    def _assemble(self, words: Sequence[str], entries: list[_Link], exits: list[_Link], junctions: int) -> Graph:
        pieces = np.array(self._pieces(words))
        nodes = self._nodes[pieces]
        first_node = junctions + np.cumsum(nodes) - nodes
        place, arc = ranges(self._starts[pieces], self._sizes[pieces])
        kept, origin, lm = _attach(place, self._source[arc] == _IN, entries)
        place, arc = place[kept], arc[kept]
        kept, destination, lm_out = _attach(place, self._target[arc] == _OUT, exits)
        target = self._target[arc[kept]]
        target = np.where(target == _OUT, destination, first_node[place[kept]] + target)
        order = np.argsort(target, kind="stable")
        kept = kept[order]
        place, arc = place[kept], arc[kept]
        opens = self._source[arc] == _IN
        return Graph(
            source=np.where(opens, origin[kept], first_node[place] + self._source[arc]).astype(np.uint32),
            target=target[order].astype(np.uint32),
            label=self._label[arc],
            word=np.where(opens & (pieces[place] < len(self.words)), pieces[place], NONE).astype(np.int32),
            lm=(lm[kept] + lm_out[order]).astype(np.float32),
            penalties=opens.astype(np.int8),
            transitions=self._transitions[arc],
            first_arc=np.array([0, len(arc)]),
            nodes=np.array([junctions + nodes.sum()]),
        )
