"""Run Lightning's trainer on an HMM module."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lipnet_visemes import progress
from lipnet_visemes.errors import InputError
from lipnet_visemes.training.modules import HmmTraining

_QUIET = {"logger": False, "enable_checkpointing": False, "enable_model_summary": False, "accelerator": "cpu"}


class _PassBar(Callback):
    def __init__(self, advance: Callable[[], None]) -> None:
        self.advance = advance

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.advance()


class _Trained(Callback):
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if pl_module.statistics is None:
            raise InputError("the limits under trainer stopped training before its first pass")


def make_trainer(options: Mapping[str, Any], callbacks: Sequence[Callback] = ()) -> Trainer:
    """A quiet `Trainer` from Lightning's own keys."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    settings: dict[str, Any] = {**_QUIET, **options, "enable_progress_bar": False}
    one_cpu = settings["accelerator"] == "cpu" and settings.get("devices", 1) in (1, "auto")
    if not one_cpu or settings.get("num_nodes", 1) != 1:
        raise InputError("training runs in one process on the CPU: trainer.accelerator=cpu, devices=1 and num_nodes=1")
    if settings.get("precision") not in (None, 32, "32", "32-true"):
        raise InputError("trainer.precision must be 32: the kernels score in float32")
    try:
        return Trainer(**settings, callbacks=list(callbacks))
    except Exception as error:  # Lightning reports bad keys and values with many kinds of exception
        raise InputError(f"trainer: {error}") from error


def fit(module: HmmTraining, callbacks: Sequence[Callback] = (), options: Mapping[str, Any] | None = None) -> None:
    """Train for the recipe's passes, unless `options` has `max_epochs`."""
    options = dict(options or {})
    passes = options.pop("max_epochs", None) or module.recipe.ends[-1]
    title = f"Training {', '.join(own.name for own in module.maps)}"
    with progress.bar(title, passes, options.get("enable_progress_bar", True)) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(returned `None`|does not have many workers|GPU available but|LeafSpec)")
        try:
            make_trainer(options | {"max_epochs": passes}, [_PassBar(advance), _Trained(), *callbacks]).fit(module)
        except MisconfigurationException as error:
            raise InputError(f"trainer: {error}") from error
