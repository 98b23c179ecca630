"""Names for the types that this plugin handles."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

Matrix: TypeAlias = Any
"""A 2-D float array or a SciPy CSR matrix."""

Tensor: TypeAlias = Any
"""An array in an ONNX graph, as csframe passes it to a model's `graph`."""
