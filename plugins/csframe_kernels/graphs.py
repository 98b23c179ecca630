"""The blend's preprocessing, written as ONNX operations for `csframe.export`."""

import numpy as np

from csframe.protocols import Space
from csframe_kernels.arrays import Tensor


def table(space: Space, X: Tensor) -> Tensor:
    """The ONNX form of `Space.table`: scaled numbers, then indicator columns."""
    parts = []
    if len(space.numbers):
        centred = (X.columns(space.numbers).filled(space.center) - space.center) / space.spread / 2
        size = centred.op("Abs").op("Min", Space.FARTHEST / 2)
        parts.append(2 * centred.op("Sign") * (size + (size * size + 1).op("Sqrt")).op("Log"))
    if len(space.with_gaps):
        parts.append(X.columns(space.numbers[space.with_gaps]).op("IsNaN").cast(float))
    for at, levels in space.categories:
        indicators = X.columns([at]).op("Equal", np.arange(levels, dtype=float))
        parts.append(indicators.cast(float) * 2**0.5)
    return parts[0].beside(parts[1:])
