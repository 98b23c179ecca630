"""The named and the random cost matrices, as arrays."""

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.utils.errors import InputError, unknown

_DEFAULT_RANGES = {
    "proportional": (0.0, 2000.0),
    "uniform": (1.0, 10.0),
    "inverse": (1.0, 10.0),
    "diagonal": (1.0, 10.0),
}


def named(name: str, size: int) -> Floats:
    """The array behind `CostMatrix.named`."""
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size))).astype(float)
    matrices = {"zero-one": np.sign(distance), "absolute": distance, "squared": distance**2}
    if name not in matrices:
        raise InputError(unknown("matrix", name, matrices))
    matrix: Floats = matrices[name]
    return matrix


def drawn(
    family: str, counts: Ints, low: float | None, high: float | None, rng: np.random.Generator
) -> Floats:
    """The array behind `CostMatrix.random`, for classes with these `counts` of rows."""
    if family not in _DEFAULT_RANGES:
        raise InputError(unknown("family", family, _DEFAULT_RANGES))
    low = _DEFAULT_RANGES[family][0] if low is None else low
    high = _DEFAULT_RANGES[family][1] if high is None else high
    if not 0 <= low <= high:
        raise InputError(f"need 0 <= low <= high, not low={low} and high={high}")
    matrix = rng.uniform(low, high, (len(counts), len(counts)))
    if family == "proportional":
        matrix *= counts / counts[:, None]
    elif family == "inverse":
        matrix *= counts.max() / counts[:, None]
    np.fill_diagonal(matrix, rng.uniform(0, low, len(counts)) if family == "diagonal" else 0)
    return matrix
