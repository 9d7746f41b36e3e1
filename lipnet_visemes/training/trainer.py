"""Make Lightning's `Trainer` from the `trainer` keys."""

import copy
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import ClusterEnvironment
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from lipnet_visemes import devices
from lipnet_visemes.errors import InputError, as_list
from lipnet_visemes.training import slurm

_DEFAULTS = {
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "inference_mode": False,  # graphs that validation puts on the device are kept, and training uses them too
}
_FIXED = {"enable_progress_bar": False, "use_distributed_sampler": False}  # that sampler would pad with repeats
_PLACEMENT = "accelerator", "devices", "num_nodes", "strategy", "enable_progress_bar"
_HARMLESS = (
    "returned `None`|does not have many workers|GPU available but|LeafSpec|`srun` command is available"
    "|smaller than the logging interval|exists and is not empty|module.s. in eval mode"
)


@contextmanager
def quiet() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({_HARMLESS})")
        yield


def placement(options: Mapping[str, Any]) -> dict[str, Any]:
    """Only the keys that say where to train, for a model that is a step towards the one that the rest are meant for."""
    return {key: value for key, value in options.items() if key in _PLACEMENT}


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
    settings: dict[str, Any] = {**_DEFAULTS, **options, **_FIXED}
    settings["strategy"] = copy.copy(settings.get("strategy", "auto"))  # a trainer keeps its strategy for itself
    try:
        with quiet():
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
