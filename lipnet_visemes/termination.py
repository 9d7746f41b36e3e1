"""End on SIGTERM with the status that says so, since Slurm and Make take 0 for done."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STATUS = 128 + signal.SIGTERM


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def cleaning_up(clean: Callable[[], None]) -> Iterator[None]:
    """On SIGTERM, clean up and end at once. A handler that the program has set, as Submitit does, is left alone.

    An exception would not do: it waits for worker threads, and is lost if it lands in a destructor.
    """
    process = os.getpid()

    def end(*_: object) -> None:
        try:
            if os.getpid() == process:  # and not a forked worker
                clean()
                os.write(2, b"\nerror: stopped by SIGTERM\n")
        finally:
            os._exit(STATUS)

    if not is_main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
