"""Other libraries: whether one is installed, and how to import the large ones quickly."""

import atexit
import gc
import os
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
            atexit.register(gc.unfreeze)  # or Triton would report its objects as leaks
        if was_enabled:
            gc.enable()


def skip_final_collection() -> None:
    """For the very end of a command, since collecting torch's objects would take over a second.

    Triton then lists what was not collected as leaks. It has no switch for that, so the stream is closed to it.
    """
    gc.freeze()
    if "triton" in sys.modules and sys.stderr:
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
