"""Run Lightning's trainer on one of the modules."""

import signal
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from lipnet_visemes import progress, termination
from lipnet_visemes.errors import InputError, listing
from lipnet_visemes.training.base import AfterTraining, Training
from lipnet_visemes.training.data_module import SpeechDataModule
from lipnet_visemes.training.resuming import Checkpoints, Resume
from lipnet_visemes.training.trainer import device_of, make_trainer, placement, quiet


class _Watch(Callback):
    """Moves the progress bar, and takes SIGTERM back from Lightning, which would exit with status 0."""

    def __init__(self, advance: Callable[[], None]) -> None:
        self.advance, self.handler = advance, signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if termination.is_main_thread() and self.handler is not None:
            signal.signal(signal.SIGTERM, self.handler)
        for _ in range(trainer.current_epoch):  # of a fit that resumes
            self.advance()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.advance()

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.trained_at = time.perf_counter()
        if not pl_module.curve:
            raise InputError("the limits under trainer stopped training before its first pass")


def fit(
    module: Training,
    callbacks: Sequence[Callback] = (),
    options: Mapping[str, Any] | None = None,
    checkpoints: Checkpoints | None = None,
) -> None:
    """Train for the recipe's passes, unless `options`, which are the `Trainer`'s, has `max_epochs`.

    The validation loop runs if there is a logger or a callback to see its result.
    """
    options = dict(options or {})
    for earlier in module.prerequisites():
        fit(earlier, (), placement(options), checkpoints)
    options["max_epochs"] = passes = options.get("max_epochs") or module.passes
    options["precision"] = options.get("precision") or module.usual_precision(device_of(options))
    is_watched = options.get("logger") or not all(isinstance(callback, AfterTraining) for callback in callbacks)
    if not (is_watched and module.data.folds):
        options["limit_val_batches"] = 0
    if any(isinstance(callback, Checkpoint) for callback in callbacks):
        options["enable_checkpointing"] = True
    resume = [Resume(checkpoints, module)] if checkpoints else []
    title = f"Training {listing((units.name for units in module.maps), 3)}"
    with progress.bar(title, passes, options.get("enable_progress_bar", True)) as advance, quiet():
        trainer = make_trainer(options, [*resume, _Watch(advance), *callbacks])
        try:
            trainer.fit(module, datamodule=SpeechDataModule(module.data, module.batch_size))
        except MisconfigurationException as error:
            raise InputError(f"trainer: {error}") from error
        except RuntimeError as error:
            raise InputError(f"callbacks: {error}") if str(error).startswith("Early stopping") else error from None
        except SIGTERMException:  # in the moment before it was taken back
            raise SystemExit(termination.STATUS) from None
        except SystemExit as error:  # Lightning's answer to Ctrl-C, which would end a notebook's kernel
            if isinstance(error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
    if trainer.interrupted:  # some versions of Lightning return from Ctrl-C as if they had finished
        raise KeyboardInterrupt
    module.earlier_seconds += sum(earlier.earlier_seconds for earlier in module.prerequisites())
