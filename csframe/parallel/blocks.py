"""Apply a fitted model to many rows, a block at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.parallel.cores import cores_for

_FEW_ROWS = 256  # not worth starting a thread for

_BLOCK_ROWS = 4096

_BLOCK_CELLS = 2**20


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
