"""The expected value of an outcome, such as a gift's size, given the row and its class.

Costs are linear in an outcome, so that is all that the Bayes rule needs of it.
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
_FEWEST_ROWS = 30  # for anything but their mean
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Regressor:
    """A model of an outcome or of its logarithm, in units of `scale` about `center`."""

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
    """The `column`'s expected value for a row of the class `actual`: a weighted sum."""

    column: str
    actual: int
    constant: float
    weights: list[float]
    regressors: list[Regressor]

    def predict(self, X: Matrix) -> Floats:
        parts = (w * one.predict(X) for w, one in zip(self.weights, self.regressors, strict=True))
        return sum(parts, np.full(X.shape[0], self.constant))


def estimates(outcomes: list[Outcome], X: Matrix) -> dict[tuple[str, int], Floats]:
    """For `CostTable.matrices`."""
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
        outcome, held_out[column, actual] = _stack(workers, task, splits, column, actual)
        outcomes.append(outcome)
    return outcomes, held_out


def _stack(
    workers: Workers[Data], task: Task, splits: list[Fold], column: str, actual: int
) -> tuple[Outcome, Floats]:
    """Regressors and the plain mean, weighted by least squares on rows that they did not see."""
    from scipy.optimize import nnls

    n_rows = task.data.X.shape[0]
    mean = float(np.average(task.y, weights=task.weights)) if len(task.y) else 0.0
    if len(task.y) < _FEWEST_ROWS or np.ptp(task.y) == 0 or not splits:
        return Outcome(column, actual, mean, [], []), np.full(n_rows, mean)

    # Money is skewed, and its logarithm is easier to learn.
    kinds = list(product(_BACKENDS, (False, True) if task.y.min() > 0 else (False,)))
    fit = partial(_fit, task.rows, task.y, task.weights, task.seed)
    trials = list(product(kinds, [train for train, _ in splits]))
    fitted = iter(workers.map(fit, trials, "Estimating outcomes"))
    guesses = np.full((n_rows, len(kinds) + 1), mean)
    for at, (_, test) in product(range(len(kinds)), splits):
        guesses[test, at] = next(fitted).predict(task.data.X[test])

    root = np.sqrt(task.weights)
    shares = nnls(guesses[task.rows] * root[:, None], task.y * root)[0]
    shares[shares < _LEAST_SHARE] = 0.0
    constant = mean - float(np.average(guesses[task.rows, :-1] @ shares[:-1], weights=task.weights))
    used = np.flatnonzero(shares[:-1])
    regressors = workers.map(fit, [(kinds[at], task.rows) for at in used], "Estimating outcomes")
    outcome = Outcome(column, actual, constant, shares[used].tolist(), regressors)
    return outcome, constant + guesses[:, :-1] @ shares[:-1]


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
