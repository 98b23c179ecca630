"""How kernels (functions compiled by numba) are made, and the array types they take."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

_steps_left = 60_000  # that this process may still interpret: about a third of a second in all

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile `function` with numba on first use: single-threaded, cached, and without the GIL.

    Callers run kernels in threads themselves, because numba's own parallel layers crash in a forked
    child or under Python threads. A kernel may call only kernels of its own file, because numba's
    cache does not notice a change in another.
    """
    try:
        return cast(F, numba.njit(function, nogil=True, cache=True))
    except RuntimeError:  # no folder for the cache can be written
        return cast(F, numba.njit(function, nogil=True))


def should_interpret(compiled: Callable[..., object], steps: int) -> bool:
    """Whether to do a small job in plain Python and NumPy, and leave its kernel unloaded.

    Loading the first kernel takes half a second, and compiling one takes several, which a process
    that decides a few rows and exits should not pay. `steps` is the number of turns of the
    kernel's inner loop. A yes spends them from a budget for the whole process, so a long-running
    one soon switches to the kernels.
    """
    global _steps_left
    if steps > _steps_left or getattr(compiled, "overloads", True):
        return False
    _steps_left -= steps
    return True


def for_steps(compiled: F, steps: int) -> F:
    """The kernel, or its Python source if `should_interpret`. It must call no other kernel."""
    return cast(F, vars(compiled)["py_func"]) if should_interpret(compiled, steps) else compiled
