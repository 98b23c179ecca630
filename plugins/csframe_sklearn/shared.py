"""What this plugin's backends have in common.

SciPy and scikit-learn are imported only where needed, so that predicting starts quickly.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from csframe import InputError
from csframe.protocols import Task
from csframe_sklearn.arrays import Floats, Matrix

_MAX_DENSE_CELLS = 500_000_000


@cache
def _pools() -> Any:
    import sklearn.ensemble  # noqa: F401  (loads the OpenMP library that is to be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def fitting(task: Task, what: str) -> Iterator[None]:
    """Limit OpenMP to the task's threads, and turn scikit-learn's errors into `InputError`."""
    try:
        with _pools().limit(limits=task.threads):
            yield
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{what} could not be fitted: {error}") from None


def densified(X: Matrix, what: str) -> Matrix:
    """X as a dense array, unless that is too large. `what` names the learner in the error."""
    if not hasattr(X, "toarray"):
        return X
    if X.shape[0] * X.shape[1] > _MAX_DENSE_CELLS:
        raise InputError(
            f"{what} needs dense rows, and {X.shape[0]:,} x {X.shape[1]:,} is too large for that;"
            " use the backend 'lightgbm' or 'logistic'"
        )
    return X.toarray()


def log_scores(shares: Floats, floor: float) -> Floats:
    """A backend's scores from class probabilities, which `floor` keeps finite."""
    logs: Floats = np.log(shares + floor)
    return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
