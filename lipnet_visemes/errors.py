"""The error that users' mistakes raise."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad data or a bad setting. The message names the item and the cause, and is all that the command line shows."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
