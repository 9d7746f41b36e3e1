"""The settings of a run: the files of `conf/`, then Hydra's overrides, and then values given in Python."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lipnet_visemes.configuration.keys import check_keys, check_network_keys, is_open, unknown_key
from lipnet_visemes.configuration.overrides import key_of
from lipnet_visemes.defaults import CONF
from lipnet_visemes.errors import InputError

Settings = dict[str, Any]

_LOGGERS = {"csv": "CSVLogger", "tensorboard": "TensorBoardLogger"}


@dataclass(frozen=True)
class Request:
    """What was asked for. `changes` has values by dotted key, which may be objects."""

    overrides: Sequence[str] = ()
    changes: Mapping[str, Any] = field(default_factory=dict)

    def __add__(self, later: "Request") -> "Request":
        return Request([*self.overrides, *later.overrides], {**self.changes, **later.changes})


def _compose(overrides: Sequence[str]) -> DictConfig:
    """A program that is itself under Hydra has its own config folder, which is set aside meanwhile."""
    outer = GlobalHydra.instance().hydra
    is_ours = outer is not None and any(CONF.as_posix() in source.path for source in outer.config_loader.get_sources())
    if not is_ours:
        GlobalHydra.instance().clear()
    try:
        with nullcontext() if is_ours else hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            return hydra.compose("config", list(overrides))
    finally:
        GlobalHydra.instance().hydra = outer


def explained(error: Exception, overrides: Sequence[str]) -> InputError:
    """Hydra's advice for a key that it does not know is to add it with a plus, which only suits Lightning's."""
    match = re.match(r"Could not override '([^']+)'\.\s+To append", str(error))
    if match and not match[1].startswith(("trainer.", "hydra", "study.slurm")):
        groups = [typed for typed in overrides if (CONF / typed.partition("=")[0]).is_dir() and "," not in typed]
        with suppress(HydraException):
            known: Any = OmegaConf.to_container(_compose(groups))
            return unknown_key(match[1], known)
    return InputError(str(error).split("Config search path")[0].strip())


def _change(settings: Settings, key: str, value: Any) -> None:
    *path, last = key.split(".")
    node, may_add = settings, is_open(key, settings)
    for name in path:
        if not isinstance(node.get(name), dict):
            if not may_add:
                raise unknown_key(key, settings)
            node[name] = {}
        node = node[name]
    if last not in node and not may_add:
        raise unknown_key(key, settings)
    node[last] = value


def settings_of(config: DictConfig, request: Request) -> Settings:
    """Of a config that was composed from the request's overrides."""
    typed: Any = OmegaConf.to_container(config)
    check_keys(typed)
    try:
        settings: Any = OmegaConf.to_container(config, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(str(error)) from error
    for key, value in request.changes.items():
        _change(settings, key, value)
    check_network_keys(settings, [*map(key_of, request.overrides), *request.changes])
    if isinstance(logger := settings["trainer"].get("logger"), str):
        if logger not in _LOGGERS:
            raise InputError(f"trainer.logger is {logger!r}, but must be csv, tensorboard, or a _target_")
        settings["trainer"]["logger"] = {"_target_": f"lightning.pytorch.loggers.{_LOGGERS[logger]}", "save_dir": "."}
    settings.pop("runs_in_sweep", None)
    return settings


def composed(request: Request) -> Settings:
    try:
        return settings_of(_compose(request.overrides), request)
    except (HydraException, OmegaConfBaseException) as error:
        raise explained(error, request.overrides) from error
