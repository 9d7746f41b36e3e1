"""Refuse settings that nothing reads."""

import difflib
import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

from hydra.utils import get_object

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

    keys = [known for known in _dotted(settings) if known.partition(".")[0] in {*TOP_LEVEL, "compare"} and known != key]
    return InputError(f"there is no key {key!r}; the nearest is {max(keys, key=likeness)}, and --help lists them all")


def check_arguments(settings: Mapping[str, Any], group: str, others: Collection[str] = ()) -> None:
    """Refuse the keys of a group, and of those inside it, that its `_target_` does not take. It imports the target."""
    node = reduce(getitem, group.split("."), settings)
    if not isinstance(node, Mapping):
        return
    if "_target_" in node:
        try:
            parameters = inspect.signature(get_object(node["_target_"])).parameters
        except (ImportError, TypeError, ValueError):
            return  # it is reported when it is built
        takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
        for key in node:
            if not (takes_any or key in parameters or key in others or key.startswith("_")):
                raise unknown_key(f"{group}.{key}", settings)
    for key in node:
        if isinstance(key, str) and "." not in key:
            check_arguments(settings, f"{group}.{key}")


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
