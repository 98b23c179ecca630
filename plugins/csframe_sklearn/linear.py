"""Logistic regression, and ridge regression for a regression task, on standardised features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.protocols import State, Task, amount, check_settings
from csframe_sklearn.design import Design
from csframe_sklearn.shared import fitting


class Logistic:
    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("logistic", settings, {"C", "fit_intercept", "max_iter", "solver", "tol"})
        self.settings = {"C": 1.0, "max_iter": 2000} | settings
        amount("C", self.settings["C"], zero=False, infinite=True)

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [{"C": C} for C in (1.0, 0.1, 0.01, 10.0)]

    def fit(self, task: Task) -> "Linear":
        from sklearn.linear_model import LogisticRegression, Ridge

        if task.kind == "regression":
            intercept = self.settings.get("fit_intercept", True)
            learner = Ridge(1 / self.settings["C"], fit_intercept=intercept)
        else:
            settings = dict(self.settings)
            if hasattr(LogisticRegression(), "alpha"):  # scikit-learn 1.10 deprecates C for it
                settings["alpha"] = 1 / settings.pop("C")
            learner = LogisticRegression(**settings, random_state=task.seed)
        design = Design.of(task.data, "standard")
        with fitting(task, "logistic"):
            learner.fit(design(task.X), task.y, sample_weight=task.weights)
        slopes = learner.coef_.T if task.kind == "multiclass" else np.ravel(learner.coef_)
        return Linear(design, np.ascontiguousarray(slopes), np.ravel(learner.intercept_))

    def restore(self, state: State) -> "Linear":
        return Linear(Design(**state["design"]), state["slopes"], state["intercept"])


@dataclass(frozen=True)
class Linear:
    design: Design
    slopes: Any
    intercept: Any

    def predict(self, X: Any) -> Any:
        return self.design(X) @ self.slopes + self.intercept

    def state(self) -> State:
        return {"design": vars(self.design), "slopes": self.slopes, "intercept": self.intercept}
