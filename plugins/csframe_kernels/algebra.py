"""The kernels and other formulas that the models of this plugin share."""

import numpy as np

from csframe.core import row_blocks, squared_distances
from csframe.protocols import Task
from csframe_kernels.arrays import Floats, Ints, Matrix

MAX_BLOCK_CELLS = 2**22


def rbf(A: Matrix, B: Matrix, width: float = 2.0) -> Floats:
    """The Gaussian kernel exp(-squared distance / width) between the rows of A and of B."""
    similarity = squared_distances(A, B)
    similarity /= -width
    return np.exp(similarity, out=similarity)


def mixed_kernel(A: list[Matrix], B: list[Matrix], mix: Floats) -> Floats:
    """The mean of the Gaussian kernels of each part of the features, weighted by `mix`."""
    first, *rest = (
        float(share) * rbf(a, b) for a, b, share in zip(A, B, mix, strict=True) if share
    )
    return sum(rest, first)


def classes(task: Task) -> Ints:
    """The class numbers of an estimator's task, which is never a regression."""
    return np.asarray(task.y, np.int64)


def targets(y: Ints, n_classes: int) -> Floats:
    """The regression targets for the classes `y`: one-hot rows, centred to sum to zero."""
    return np.eye(n_classes)[y] - 1 / n_classes


def log_softmax(scores: Floats) -> Floats:
    """Row-wise log-probabilities. SciPy has this too, but predicting need not load SciPy."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def blocks(n_rows: int, width: int) -> list[slice]:
    """Slices of the rows, each small enough to hold `width` numbers a row in memory."""
    return row_blocks(n_rows, MAX_BLOCK_CELLS // max(1, width))
