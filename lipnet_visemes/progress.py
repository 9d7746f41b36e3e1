"""Progress bars and messages, on standard error so that results can be piped."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Item = TypeVar("Item")

_FEW = 10
_hidden = ContextVar("hidden", default=False)

console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


@contextmanager
def hidden() -> Iterator[None]:
    """Show no new bars in this thread, as when one bar stands for many steps."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)


@contextmanager
def bar(title: str, total: int, shown: bool = True) -> Iterator[Callable[[], None]]:
    """Show a bar, and give the function that moves it on by one. A log gets bars of long jobs only."""
    columns = TextColumn("{task.description:<32}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    off = total < 2 or not shown or _hidden.get() or (total < _FEW and not console.is_terminal)
    with Progress(*columns, console=console, disable=off, refresh_per_second=4, redirect_stdout=False) as bars:
        task = bars.add_task(title, total=total)
        yield lambda: bars.advance(task)


def track(items: Iterable[Item], title: str, total: int) -> Iterator[Item]:
    with bar(title, total) as advance:
        for item in items:
            advance()
            yield item
