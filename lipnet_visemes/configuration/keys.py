"""Refuse settings that nothing reads."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lipnet_visemes.configuration.overrides import OPEN
from lipnet_visemes.errors import InputError

TOP_LEVEL = {
    *"units decoder beam tracker out cache seed corpus features tracking language copies validation study".split(),
    *"report training callbacks trainer experiment model hydra runs_in_sweep".split(),
}


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if not str(key).startswith("_"):
            yield f"{prefix}{key}"
            yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else ()


def unknown_key(key: str, settings: Mapping[str, Any]) -> InputError:
    """The error that names the nearest of the settings' keys."""

    def likeness(known: str) -> tuple[float, int]:
        whole, last = (difflib.SequenceMatcher(None, key, name).ratio() for name in (known, known.rpartition(".")[2]))
        same_end = key.rpartition(".")[2] == known.rpartition(".")[2]
        return max(whole, last, 0.9 * same_end), -len(known)

    if key.startswith("model.network"):
        return InputError(f"this model has no key {key!r}; a network of your own goes into model=ctc or model=hybrid")
    keys = [known for known in _dotted(settings) if known.partition(".")[0] in {*TOP_LEVEL, "compare"} and known != key]
    return InputError(f"there is no key {key!r}; the nearest is {max(keys, key=likeness)}, and --help lists them all")


def has_key(settings: Mapping[str, Any], key: str) -> bool:
    """A model with a network is taken to have any of that network's."""
    return ("model.network" if key.startswith("model.network.") else key) in _dotted(settings)


def is_open(key: str, settings: Mapping[str, Any]) -> bool:
    """Whether it may be given though the config does not list it: Lightning's, Submitit's, or a plug-in's."""
    if key.startswith("model.network"):
        return has_key(settings, key)
    return bool(re.match(rf"{OPEN}|trainer\.|study\.slurm\.|callbacks\.\w+$|corpus\.in_memory$", key))


def check_network_keys(settings: Mapping[str, Any], given: Iterable[str]) -> None:
    """The sizes of a built-in network would do nothing to a user's."""
    network = settings["model"].get("network", {})
    if isinstance(network, Mapping):
        name = network.get("_target_", "lipnet_visemes.")
    else:
        name = getattr(getattr(network, "func", network), "__module__", "")
    for key in given:
        if key in ("model.width", "model.layers", "model.dropout") and not str(name).startswith("lipnet_visemes."):
            raise InputError(
                f"{key} is for the built-in network; give yours model.network.{key.removeprefix('model.')}"
            )


def check_keys(settings: Mapping[str, Any]) -> None:
    """The settings are as they were typed. A key of the user's own is allowed if another takes its value: `${key}`."""
    known = set(TOP_LEVEL)
    if "compare" in str(settings["experiment"].get("_target_")):
        known.add("compare")
    borrowed = set(re.findall(r"\$\{(?:oc\.select:)?\s*([\w-]+)", repr(settings)))
    for key in (key for key in settings if key not in known | borrowed):
        inner = next(_dotted(settings[key], f"{key}."), key) if isinstance(settings[key], Mapping) else key
        if key == "compare":
            raise InputError(f"{inner} applies only to experiment=compare")
        raise unknown_key(inner, {name: value for name, value in settings.items() if name in known})
    for name, callback in settings["callbacks"].items():
        if callback and not (isinstance(callback, Mapping) and "_target_" in callback):
            inner = next(_dotted(callback, f"{name}."), name) if isinstance(callback, Mapping) else name
            others = {key: value for key, value in settings["callbacks"].items() if key != name}
            raise unknown_key(f"callbacks.{inner}", {**settings, "callbacks": others})
