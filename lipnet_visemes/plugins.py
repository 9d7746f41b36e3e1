"""Users' networks and encoders: how they are checked, named in a run, and found again.

One is given as its class, or as a `functools.partial` of its class. A run keeps the class's name and the arguments.
"""

import inspect
import json
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Protocol

from lipnet_visemes.errors import InputError

Trust = Collection[str | ModuleType | Callable[..., Any]]
"""The modules that a run may import from, or the classes themselves. Either may be given by its name."""

is_being_found = ContextVar("is_being_found", default=False)
"""Whether a user's module is being imported in order to open a run."""

_BUILT_IN = "lipnet_visemes."
_DRIFT = 0.05  # of a plug-in's output; far more than another device or version of torch changes it by
_RUNNING = "__main__", "__mp_main__"  # a script or a notebook, in the first process and in those that it starts


class Factory(Protocol):
    """A `functools.partial` of a class."""

    @property
    def func(self) -> Callable[..., Any]: ...
    @property
    def keywords(self) -> dict[str, Any]: ...
    def __call__(self, **supplied: Any) -> Any: ...


def name_of(target: Any) -> str:
    """As it would be imported. A class of the script that is running goes by that script's name."""
    module = target.__module__
    if module in _RUNNING and (script := getattr(sys.modules.get(module), "__file__", None)):
        module = Path(script).stem
    return f"{module}.{target.__qualname__}"


def is_built_in(target: Any) -> bool:
    return name_of(target).startswith(_BUILT_IN)


def _instructions(code: CodeType) -> list[Any]:
    constants = [_instructions(x) if isinstance(x, CodeType) else x for x in code.co_consts]
    return [code.co_code, code.co_names, [sorted(map(repr, x)) if isinstance(x, frozenset) else x for x in constants]]


def code_of(target: Any) -> str:
    """What tells one version of a user's class or function from another.

    That is its instructions, the plain values that it uses from around it, and unless it is in a script or a notebook,
    the text of its module.
    """
    if is_built_in(target):
        return ""
    classes = [cls for cls in getattr(target, "__mro__", ()) if cls.__module__ == target.__module__]
    members = [member for cls in classes for member in vars(cls).values()] or [target]
    parts: list[Any] = []
    for function in filter(inspect.isfunction, members):
        around = inspect.getclosurevars(function)
        values = [*(function.__defaults__ or ()), *around.nonlocals.values()]
        constants = [around.globals[name] for name in sorted(around.globals)]
        plain = [x for x in values if isinstance(x, int | float | str | tuple)]
        parts.append(
            (_instructions(function.__code__), plain, [x for x in constants if isinstance(x, int | float | str)])
        )
    with suppress(OSError, TypeError, KeyError):
        parts.append("" if target.__module__ in _RUNNING else inspect.getsource(sys.modules[target.__module__]))
    return repr(parts)


def search_working_folder() -> None:
    """Find users' modules where they run the command, as `python` itself would."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def as_factory(key: str, given: Any, *supplied: str) -> partial[Any]:
    """Check a setting that names a class. The toolkit will build it with the keywords that are `supplied`."""
    factory = given if isinstance(given, partial) else partial(given) if callable(given) else None
    if factory is None or factory.args or not hasattr(factory.func, "__qualname__"):
        raise InputError(
            f"{key} must be a class, or functools.partial of one with keywords, so that a run can rebuild it"
        )
    if "<lambda>" in factory.func.__qualname__ or (inspect.isfunction(factory.func) and factory.func.__closure__):
        raise InputError(f"a run could not rebuild {key} from a lambda or a closure; give partial(YourClass, size=8)")
    try:  # as they will come back from the run
        arguments = json.dumps(factory.keywords, allow_nan=False, default=lambda array: array.tolist())
        factory = partial(factory.func, **json.loads(arguments))
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"the arguments of {key} are saved in the run, so must be numbers, text or lists") from error
    try:
        inspect.signature(factory.func).bind(**dict.fromkeys(supplied), **factory.keywords)
    except TypeError as error:
        call = ", ".join(f"{name}=" for name in [*supplied, *factory.keywords])
        raise InputError(f"{key} is built as {name_of(factory.func)}({call}), which fails: {error}") from error
    return factory


def build_module(key: str, factory: Factory, **supplied: Any) -> Any:
    from torch import nn

    module = factory(**supplied)
    if not isinstance(module, nn.Module):
        raise InputError(f"{key} must be a torch.nn.Module, and {name_of(factory.func)} is not one")
    return module


def shape_of(value: Any) -> str:
    """What a plug-in returned, for a message."""
    return f"shape {tuple(value.shape)}" if hasattr(value, "shape") else f"a {type(value).__name__}"


def stored(factory: Factory) -> dict[str, Any]:
    return {"class": name_of(factory.func), "arguments": factory.keywords}


def find(name: str, trust: Trust) -> Any:
    """The class or function that a run names. Nothing outside this package is imported unless it is trusted."""
    trust = [trusted.__name__ if isinstance(trusted, ModuleType) else trusted for trusted in trust]
    for trusted in (trusted for trusted in trust if not isinstance(trusted, str)):
        if not hasattr(trusted, "__qualname__"):
            raise InputError(f"trust takes your modules, their names or your classes, and not {trusted!r:.80}")
        if name in (name_of(trusted), f"__main__.{trusted.__qualname__}"):
            return trusted
    module = name.rpartition(".")[0]
    if name.startswith(_BUILT_IN):
        target = pkgutil.resolve_name(name)
        if name_of(target) != name:  # another package's, reached through an import of ours
            raise InputError(f"the run names {name}, which is not part of this toolkit")
        return target
    if "<locals>" in name or module == "__main__":
        raise InputError(f"the run needs {name}, which no module has. In Python, give that class as trust=[...]")
    if not any(f"{name}.".startswith(f"{trusted}.") for trusted in trust if isinstance(trusted, str)):
        raise InputError(
            f"the run needs {name}, and importing that would run its code. If you trust it, give --trust {module}, "
            f"or in Python trust=[{module!r}]"
        )
    search_working_folder()
    token = is_being_found.set(True)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        advice = "Run this in that module's folder, or put the folder on PYTHONPATH"
        raise InputError(f"the run needs {name}, which cannot be imported from here: {error}. {advice}") from error
    finally:
        is_being_found.reset(token)


def check_unchanged(factory: Factory, rebuild: Callable[[], Any], saved_output: Any) -> None:
    """Refuse a user's class whose code no longer fits the saved weights, or computes something else with them.

    `rebuild` loads the weights, and returns the output for the fixed input that gave `saved_output`.
    """
    import numpy as np

    changed = f"{name_of(factory.func)} has changed since the run was trained"
    advice = "Put back the version that it was trained with, or train again"
    try:
        output = np.asarray(rebuild())
    except (RuntimeError, AttributeError, TypeError) as error:
        if "out of memory" in str(error):
            raise
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{changed}, and does not take the saved weights ({cause}). {advice}") from error
    saved = np.asarray(saved_output)
    if output.shape != saved.shape or np.linalg.norm(output - saved) > _DRIFT * np.linalg.norm(saved - saved.mean()):
        raise InputError(f"{changed}: with the same weights, it gives other output. {advice}")


def restored(about: Mapping[str, Any], trust: Trust) -> partial[Any]:
    """The opposite of `stored`. Of this package's names, a run can call only the networks."""
    if about["class"].startswith(_BUILT_IN) and not about["class"].startswith(f"{_BUILT_IN}networks."):
        raise InputError(f"the run names {about['class']}, which is not a network")
    return partial(find(about["class"], trust), **about["arguments"])
