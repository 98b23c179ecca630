"""Regressions of outcomes: cost columns, such as a gift's size, that are unknown when deciding.

Costs are linear in an outcome, so the Bayes rule needs only its expected value, given the row and
its class.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs.table import CostTable
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols import Data, Model, Task
from csframe.utils.folds import Fold
from csframe.utils.workers import Workers

_BACKENDS = (
    ("lightgbm", {"num_leaves": 8, "learning_rate": 0.05, "colsample_bytree": 0.7}),
    ("logistic", {"C": 0.01}),
)
_MIN_REGRESSION_ROWS = 30  # with fewer, the estimate is their mean
_MIN_STACKING_WEIGHT = 0.02


@dataclass(frozen=True)
class Regressor:
    """A model of a standardised outcome, or of its logarithm if `logged`, clipped to `bounds`."""

    model: Model
    center: float
    scale: float
    logged: bool
    bounds: list[float]

    def predict(self, X: Matrix) -> Floats:
        low, high = self.bounds
        values: Floats = np.clip(self.center + self.scale * self.model.predict(X), low, high)
        return np.exp(values) if self.logged else values


@dataclass(frozen=True)
class Outcome:
    """The expected value of `column` in the class `actual`: a weighted sum of regressors."""

    column: str
    actual: int
    constant: float
    weights: list[float]
    regressors: list[Regressor]

    def predict(self, X: Matrix) -> Floats:
        parts = (w * one.predict(X) for w, one in zip(self.weights, self.regressors, strict=True))
        return sum(parts, np.full(X.shape[0], self.constant))


def estimates(outcomes: list[Outcome], X: Matrix) -> dict[tuple[str, int], Floats]:
    """Each outcome's expected value for the rows of X, keyed as `CostTable.matrices` needs."""
    return {(outcome.column, outcome.actual): outcome.predict(X) for outcome in outcomes}


def fit_outcomes(
    workers: Workers[Data],
    costs: CostTable,
    values: dict[str, Floats],
    y: Ints,
    weights: Floats,
    splits: list[Fold],
    seed: int,
) -> tuple[list[Outcome], dict[tuple[str, int], Floats]]:
    """A model for each outcome under each class whose costs use it, and out-of-fold estimates."""
    outcomes, held_out = [], {}
    for column, actual in costs.unknowns:
        rows = np.flatnonzero((y == actual) & (weights > 0))
        task = Task(
            "regression", workers.shared, rows, values[column][rows], weights[rows], 2, seed
        )
        outcome, held_out[column, actual] = _stack_by_least_squares(
            workers, task, splits, column, actual
        )
        outcomes.append(outcome)
    return outcomes, held_out


def _stack_by_least_squares(
    workers: Workers[Data], task: Task, splits: list[Fold], column: str, actual: int
) -> tuple[Outcome, Floats]:
    """Stack several regressors and the mean, by non-negative least squares on out-of-fold rows.

    The out-of-fold estimate for every row is returned too.
    """
    from scipy.optimize import nnls

    n_rows = task.data.X.shape[0]
    mean = float(np.average(task.y, weights=task.weights)) if len(task.y) else 0.0
    if len(task.y) < _MIN_REGRESSION_ROWS or np.ptp(task.y) == 0 or not splits:
        return Outcome(column, actual, mean, [], []), np.full(n_rows, mean)

    # Money is skewed, and its logarithm is easier to learn.
    kinds = list(product(_BACKENDS, (False, True) if task.y.min() > 0 else (False,)))
    fit = partial(_fit, task.rows, task.y, task.weights, task.seed)
    trials = list(product(kinds, [train for train, _ in splits]))
    fitted = iter(workers.map(fit, trials, "Estimating outcomes"))
    predictions = np.full((n_rows, len(kinds) + 1), mean)
    for at, (_, test) in product(range(len(kinds)), splits):
        predictions[test, at] = next(fitted).predict(task.data.X[test])

    root = np.sqrt(task.weights)
    shares = nnls(predictions[task.rows] * root[:, None], task.y * root)[0]
    shares[shares < _MIN_STACKING_WEIGHT] = 0.0
    constant = mean - float(
        np.average(predictions[task.rows, :-1] @ shares[:-1], weights=task.weights)
    )
    used = np.flatnonzero(shares[:-1])
    regressors = workers.map(fit, [(kinds[at], task.rows) for at in used], "Estimating outcomes")
    outcome = Outcome(column, actual, constant, shares[used].tolist(), regressors)
    return outcome, constant + predictions[:, :-1] @ shares[:-1]


def _fit(
    rows: Ints,
    values: Floats,
    weights: Floats,
    seed: int,
    workers: Workers[Data],
    trial: tuple[tuple[tuple[str, object], bool], Ints],
) -> Regressor:
    (backend, logged), train = trial
    target = np.log(values) if logged else values
    center, scale, own = float(target.mean()), float(target.std()), np.isin(rows, train)
    y = (target[own] - center) / scale
    task = Task("regression", workers.shared, rows[own], y, weights[own], 2, seed, workers.cores)
    bounds = [float(target.min()), float(target.max())]
    return Regressor(GuardedBackend.of(*backend).fit(task), center, scale, logged, bounds)
