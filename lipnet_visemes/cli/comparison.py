"""A config for each model of `experiment=compare`."""

import re
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf

from lipnet_visemes.cli.config import composed, quoted
from lipnet_visemes.errors import InputError, as_list, listing

_GIVEN = "compare.given."
_OF_A_MODEL = re.compile(rf"\+*(?:{re.escape(_GIVEN)})?((?:model|training)\..*)", re.DOTALL)
_OF_THE_WHOLE = re.compile(r"[+~]*((experiment|model|sweep|out|runs_in_sweep)=|compare\.|hydra)")
_SHARED = "corpus", "seed=", "trainer.devices", "trainer.num_nodes"


def set_aside(argument: str) -> str:
    """The whole command's model may lack the key of an override that is meant for another."""
    return f"++{_GIVEN}{found[1]}" if (found := _OF_A_MODEL.fullmatch(argument)) else argument


def members(entries: Any, overrides: Sequence[str]) -> dict[str, Any]:
    """Each as `experiment=recognise` would have it, with the command's overrides that fit it, and then its own."""
    given = [found[1] for own in overrides if (found := _OF_A_MODEL.fullmatch(own))]
    shared = [own for own in overrides if not (_OF_THE_WHOLE.match(own) or _OF_A_MODEL.fullmatch(own))]
    if not (entries := list(map(str, as_list(entries or [])))) or len(set(entries)) < len(entries):
        raise InputError("compare.models must name at least one model, and none twice")
    configs, unused = dict[str, Any](), set(given)
    for entry in entries:
        name, *own = entry.split() or [""]
        if any(word.startswith(_SHARED) for word in own):
            raise InputError(f"compare.models: {entry!r} sets what all the models must share")
        keys = OmegaConf.create(composed(common := ["experiment=recognise", f"model={name}", *shared]))
        fitting = [x for x in given if OmegaConf.select(keys, x.partition("=")[0], default=_GIVEN) != _GIVEN]
        unused -= set(fitting)
        configs[entry] = composed([*common, *fitting, *map(quoted, own)]) | {"cache": None}
        configs[entry]["trainer"]["devices"] = None  # where the work is done is no part of a run's identity
    if unused:
        raise InputError(f"none of compare.models has the key of {listing(sorted(unused))}")
    return configs


def placed(member: dict[str, Any], whole: dict[str, Any]) -> DictConfig:
    """A member on the whole command's devices and cache."""
    trainer = member["trainer"] | {key: value for key, value in whole["trainer"].items() if key == "devices"}
    return OmegaConf.create(member | {"cache": whole["cache"], "trainer": trainer})
