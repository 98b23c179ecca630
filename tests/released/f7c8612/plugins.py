"""A plugin of each protocol, as it could be written against this release. Never change it."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

import csframe
from csframe.protocols import Appraisal, Task, amount, dense

CSFRAME_PROTOCOL = 1


@csframe.hookimpl
def register_backends(register):
    register("old-ridge", Ridge)


@csframe.hookimpl
def register_estimators(register):
    register("old-softmax", Softmax)


@csframe.hookimpl
def register_labeling_costs(register):
    register("old-by-size", BySize)


@csframe.hookimpl
def register_rules(register):
    register("old-doubt", Doubt)


@csframe.hookimpl
def register_methods(register):
    register("old-threshold", Threshold)


def padded(X):
    return np.column_stack([np.nan_to_num(dense(X)), np.ones(X.shape[0])])


class Linear:
    def __init__(self, slopes):
        self.slopes = slopes

    def predict(self, X):
        return padded(X) @ self.slopes

    def predict_proba(self, X):
        odds = np.exp(self.predict(X))
        return odds / odds.sum(axis=1, keepdims=True)

    def state(self):
        return {"slopes": self.slopes}


class Ridge:
    def __init__(self, penalty=1.0):
        self.penalty = amount("penalty", penalty)

    def candidates(self, kind):
        return [{"penalty": 1.0}, {"penalty": 30.0}]

    def fit(self, task):
        X = task.data.share("padded", lambda: padded(task.data.X))[task.rows]
        target = task.y
        if task.kind != "regression":
            target = 4 * np.eye(task.n_classes)[task.y] - 2
            target = target[:, 1] if task.kind == "binary" else target
        weighted = X.T * task.weights
        system = weighted @ X + self.penalty * np.eye(X.shape[1])
        return Linear(np.linalg.solve(system, weighted @ target))

    def restore(self, state):
        return Linear(state["slopes"])


class Softmax:
    def fit(self, task):
        plain = Task("multiclass", task.data, task.rows, task.y, task.weights, task.n_classes)
        return Ridge().fit(plain)

    def restore(self, state):
        return Linear(state["slopes"])


class BySize:
    adaptive = True

    def prices(self, market):
        size = np.abs(np.nan_to_num(market.data.X)).mean(axis=1)
        return 1 + size * market.probabilities().max(axis=1) + market.paid.sum() / 100


class Doubt:
    stops = True

    def appraise(self, situation):
        chances = situation.model.predict_proba(situation.data.X[situation.candidates])
        risk = (chances[:, None] @ situation.matrices(situation.candidates))[:, 0].min(axis=1)
        return Appraisal(risk / situation.prices, gains=risk / len(situation.labeled))


class Threshold(ClassifierMixin, BaseEstimator):
    def __init__(self, cost_matrix=None, backend=None, random_state=None, n_jobs=None, verbose=0):
        self.cost_matrix, self.backend, self.random_state = cost_matrix, backend, random_state
        self.n_jobs, self.verbose = n_jobs, verbose

    def fit(self, X, y, costs=None, sample_weight=None):
        self.model_ = LogisticRegression(max_iter=500).fit(np.asarray(X), y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        costs = 1 - np.eye(len(self.classes_)) if self.cost_matrix is None else self.cost_matrix
        expected = self.model_.predict_proba(np.asarray(X)) @ np.asarray(costs)
        return self.classes_[expected.argmin(axis=1)]
