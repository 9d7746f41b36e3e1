"""The defaults of the settings. Each is written once, in `conf/`, and the classes that have them read them there."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

_PACKAGE = Path(__file__).parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel, or in a clone


@cache
def _read(name: str) -> Any:
    return yaml.load((CONF / f"{name}.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def defaults(name: str, *keys: str) -> Any:
    """The values under some keys of `conf/<name>.yaml`, as attributes. Lists become tuples."""
    node = _read(name)
    for key in keys:
        node = node[key]
    values = {key: tuple(value) if isinstance(value, list) else value for key, value in node.items()}
    return SimpleNamespace(**{key: value for key, value in values.items() if not key.startswith("_")})
