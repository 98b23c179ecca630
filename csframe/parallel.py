"""Spread tasks that share one large input over threads, or over the caller's joblib backend."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral
from typing import Any, Generic, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from csframe.core.jit import Floats
from csframe.errors import InputError

S = TypeVar("S")
I = TypeVar("I")  # noqa: E741
R = TypeVar("R")

_FEW_ROWS = 256  # not worth starting a thread for
_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**20

_thread = threading.local()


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
        with nullcontext() if _inside_task() else _one_blas_thread():
            results = self._results(function, items)
            if self.verbose and doing and len(items) > 1:
                results = _with_progress(results, len(items), doing)
            return list(results)

    def _results(self, function: Callable[..., R], items: Sequence[I]) -> Iterable[R]:
        client = None if _inside_task() else getattr(get_active_backend()[0], "client", None)
        if not items or (client is None and self.cores == 1):
            return (_run(function, self.shared, 1, item) for item in items)

        shared, n_jobs = self.shared, self.cores
        share = max(1, self.cores // len(items))
        if client is not None:
            if self._on_cluster is None:
                self._on_cluster = _send(client, shared)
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


def _send(client: Any, value: Any) -> list[Any]:
    """A future of `value`, then others that keep a worker's copy in place for as long as they live.

    It is a task's result, not scattered, so the scheduler can make it again if its worker dies.
    Dask drops a copy that no task waits for, so one task for each worker waits and never runs.
    """
    parcel = client.submit(_Parcel(value), pure=False)
    holds = [parcel] * len(client.nthreads())
    return [parcel, *client.map(id, holds, pure=False, resources={"csframe-hold": 1})]


class _Parcel:
    """Carries a value to a Dask worker without Dask looking inside it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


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


def in_blocks(function: Callable[[slice], Floats], n_rows: int, width: int, n_jobs: Any) -> Floats:
    """Stack `function` over blocks of rows, in threads. A row takes `width` cells of memory.

    The blocks do not depend on `n_jobs`, so neither does any rounding within them.
    """
    step = min(max(_BLOCK_CELLS // max(1, width), 64), _BLOCK_ROWS)
    if n_rows <= _FEW_ROWS:
        return function(slice(0, n_rows))
    count = 2 * -(-n_rows // (2 * step))
    blocks = [slice(n_rows * k // count, n_rows * (k + 1) // count) for k in range(count)]
    with ThreadPoolExecutor(cores_for(n_jobs)) as pool:
        return np.concatenate(list(pool.map(function, blocks)))
