"""Recognise the held-out folds, and choose the decoder's weights on them. Processes share the utterances."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import torch

from lipnet_visemes import processes
from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.hmm.batch import Batch
from lipnet_visemes.hmm.decoding import decode, force_align, runs
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.bigram import estimate_bigram
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.lexicon import pronounce
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.neural.network import Network
from lipnet_visemes.recogniser.system import Model
from lipnet_visemes.scoring.alignment import Tokens, align
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.data import Fold

Result = TypeVar("Result")


class Tuned(NamedTuple):
    weights: Weights  # the most accurate
    hypotheses: list[Tokens]  # under those weights, fold after fold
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


def _held_out(module: Training, map_number: int, work: Callable[[Model, Fold], Iterable[Result]]) -> list[Result]:
    """A result for each held-out utterance, from `work` on some of a fold and on the model that never saw it."""

    def some(fold: Fold, own: list[int]) -> Iterable[Result]:
        return work(module.model(map_number, fold.train), Fold(fold.train, [fold.held_out[n] for n in own]))

    sizes = ([len(x) for x in module.data.features(fold.held_out)] for fold in module.data.folds)
    found = (processes.spread(partial(some, fold), own) for fold, own in zip(module.data.folds, sizes, strict=True))
    return [result for own in found for result in own]


def _best(references: Sequence[Tokens], found: Sequence[Sequence[Tokens]], grid: Sequence[Weights]) -> Tuned:
    """Ties go to the earlier weights."""
    hypotheses = dict(zip(grid, map(list, zip(*found, strict=True)), strict=True))
    accuracies = {weights: align(references, own).counts().accuracy for weights, own in hypotheses.items()}
    best = max(grid, key=accuracies.__getitem__)
    return Tuned(best, hypotheses[best], accuracies)


def tune_words(module: Training, map_number: int, grid: Sequence[Weights]) -> Tuned:
    data, language = module.data, module.data.language
    grid = [Weights()] if language.isolated else grid  # one equally likely word: the weights change nothing

    def recognise(model: Model, fold: Fold) -> Iterator[list[Tokens]]:
        compiler = model.compiler(language.lexicon)
        graph = compiler.grammar(language.bigram(data.sentences(fold.train)))
        features = [x[:0] if too_long(len(x), graph.nodes[0]) else x for x in data.features(fold.held_out)]
        for (paths,) in decode(model, features, graph, grid, data.beam):
            yield [path.words(compiler.words) for path in paths]

    references = [words for fold in data.folds for words in data.sentences(fold.held_out)]
    return _best(references, _held_out(module, map_number, recognise), grid)


def phoneme_confusions(module: Training, map_number: int, grid: Sequence[Weights]) -> tuple[Confusion, Tuned]:
    """The references are the pronunciations that forced alignment picks.

    An HMM recognises phonemes under a phoneme bigram. A network has learned its own, so its likeliest outputs count.
    """
    data, language = module.data, module.data.language
    phone_loop = Compiler(language.topology, {phone: [(phone,)] for phone in language.phones})
    is_network = isinstance(module.model(map_number, data.final), Network)

    def spoken(model: Model, fold: Fold) -> Iterator[Tokens]:
        transcripts = list(map(model.compiler(language.lexicon).transcript, data.sentences(fold.held_out)))
        for (path,) in force_align(model, data.features(fold.held_out), transcripts):
            if isinstance(model, Network):
                yield model.ctc.collapse(model.ctc.density[path.graph.label[path.arcs]])
            else:
                yield [phone.name for phone in path.phones(model.topology) if phone.name not in SILENCES]

    def under_a_bigram(model: Model, fold: Fold) -> Iterator[list[Tokens]]:
        sentences = [pronounce(words, language.lexicon) for words in data.sentences(fold.train)]
        graph = phone_loop.grammar(estimate_bigram(sentences, language.phones))
        features = [x[:0] if too_long(len(x), graph.nodes[0]) else x for x in data.features(fold.held_out)]
        for (paths,) in decode(model, features, graph, grid):
            yield [path.words(phone_loop.words) for path in paths]

    @torch.no_grad()
    def likeliest(model: Model, fold: Fold) -> Iterator[list[Tokens]]:
        assert isinstance(model, Network)
        features = data.features(fold.held_out)
        for span in runs(model, features):
            batch = Batch.of(features[span], data.graphs[0])
            for outputs in model.scores(batch)[0].argmax(1).cpu().split(batch.lengths.tolist()):
                yield [model.ctc.collapse(outputs.numpy())]

    references = _held_out(module, map_number, spoken)
    found = _held_out(module, map_number, likeliest if is_network else under_a_bigram)
    tuned = _best(references, found, [Weights(0, 0)] if is_network else grid)
    return Confusion.of(align(references, tuned.hypotheses)), tuned
