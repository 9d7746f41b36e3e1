"""Spread work over the cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_inherited: tuple[Callable[[Any], Any], Sequence[Any]]
NEIGHBOURS = "LOCAL_WORLD_SIZE"
"""The variable in which torchrun gives the number of processes on this machine."""


def count() -> int:
    """The number of threads to use: torch's, which follows the cores allowed and `OMP_NUM_THREADS`."""
    import torch

    return min(torch.get_num_threads(), os.cpu_count() or 1)


@contextmanager
def shared() -> Iterator[None]:
    """Leave the other processes on this machine their share of the cores."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(min(max((os.cpu_count() or 1) // int(os.environ.get(NEIGHBOURS, 1)), 1), threads))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def end_with_parent() -> None:
    """Have a spawned process stop when its parent is killed, and not hold its GPU for ever.

    Ctrl-C then ends it without a word, and is the parent's to report.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def spread(work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None) -> Iterator[Result]:
    """Yield `work(item)` in order. Only a few items run ahead of the reader, so memory stays bounded."""
    workers = workers or count()
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def spread_torch(work: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None) -> Iterator[Result]:
    """As `spread`, for work made of small torch calls, which would only fight over the cores if each used them all."""
    import torch

    def alone(item: Item) -> Result:
        torch.get_num_threads()  # a thread's first call resets its count, so let that happen first
        torch.set_num_threads(1)
        return work(item)

    threads = torch.get_num_threads()
    try:
        yield from spread(alone, items, workers)
    finally:
        torch.set_num_threads(threads)


def _forked(work: Callable[[Item], Result], items: Sequence[Item]) -> None:
    import torch

    global _inherited
    end_with_parent()
    torch.set_num_threads(1)  # the parent's pool of threads is not here
    _inherited = work, items


def _run_inherited(number: int) -> Any:
    work, items = _inherited
    return work(items[number])


def spread_forked(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """As `spread_torch`, in a forked process for each core, for work that would spend its time waiting for the GIL.

    Only the results are pickled, and nothing else that `work` changes comes back. It must not use a GPU.
    """
    pool = ProcessPoolExecutor(min(count(), len(items)), multiprocessing.get_context("fork"), _forked, (work, items))
    try:
        yield from pool.map(_run_inherited, range(len(items)))
    except BrokenExecutor as error:
        raise ChildProcessError("a worker process died, perhaps for lack of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


def can_fork() -> bool:
    """Only on Linux do the libraries survive it, and a daemon may have no children."""
    return sys.platform == "linux" and count() > 1 and not multiprocessing.current_process().daemon
