"""Recognise the held-out folds under many decoder weights, and choose among those. Processes share the utterances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch

from lipnet_visemes import processes
from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import align_phones, decode_words, force_align, runs
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import pronounce
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.neural.network import Network
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.system import Model
from lipnet_visemes.scoring.alignment import Alignment, Counts, Tokens, align_numbers, count_numbers
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.data import Fold


class Tuned(NamedTuple):
    weights: Weights  # the most accurate
    hypotheses: Ragged  # under those weights, as positions in `alignment.symbols`
    alignment: Alignment
    accuracies: dict[Weights, float]

    @property
    def accuracy(self) -> float:
        return self.accuracies[self.weights]


def weight_grid(key: str, scales: Sequence[float], penalties: Sequence[float], relative: bool) -> list[Weights]:
    """Every scale with every penalty. A `relative` penalty is multiplied by the scale."""
    scales, penalties = as_list(scales), as_list(penalties)
    check_switch(f"{key}.relative_penalties", relative)
    if not (scales and penalties):
        raise InputError(f"{key}.scales and {key}.penalties each need at least one value")
    for name, values, low in ("scales", scales, 0), ("penalties", penalties, -1e4):
        for value in values:
            check_number(f"{key}.{name}", value, low, 1e4)
    pairs = ((float(s), float(p * s if relative else p)) for p in sorted(penalties, key=abs) for s in scales)
    return [Weights(*pair) for pair in dict.fromkeys(pairs)]


@dataclass
class Trials:
    """The held-out utterances, fold after fold, and their hypotheses under each of the weights in `grid`."""

    symbols: list[str]
    grid: Sequence[Weights]
    references: Ragged
    hypotheses: Ragged  # by utterance, and then by weights

    def __post_init__(self) -> None:
        repeated = self.references.take(np.arange(len(self.references.lengths)).repeat(len(self.grid)))
        self._counts = count_numbers(repeated, self.hypotheses).reshape(-1, len(self.grid), 4)

    def best(self, among: np.ndarray | None = None) -> Tuned:
        """Choose on the utterances at these positions, or on all. Ties go to the earlier weights."""
        among = np.arange(len(self._counts)) if among is None else among
        accuracies = [Counts(*own).accuracy for own in self._counts[among].sum(0).tolist()]
        best = int(np.argmax(accuracies))
        hypotheses = self.hypotheses.take(among * len(self.grid) + best)
        alignment = align_numbers(self.references.take(among), hypotheses, self.symbols)
        by_weights = dict(zip(self.grid, accuracies, strict=True))
        return Tuned(self.grid[best], hypotheses, alignment, by_weights)


class HeldOut(NamedTuple):
    """A model, and this process's share of the utterances that it never saw."""

    model: Model
    compiler: Compiler
    grammar: Graph
    fold: Fold
    frames: list[np.ndarray]  # as the model reads them


def held_out(module: Training, map_number: int) -> list[HeldOut]:
    data, language, found = module.data, module.data.language, []
    for train, unseen in data.folds:
        model, own = module.model(map_number, train), module.own(unseen)
        compiler = language.compiler if model.topology is language.topology else model.compiler(language.lexicon)
        grammar = compiler.grammar(language.ngrams(data.text(train)))
        ready = model.ready(data.features(unseen), data.speakers(unseen), lambda: grammar)  # noqa: B023
        frames = dict(zip(unseen, ready, strict=True))
        found.append(HeldOut(model, compiler, grammar, Fold(train, own), [frames[n] for n in own]))
    return found


def _gathered(module: Training, folds: list[HeldOut], each: int, work: Callable[[HeldOut], Ragged]) -> Ragged:
    """So many sequences for `each` held-out utterance, from every process's `work` on its shares."""
    found = []
    for own, whole in zip(folds, module.data.folds, strict=True):
        part = work(own) if own.frames else Ragged.join([])
        shares, parts = zip(*processes.gather((own.fold.held_out, part)), strict=True)
        place = {position: n for n, position in enumerate(position for share in shares for position in share)}
        found.append(Ragged.join(parts).take(np.array([place[position] for position in whole.held_out]), each))
    return Ragged.join(found)


def word_trials(module: Training, folds: list[HeldOut], grid: Sequence[Weights]) -> Trials:
    data, language = module.data, module.data.language
    grid = [Weights()] if language.isolated else grid  # one equally likely word: the weights change nothing

    def recognise(own: HeldOut) -> Ragged:
        return decode_words(own.model, own.frames, own.grammar, grid, data.beam)

    words, spoken = language.compiler.words, [own for fold in data.folds for own in data.sentences(fold.held_out)]
    references = Ragged.of(spoken, {word: n for n, word in enumerate(words)})
    return Trials(words, grid, references, _gathered(module, folds, len(grid), recognise))


def phoneme_trials(module: Training, folds: list[HeldOut], grid: Sequence[Weights]) -> Trials:
    """The references are the pronunciations that forced alignment picks.

    An HMM recognises phonemes under a phoneme bigram. CTC has learned its own, so its likeliest outputs count.
    """
    data, language = module.data, module.data.language
    number = {phone: n for n, phone in enumerate(language.phones)}
    pronounced = cache(partial(pronounce, lexicon=language.lexicon))
    loop = cache(lambda topology: Compiler(topology, {phone: [(phone,)] for phone in language.phones}))

    def transcripts(own: HeldOut) -> list[Graph]:
        if own.compiler is language.compiler:
            return [data.graphs[n] for n in own.fold.held_out]
        return own.compiler.transcripts(data.sentences(own.fold.held_out))

    def aligned(own: HeldOut) -> Ragged:
        return align_phones(own.model, own.frames, transcripts(own), number)

    def recognised(own: HeldOut) -> Ragged:
        bigram = estimate_ngrams(list(map(pronounced, data.text(own.fold.train))), language.phones)
        return decode_words(own.model, own.frames, loop(own.model.topology).grammar(bigram), grid)

    def collapsed(own: HeldOut) -> Ragged:
        assert isinstance(own.model, Network)
        ctc, paths = own.model.ctc, force_align(own.model, own.frames, transcripts(own))
        return Ragged.of([ctc.collapse(ctc.density[path.graph.label[path.arcs]]) for (path,) in paths], number)

    def likeliest(own: HeldOut) -> Ragged:
        assert isinstance(own.model, Network)
        return Ragged.of(list(_likeliest(own.model, own.frames)), number)

    spoken, heard = aligned, recognised
    if isinstance(folds[0].model, Network):
        spoken, heard, grid = collapsed, likeliest, [Weights(0, 0)]
    return Trials(
        language.phones, grid, _gathered(module, folds, 1, spoken), _gathered(module, folds, len(grid), heard)
    )


@torch.no_grad()
def _likeliest(network: Network, features: Sequence[np.ndarray]) -> Iterator[Tokens]:
    for span in runs(network, features):
        batch = Batch.of(features[span], network.compiler({}).transcript([]))
        for outputs in network.scores(batch)[0].argmax(1).cpu().split(batch.lengths.tolist()):
            yield network.ctc.collapse(outputs.numpy())
