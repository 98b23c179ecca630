"""The kernels and other formulas that the models of this plugin share."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from csframe.core import row_blocks, squared_distances
from csframe.protocols import Task
from csframe_kernels.arrays import Floats, Ints, Matrix

MAX_BLOCK_CELLS = 2**22


def rbf(A: Matrix, B: Matrix, width: float = 2.0) -> Floats:
    """The Gaussian kernel exp(-squared distance / width) between the rows of A and of B."""
    return gaussian(squared_distances(A, B), width)


def gaussian(distances: Floats, width: float = 2.0) -> Floats:
    """Turn squared distances into the Gaussian kernel, in place."""
    distances /= -width
    return np.exp(distances, out=distances)


def mixed_kernel(distances: Iterable[Floats], mix: Floats) -> Floats:
    """The mean of the Gaussian kernels of each part's squared `distances`, weighted by `mix`."""
    first, *rest = (float(share) * gaussian(own) for own, share in zip(distances, mix, strict=True))
    return sum(rest, first)


def targets_of(task: Task) -> Floats:
    """The (n, K) class probabilities to fit: the task's soft labels, or its classes one-hot."""
    if task.targets is not None:
        return task.targets
    return np.eye(task.n_classes)[np.asarray(task.y, np.int64)]


def subtask(task: Task, at: Ints | slice) -> Task:
    """The task with only the labels at those positions."""
    targets = None if task.targets is None else task.targets[at]
    return replace(
        task, rows=task.rows[at], y=task.y[at], weights=task.weights[at], targets=targets
    )


def extends(task: Task, earlier: Task) -> bool:
    """Whether `task` begins with exactly the labels of `earlier`."""
    start = subtask(task, slice(len(earlier.rows)))
    return (
        (earlier.data, earlier.seed) == (task.data, task.seed)
        and np.array_equal(earlier.rows, start.rows)
        and np.array_equal(earlier.weights, start.weights)
        and np.array_equal(targets_of(earlier), targets_of(start))
    )


def centred(targets: Floats) -> Floats:
    """Class probabilities as regression targets, which sum to zero in each row."""
    return targets - 1 / int(targets.shape[1])


def softmax(scores: Floats) -> Floats:
    return np.exp(log_softmax(scores))


def log_softmax(scores: Floats) -> Floats:
    """Row-wise log-probabilities. SciPy has this too, but predicting need not load SciPy."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def blocks(n_rows: int, width: int) -> list[slice]:
    """Slices of the rows, each small enough to hold `width` numbers a row in memory."""
    return row_blocks(n_rows, MAX_BLOCK_CELLS // max(1, width))
