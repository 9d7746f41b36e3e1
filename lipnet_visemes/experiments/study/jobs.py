"""The study's two jobs for each speaker. Each trains all its models together, and gives arrays and plain values."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from lipnet_visemes import devices
from lipnet_visemes.data.speech import Speech
from lipnet_visemes.evaluation.cross_validation import cross_validate
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.language import Language
from lipnet_visemes.models.base import Estimator
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.recogniser.hilda import Statics
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.callbacks import P2VEvaluation, VisemeClustering
from lipnet_visemes.training.data import Fold
from lipnet_visemes.training.tokens import phoneme_tokens
from lipnet_visemes.visemes.looks import Looks, looks_of
from lipnet_visemes.visemes.maps import VisemeMap

Result = dict[str, Any]


@dataclass(frozen=True)
class Method:
    """What all the jobs have in common."""

    estimator: Estimator
    evaluation: P2VEvaluation
    clustering: VisemeClustering
    language: Language
    folds: int
    nested: bool
    beam: float | None
    needs_looks: bool

    def with_trainer(self, **options: Any) -> "Method":
        return replace(self, estimator=replace(self.estimator, trainer={**self.estimator.trainer, **options}))

    def for_job(self, name: str) -> "Method":
        checkpoints = self.estimator.checkpoints
        return replace(self, estimator=replace(self.estimator, checkpoints=checkpoints and checkpoints.within(name)))


def _leaving_out(fold_numbers: np.ndarray, *left_out: int) -> Fold:
    is_left_out = np.isin(fold_numbers, left_out)
    return Fold(np.flatnonzero(~is_left_out).tolist(), np.flatnonzero(is_left_out).tolist())


def _cost(module: Training, start: float) -> Result:
    frames = int((module.members @ [len(example.features) for example in module.data.examples]).sum())
    return {
        "training": module.trained_at - start + module.earlier_seconds,
        "decoding": time.perf_counter() - module.trained_at,
        "models": len(module.slots),
        "frames_trained": frames * len(module.curve),
        "device": devices.name(module.home),
    }


def _looks(method: Method, module: Training, left_out: list[tuple[int, ...]], fold_numbers: np.ndarray) -> list[Looks]:
    """For each fold. Nested, they come from the other folds, aligned by a model that never saw that one."""
    data, looks = module.data, []
    for k in range(method.folds if method.nested else 1):
        fold = next(fold for numbers, fold in zip(left_out, data.folds, strict=True) if k in numbers)
        positions = sorted(fold.train + fold.held_out)  # under Hi-LDA, those of this fold's own copy of the examples
        fair = [data.examples[n] for n, j in zip(positions, fold_numbers, strict=True) if j != k or not method.nested]
        tokens = phoneme_tokens(module.model(0, fold.train), fair, method.language, data.statics)
        looks.append(looks_of(tokens.narrowed(), len(method.language.phones)))
    return looks if method.nested else looks * method.folds


def confuse(method: Method, speech: Speech, fold_numbers: np.ndarray) -> Result:
    """Phoneme recognisers, and for each fold the confusions and the decoder's weights that its systems are to use.

    Nested, one model leaves out each pair of folds, and fold k hears only from those that left it out, about the
    other fold of their pair. Pooled, one model leaves out each fold, and every fold hears from all of them.
    """
    start, left_out = time.perf_counter(), list(combinations(range(method.folds), 2 if method.nested else 1))
    folds = [_leaving_out(fold_numbers, *numbers) for numbers in left_out]
    data, _ = speech.training_data(folds, [], method.language, method.beam)
    clustering, phonemes = copy.copy(method.clustering), VisemeMap.identity(method.language.phones)
    clustering.size = None  # the maps wait for every speaker's confusions
    module, (evaluated,), clustered = cross_validate(data, method.estimator, [phonemes], method.evaluation, clustering)
    assert clustered
    trials = [(numbers, n) for numbers, fold in zip(left_out, folds, strict=True) for n in fold.held_out]
    order = np.argsort([n for _, n in trials], kind="stable")
    fair = [
        order[np.array([not method.nested or (k in numbers and fold_numbers[n] != k) for numbers, n in trials])[order]]
        for k in range(method.folds)
    ]
    best_phonemes, best_words = list(map(clustered.trials.best, fair)), list(map(evaluated.trials.best, fair))
    return {
        "confusions": np.array([Confusion.of(tuned.alignment).table for tuned in best_phonemes]),
        "word_errors": np.array([100 - tuned.accuracy for tuned in best_words]),
        "looks": _looks(method, module, left_out, fold_numbers) if method.needs_looks else [],
        "phoneme_weights": [tuned.weights for tuned in best_phonemes],
        "weights": [tuned.weights for tuned in best_words],
        "hypotheses": Ragged.join(tuned.hypotheses for tuned in best_words),
        "dimensions": data.examples[0].features[0].size // (speech.front_end.settings.deltas + 1),
        "starved": np.mean([len(module.starved(slot)) for slot in range(len(module.slots))]),
        "cost": _cost(module, start),
    }


def recognise(
    method: Method,
    speech: Speech,
    fold_numbers: np.ndarray,
    maps: list[list[VisemeMap]],
    weights: Sequence[tuple[float, float]],
    others: Statics,
    others_folds: np.ndarray,
    kept: list[VisemeMap],
) -> Result:
    """Train each fold's `maps` without that fold, and recognise it. The first map's models also recognise the `others`.

    `hypotheses` are by utterance and then by map, and `transferred` by utterance. The `kept` maps are trained on all
    the folds, and their models are returned.
    """
    start, count = time.perf_counter(), len(maps[0])
    folds, everything = [_leaving_out(fold_numbers, k) for k in range(method.folds)], _leaving_out(fold_numbers).train
    data, (_, *front_ends) = speech.training_data(folds, everything, method.language, method.beam)
    plan = [(k * count + n, fold.train) for k, fold in enumerate(data.folds) for n in range(count)]
    kept_numbers = range(len(plan), len(plan) + len(kept))
    plan += [(n, data.final) for n in kept_numbers]
    estimator = method.with_trainer(limit_val_batches=0).estimator  # these folds are the test sets
    module = estimator.fit(data, [*(units for of_fold in maps for units in of_fold), *kept], plan=plan)
    hypotheses, transferred, frames = [], [], []
    for k, (train, tested) in enumerate(data.folds):
        numbers, pair = range(k * count, (k + 1) * count), Weights(*weights[k])
        hypotheses.append(module.recognise(numbers, train, data.features(tested), data.speakers(tested), pair))
        if k == 0 or front_ends[k] is not front_ends[k - 1]:
            frames = others.frames(front_ends[k])
        visiting = np.flatnonzero(others_folds == k).tolist()
        visitors = [frames[n] for n in visiting], [others.speakers[n] for n in visiting]
        transferred.append(module.recognise(numbers[:1], train, *visitors, pair))
    return {
        "hypotheses": _in_order(hypotheses, fold_numbers, count),
        "transferred": _in_order(transferred, others_folds, 1),
        "models": [module.model(n, data.final).stored() for n in kept_numbers],
        "cost": _cost(module, start),
    }


def _in_order(by_fold: list[Ragged], fold_numbers: np.ndarray, each: int) -> Ragged:
    places = np.argsort(np.argsort(fold_numbers, kind="stable"))
    return Ragged.join(by_fold).take(places, each)
