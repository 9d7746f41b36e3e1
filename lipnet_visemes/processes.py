"""Work shared between the processes of `torch.distributed`. With one process, each function just does the work.

One process leads: it reads the corpus, runs the experiment and writes the run. The others `serve` its calls.
"""

import atexit
import gc
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed

from lipnet_visemes import threads
from lipnet_visemes.errors import InputError

Result = TypeVar("Result")

_PATIENCE = timedelta(days=30)  # the others wait while the leader tracks a corpus


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


@cache
def _group_beside(_: object) -> Any:
    """Objects travel over gloo, which holds no GPU while it waits, and notices at once when a process has gone."""
    return distributed.new_group(backend="gloo", timeout=_PATIENCE)


def meet() -> int:
    """Wait for all the processes to be ready for the leader's calls. Returns this one's rank."""
    if count() > 1:
        _group_beside(distributed.group.WORLD)
        atexit.register(_leave)
    return rank()


def _leave() -> None:
    """End gloo's threads. One that outlived the interpreter would abort the process."""
    _group_beside.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()
    gc.collect()


def _broadcast(value: Any) -> Any:
    distributed.broadcast_object_list(box := [value], 0, _group_beside(distributed.group.WORLD))
    return box[0]


def share(sizes: Sequence[int]) -> list[int]:
    """The positions of this process's items, in order. Every item goes to one process, and some may get none."""
    return sorted(np.argsort(sizes, kind="stable")[::-1][rank() :: count()].tolist())


def add_up(tensors: Iterable[torch.Tensor]) -> None:
    """Replace each tensor by its sum over the processes."""
    for tensor in tensors if count() > 1 else ():
        distributed.all_reduce(tensor)


def gather(value: Result) -> list[Result]:
    """Every process's value, for each of them."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value, _group_beside(distributed.group.WORLD))
    return values


def gather_numbered(values: dict[int, Result]) -> dict[int, Result]:
    """Every process's items, in the order of their numbers."""
    return dict(sorted(pair for part in gather(values) for pair in part.items()))


def everywhere(function: Callable[..., Result], *arguments: Any) -> Result:
    """The leader has every process make this call, and gets its own result. The call is pickled."""
    if count() == 1:
        return function(*arguments)
    _broadcast(partial(function, *arguments))
    with threads.shared():
        return function(*arguments)


def dismiss() -> None:
    if count() > 1:
        _broadcast(None)


def serve() -> None:
    """Make the leader's calls until dismissed."""
    while True:
        try:
            call = _broadcast(None)
        except RuntimeError as error:
            raise InputError(f"process {rank()} stops, since the first process has; see its message") from error
        if call is None:
            return
        with threads.shared():
            call()
