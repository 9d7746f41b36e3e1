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
    temperatures, every, found = _TEMPERATURES[data.language.isolated], [n for f in data.folds for n in f.held_out], {}
    work = sum(map(len, data.features(every))) * len(folds[0].grammar.source)
    chosen = set(every[:: max(min(int(work / _MOST_WORK) + 1, len(every) // _FEWEST_UTTERANCES), 1)])
    for model, compiler, graph, fold, frames in folds:
        own = {
            n: x
            for n, x in zip(fold.held_out, frames, strict=True)
            if n in chosen and not too_long(len(x), graph.nodes[0])
        }
        search = model, list(own.values()), graph
        both = decode(*search, [weights], data.beam), word_starts(*search, weights, temperatures)
        for n, ((path,),), starts in zip(own, *both, strict=True):
            opening = np.flatnonzero((opened := graph.word[path.arcs]) != NONE)
            found[n] = (
                path.words(compiler.words),
                near(starts, opening.tolist())[:, range(len(opening)), opened[opening]],
            )
    found = dict(sorted(pair for part in processes.gather(found) for pair in part.items()))
    right = hits(data.sentences(list(found)), [words for words, _ in found.values()])
    return (
        Calibration.fit(temperatures, np.hstack([own for _, own in found.values()]), right)
        if len(right)
        else Calibration()
    )
