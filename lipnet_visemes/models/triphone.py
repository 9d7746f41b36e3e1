"""Tied cross-word triphones: their settings, and the LightningModule that trains them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from lipnet_visemes import processes
from lipnet_visemes.defaults import defaults
from lipnet_visemes.errors import InputError, check_number, check_switch
from lipnet_visemes.features.lda import WIDEST
from lipnet_visemes.hmm.triphones import Triphones
from lipnet_visemes.models.base import Model, check_full_precision
from lipnet_visemes.models.triphone_passes import Step, TriphonePasses
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.training.base import Plan, Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.modules import BaumWelch
from lipnet_visemes.training.recipe import Recipe
from lipnet_visemes.visemes.maps import VisemeMap

_DEFAULT = defaults("parts/triphones")
_SPLICES, _NARROW, _WIDEST_TRANSFORM = (3, 5), 8, 256


class TriphoneTraining(Training):
    """Every model has a tree and transforms of its own, so processes share the models out, and not the utterances."""

    def __init__(
        self, data: TrainingData, maps: Sequence[VisemeMap], recipe: "Triphone", plan: Plan | None = None
    ) -> None:
        recipe.check_width(data.statics, data.examples[0].features.shape[1])
        super().__init__(data, maps, len(recipe.schedule), plan)
        self.recipe, self.automatic_optimization = recipe, False
        self._monophones = [BaumWelch(data, maps, recipe.monophones(), plan)]  # in a list, so as not to be a submodule
        self.placeholder = nn.Parameter(torch.zeros(1))  # DDP refuses a module with no parameter
        self._models: dict[int, Triphones] = {}

    def prerequisites(self) -> Sequence[Training]:
        return self._monophones

    def configure_optimizers(self) -> None:
        return None

    def on_fit_start(self) -> None:
        (monophones,), sizes = self._monophones, [len(train) for _, train in self.slots]
        self._in_training = {
            slot: TriphonePasses(self.data, self.slots[slot][1], monophones.models([slot]), self.recipe)
            for slot in processes.share(sizes)
        }

    def training_step(self, _: list[int], batch_idx: int) -> None:
        """The first batch stands for them all."""
        if batch_idx:
            return
        step = self.recipe.schedule[self.current_epoch]
        sums = processes.gather_numbered({slot: passes.take(step) for slot, passes in self._in_training.items()})
        stage = None if step is None else self.recipe.mixtures[step.stage]
        self.record(stage, *torch.tensor(np.array(list(sums.values())), device=self.device).T)
        self.count_step()
        if self.current_epoch + 1 == self.passes:
            self.trainer.fit_loop.max_epochs = self.passes  # the schedule cannot be prolonged

    def _collect(self) -> None:
        self._models = processes.gather_numbered(
            {slot: copy.deepcopy(passes.model()).cpu() for slot, passes in self._in_training.items() if self.curve}
        )

    def on_validation_start(self) -> None:
        self._collect()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._collect()
        checkpoint["triphones"] = [model.stored() for model in self._models.values()]

    def on_train_end(self) -> None:
        self._collect()
        self._in_training = {}

    def progress(self) -> dict[str, Any]:
        models = {slot: passes.progress() for slot, passes in self._in_training.items()}
        return super().progress() | {"models": processes.gather_numbered(models)}

    def resume(self, progress: dict[str, Any]) -> None:
        super().resume(progress)
        for slot, passes in self._in_training.items():
            passes.resume(progress["models"][slot])

    def model(self, map_number: int, train: list[int]) -> Triphones:
        return self._models[self.slot(map_number, train)].to(self.home)

    def starved(self, slot: int) -> dict[str, float]:
        return self._monophones[0].starved(slot)

    def notes(self, map_number: int, train: list[int]) -> list[str]:
        return self._monophones[0].notes(map_number, train)


@dataclass(kw_only=True)
class Triphone(Recipe, Model):
    """Tied cross-word triphones, with LDA, MLLT, fMLLR and MMI. docs/models.md explains the arguments.

    The stages are those of the last round. The rounds before it stop after two.

    >>> len(Triphone(rounds=1, mixtures=[1, 2], mmi=1).schedule)
    7
    """

    group = "triphone"
    trained_by = TriphoneTraining

    name: str = _DEFAULT.name
    mixtures: Sequence[int] = _DEFAULT.mixtures
    passes: Sequence[int] = _DEFAULT.passes
    monophone_mixtures: Sequence[int] = _DEFAULT.monophone_mixtures
    monophone_passes: Sequence[int] = _DEFAULT.monophone_passes
    rounds: int = _DEFAULT.rounds
    leaves: int = _DEFAULT.leaves
    frames_per_leaf: float = _DEFAULT.frames_per_leaf
    lda: int = _DEFAULT.lda
    splice: int | None = _DEFAULT.splice
    mllt: bool = _DEFAULT.mllt
    adapt: bool = _DEFAULT.adapt
    adapt_prior: float = _DEFAULT.adapt_prior
    mmi: int = _DEFAULT.mmi
    acoustic_scale: float = _DEFAULT.acoustic_scale
    boost: float = _DEFAULT.boost
    mmi_smoothing: float = _DEFAULT.mmi_smoothing

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.choose_mixtures:
            raise InputError("model.choose_mixtures is for monophones")
        self.monophones()
        whole = {"rounds": 1, "leaves": 0, "lda": 0, "mmi": 0}
        for key, low in whole.items():
            check_number(f"model.{key}", getattr(self, key), low, 100_000 if key == "leaves" else 200, whole=True)
        for key in "frames_per_leaf", "adapt_prior", "mmi_smoothing", "acoustic_scale":
            check_number(f"model.{key}", getattr(self, key), 1e-3, 1e9)
        check_number("model.splice", self.splice or 0, 0, 50, whole=True)
        check_number("model.boost", self.boost, 0, 10)
        check_switch("model.mllt", self.mllt)
        check_switch("model.adapt", self.adapt)

    def check(self, features: FeatureSettings, units: Sequence[VisemeMap], precision: str) -> None:
        super().check(features, units, precision)
        check_full_precision(precision)

    def monophones(self) -> Recipe:
        """The recipe of those that give the first alignment."""
        return Recipe(
            states=self.states,
            mixtures=self.monophone_mixtures,
            passes=self.monophone_passes,
            min_examples=self.min_examples,
            start=self.start,
        )

    def reach(self, statics: int) -> int:
        """The steps that the LDA's window takes on each side."""
        return _SPLICES[statics < _NARROW] if self.splice is None else self.splice

    def check_width(self, statics: int, width: int) -> None:
        if self.lda and (window := statics * (2 * self.reach(statics) + 1)) > WIDEST:
            raise InputError(f"the LDA's window is {window:,} wide, over the limit of {WIDEST:,}; lower model.splice")
        if not self.lda and (self.mllt or self.adapt) and width > _WIDEST_TRANSFORM:
            raise InputError(f"MLLT and fMLLR take up to {_WIDEST_TRANSFORM} features, not {width:,}; use model.lda")

    @property
    def schedule(self) -> list[Step | None]:
        """A step for each pass. None is a pass of MMI."""
        stages = [min(2, len(self.mixtures))] * (self.rounds - 1) + [len(self.mixtures)]
        steps = [
            Step(round_number, stage, number)
            for round_number, count in enumerate(stages)
            for stage in range(count)
            for number in range(self.passes_of(stage))
        ]
        return [*steps, *[None] * self.mmi]
