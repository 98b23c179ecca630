"""Type aliases for the arrays that this plugin passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Matrix: TypeAlias = Any
"""A 2-D float array or a SciPy CSR matrix. SciPy ships no types."""

Tensor: TypeAlias = Any
"""A value in an ONNX graph, as `csframe.export` passes it to a model's `graph` method."""
