"""What every model's settings have, and a model together with how it is trained."""

import copy
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import torch
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping, ModelCheckpoint, Timer

from lipnet_visemes import processes
from lipnet_visemes.errors import InputError
from lipnet_visemes.recogniser.settings import FeatureSettings
from lipnet_visemes.store.run import AUDIO
from lipnet_visemes.training.base import Plan, Training
from lipnet_visemes.training.data import TrainingData
from lipnet_visemes.training.fit import fit
from lipnet_visemes.training.resuming import Checkpoints
from lipnet_visemes.visemes.maps import VisemeMap

_OUTCOMES = "stopped_epoch", "best_model_path", "best_model_score", "last_model_path"  # that users read afterwards


class Model:
    """A model's settings. A subclass is a dataclass, whose fields are the `model` keys of its file in `conf/model`."""

    group: ClassVar[str]  # that file's name
    trained_by: ClassVar[type[Training]]
    name: str  # in the results
    states: int  # the fewest frames that a phone takes
    given: dict[str, Any]  # the arguments that were passed, which win over a corpus's or an experiment's defaults

    def __new__(cls, *_: Any, **given: Any) -> Self:
        model = super().__new__(cls)
        model.given = given
        return model

    def plugins(self) -> list[Callable[..., Any]]:
        """The classes that a saved model of this kind is rebuilt from."""
        return []

    def check(self, features: FeatureSettings, units: Sequence[VisemeMap], precision: str) -> None:
        """Refuse what it cannot be trained on, before any work is done."""
        if features.gives_pictures:
            raise InputError(f"model={self.group} reads features, not features=crop, which is for networks with CTC")
        if spelled := [candidate.name for candidate in units if candidate.spelling]:
            raise InputError(f"units={spelled[0]} is for networks with CTC; an HMM takes phonemes or a map")


def check_full_precision(precision: str) -> None:
    if precision != "32-true":
        raise InputError("trainer.precision must be 32 for an HMM: the kernels score in float32")


def seed_everything(seed: int) -> None:
    """Users' plug-ins may draw on any of these."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


@dataclass(frozen=True)
class Estimator:
    """A model, the LightningModule that trains it, and the `Trainer`'s options and the user's callbacks."""

    model: Model
    training: Callable[..., Training]
    trainer: Mapping[str, Any] = field(default_factory=dict)
    callbacks: Sequence[Callback] = ()
    seed: int = 0
    checkpoints: Checkpoints | None = None

    def __post_init__(self) -> None:
        module = getattr(self.training, "func", self.training)
        if isinstance(module, type) and not issubclass(module, self.model.trained_by):
            raise InputError(f"that choice of training does not train model={self.model.group}; leave it its own")
        if (
            not isinstance(self.model.name, str)
            or not re.fullmatch(r"[\w-]{1,40}", self.model.name)
            or self.model.name == AUDIO
        ):
            raise InputError(f"model.name must be one short word other than {AUDIO}, not {self.model.name!r}")
        if strays := [callback for callback in self.callbacks if not isinstance(callback, Callback)]:
            raise InputError(f"callbacks must be Lightning's Callback objects, and {strays[0]!r:.80} is not one")

    def fit(
        self,
        data: TrainingData,
        maps: Sequence[VisemeMap],
        callbacks: Sequence[Callback] = (),
        plan: Plan | None = None,
    ) -> Training:
        """Train a model for each map and training set, on every process of the job."""
        return processes.everywhere(self._fit_here, data, maps, callbacks, plan)

    def _fit_here(
        self, data: TrainingData, maps: Sequence[VisemeMap], callbacks: Sequence[Callback], plan: Plan | None
    ) -> Training:
        """Lightning's monitors are copied, since one fit's best score or deadline means nothing to the next."""
        monitors = EarlyStopping, Checkpoint, Timer
        users = [copy.deepcopy(callback) if isinstance(callback, monitors) else callback for callback in self.callbacks]
        for checkpoint in (callback for callback in users if isinstance(callback, ModelCheckpoint)):
            checkpoint.best_model_path = checkpoint.last_model_path = ""  # or it would delete an earlier fit's
        seed_everything(self.seed)
        module = self.training(data, maps, self.model, plan=plan)
        fit(module, [*callbacks, *users], self.trainer, self.checkpoints)
        for given, used in zip(self.callbacks, users, strict=True):
            vars(given).update({name: value for name, value in vars(used).items() if name in _OUTCOMES})
        return module
