"""Cut utterances into phonemes, by forced alignment with a trained model."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes.hmm.decoding import force_align
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.language.language import Language
from lipnet_visemes.recogniser.system import Model
from lipnet_visemes.training.data import Example
from lipnet_visemes.visemes.looks import Tokens

_MOST_FRAMES = 500_000  # more would not move a mean
_SIDE = 12  # a picture is sampled at about so many points each way


def _static(frames: np.ndarray, statics: int) -> np.ndarray:
    """Without the deltas. Pictures become a few of their grey pixels, less the clip's mean."""
    if frames.ndim == 2:
        return frames[:, :statics]
    rows, columns = (max(size // _SIDE, 1) for size in frames.shape[1:3])
    pixels = frames[:, ::rows, ::columns].mean(3).reshape(len(frames), -1)
    return pixels - pixels.mean(0)


def phoneme_tokens(model: Model, examples: Sequence[Example], language: Language, statics: int) -> Tokens:
    """Of the examples that the lexicon can spell, or of an even sample of very many. Each id counts once.

    A frame starts with so many `statics`.
    """
    compiler = model.compiler(language.lexicon)
    width = _static(examples[0].features, statics).shape[1] if examples else statics
    originals = {example.id: example for example in reversed(examples)}
    examples = [e for e in reversed(originals.values()) if e.words and language.lexicon.keys() >= set(e.words)]
    examples = [e for e in examples if not too_long(len(e.features), compiler.transcript_nodes(e.words))]
    examples = examples[:: sum(len(example.features) for example in examples) // _MOST_FRAMES + 1]
    sentences, speakers = [example.words for example in examples], [example.speaker for example in examples]
    features = [example.features for example in examples]
    frames = model.ready(features, speakers, lambda: compiler.grammar(language.ngrams(sentences))) if examples else []

    number, silence = {phone: n for n, phone in enumerate(language.phones)}, len(language.phones)
    rows = [(np.zeros(0, int), np.zeros((0, 3), int), np.zeros(0, int), np.zeros((0, width)))]
    for n, (path,) in enumerate(force_align(model, frames, compiler.transcripts(sentences))):
        if not len(path.arcs):
            continue
        names, starts, ends = zip(*path.phones(model.topology), strict=True)
        phones = np.array([silence, *(number.get(name, silence) for name in names), silence])
        lengths, is_spoken = np.subtract(ends, starts), phones[1:-1] != silence
        progress = (np.arange(ends[-1]) + 0.5 - np.repeat(starts, lengths)) / lengths.repeat(lengths)
        weights = np.sin(np.pi * progress)[:, None] ** 2  # a phoneme's middle shows the least of its neighbours
        means = np.add.reduceat(weights * _static(features[n], statics), starts) / np.add.reduceat(weights, starts)
        triphones = np.column_stack([phones[:-2], phones[1:-1], phones[2:]])
        rows.append((np.full(is_spoken.sum(), n), triphones[is_spoken], lengths[is_spoken], means[is_spoken]))
    utterances, *columns = map(np.concatenate, zip(*rows, strict=True))
    return Tokens(utterances, np.unique(speakers, return_inverse=True)[1][utterances], *columns)
