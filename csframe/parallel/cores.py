"""How many cores there are to use, and who may use them."""

from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from csframe.checks.errors import InputError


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


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries already loaded)

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS would oversubscribe the cores, and its sums depend on its number of threads."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
