"""The error that users' mistakes raise, and the checks of settings."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """Bad data or a bad setting. The message names the item and the cause, and is all that the command line shows."""


_complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)


def complain(message: str) -> None:
    """Raise an `InputError` about one item of many, unless `complaints` are being gathered."""
    if (gathered := _complaints.get()) is None:
        raise InputError(message)
    gathered.append(message)


@contextmanager
def complaints() -> Iterator[list[str]]:
    token = _complaints.set(gathered := list[str]())
    try:
        yield gathered
    finally:
        _complaints.reset(token)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unreadable(path: object, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be read: {error.strerror}")


def as_path(value: object) -> Path:
    """A setting that names a file may start with `~`, or have been read as a number."""
    return Path(os.path.expanduser(str(value)))  # noqa: PTH111


def as_list(value: Any) -> list[Any]:
    """A setting that takes several values may be given just one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}, but must be one of: {', '.join(choices)}")


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")


def check_number(name: str, value: object, low: float, high: float, whole: bool = False) -> None:
    numeric = isinstance(value, Real) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]
    if not numeric or (whole and not isinstance(value, Integral)):
        raise InputError(
            f"{name} must be a {'whole number' if whole else 'number'} from {low:g} to {high:g}, not {value!r}"
        )


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a user's mistake, or a refusal of the file system, with one message. Nor does Ctrl-C give a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
