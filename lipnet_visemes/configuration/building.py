"""From settings to objects, and from objects back to what a run can record."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from lipnet_visemes import plugins
from lipnet_visemes.configuration.composing import Settings
from lipnet_visemes.configuration.keys import unknown_key
from lipnet_visemes.errors import InputError, as_list, as_path

if TYPE_CHECKING:
    from lipnet_visemes.corpora.corpus import Corpus
    from lipnet_visemes.corpora.splits import Split
    from lipnet_visemes.experiments.setup import Setup

_BUILT_LATER = "model.network", "features.encoder"  # from a shape, and again when a run is opened
_CLUSTERER = "callbacks.clustering.method"
_PLUGINS = *_BUILT_LATER, _CLUSTERER


def _factory(key: str, node: Mapping[str, Any]) -> partial[Any]:
    target = node["_target_"]
    if not str(target).startswith(("lipnet_visemes.", "lightning.")):
        plugins.search_working_folder()
    try:
        return partial(instantiate({"_target_": target}, _partial_=True).func, *node.get("_args_", []))
    except InstantiationException as error:
        cause = error.__cause__
        while isinstance(cause, ImportError) and cause.__cause__:
            cause = cause.__cause__
        raise InputError(f"{key}._target_: {target} cannot be imported: {cause or error}") from error


def build(settings: Settings, key: str, node: Any) -> Any:
    """The node that is at `key`, with each `_target_` in it instantiated. Objects from Python pass through."""
    if isinstance(node, list):
        return [build(settings, key, item) for item in node]
    if not isinstance(node, dict):
        return node
    arguments = {name: build(settings, f"{key}.{name}", x) for name, x in node.items() if not str(name).startswith("_")}
    if node.get("_target_") is None:
        if key in (*_PLUGINS, "corpus"):
            raise InputError(f"{key} needs {key}._target_=, the name of your class or function")
        return arguments
    factory = partial(_factory(key, node), **arguments)
    parameters = inspect.signature(factory.func).parameters
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in (name for name in arguments if name not in parameters):
            if key in _PLUGINS or not plugins.is_built_in(factory.func):
                raise InputError(f"{key}.{name}: {node['_target_']} takes no such argument")
            raise unknown_key(f"{key}.{name}", settings)
    is_function_of_evidence = key == _CLUSTERER and inspect.isfunction(factory.func)
    if node.get("_partial_") or key in _BUILT_LATER or is_function_of_evidence:
        return factory
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise InputError(f"{key}: {node['_target_']} cannot be called: {error}") from error
    try:
        return factory()
    except Exception as error:  # Lightning refuses bad values with many kinds; a fault in a user's code shows its trace
        raise InputError(f"{key}: {error}") if factory.func.__module__.startswith("lightning") else error from None


def group(settings: Settings, key: str) -> Any:
    return build(settings, key, settings[key])


def split_of(settings: Settings) -> "Split":
    from lipnet_visemes.corpora.splits import SPLIT_KEYS, Split

    return Split(**{key: settings["corpus"][key] for key in SPLIT_KEYS if key in settings["corpus"]})


def corpus_of(settings: Settings) -> "Corpus":
    from lipnet_visemes.corpora.corpus import checked
    from lipnet_visemes.corpora.splits import SPLIT_KEYS

    return checked(build(settings, "corpus", {k: v for k, v in settings["corpus"].items() if k not in SPLIT_KEYS}))


def setup_of(settings: Settings, corpus: "Corpus | None" = None) -> "Setup":
    from lipnet_visemes.experiments.setup import Setup
    from lipnet_visemes.models.base import Estimator
    from lipnet_visemes.store.cache import Cache
    from lipnet_visemes.visemes.maps import VisemeMap
    from lipnet_visemes.visemes.units import load_units

    callbacks, trainer = group(settings, "callbacks"), group(settings, "trainer")
    clustering, evaluation = callbacks.pop("clustering", None), callbacks.pop("evaluation", None)
    if not (clustering and evaluation):
        raise InputError("the experiments need callbacks.clustering and callbacks.evaluation")
    others = list(filter(None, [*callbacks.values(), *as_list(trainer.pop("callbacks", None))]))
    if any(isinstance(units, Mapping) for units in as_list(settings["units"])):
        raise InputError('a map in units needs a name: give VisemeMap("mine", visemes)')
    groups = "tracking", "features", "copies", "language", "validation", "study", "report"
    built = {key: group(settings, key) for key in groups}
    drawing = settings["seed"], clustering.rule.mix, built["language"].vowel_list
    return Setup(
        **built,
        **{key: settings[key] for key in ("tracker", "decoder", "beam", "seed")},
        estimator=Estimator(group(settings, "model"), group(settings, "training"), trainer, others, settings["seed"]),
        units=[x if isinstance(x, VisemeMap) else load_units(str(x), *drawing) for x in as_list(settings["units"])],
        clustering=clustering,
        evaluation=evaluation,
        cache=Cache(None if settings["cache"] is None else as_path(settings["cache"])),
        split=split_of(settings),
        corpus=corpus or corpus_of(settings),
    )


def described(value: Any, depth: int = 4) -> Any:
    """Settings in plain values. An object is its class and its attributes."""
    if isinstance(value, Mapping):
        return {str(key): described(inner, depth) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [described(inner, depth) for inner in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, partial):
        return described(value.func) | described(value.keywords, depth)
    if inspect.isclass(value) or inspect.isroutine(value):
        return {"_target_": plugins.name_of(value)}
    if hasattr(value, "tolist"):  # an array or a tensor
        return hashlib.sha256(repr(value.tolist()).encode()).hexdigest()[:16] if value.ndim else value.tolist()
    attributes = getattr(value, "__dict__", {}) if depth else {}
    if is_dataclass(value) or any(cls.__module__.startswith("lightning") for cls in type(value).__mro__):
        names = inspect.signature(type(value).__init__).parameters  # the rest is its state, which a run changes
        attributes = {name: x for name, x in attributes.items() if name in names}
    return described(type(value)) | described(attributes, depth - 1)


def users_code(setup: "Setup") -> Iterator[str]:
    """The source of the plug-ins, so that a run or a checkpoint of an earlier version of one is not taken for it."""
    for given in *setup.estimator.model.plugins(), setup.features.encoder, setup.clustering.method:
        if given is not None:
            target = given.func if isinstance(given, partial) else given
            yield plugins.code_of(target if hasattr(target, "__qualname__") else type(target))
