"""Run Lightning's trainer on one of the modules."""

import copy
import logging
import signal
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.environments import ClusterEnvironment
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from lipnet_visemes import devices, progress, termination
from lipnet_visemes.errors import InputError, as_list, listing
from lipnet_visemes.training import slurm
from lipnet_visemes.training.base import Training

_QUIET = {"logger": False, "enable_checkpointing": False, "enable_model_summary": False, "devices": 1}
_FIXED = {"enable_progress_bar": False, "use_distributed_sampler": False}  # that sampler would pad with repeats
_PLACEMENT = "accelerator", "devices", "num_nodes", "strategy", "enable_progress_bar"
_HARMLESS = "returned `None`|does not have many workers|GPU available but|LeafSpec|`srun` command is available"


class _PassBar(Callback):
    def __init__(self, advance: Callable[[], None]) -> None:
        self.advance = advance

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.advance()


class _Trained(Callback):
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not pl_module.curve:
            raise InputError("the limits under trainer stopped training before its first pass")


class _OwnSigterm(Callback):
    """Take SIGTERM back from Lightning, which would go on to the end of the batch and then exit with status 0."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if termination.is_main_thread() and self.handler is not None:
            signal.signal(signal.SIGTERM, self.handler)


def _placed(settings: dict[str, Any]) -> dict[str, Any]:
    """Lightning's keys for the devices, once any GPUs among them have been checked."""
    accelerator, wanted = settings.get("accelerator", "auto"), settings["devices"]
    device = devices.find("cuda" if accelerator == "gpu" else accelerator)
    if device.type == "cuda":
        present = range(devices.usable_gpus())
        numbers = (
            wanted if isinstance(wanted, list) else present[:wanted] if type(wanted) is int and wanted > 0 else present
        )
        gpus = [torch.device("cuda", number) for number in numbers if number in present]
        if any(devices.trusted(gpu, or_cpu=accelerator == "auto") == devices.CPU for gpu in gpus):
            device, wanted = devices.CPU, len(numbers) if isinstance(wanted, list | int) else 1
    alone = (len(wanted) if isinstance(wanted, list) else wanted) == 1 and settings.get("num_nodes", 1) == 1
    plugins = as_list(settings.get("plugins") or [])
    is_chosen = any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    if not (is_chosen or getattr(settings.get("strategy"), "cluster_environment", None)):
        plugins += filter(None, [slurm.cluster_environment(alone)])
    return {"accelerator": device.type, "devices": wanted, "plugins": plugins}


def make_trainer(options: Mapping[str, Any], callbacks: Sequence[Callback] = ()) -> Trainer:
    """A quiet `Trainer` from Lightning's own keys. The accelerator is a GPU where there is one."""
    for name in "lightning.pytorch", "lightning.fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    settings: dict[str, Any] = {**_QUIET, **options, **_FIXED}
    settings["strategy"] = copy.copy(settings.get("strategy", "auto"))  # a trainer keeps its strategy for itself
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", f".*({_HARMLESS})")
            trainer = Trainer(**settings | _placed(settings), callbacks=list(callbacks))
    except InputError:
        raise
    except Exception as error:  # Lightning reports bad keys and values with many kinds of exception
        raise InputError(f"trainer: {error}") from error
    kind = type(trainer.strategy)
    if (
        kind not in (SingleDeviceStrategy, DDPStrategy)
        or getattr(trainer.strategy, "_start_method", "popen") != "popen"
    ):
        raise InputError("trainer.strategy must be auto or ddp; several devices need a script, and not a notebook")
    return trainer


def device_of(options: Mapping[str, Any]) -> torch.device:
    """Where this process trains."""
    return make_trainer(options).strategy.root_device


def fit(module: Training, callbacks: Sequence[Callback] = (), options: Mapping[str, Any] | None = None) -> None:
    """Train for the recipe's passes, unless `options` has `max_epochs`."""
    options = dict(options or {})
    for earlier in module.prerequisites():
        fit(earlier, (), {key: value for key, value in options.items() if key in _PLACEMENT})
    options["max_epochs"] = passes = options.get("max_epochs") or module.passes
    options["precision"] = options.get("precision") or module.usual_precision(device_of(options))
    title = f"Training {listing((own.name for own in module.maps), 3)}"
    with progress.bar(title, passes, options.get("enable_progress_bar", True)) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({_HARMLESS})")
        trainer = make_trainer(options, [_OwnSigterm(), _PassBar(advance), _Trained(), *callbacks])
        try:
            trainer.fit(module)
        except MisconfigurationException as error:
            raise InputError(f"trainer: {error}") from error
        except SIGTERMException:  # in the moment before it was taken back
            raise SystemExit(termination.STATUS) from None
    if trainer.interrupted:  # some versions of Lightning return from Ctrl-C as if they had finished
        raise KeyboardInterrupt


def trained(
    build: Callable[[], Training], callbacks: list[Callback], options: Mapping[str, Any], seed: int
) -> Training:
    """Build a module and fit it, as every process of a job does."""
    torch.manual_seed(seed)
    fit(module := build(), callbacks, options)
    return module
