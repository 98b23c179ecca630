"""The cost algebra: arrays in, arrays out, on NumPy and numba alone.

`shift`, `decompose` and `kernel` are public. The modules beneath them trust their arguments,
and are for csframe's own use.
"""

from csframe.core.jit import kernel
from csframe.core.transform import decompose, shift

__all__ = ["decompose", "kernel", "shift"]
