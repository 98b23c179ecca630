"""Spread tasks that share one large input over threads, or over the caller's joblib backend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral
from typing import Any, Generic, TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from csframe.errors import InputError

S = TypeVar("S")
I = TypeVar("I")  # noqa: E741
R = TypeVar("R")


@cache
def _cpu_count() -> int:
    return int(joblib.cpu_count())


def cores_for(n_jobs: Any) -> int:
    """How many cores `n_jobs` asks for: None and -1 are all of them, -2 all but one."""
    if n_jobs is None:
        return _cpu_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, _cpu_count() + 1 + int(n_jobs))


class Workers(Generic[S]):
    """Cores to work with, and the input that all their tasks share.

    A task is a `function(workers, item)`. Its own `workers` hold the same input and its share of
    the cores, so nested work never oversubscribes. Native threads are therefore started only from
    short-lived pool threads, which keeps a later fork safe.
    """

    def __init__(self, shared: S, n_jobs: int | None = 1, verbose: bool = False) -> None:
        self.shared = shared
        self.cores = cores_for(n_jobs)
        self.verbose = verbose
        self._nested = False
        self._on_cluster: Any = None

    def map(
        self, function: Callable[["Workers[S]", I], R], items: Sequence[I], doing: str = ""
    ) -> list[R]:
        """Run `function` on every item, and give the results in order."""
        with nullcontext() if self._nested else _one_blas_thread():
            results = self._results(function, items)
            if self.verbose and doing and len(items) > 1:
                results = _with_progress(results, len(items), doing)
            return list(results)

    def _results(self, function: Callable[..., R], items: Sequence[I]) -> Iterable[R]:
        client = None if self._nested else getattr(get_active_backend()[0], "client", None)
        if not items or (client is None and self.cores == 1):
            return (_run(function, self.shared, 1, item) for item in items)

        shared, n_jobs = self.shared, self.cores
        share = max(1, self.cores // len(items))
        if client is not None:
            if self._on_cluster is None:
                # As a task's result, not scattered: the scheduler can make it again if the
                # worker that holds it dies, and each worker fetches it once.
                self._on_cluster = client.submit(_Parcel(shared), pure=False)
            shared, n_jobs, share = self._on_cluster, -1, 1
        parallel = joblib.Parallel(
            n_jobs,
            return_as="generator" if self.verbose and _streams() else "list",
            **({"backend": "threading"} if self._nested else {"prefer": "threads"}),
        )
        results: Iterable[R] = parallel(
            joblib.delayed(_run)(function, shared, share, item) for item in items
        )
        return results


class _Parcel:
    """Carries a value to a Dask worker without Dask looking inside it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def _run(function: Callable[[Workers[S], I], R], shared: S, cores: int, item: I) -> R:
    workers = Workers(shared, cores)
    workers._nested = True
    return function(workers, item)


def _streams() -> bool:
    return bool(get_active_backend()[0].supports_return_generator)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries already loaded)

    return ThreadpoolController()


def _one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS would oversubscribe the cores, and its sums depend on its number of threads."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def _with_progress(results: Iterable[R], total: int, doing: str) -> Iterator[R]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(results, doing, total, console=console, transient=True)
    else:
        console.print(f"{doing}: {total} tasks", markup=False, highlight=False)
        yield from results
