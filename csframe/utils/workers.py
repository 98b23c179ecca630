"""Run tasks that share one large input, in threads or on the caller's joblib backend."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Generic, Self, TypeVar

from csframe.utils.cores import cores_for, one_blas_thread

S = TypeVar("S")
I = TypeVar("I")  # noqa: E741
R = TypeVar("R")

_BAR_FORMAT = "{desc} {bar} {n_fmt}/{total_fmt} [{elapsed}]"

_thread = threading.local()


class Progress:
    """One progress bar for several stages of work, whose total grows with each stage.

    Where a bar cannot be redrawn, as in a log file, it prints a single line instead.
    """

    def __init__(self) -> None:
        self._bar: Any = None

    def track(self, results: Iterable[R], count: int, doing: str) -> Iterator[R]:
        """Yield the `count` `results`, advancing the bar, which is labeled `doing`."""
        if self._bar is None:
            from tqdm import tqdm

            live = sys.stderr.isatty() or "ipykernel" in sys.modules
            self._bar = tqdm(total=0, leave=False, disable=not live, bar_format=_BAR_FORMAT)
            if not live:
                print(f"{doing}...", file=sys.stderr)
        self._bar.total += count
        self._bar.set_description_str(doing)
        for result in results:
            self._bar.update()
            yield result

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Workers(Generic[S]):
    """A parallel map over a number of cores, and the input that all its tasks share.

    A task is a call `function(workers, item)`. The `workers` it receives hold the same input and
    its share of the cores, so nested work never oversubscribes them. Native thread pools are
    therefore started only from short-lived threads, which keeps a later fork safe.

    Inside `with workers:`, all calls of `map` share one progress bar, and one copy of the input on
    a Dask cluster.
    """

    def __init__(
        self, shared: S, n_jobs: int | None = 1, verbose: bool = False, prefer: str = "threads"
    ) -> None:
        self.shared = shared
        self.cores = cores_for(n_jobs)
        self.prefer = prefer
        self._progress = Progress() if verbose else None
        self._cluster: Any = None
        self._depth = 0

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            for held in filter(None, (self._progress, self._cluster)):
                held.close()
            self._cluster = None

    def map(
        self, function: Callable[["Workers[S]", I], R], items: Sequence[I], doing: str = ""
    ) -> list[R]:
        """Run `function` on every item, and list the results in order. `doing` labels the bar."""
        import scipy.linalg  # noqa: F401  (so that its BLAS is there to be limited)

        with self, ExitStack() as stack:
            if not _inside_task():
                stack.enter_context(one_blas_thread())
            results = self._results(function, items)
            if self._progress and doing:
                results = self._progress.track(results, len(items), doing)
            return list(results)

    def map_or_lend(
        self, function: Callable[["Workers[S]", I], R], items: Sequence[I], doing: str
    ) -> list[R]:
        """As `map`, but a single item gets these same workers, for its subtasks to use."""
        return [function(self, items[0])] if len(items) == 1 else self.map(function, items, doing)

    def _results(self, function: Callable[..., R], items: Sequence[I]) -> Iterable[R]:
        import joblib

        backend = joblib.parallel.get_active_backend()[0]
        if items and hasattr(backend, "client") and not _inside_task():
            from csframe.utils.cluster import Cluster

            self._cluster = self._cluster or Cluster(backend.client, self.shared)
            remote: Iterable[R] = self._cluster.map(partial(_run, function, 1), items)
            return remote
        if not items or self.cores == 1:
            return (_run(function, 1, self.shared, item) for item in items)

        streams = self._progress and backend.supports_return_generator
        parallel = joblib.Parallel(
            self.cores,
            return_as="generator" if streams else "list",
            **({"backend": "threading"} if _inside_task() else {"prefer": self.prefer}),
        )
        share = max(1, self.cores // len(items))
        results: Iterable[R] = parallel(
            joblib.delayed(_run)(function, share, self.shared, item) for item in items
        )
        return results


def _run(function: Callable[[Workers[S], I], R], cores: int, shared: S, item: I) -> R:
    before, _thread.in_task = _inside_task(), True
    try:
        return function(Workers(shared, cores), item)
    finally:
        _thread.in_task = before


def _inside_task() -> bool:
    """Whether this thread is running a task. Its subtasks then stay in this process."""
    return getattr(_thread, "in_task", False)
