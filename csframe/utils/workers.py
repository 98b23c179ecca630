"""Spread tasks that share one large input over threads, or over the caller's joblib backend."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Generic, Self, TypeVar

from csframe.utils.cores import cores_for, one_blas_thread
from csframe.utils.progress import Progress

S = TypeVar("S")
I = TypeVar("I")  # noqa: E741
R = TypeVar("R")

_thread = threading.local()


class Workers(Generic[S]):
    """Cores to work with, and the input that all their tasks share.

    A task is a `function(workers, item)`. Its own `workers` hold the same input and its share of
    the cores, so nested work never oversubscribes. Native threads are therefore started only from
    short-lived pool threads, which keeps a later fork safe.

    Inside `with workers:` the calls of `map` share one progress bar, and one copy of the input on
    a cluster.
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
        """Run `function` on every item, and give the results in order."""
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
        """As `map`, but a lone item gets these very workers, to spread its own tasks over them."""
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
    """Nested work stays in this process, whatever joblib backend the caller chose."""
    return getattr(_thread, "in_task", False)
