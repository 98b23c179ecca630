"""Spread tasks that share one large input over threads, or over the caller's joblib backend."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any, Generic, TypeVar

import joblib
from joblib.parallel import get_active_backend

from csframe.parallel.cluster import send
from csframe.parallel.cores import cores_for, one_blas_thread
from csframe.parallel.progress import with_progress

S = TypeVar("S")

I = TypeVar("I")  # noqa: E741

R = TypeVar("R")


_thread = threading.local()


class Workers(Generic[S]):
    """Cores to work with, and the input that all their tasks share.

    A task is a `function(workers, item)`. Its own `workers` hold the same input and its share of
    the cores, so nested work never oversubscribes. Native threads are therefore started only from
    short-lived pool threads, which keeps a later fork safe.
    """

    def __init__(
        self, shared: S, n_jobs: int | None = 1, verbose: bool = False, prefer: str = "threads"
    ) -> None:
        self.shared = shared
        self.cores = cores_for(n_jobs)
        self.verbose = verbose
        self.prefer = prefer
        self._on_cluster: Any = None

    def map(
        self, function: Callable[["Workers[S]", I], R], items: Sequence[I], doing: str = ""
    ) -> list[R]:
        """Run `function` on every item, and give the results in order."""
        with nullcontext() if _inside_task() else one_blas_thread():
            results = self._results(function, items)
            if self.verbose and doing and len(items) > 1:
                results = with_progress(results, len(items), doing)
            return list(results)

    def _results(self, function: Callable[..., R], items: Sequence[I]) -> Iterable[R]:
        client = None if _inside_task() else getattr(get_active_backend()[0], "client", None)
        if not items or (client is None and self.cores == 1):
            return (_run(function, self.shared, 1, item) for item in items)

        shared, n_jobs = self.shared, self.cores
        share = max(1, self.cores // len(items))
        if client is not None:
            if self._on_cluster is None:
                self._on_cluster = send(client, shared)
            shared, n_jobs, share = self._on_cluster[0], -1, 1
        parallel = joblib.Parallel(
            n_jobs,
            return_as="generator" if self.verbose and _streams() else "list",
            **({"backend": "threading"} if _inside_task() else {"prefer": self.prefer}),
        )
        results: Iterable[R] = parallel(
            joblib.delayed(_run)(function, shared, share, item) for item in items
        )
        return results


def _run(function: Callable[[Workers[S], I], R], shared: S, cores: int, item: I) -> R:
    before, _thread.in_task = _inside_task(), True
    try:
        return function(Workers(shared, cores), item)
    finally:
        _thread.in_task = before


def _inside_task() -> bool:
    """Nested work stays in this process, whatever joblib backend the caller chose."""
    return getattr(_thread, "in_task", False)


def _streams() -> bool:
    return bool(get_active_backend()[0].supports_return_generator)
