"""Calibrate word posteriors on the held-out folds."""

from collections.abc import Sequence

import numpy as np

from lipnet_visemes import processes
from lipnet_visemes.hmm.decoding import decode
from lipnet_visemes.hmm.kernels import too_long
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.hmm.word_posteriors import near, word_starts
from lipnet_visemes.language.graph import NONE
from lipnet_visemes.scoring.alignment import hits
from lipnet_visemes.scoring.calibration import Calibration
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.held_out import HeldOut

_TEMPERATURES = [0.5, 1.0, 2.0, 4.0], [1.0, 4.0, 16.0, 64.0]  # with a tuned grammar scale, and for isolated words
_MOST_WORK, _FEWEST_UTTERANCES = 5e8, 50  # frames times arcs


def calibrate(data: TrainingData, folds: Sequence[HeldOut], weights: Weights) -> Calibration:
    """With a large graph, only an even sample of the utterances is used."""
    temperatures = _TEMPERATURES[data.language.isolated]
    positions = [n for fold in data.folds for n in fold.held_out]
    work = sum(map(len, data.features(positions))) * len(folds[0].grammar.source)
    sampled = set(positions[:: max(min(int(work / _MOST_WORK) + 1, len(positions) // _FEWEST_UTTERANCES), 1)])
    decoded = {}
    for fold in folds:
        graph, pairs = fold.grammar, zip(fold.positions, fold.frames, strict=True)
        frames = {n: x for n, x in pairs if n in sampled and not too_long(len(x), graph.nodes[0])}
        search = fold.model, list(frames.values()), graph
        paths, posteriors = decode(*search, [weights], data.beam), word_starts(*search, weights, temperatures)
        for n, ((path,),), starts in zip(frames, paths, posteriors, strict=True):
            opening = np.flatnonzero((opened := graph.word[path.arcs]) != NONE)
            chances = near(starts, opening.tolist())[:, range(len(opening)), opened[opening]]
            decoded[n] = path.words(fold.compiler.words), chances
    decoded = processes.gather_numbered(decoded)
    right = hits(data.sentences(list(decoded)), [words for words, _ in decoded.values()])
    if not len(right):
        return Calibration()
    return Calibration.fit(temperatures, np.hstack([chances for _, chances in decoded.values()]), right)
