"""The settings of each model of `experiment=compare`."""

import re
from typing import Any

from lipnet_visemes.configuration.composing import Request, Settings, composed
from lipnet_visemes.configuration.keys import has_key
from lipnet_visemes.configuration.keywords import choose_model
from lipnet_visemes.configuration.overrides import SET_ASIDE, key_of
from lipnet_visemes.errors import InputError, as_list, listing

_OF_A_MODEL = "model.", "training."
_OF_THE_WHOLE = re.compile(r"(experiment|model|sweep|out|runs_in_sweep)$|compare\.|hydra")
_SHARED = re.compile(r"corpus|seed$|trainer\.(devices|num_nodes)")


def _label(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    changes = {key.removeprefix("model."): x for key, x in choose_model(entry).changes.items() if key != "model.name"}
    shown = (f"{key}={getattr(getattr(x, 'func', x), '__name__', x)}" for key, x in changes.items())
    return " ".join([entry.name, *shown])


def members(entries: Any, request: Request) -> dict[str, Settings]:
    """Each as `experiment=recognise` would have it, with what the request has that fits it, and then its own."""
    entries = as_list(entries or [])
    if not entries or len(set(map(_label, entries))) < len(entries):
        raise InputError("compare.models must name at least one model, and none twice")
    overrides = [override.replace(f"++{SET_ASIDE}", "++", 1) for override in request.overrides]
    keys = [key for key in [*map(key_of, overrides), *request.changes] if not _OF_THE_WHOLE.match(key)]

    def only(chosen: list[str]) -> Request:
        changes = {key: value for key, value in request.changes.items() if key in chosen}
        return Request([override for override in overrides if key_of(override) in chosen], changes)

    of_models = [key for key in keys if key.startswith(_OF_A_MODEL)]
    common, unused, settings = only([key for key in keys if key not in of_models]), set(of_models), {}
    for entry in entries:
        chosen = choose_model(entry)
        name, *more = chosen.overrides
        entry_keys = [*map(key_of, more), *chosen.changes]
        if any(map(_SHARED.match, entry_keys)):
            raise InputError(f"compare.models: {entry!r} sets what all the models must share")
        base = Request(["experiment=recognise", name]) + common
        alone = composed(base)
        fitting = [key for key in of_models if has_key(alone, key)]
        unused -= set(fitting)
        earlier = base + only(fitting)
        earlier = Request(earlier.overrides, {key: x for key, x in earlier.changes.items() if key not in entry_keys})
        settings[_label(entry)] = composed(earlier + Request(more, chosen.changes))
    if unused:
        raise InputError(f"none of compare.models has the key of {listing(sorted(unused))}")
    return settings
