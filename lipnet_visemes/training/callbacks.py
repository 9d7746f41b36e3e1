"""Clustering and P2V evaluation, as Lightning callbacks. Both see only data held out of the training set."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from lightning.pytorch import LightningModule, Trainer

from lipnet_visemes import processes
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, as_list, check_number, check_switch
from lipnet_visemes.language.language import Language
from lipnet_visemes.language.phones import VOWEL, phone_classes
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.base import AfterTraining, Training
from lipnet_visemes.training.confidence import calibrate
from lipnet_visemes.training.held_out import Trials, Tuned, weight_grid, word_trials
from lipnet_visemes.visemes.clusterers import Clusterer, Evidence, MostConfused, as_map
from lipnet_visemes.visemes.clustering import Clustering, Rule, cluster
from lipnet_visemes.visemes.maps import LEARNED, PHONEMES, VisemeMap, load_map

_CLUSTERING, _EVALUATION = defaults("callbacks/default", "clustering"), defaults("callbacks/default", "evaluation")


class Clustered(NamedTuple):
    map: VisemeMap  # by Bear's rule
    linked: float
    confusion: Confusion
    tuned: Tuned
    trials: Trials
    learned: list[VisemeMap]  # by the clusterer, one of each size


class Evaluated(NamedTuple):
    system: System | None  # if a final model was trained beside the folds'
    tuned: Tuned
    trials: Trials
    mixtures: int | None  # if they were chosen


class VisemeClustering(AfterTraining):
    """When a phoneme recogniser has been fitted, cluster its held-out confusions into `result`.

    The phoneme bigram's weights are the most accurate of `scales` and `penalties`. See `cluster` for Bear's rule.
    Given a `method` or a `size`, it also learns a map of each size.
    """

    def __init__(
        self,
        min_rate: float = _CLUSTERING.min_rate,
        mix: bool = _CLUSTERING.mix,
        scales: Sequence[float] = _CLUSTERING.scales,
        penalties: Sequence[float] = _CLUSTERING.penalties,
        relative_penalties: bool = _CLUSTERING.relative_penalties,
        relaxed: bool = _CLUSTERING.relaxed,
        method: Clusterer | None = None,
        size: int | Sequence[int] | str = _CLUSTERING.size,
    ) -> None:
        check_number("callbacks.clustering.min_rate", min_rate, 0, 1)
        check_switch("callbacks.clustering.mix", mix)
        check_switch("callbacks.clustering.relaxed", relaxed)
        for number in () if size == "auto" else as_list(size) or [size]:
            check_number("callbacks.clustering.size, unless it is auto,", number, 2, 1000, whole=True)
        if method is not None and (not callable(method) or isinstance(method, type)):
            raise InputError(
                "a clusterer must be an object or a function that is called as (evidence, size), not a class"
            )
        self.rule, self.size = Rule(mix, min_rate, relaxed), size
        self.method = MostConfused(mix) if method is None and size != "auto" else method
        self.grid = weight_grid("callbacks.clustering", scales, penalties, relative_penalties)
        self.result: Clustered | None = None

    def by_rule(self, confusion: Confusion, language: Language, **changes: Any) -> Clustering:
        """Bear's map of a matrix over the language's phones."""
        rule = self.rule._replace(vowels=language.vowels, **changes)
        visemes, linked = cluster(confusion.occurring(), *rule)
        return Clustering(visemes.over(language.phones), linked)

    def by_method(self, confusion: Confusion, language: Language) -> list[VisemeMap]:
        """The clusterer's map of each size. `auto` is the size of Bear's, so that the two compare."""
        if self.method is None:
            return []
        sizes: dict[str, Any] = {LEARNED: self.size}
        if self.size == "auto":
            sizes = {LEARNED: max(len(self.by_rule(confusion, language).map.visemes), 2)}
        elif isinstance(self.size, Sequence):
            sizes = {f"{LEARNED}-{size}": size for size in self.size}
        vowels = [phone for phone, kind in phone_classes(confusion.labels, language.vowels).items() if kind == VOWEL]
        errors = confusion.matrix, confusion.table[:-1, -1], confusion.table[-1, :-1]
        evidence = Evidence(confusion.labels, *errors, vowels, language.lexicon)
        return [as_map(name, self.method(copy.deepcopy(evidence), n), confusion.labels) for name, n in sizes.items()]

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Training)
        names, language = [units.name for units in pl_module.maps], pl_module.data.language
        if PHONEMES not in names:
            raise InputError("clustering needs a phoneme recogniser")
        trials = pl_module.phoneme_trials(names.index(PHONEMES), self.grid)
        confusion = Confusion.of((tuned := trials.best()).alignment)
        learned = self.by_method(confusion, language) if processes.rank() == 0 else []
        self.result = Clustered(*self.by_rule(confusion, language), confusion.occurring(), tuned, trials, learned)


class P2VEvaluation(AfterTraining):
    """When recognisers have been fitted, evaluate each one's map by word accuracy on the held-out folds.

    `results` has each map's finished system, with the most accurate of `scales` and `penalties`. Viseme scores
    go through `score_map`, whatever map was trained, so that systems compare. With `confidence`, its word
    posteriors are calibrated on the same folds.
    """

    def __init__(
        self,
        scales: Sequence[float] = _EVALUATION.scales,
        penalties: Sequence[float] = _EVALUATION.penalties,
        relative_penalties: bool = _EVALUATION.relative_penalties,
        score_map: str = _EVALUATION.score_map,
        confidence: bool = _EVALUATION.confidence,
    ) -> None:
        check_switch("callbacks.evaluation.confidence", confidence)
        self.confidence = confidence
        self.grid = weight_grid("callbacks.evaluation", scales, penalties, relative_penalties)
        self.score_map = load_map(str(score_map))
        self.results: dict[str, Evaluated] = {}

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        pl_module.decoder_weights = self.grid

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Training)
        data, best = pl_module.data, dict[int, tuple[Any, ...]]()
        for mixtures in pl_module.stages():
            for n in range(len(pl_module.maps)):
                trials = word_trials(data, folds := pl_module.held_out(n), self.grid)
                tuned = trials.best()
                if n not in best or tuned.accuracy > best[n][0].accuracy:
                    best[n] = tuned, trials, folds, pl_module.model(n, data.final) if data.final else None, mixtures
        ngrams, self.results = data.language.ngrams(data.text(data.final)) if data.final else None, {}
        for units, (tuned, trials, folds, model, mixtures) in zip(pl_module.maps, best.values(), strict=True):
            system = None
            if ngrams is not None:
                calibration = calibrate(data, folds, tuned.weights) if self.confidence else None
                system = System(model, units, data.language.lexicon, ngrams, tuned.weights, data.beam, calibration)
            self.results[units.name] = Evaluated(system, tuned, trials, mixtures)
