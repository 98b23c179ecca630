"""How every kernel is compiled, and the array types that kernels speak."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` with numba on first use: serial, cached, and free of the GIL.

    Callers spread kernels over threads themselves, since numba's own parallel layers die in a
    forked child or under Python threads. A kernel may call only kernels of its own file: the
    cache does not notice a change in another.
    """
    try:
        return cast(F, numba.njit(function, nogil=True, cache=True))
    except RuntimeError:  # no folder for the cache can be written
        return cast(F, numba.njit(function, nogil=True))
