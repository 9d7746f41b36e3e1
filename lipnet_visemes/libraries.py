"""Other libraries: whether one is installed, and how to import the large ones quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


def is_installed(name: str) -> bool:
    """A plain folder of the same name, such as the `k2` that `export` writes, can be imported but is no library."""
    spec = find_spec(name)
    return spec is not None and spec.origin is not None


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector from going over the libraries' objects again and again, which would take seconds."""
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules + 200:
            gc.freeze()
        if was_enabled:
            gc.enable()
