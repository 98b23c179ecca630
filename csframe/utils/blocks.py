"""Apply a function to many rows, one block of rows at a time, in threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from csframe.core.jit import Floats
from csframe.utils.cores import cores_for, one_blas_thread

R = TypeVar("R")

_MAX_UNTHREADED_ROWS = 256  # so few are not worth starting a thread for
_MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS = 64, 4096
_BLOCK_CELLS = 2**20


def over_blocks(
    function: Callable[[slice], R], n_rows: int, width: int, n_jobs: int | None
) -> list[R]:
    """Call `function` on each block of rows, in threads, and list the results in order.

    `width` is the cells of memory that one row needs. The blocks are of equal size and even in
    number, to balance the threads. They do not depend on `n_jobs`, so neither does any rounding
    within them.
    """
    if n_rows <= _MAX_UNTHREADED_ROWS:
        return [function(slice(0, n_rows))]
    step = min(max(_BLOCK_CELLS // max(1, width), _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
    count = 2 * -(-n_rows // (2 * step))
    blocks = [slice(n_rows * k // count, n_rows * (k + 1) // count) for k in range(count)]
    with one_blas_thread(), ThreadPoolExecutor(cores_for(n_jobs)) as pool:
        return list(pool.map(function, blocks))


def in_blocks(
    function: Callable[[slice], Floats], n_rows: int, width: int, n_jobs: int | None
) -> Floats:
    """`over_blocks` for a function that returns an array, with the results concatenated."""
    return np.concatenate(over_blocks(function, n_rows, width, n_jobs))
