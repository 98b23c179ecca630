"""Logistic regression, and ridge regression for a regression task, on standardised features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.protocols import State, Task, amount, check_settings
from csframe_sklearn import graphs
from csframe_sklearn.arrays import Floats, Ints, Matrix, Tensor
from csframe_sklearn.design import Design
from csframe_sklearn.dual import fit_softmax

_MAX_DUAL_PASSES = 200
_MAX_DUAL_C = 1e3
_WORK_PER_FEATURE = 7.0  # in nanoseconds, most of them for the design matrix


class Logistic:
    """An L2-regularised linear model. It is `wide`: it reads sparse text terms itself."""

    wide = True
    monotone = True
    shortlist = ({"C": 0.1}, {"C": 10.0})

    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("logistic", settings, {"C", "fit_intercept", "max_iter", "solver", "tol"})
        self.settings = {"C": 1.0, "max_iter": 2000} | settings
        amount("C", self.settings["C"], zero=False, infinite=True)

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [{"C": C} for C in (1.0, 0.1, 0.01, 10.0)]

    def fit(self, task: Task) -> "Linear":
        design = Design.of(task.data, "standard")
        X, used = design(task.X), None
        n_columns = X.shape[1]
        if design.n_terms:  # the rows of a pair of classes have few of the terms
            used = np.flatnonzero(X.getnnz(axis=0) + (np.arange(X.shape[1]) == 0)).astype(np.int32)
            X = X[:, used]
        plain = self.settings.keys() == {"C", "max_iter"} and self.settings["C"] <= _MAX_DUAL_C
        dual = design.n_terms and plain and task.kind != "regression"
        if task.monotone:
            signs = np.zeros(n_columns)
            for feature, sign in task.monotone.items():
                signs[feature - np.searchsorted(design.categorical, feature)] = sign
            slopes, intercept = self._bounded(task, X, signs if used is None else signs[used])
        else:
            slopes, intercept = self._dual(task, X) if dual else self._primal(task, X)
        return Linear(design, np.ascontiguousarray(slopes), np.ravel(intercept), used)

    def _primal(self, task: Task, X: Matrix) -> tuple[Floats, Floats]:
        """The slopes and intercepts, by scikit-learn's solvers."""
        from sklearn.linear_model import LogisticRegression, Ridge

        from csframe_sklearn.shared import fitting

        if task.kind == "regression":
            intercept = self.settings.get("fit_intercept", True)
            learner = Ridge(1 / self.settings["C"], fit_intercept=intercept)
        else:
            settings = dict(self.settings)
            if hasattr(LogisticRegression(), "alpha"):  # scikit-learn 1.10 deprecates C for it
                settings["alpha"] = 1 / settings.pop("C")
            learner = LogisticRegression(**settings, random_state=task.seed)
        with fitting(task, "logistic"):
            learner.fit(X, task.y, sample_weight=task.weights)
        slopes = learner.coef_.T if task.kind == "multiclass" else np.ravel(learner.coef_)
        return slopes, learner.intercept_

    def _dual(self, task: Task, X: Matrix) -> tuple[Floats, Floats]:
        """The same by dual coordinate ascent, which is far quicker on text."""
        binary, passes = (
            task.kind == "binary",
            min(int(self.settings["max_iter"]), _MAX_DUAL_PASSES),
        )
        # The difference of two columns of slopes bears half the penalty that one column would.
        costs = np.asarray(task.weights, float) * self.settings["C"] / (1 + binary)
        slopes, intercept = fit_softmax(X, task.y, costs, task.n_classes, task.seed, passes)
        return (np.diff(slopes)[:, 0], np.diff(intercept)) if binary else (slopes, intercept)

    def _bounded(self, task: Task, X: Matrix, signs: Floats) -> tuple[Floats, Floats]:
        """A binary fit whose slopes have the given `signs`, where those are not 0, by L-BFGS-B."""
        from scipy.optimize import Bounds, minimize
        from scipy.special import expit

        penalty, weights = 1 / (self.settings["C"] * len(task.y)), task.weights / len(task.y)

        def loss(theta: Floats) -> tuple[float, Floats]:
            slopes, scores = theta[:-1], X @ theta[:-1] + theta[-1]
            errors = weights * (expit(scores) - task.y)
            log_loss = weights @ (np.logaddexp(0, scores) - task.y * scores)
            gradient = np.append(X.T @ errors + penalty * slopes, errors.sum())
            return log_loss + penalty * (slopes @ slopes) / 2, gradient

        free = np.inf if self.settings.get("fit_intercept", True) else 0.0
        lower = np.append(np.where(signs > 0, 0.0, -np.inf), -free)
        upper = np.append(np.where(signs < 0, 0.0, np.inf), free)
        options = {"maxiter": self.settings["max_iter"], "gtol": self.settings.get("tol", 1e-4)}
        start, bounds = np.zeros(len(lower)), Bounds(lower, upper)
        theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        return theta[:-1], theta[-1:]

    def restore(self, state: State) -> "Linear":
        fields: State = state | {"design": Design(**state["design"])}
        return Linear(**fields)


@dataclass(frozen=True)
class Linear:
    """A fitted linear model. With text, only the `used` columns of the design have slopes."""

    design: Design
    slopes: Floats
    intercept: Floats
    used: Ints | None = None

    def predict(self, X: Matrix) -> Floats:
        X = self.design(X)
        return np.asarray(
            (X if self.used is None else X[:, self.used]) @ self.slopes + self.intercept
        )

    @property
    def work(self) -> float:
        return _WORK_PER_FEATURE * len(self.slopes)

    def graph(self, X: Tensor) -> Tensor:
        return graphs.linear(self.design, self.slopes, self.intercept, X)

    def state(self) -> State:
        return vars(self) | {"design": vars(self.design)}
