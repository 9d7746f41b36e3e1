"""P2V evaluation, as a Lightning callback. It sees only data held out of the training set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lightning.pytorch import LightningModule, Trainer

from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import check_switch
from lipnet_visemes.recogniser.system import System
from lipnet_visemes.training.base import AfterTraining, Training
from lipnet_visemes.training.confidence import calibrate
from lipnet_visemes.training.held_out import Trials, Tuned, weight_grid, word_trials
from lipnet_visemes.visemes.maps import VisemeMap, load_map

_EVALUATION = defaults("callbacks/default", "evaluation")


class Evaluated(NamedTuple):
    system: System | None  # if a final model was trained beside the folds'
    tuned: Tuned
    trials: Trials
    mixtures: int | None  # if they were chosen

    def under(self, units: VisemeMap) -> "Evaluated":
        """The same, for another map that ties the phonemes alike."""
        return self._replace(system=self.system and replace(self.system, map=units))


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
        data, best, groupings = pl_module.data, dict[int, tuple[Any, ...]](), pl_module.groupings
        firsts = [groupings.index(grouping) for grouping in groupings]  # maps that tie alike are evaluated once
        for mixtures in pl_module.stages():
            for n in dict.fromkeys(firsts):
                trials = word_trials(data, folds := pl_module.held_out(n), self.grid)
                tuned = trials.best()
                if n not in best or tuned.accuracy > best[n][0].accuracy:
                    best[n] = tuned, trials, folds, pl_module.model(n, data.final) if data.final else None, mixtures
        ngrams, evaluated = data.language.ngrams(data.text(data.final)) if data.final else None, {}
        for n, (tuned, trials, folds, model, mixtures) in best.items():
            system = None
            if ngrams is not None:
                calibration = calibrate(data, folds, tuned.weights) if self.confidence else None
                units, lexicon = pl_module.maps[n], data.language.lexicon
                system = System(model, units, lexicon, ngrams, tuned.weights, data.beam, calibration)
            evaluated[n] = Evaluated(system, tuned, trials, mixtures)
        results = [evaluated[first].under(units) for first, units in zip(firsts, pl_module.maps, strict=True)]
        self.results = {units.name: result for units, result in zip(pl_module.maps, results, strict=True)}
        pl_module.word_errors = {n: 100 - result.tuned.accuracy for n, result in enumerate(results)}
