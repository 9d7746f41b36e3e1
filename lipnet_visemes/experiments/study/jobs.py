"""The study's two jobs for each speaker. Each trains all its models together, and gives plain arrays."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback

from lipnet_visemes import devices
from lipnet_visemes.experiments.study.panel import Speech
from lipnet_visemes.hmm.decoding import decode_words
from lipnet_visemes.hmm.paths import Weights
from lipnet_visemes.language.language import Language
from lipnet_visemes.ragged import Ragged
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.store.files import Arrays, nest
from lipnet_visemes.training.base import Plan
from lipnet_visemes.training.data import Example, Fold, TrainingData
from lipnet_visemes.training.fit import fit
from lipnet_visemes.training.held_out import held_out, phoneme_trials, word_trials
from lipnet_visemes.training.modules import HmmTraining
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap


@dataclass(frozen=True)
class Method:
    """What all the jobs have in common."""

    language: Language
    recipe: Recipe
    training: Callable[..., Any]
    phoneme_grid: Sequence[Weights]
    word_grid: Sequence[Weights]
    callbacks: Sequence[Callback]
    trainer: Mapping[str, Any]
    folds: int
    nested: bool
    beam: float | None
    frame_rate: float
    seed: int

    def on(self, device: int | list[int]) -> "Method":
        return replace(self, trainer={**self.trainer, "devices": device, "enable_progress_bar": False})


class _Work:
    """Trains some models, and accounts for the time."""

    def __init__(
        self,
        method: Method,
        examples: list[Example],
        folds: list[Fold],
        maps: list[VisemeMap],
        plan: Plan | None = None,
    ) -> None:
        torch.manual_seed(method.seed)
        start, data = (
            time.perf_counter(),
            TrainingData(examples, method.language, folds, [], method.beam, frame_rate=method.frame_rate),
        )
        self.module: HmmTraining = method.training(data, maps, method.recipe, plan=plan)
        fit(self.module, method.callbacks, method.trainer)
        self._start, self._trained = start, time.perf_counter()

    def account(self) -> Arrays:
        module = self.module
        frames = int((module.members @ [len(example.features) for example in module.data.examples]).sum())
        return {
            "seconds": np.array([self._trained - self._start, time.perf_counter() - self._trained]),
            "size": np.array([len(module.slots), frames * len(module.curve)]),
            "device": np.frombuffer(devices.name(module.home).encode(), np.uint8),
        }


def confuse(method: Method, speech: Speech) -> Arrays:
    """Phoneme recognisers, and for each fold the confusions and the decoder's weights that its systems are to use.

    Nested, one model leaves out each pair of folds, and fold k hears only from those that left it out, about the
    other fold of their pair. Pooled, one model leaves out each fold, and every fold hears from all of them.
    """
    left_out = list(combinations(range(method.folds), 2 if method.nested else 1))
    folds = [Fold(speech.without(*own), speech.within(*own)) for own in left_out]
    work = _Work(method, *speech.seen_from(folds)[:2], [VisemeMap.identity(method.language.phones)])
    unseen = held_out(work.module, 0)
    phonemes = phoneme_trials(work.module, unseen, method.phoneme_grid)
    words = word_trials(work.module, unseen, method.word_grid)
    tried = [(own, n) for own, fold in zip(left_out, folds, strict=True) for n in fold.held_out]
    tried_order = np.argsort([n for _, n in tried], kind="stable")
    found: dict[str, list[Any]] = {"confusions": [], "phoneme_weights": [], "weights": []}
    heard = []
    for k in range(method.folds):
        fair = np.array([not method.nested or (k in own and speech.folds[n] != k) for own, n in tried])
        among = tried_order[fair[tried_order]]
        best_phonemes, best_words = phonemes.best(among), words.best(among)
        found["confusions"].append(Confusion.of(best_phonemes.alignment).table)
        found["phoneme_weights"].append(best_phonemes.weights)
        found["weights"].append(best_words.weights)
        heard.append(best_words.hypotheses)
    starved = np.array([len(work.module.starved(n)) for n in range(len(folds))])
    arrays = {name: np.array(own) for name, own in found.items()} | {"starved": starved}
    return arrays | nest("heard", Ragged.join(heard)._asdict()) | work.account()


def recognise(
    method: Method,
    speech: Speech,
    maps: list[list[VisemeMap]],
    weights: np.ndarray,
    others: Speech,
    kept: list[VisemeMap],
) -> Arrays:
    """Train each fold's `maps` without that fold, and recognise it. The first map's models also recognise the `others`.

    The words of `heard` are by utterance and then by map, and those of `transferred` by utterance. The `kept` maps
    are trained on all the folds, and their models are returned.
    """
    folds = [Fold(speech.without(k), speech.within(k)) for k in range(method.folds)]
    examples, (*folds, whole), their_frames = speech.seen_from([*folds, Fold(speech.without(), [])], others)
    count, language = len(maps[0]), method.language
    plan = [(k * count + n, folds[k].train) for k in range(method.folds) for n in range(count)]
    plan += [(len(plan) + n, whole.train) for n in range(len(kept))]
    work = _Work(method, examples, [], [*(own for fold in maps for own in fold), *kept], plan)
    module, heard, transferred = work.module, [], []
    for k, (train, unseen) in enumerate(folds):
        graph = language.compiler.grammar(language.ngrams(module.data.sentences(train)))
        search = graph, [Weights(*weights[k])], method.beam
        slots, place = np.unique([module.slot(k * count + n, train) for n in range(count)], return_inverse=True)
        found = decode_words(module.models(slots.tolist()), module.data.features(unseen), *search)
        heard.append(found.take(np.arange(len(found.lengths)).reshape(-1, len(slots))[:, place].ravel()))
        theirs = [their_frames[k][n] for n in others.within(k)]
        transferred.append(decode_words(module.model(k * count, train), theirs, *search))
    arrays = nest("heard", _in_order(heard, speech.folds, count)._asdict())
    arrays |= nest("transferred", _in_order(transferred, others.folds, 1)._asdict())
    for own, (number, train) in zip(kept, plan[-len(kept) :], strict=True):
        arrays |= nest(
            own.name, {name: x.cpu().numpy() for name, x in module.model(number, train).state_dict().items()}
        )
    return arrays | work.account()


def _in_order(by_fold: list[Ragged], folds: np.ndarray, each: int) -> Ragged:
    places = np.argsort(np.argsort(folds, kind="stable"))
    return Ragged.join(by_fold).take(places, each)
