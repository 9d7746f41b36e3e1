"""Recognise the held-out folds under many decoder weights, and choose among those. Processes share the utterances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from lipnet_visemes import processes
from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import align_phones, decode_words, force_align, runs
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.bigram import estimate_bigram
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.lexicon import pronounce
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


def _held_out(module: Training, map_number: int, each: int, work: Callable[[Model, Fold], Ragged]) -> Ragged:
    """So many sequences for `each` held-out utterance, from `work` on a fold and on the model that never saw it."""
    found = []
    for train, held_out in module.data.folds:
        own = module.own(held_out)
        part = work(module.model(map_number, train), Fold(train, own)) if own else Ragged.join([])
        shares, parts = zip(*processes.gather((own, part)), strict=True)
        place = {position: n for n, position in enumerate(position for share in shares for position in share)}
        order = np.array([place[position] for position in held_out])
        found.append(Ragged.join(parts).take(order, each))
    return Ragged.join(found)


def word_trials(module: Training, map_number: int, grid: Sequence[Weights]) -> Trials:
    data, language = module.data, module.data.language
    grid = [Weights()] if language.isolated else grid  # one equally likely word: the weights change nothing

    def recognise(model: Model, fold: Fold) -> Ragged:
        compiler = model.compiler(language.lexicon) if isinstance(model, Network) else language.compiler
        graph = compiler.grammar(language.bigram(data.sentences(fold.train)))
        return decode_words(model, data.features(fold.held_out), graph, grid, data.beam)

    words, spoken = language.compiler.words, [own for fold in data.folds for own in data.sentences(fold.held_out)]
    references = Ragged.of(spoken, {word: n for n, word in enumerate(words)})
    return Trials(words, grid, references, _held_out(module, map_number, len(grid), recognise))


def phoneme_trials(module: Training, map_number: int, grid: Sequence[Weights]) -> Trials:
    """The references are the pronunciations that forced alignment picks.

    An HMM recognises phonemes under a phoneme bigram. A network has learned its own, so its likeliest outputs count.
    """
    data, language = module.data, module.data.language
    loop = Compiler(language.topology, {phone: [(phone,)] for phone in language.phones})
    number = {phone: n for n, phone in enumerate(loop.words)}
    grid = [Weights(0, 0)] if isinstance(module.model(map_number, data.folds[0].train), Network) else grid
    pronounced = [pronounce(example.words, language.lexicon) for example in data.examples]

    def spoken(model: Model, fold: Fold) -> Ragged:
        features = data.features(fold.held_out)
        if not isinstance(model, Network):
            return align_phones(model, features, [data.graphs[n] for n in fold.held_out], number)
        transcripts = list(map(model.compiler(language.lexicon).transcript, data.sentences(fold.held_out)))
        states = (path.graph.label[path.arcs] for (path,) in force_align(model, features, transcripts))
        return Ragged.of([model.ctc.collapse(model.ctc.density[own]) for own in states], number)

    def recognise(model: Model, fold: Fold) -> Ragged:
        features = data.features(fold.held_out)
        if isinstance(model, Network):
            return Ragged.of(list(_likeliest(model, features)), number)
        graph = loop.grammar(estimate_bigram([pronounced[n] for n in fold.train], language.phones))
        return decode_words(model, features, graph, grid)

    return Trials(
        loop.words, grid, _held_out(module, map_number, 1, spoken), _held_out(module, map_number, len(grid), recognise)
    )


@torch.no_grad()
def _likeliest(network: Network, features: Sequence[np.ndarray]) -> Iterator[Tokens]:
    for span in runs(network, features):
        batch = Batch.of(features[span], network.compiler({}).transcript([]))
        for outputs in network.scores(batch)[0].argmax(1).cpu().split(batch.lengths.tolist()):
            yield network.ctc.collapse(outputs.numpy())
