"""A flag that would have no effect is refused, since whoever gave it expects one."""

from argparse import Namespace
from collections.abc import Sequence

from lipnet_visemes.errors import InputError


def refuse(arguments: Namespace, flags: Sequence[str], reason: str) -> None:
    for flag in flags:
        if getattr(arguments, flag) not in (None, False):
            raise InputError(f"--{flag.replace('_', '-')} does not apply: {reason}")
