"""Show how far long work has come."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

R = TypeVar("R")


def with_progress(results: Iterable[R], total: int, doing: str) -> Iterator[R]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(results, doing, total, console=console, transient=True)
    else:
        console.print(f"{doing}: {total} tasks", markup=False, highlight=False)
        yield from results
