"""The cost algebra: arrays in, arrays out, on NumPy and numba alone.

The names here are public. The modules beneath them trust their arguments, and are for
csframe's own use.
"""

from csframe.core.blocks import row_blocks
from csframe.core.distances import squared_distances
from csframe.core.jit import kernel
from csframe.core.transform import decompose, shift

__all__ = ["decompose", "kernel", "row_blocks", "shift", "squared_distances"]
