"""The few formulas that the models share."""

from typing import Any

import numpy as np

from csframe.core import squared_distances

BLOCK_CELLS = 2**22


def rbf(A: Any, B: Any, width: float = 2.0) -> Any:
    """exp(-squared distance / width), between the rows of A and those of B."""
    similarity = squared_distances(A, B)
    similarity /= -width
    return np.exp(similarity, out=similarity)


def mixed_kernel(A: list[Any], B: list[Any], mix: Any) -> Any:
    """The mean of each part's kernel, weighted by `mix`."""
    return sum(float(share) * rbf(a, b) for a, b, share in zip(A, B, mix, strict=True) if share)


def targets(y: Any, n_classes: int) -> Any:
    """One-hot rows, centred."""
    return (y[:, None] == np.arange(n_classes)) - 1 / n_classes


def log_softmax(scores: Any) -> Any:
    """SciPy has this too, but predicting from a table need not load SciPy."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def blocks(n_rows: int, width: int) -> list[slice]:
    """Runs of rows, each small enough to hold `width` numbers for every row."""
    step = max(1, BLOCK_CELLS // max(1, width))
    return [slice(start, start + step) for start in range(0, max(1, n_rows), step)]
