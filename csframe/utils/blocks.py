"""Apply a fitted model to many rows, a block at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from csframe.core.jit import Floats
from csframe.utils.cores import cores_for, one_blas_thread

R = TypeVar("R")

_FEW_ROWS = 256  # not worth starting a thread for
_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**20


def over_blocks(function: Callable[[slice], R], n_rows: int, width: int, n_jobs: Any) -> list[R]:
    """`function` of each block of rows, in threads. A row takes `width` cells of memory.

    The blocks do not depend on `n_jobs`, so neither does any rounding within them.
    """
    if n_rows <= _FEW_ROWS:
        return [function(slice(0, n_rows))]
    step = min(max(_BLOCK_CELLS // max(1, width), 64), _BLOCK_ROWS)
    count = 2 * -(-n_rows // (2 * step))
    blocks = [slice(n_rows * k // count, n_rows * (k + 1) // count) for k in range(count)]
    with one_blas_thread(), ThreadPoolExecutor(cores_for(n_jobs)) as pool:
        return list(pool.map(function, blocks))


def in_blocks(function: Callable[[slice], Floats], n_rows: int, width: int, n_jobs: Any) -> Floats:
    """The same for a function that gives an array, with the results stacked."""
    return np.concatenate(over_blocks(function, n_rows, width, n_jobs))
