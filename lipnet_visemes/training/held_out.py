"""Recognise the held-out folds under many decoder weights, and choose among those. Processes share the utterances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from lipnet_visemes import processes
from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.hmm.decoding import align_phones, decode_words
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import pronounce
from lipnet_visemes.language.ngrams import estimate_ngrams
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.system import Model
from lipnet_visemes.scoring.alignment import Alignment, Counts, align_numbers, count_numbers
from lipnet_visemes.training.data import Fold, TrainingData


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
        accuracies = [Counts(*counts).accuracy for counts in self._counts[among].sum(0).tolist()]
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
    train: list[int]  # what the model did see
    positions: list[int]
    frames: list[np.ndarray]  # as the model reads them


def held_out(data: TrainingData, model: Model, fold: Fold) -> HeldOut:
    language, share = data.language, data.share(fold.held_out)
    compiler = language.compiler if model.topology is language.topology else model.compiler(language.lexicon)
    grammar = compiler.grammar(language.ngrams(data.text(fold.train)))
    ready = model.ready(data.features(fold.held_out), data.speakers(fold.held_out), lambda: grammar)
    frames = dict(zip(fold.held_out, ready, strict=True))
    return HeldOut(model, compiler, grammar, fold.train, share, [frames[n] for n in share])


def gathered(data: TrainingData, folds: list[HeldOut], each: int, work: Callable[[HeldOut], Ragged]) -> Ragged:
    """So many sequences for `each` held-out utterance, from every process's `work` on its shares."""
    by_fold = []
    for fold, whole in zip(folds, data.folds, strict=True):
        part = work(fold) if fold.frames else Ragged.join([])
        shares, parts = zip(*processes.gather((fold.positions, part)), strict=True)
        place = {position: n for n, position in enumerate(position for share in shares for position in share)}
        by_fold.append(Ragged.join(parts).take(np.array([place[position] for position in whole.held_out]), each))
    return Ragged.join(by_fold)


def word_trials(data: TrainingData, folds: list[HeldOut], grid: Sequence[Weights]) -> Trials:
    grid = [Weights()] if data.language.isolated else grid  # one equally likely word: the weights change nothing

    def recognise(fold: HeldOut) -> Ragged:
        return decode_words(fold.model, fold.frames, fold.grammar, grid, data.beam)

    words, sentences = data.language.compiler.words, data.sentences([n for fold in data.folds for n in fold.held_out])
    references = Ragged.of(sentences, {word: n for n, word in enumerate(words)})
    return Trials(words, grid, references, gathered(data, folds, len(grid), recognise))


def phoneme_trials(data: TrainingData, folds: list[HeldOut], grid: Sequence[Weights]) -> Trials:
    """Recognition under a phoneme bigram. The references are the pronunciations that forced alignment picks."""
    language = data.language
    number = {phone: n for n, phone in enumerate(language.phones)}
    pronounced = cache(partial(pronounce, lexicon=language.lexicon))
    loop = cache(lambda topology: Compiler(topology, {phone: [(phone,)] for phone in language.phones}))

    def align(fold: HeldOut) -> Ragged:
        if fold.compiler is language.compiler:
            transcripts = [data.graphs[n] for n in fold.positions]
        else:
            transcripts = fold.compiler.transcripts(data.sentences(fold.positions))
        return align_phones(fold.model, fold.frames, transcripts, number)

    def recognise(fold: HeldOut) -> Ragged:
        bigram = estimate_ngrams(list(map(pronounced, data.text(fold.train))), language.phones)
        return decode_words(fold.model, fold.frames, loop(fold.model.topology).grammar(bigram), grid)

    return Trials(language.phones, grid, gathered(data, folds, 1, align), gathered(data, folds, len(grid), recognise))
