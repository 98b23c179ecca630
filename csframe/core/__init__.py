"""Array functions for cost-sensitive learning, built on NumPy and numba alone.

The names exported here are public. The modules beneath are internal, and do not validate their
arguments.
"""

from csframe.core.blocks import row_blocks
from csframe.core.distances import squared_distances
from csframe.core.jit import kernel
from csframe.core.transform import decompose, shift

__all__ = ["decompose", "kernel", "row_blocks", "shift", "squared_distances"]
