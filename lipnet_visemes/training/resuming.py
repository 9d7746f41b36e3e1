"""Checkpoints from which a killed fit goes on. They are safetensors and JSON, so nothing is ever unpickled."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer

from lipnet_visemes import processes, progress
from lipnet_visemes.errors import listing
from lipnet_visemes.store.cache import Cache, digest
from lipnet_visemes.store.trees import flatten, unflatten
from lipnet_visemes.training.base import AfterTraining, Training

_KIND = "checkpoints"
_CHEAP = 0.05  # seconds; a checkpoint that takes no longer is written after every pass
_PATIENCE = 30  # a dearer one waits for so many times as much training


@dataclass(frozen=True)
class Checkpoints:
    """Where a run keeps them. `scope` is a digest of the settings and the data."""

    store: Cache
    scope: str

    def within(self, name: str) -> "Checkpoints":
        return replace(self, scope=digest(self.scope, name))


def _random_states(device: torch.device) -> dict[str, Any]:
    states = {"python": random.getstate(), "numpy": np.random.get_state(), "torch": torch.get_rng_state()}
    return states | {"cuda": torch.cuda.get_rng_state(device) if device.type == "cuda" else None}


def _set_random_states(states: dict[str, Any], device: torch.device) -> None:
    random.setstate(states["python"])
    np.random.set_state(states["numpy"])
    torch.set_rng_state(states["torch"])
    if device.type == "cuda" and states["cuda"] is not None:
        torch.cuda.set_rng_state(states["cuda"], device)


def _counters(trainer: Trainer) -> list[Any]:
    """Of epochs and steps. To load the whole loop's state would make Lightning skip the next shuffle."""
    epoch = trainer.fit_loop.epoch_loop
    steps = epoch.automatic_optimization.optim_progress, epoch.manual_optimization.optim_step_progress
    return [trainer.fit_loop.epoch_progress, epoch.batch_progress, *steps]


class Resume(AfterTraining):
    """Saves a fit between its passes, and takes it up again. Only the first process touches the disk."""

    def __init__(self, checkpoints: Checkpoints, module: Training) -> None:
        self._store = checkpoints.store
        self._key = digest(checkpoints.scope, type(module).__name__, module.groupings, module.members)
        self._costs, self._finished, self._saved_pass = list[float](), False, 0
        self._began = self._last_saved = time.perf_counter()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        arrays = processes.gather(self._store.get(_KIND, self._key) if processes.rank() == 0 else None)[0]
        if arrays is None:
            return
        state = unflatten(arrays)
        module.resume(state["module"])
        module.earlier_seconds = state["seconds"]
        trainer.datamodule.load_state_dict(state["data"])
        for stateful, saved in zip(self._optimisation(trainer), state["optimisation"], strict=False):
            stateful.load_state_dict(saved)
        for callback in trainer.callbacks:
            if callback.state_key in state["callbacks"]:
                callback.load_state_dict(unflatten(state["callbacks"][callback.state_key]))
        if len(state["random"]) == processes.count():
            _set_random_states(state["random"][processes.rank()], module.device)
        for counter, saved in zip(_counters(trainer), state["counters"], strict=True):
            counter.load_state_dict(saved)
        trainer.fit_loop.epoch_loop.on_load_checkpoint(state["logged_steps"])
        self._finished, self._saved_pass = state["finished"], trainer.current_epoch
        if self._finished:
            trainer.fit_loop.max_epochs = trainer.current_epoch
        names = listing((units.name for units in module.maps), 3)
        progress.say(f"Resuming {names} after pass {trainer.current_epoch}, from an earlier try of this run.")

    @staticmethod
    def _optimisation(trainer: Trainer) -> list[Any]:
        schedulers = (config.scheduler for config in trainer.lr_scheduler_configs)
        return [*trainer.optimizers, *schedulers, trainer.precision_plugin]

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        cost = min(self._costs[-2:]) if len(self._costs) > 1 else 0  # one slow write may be chance
        is_due = time.perf_counter() - self._last_saved >= _PATIENCE * (cost - _CHEAP)
        if trainer.current_epoch > self._saved_pass and processes.gather(is_due)[0]:
            self._save(trainer, module, finished=False)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        if module.curve and not self._finished:
            self._save(trainer, module, finished=True)

    def _save(self, trainer: Any, module: Training, finished: bool) -> None:
        start, callbacks = time.perf_counter(), {}
        for callback in trainer.callbacks:
            with suppress(TypeError):  # a state that only a pickle could hold starts afresh
                if state := callback.state_dict():
                    callbacks[callback.state_key] = flatten(state)
        state = {
            "finished": finished,
            "seconds": module.earlier_seconds + start - self._began,
            "module": module.progress(),
            "data": trainer.datamodule.state_dict(),
            "optimisation": [] if finished else [stateful.state_dict() for stateful in self._optimisation(trainer)],
            "callbacks": callbacks,
            "random": processes.gather(_random_states(module.device)),
            "counters": [counter.state_dict() for counter in _counters(trainer)],
            "logged_steps": trainer.fit_loop.epoch_loop.on_save_checkpoint(),
        }
        if processes.rank() == 0:
            self._store.put(_KIND, self._key, flatten(state))
        self._last_saved = time.perf_counter()
        self._costs.append(self._last_saved - start)
