"""From the keywords of `train` to a request. A keyword is a key of the config, or a short name for one."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from lipnet_visemes.configuration.composing import Request
from lipnet_visemes.configuration.overrides import prepared
from lipnet_visemes.errors import InputError

_SHORT_NAMES = {
    "split": "corpus",
    "encoder": "features.encoder",
    "clustering": "callbacks.clustering",
    "clusterer": "callbacks.clustering.method",
    "size": "callbacks.clustering.size",
    "evaluation": "callbacks.evaluation",
    "logger": "trainer.logger",
}
_GROUPS = "experiment", "features", "training"


def _plain(value: Any) -> Any:
    """Paths, tuples and NumPy's values, as the config would hold them."""
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    if type(value).__module__ == "numpy":
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def dotted(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A dict, or a model inside a model, changes only the keys that it was given."""
    value = getattr(value, "given", value) if key.startswith("model") else value
    if isinstance(value, Mapping) and "_target_" not in value:
        for name, inner in value.items():
            yield from dotted(f"{key}.{name}", inner)
    else:
        yield key, _plain(value)


def choose_model(model: Any) -> Request:
    """A model is one of the package's objects, or its name with any overrides, as in `tcn units=words`."""
    if isinstance(model, str):
        name, *overrides = model.split() or [""]
        return Request([f"model={name}", *prepared(overrides)])
    if hasattr(model, "trained_by") and isinstance(model, type):
        raise InputError(f"a model is a name or an object; call the class, as in {model.__name__}()")
    if not hasattr(model, "given"):
        raise InputError(
            f"a model is a name or an object such as Triphone() or Ctc(network=MyNetwork), not {model!r:.80}"
        )
    return Request([f"model={model.group}"], dict(dotted("model", model)))


def request_of(keywords: Mapping[str, Any]) -> Request:
    request = Request()
    for key, value in keywords.items():
        if key == "model":
            request += choose_model(value)
        elif key in _GROUPS and isinstance(value, str):
            request += Request([f"{key}={value}"])
        elif key in _GROUPS and not isinstance(value, Mapping):
            raise InputError(f"{key} must be a name, or a dict of its keys")
        elif key == "units":
            request += Request(changes={key: _plain(value)})
        elif key == "callbacks" and not isinstance(value, Mapping):
            request += Request(changes={"trainer.callbacks": _plain(value)})
        else:
            request += Request(changes=dict(dotted(_SHORT_NAMES.get(key, key), value)))
    return request
