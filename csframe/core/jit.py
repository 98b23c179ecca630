"""How every kernel is compiled, and the array types that kernels speak."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

_allowance = 60_000  # steps that this process may yet interpret: about a third of a second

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


def for_steps(compiled: F, steps: int) -> F:
    """A kernel, or the same code interpreted if `steps` turns of its inner loop are over sooner.

    Loading the first kernel takes half a second, and compiling one takes several. A process that
    decides a few rows and ends is better off without. One that goes on soon gets the kernel.
    """
    global _allowance
    if steps > _allowance or getattr(compiled, "overloads", True):
        return compiled
    _allowance -= steps
    return cast(F, _interpreted(compiled))


@cache
def _interpreted(compiled: Any) -> Any:
    function = compiled.py_func
    called = (name for name in function.__code__.co_names if name in function.__globals__)
    names = {name: function.__globals__[name] for name in called}
    plain = {name: _interpreted(one) for name, one in names.items() if hasattr(one, "py_func")}
    return FunctionType(function.__code__, function.__globals__ | plain)
