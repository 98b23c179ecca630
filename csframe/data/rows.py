"""Arguments that have one entry for each row."""

from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.utils.errors import InputError


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), not {weights.shape}")
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        row = bad.argmax()
        raise InputError(f"sample_weight[{row}] is {weights[row]}; it must be finite and 0 or more")
    if not weights.any():
        raise InputError("every sample weight is zero; at least one must be above it")
    return weights


def same_length(**counts: int) -> None:
    if len(set(counts.values())) > 1:
        sizes = " and ".join(f"{name} has {count:,}" for name, count in counts.items())
        raise InputError(f"inconsistent numbers of samples: {sizes} rows")


class Rows:
    """The user's own X, for a backend that reads it as it is. It slices as a matrix does."""

    def __init__(self, native: Any, n_rows: int) -> None:
        self.native = native
        self.shape = n_rows, 1

    def __getitem__(self, rows: Any) -> "Rows":
        from sklearn.utils import _safe_indexing  # public, for all its name

        positions = np.arange(self.shape[0])[rows]
        return Rows(_safe_indexing(self.native, positions), len(positions))
