"""What the blend computes on a table, as parts of an ONNX graph. X is a graph's tensor."""

from typing import Any

import numpy as np

from csframe.protocols import Space


def table(space: Space, X: Any) -> Any:
    """As `Space.table`."""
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
