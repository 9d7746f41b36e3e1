"""Clustering and P2V evaluation, as Lightning callbacks. Both see only data held out of the training set."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lightning.pytorch import Callback, LightningModule, Trainer

from lipnet_visemes.errors import InputError, check_number, check_switch
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.scoring.confusion import Confusion
from lipnet_visemes.training.base import Training
from lipnet_visemes.training.confidence import calibrate
from lipnet_visemes.training.held_out import Tuned, held_out, phoneme_trials, weight_grid, word_trials
from lipnet_visemes.visemes.clustering import Rule, cluster
from lipnet_visemes.visemes.maps import PHONEMES, VisemeMap, load_map


class Clustered(NamedTuple):
    map: VisemeMap
    linked: float
    confusion: Confusion
    tuned: Tuned


class Evaluated(NamedTuple):
    system: System
    tuned: Tuned
    mixtures: int | None  # if they were chosen


class VisemeClustering(Callback):
    """When a phoneme recogniser has been fitted, cluster its held-out confusions into `result`.

    The phoneme bigram's weights are the most accurate of `scales` and `penalties`. See `cluster` for the rest.
    """

    def __init__(
        self,
        min_rate: float = 0.0,
        mix: bool = False,
        scales: Sequence[float] = (1, 2, 4, 8, 16, 32),
        penalties: Sequence[float] = (0, 1, 2, 3),
        relative_penalties: bool = True,
        relaxed: bool = False,
    ) -> None:
        check_number("callbacks.clustering.min_rate", min_rate, 0, 1)
        check_switch("callbacks.clustering.mix", mix)
        check_switch("callbacks.clustering.relaxed", relaxed)
        self.rule = Rule(mix, min_rate, relaxed)
        self.grid = weight_grid("callbacks.clustering", scales, penalties, relative_penalties)
        self.result: Clustered | None = None

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Training)
        names = [own.name for own in pl_module.maps]
        if PHONEMES not in names:
            raise InputError("clustering needs a phoneme recogniser")
        tuned = phoneme_trials(pl_module, held_out(pl_module, names.index(PHONEMES)), self.grid).best()
        confusion = Confusion.of(tuned.alignment).occurring()
        found, linked = cluster(confusion, *self.rule)
        self.result = Clustered(found.over(pl_module.data.language.phones), linked, confusion, tuned)


class P2VEvaluation(Callback):
    """When recognisers have been fitted, evaluate each one's map by word accuracy on the held-out folds.

    `results` gains each map's finished system, with the most accurate of `scales` and `penalties`. Viseme scores
    go through `score_map`, whatever map was trained, so that systems compare. With `confidence`, its word
    posteriors are calibrated on the same folds.
    """

    def __init__(
        self,
        scales: Sequence[float] = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64),
        penalties: Sequence[float] = (-1, 0, 1, 2, 3),
        relative_penalties: bool = True,
        score_map: str = "fisher",
        confidence: bool = True,
    ) -> None:
        check_switch("callbacks.evaluation.confidence", confidence)
        self.confidence = confidence
        self.grid = weight_grid("callbacks.evaluation", scales, penalties, relative_penalties)
        self.score_map = load_map(str(score_map))
        self.results: dict[str, Evaluated] = {}

    def __getstate__(self) -> dict[str, object]:
        """Another process gets the settings, and not the systems on this one's device."""
        return vars(self) | {"results": {}}

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Training)
        data = pl_module.data
        ngrams, best = data.language.ngrams(data.text(data.final)), dict[int, tuple[Any, ...]]()
        for mixtures in pl_module.stages():
            for n in range(len(pl_module.maps)):
                tuned = word_trials(pl_module, folds := held_out(pl_module, n), self.grid).best()
                if n not in best or tuned.accuracy > best[n][0].accuracy:
                    best[n] = tuned, folds, pl_module.model(n, data.final), mixtures
        for own, (tuned, folds, model, mixtures) in zip(pl_module.maps, best.values(), strict=True):
            calibration = calibrate(data, folds, tuned.weights) if self.confidence else None
            system = System(model, own, data.language.lexicon, ngrams, tuned.weights, data.beam, calibration)
            self.results[own.name] = Evaluated(system, tuned, mixtures)
