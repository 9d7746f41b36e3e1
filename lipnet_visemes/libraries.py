"""Whether an optional library is there."""

from importlib.util import find_spec


def is_installed(name: str) -> bool:
    """A plain folder of the same name, such as the `k2` that `export` writes, can be imported but is no library."""
    spec = find_spec(name)
    return spec is not None and spec.origin is not None
