"""Recognise the held-out folds, and choose the decoder's weights on them."""

from collections.abc import Sequence
from typing import NamedTuple

from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.hmm.batch import too_long
from lipnet_visemes.hmm.decoding import Weights, decode, force_align
from lipnet_visemes.hmm.model import HMM
from lipnet_visemes.language.bigram import estimate_bigram
from lipnet_visemes.language.compiler import Compiler
from lipnet_visemes.language.graph import Graph
from lipnet_visemes.language.lexicon import pronounce
from lipnet_visemes.language.phones import SILENCES
from lipnet_visemes.scoring.alignment import Tokens, align
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.data import TrainingData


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


def _tune(
    hmm: HMM,
    data: TrainingData,
    map_number: int,
    graphs: Sequence[Graph],
    names: Sequence[str],
    references: Sequence[Tokens],
    grid: Sequence[Weights],
) -> Tuned:
    """Decode each fold with the model and the graph that never saw it. Ties go to the earlier weights."""
    found: list[list[Tokens]] = []
    for fold, graph in zip(data.folds, graphs, strict=True):
        features = [x[:0] if too_long(len(x), graph.nodes[0]) else x for x in data.features(fold.held_out)]
        model = hmm.select([data.model(map_number, fold.train)])
        found += [[path.words(names) for path in paths] for (paths,) in decode(model, features, graph, grid)]
    hypotheses = dict(zip(grid, map(list, zip(*found, strict=True)), strict=True))
    accuracies = {weights: align(references, own).counts().accuracy for weights, own in hypotheses.items()}
    best = max(grid, key=accuracies.__getitem__)
    return Tuned(best, hypotheses[best], accuracies)


def tune_words(hmm: HMM, data: TrainingData, map_number: int, grid: Sequence[Weights]) -> Tuned:
    language = data.language
    graphs = [language.compiler.grammar(language.bigram(data.sentences(fold.train))) for fold in data.folds]
    references = [words for fold in data.folds for words in data.sentences(fold.held_out)]
    grid = [Weights()] if language.isolated else grid  # one equally likely word: the weights change nothing
    return _tune(hmm, data, map_number, graphs, language.compiler.words, references, grid)


def phoneme_confusions(
    hmm: HMM, data: TrainingData, map_number: int, grid: Sequence[Weights]
) -> tuple[Confusion, Tuned]:
    """Recognise phonemes under a phoneme bigram. The references are the pronunciations that forced alignment picks."""
    language = data.language
    compiler = Compiler(language.topology, {phone: [(phone,)] for phone in language.phones})
    graphs, references = [], []
    for fold in data.folds:
        spoken = [pronounce(words, language.lexicon) for words in data.sentences(fold.train)]
        graphs.append(compiler.grammar(estimate_bigram(spoken, language.phones)))
        model = hmm.select([data.model(map_number, fold.train)])
        for (path,) in force_align(model, data.features(fold.held_out), [data.graphs[n] for n in fold.held_out]):
            references.append([phone.name for phone in path.phones(language.topology) if phone.name not in SILENCES])
    tuned = _tune(hmm, data, map_number, graphs, compiler.words, references, grid)
    return Confusion.of(align(references, tuned.hypotheses)), tuned
