"""Turn `n_jobs` into a number of cores, and keep BLAS from using more."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

from csframe.utils.errors import InputError

_lock = threading.Lock()
_holders = 0
_limited: dict[str, tuple[Any, int]] = {}  # each BLAS library, and the thread count to restore


@cache
def _cpu_count() -> int:
    import joblib

    return int(joblib.cpu_count())


def cores_for(n_jobs: object) -> int:
    """The number of cores that `n_jobs` asks for: -1 is all of them, and -2 all but one.

    None is also all, except inside another joblib run, which has already divided up the cores.
    """
    if n_jobs is None:
        return 1 if _nested() else _cpu_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, _cpu_count() + 1 + int(n_jobs))


def _nested() -> bool:
    """Whether this code is running inside a joblib worker."""
    joblib = sys.modules.get("joblib.parallel")
    return bool(joblib and joblib.get_active_backend()[0].nesting_level)


@cache
def _blas(with_scipy: bool) -> list[Any]:
    """The controllers of the BLAS libraries that are loaded.

    `with_scipy` only keys the cache: importing SciPy loads another BLAS.
    """
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside the block.

    Otherwise it would oversubscribe the cores, and its rounding would depend on their number. The
    limit is process-wide, so the first thread to enter sets it and the last to leave lifts it.
    """
    global _holders
    with _lock:
        _holders += 1
        for blas in _blas("scipy.linalg" in sys.modules):
            _limited.setdefault(blas.filepath, (blas, blas.num_threads))
            blas.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _limited and not _holders:
                blas, count = _limited.popitem()[1]
                blas.set_num_threads(count)
