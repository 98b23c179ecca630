"""A support vector machine with the perceptron kernel -||x - x'||, on features in [-1, 1].

That kernel has no width to tune, so C is the only setting that matters.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from csframe import InputError
from csframe.core import squared_distances
from csframe.protocols import State, Task, amount, check_settings, dense
from csframe_sklearn import graphs
from csframe_sklearn.design import Design
from csframe_sklearn.shared import fitting

_MOST_ROWS = 20_000  # in one kernel matrix, which then takes 3.2 GB
_MOST_SHARED_ROWS = 8_000
_BLOCK_CELLS = 2**22
_CACHED_ROWS = 128  # whose kernel stays in the processor's cache from one pass to the next
_STEEPNESS = 4.0  # log-odds at the edge of the margin


class SVM:
    comfortable_rows = 5_000

    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("svm", settings, {"C", "max_iter", "tol"})
        self.settings = {"C": 1.0} | settings
        amount("C", self.settings["C"], zero=False)

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [{"C": C} for C in (2.0, 0.5, 8.0, 2.0**-3, 2.0**-5, 2.0**-7)]

    def fit(self, task: Task) -> "Machine":
        design = Design.of(task.data, "range")
        X = design(task.X)
        if task.kind == "multiclass":
            pairs = combinations(range(task.n_classes), 2)
            parts = [(np.flatnonzero((task.y == i) | (task.y == j)), task.y) for i, j in pairs]
        else:
            parts = [(np.arange(len(task.y)), task.y)]

        solve = self._least_squares if task.kind == "regression" else self._hinge
        machines, supports = [], []
        for at, y in parts:
            if time.time() > task.deadline:
                raise TimeoutError("the SVM's pairs of classes ran out of time")
            gram, weights = _gram(task, design, X, at), task.weights[at]
            with fitting(task, "the SVM"):
                support, dual, intercept = solve(gram, y[at], weights)
            machines.append((dual, intercept))
            supports.append(at[support])

        used, place = np.unique(np.concatenate(supports), return_inverse=True)
        duals, intercepts = zip(*machines, strict=True)
        return Machine(
            design,
            X[used],
            np.concatenate(duals),
            place,
            np.cumsum([0, *map(len, supports)]),
            np.array(intercepts),
            task.n_classes,
        )

    def _hinge(self, gram: Any, y: Any, weights: Any) -> tuple[Any, Any, float]:
        from sklearn.svm import SVC

        machine = SVC(kernel="precomputed", **self.settings).fit(gram, y, sample_weight=weights)
        return machine.support_, machine.dual_coef_[0], machine.intercept_[0]

    def _least_squares(self, gram: Any, y: Any, weights: Any) -> tuple[Any, Any, float]:
        """SVR would estimate a cost's median, and a decision needs its mean."""
        # The kernel is definite only on duals that sum to zero, which the last row demands.
        system = np.pad(gram, (0, 1), constant_values=1.0)
        rows = np.arange(len(y))
        system[rows, rows] += 1 / (self.settings["C"] * weights)
        system[-1, -1] = 0.0
        solution = np.linalg.solve(system, np.append(y, 0.0))
        return rows, solution[:-1], solution[-1]

    def restore(self, state: State) -> "Machine":
        fields: State = state | {"design": Design(**state["design"])}
        return Machine(**fields)


@dataclass(frozen=True)
class Machine:
    """One machine, or one for each pair of classes, over shared support `vectors`.

    Machine m weights the vectors `places[s]` by `duals[s]`, for s from `starts[m]` to the next.
    """

    design: Design
    vectors: Any
    duals: Any
    places: Any
    starts: Any
    intercepts: Any
    n_classes: int

    def predict(self, X: Any) -> Any:
        weights = self._weights()
        step = max(1, _BLOCK_CELLS // max(1, *weights.shape))
        blocks = (self.design(rows) for rows in _blocks(X, step))
        if isinstance(self.vectors, np.ndarray):
            blocks = (rows for block in blocks for rows in _blocks(block, _CACHED_ROWS))
        margins = np.hstack([weights @ _kernel(self.vectors, block) for block in blocks]).T
        margins += self.intercepts
        return margins[:, 0] if self.n_classes == 2 else self._couple(margins)

    def graph(self, X: Any) -> Any:
        weights = dense(self._weights())
        margins = graphs.margins(self.design, dense(self.vectors), weights, X) + self.intercepts
        two = self.n_classes == 2
        return margins if two else graphs.coupled(_STEEPNESS * margins, self.n_classes)

    def _weights(self) -> Any:
        shape = (len(self.intercepts), self.vectors.shape[0])
        if shape[0] == 1:  # one machine uses every vector
            return np.bincount(self.places, self.duals, shape[1]).reshape(shape)
        from scipy import sparse

        weights = sparse.csr_matrix((self.duals, self.places, self.starts), shape)
        weights.check_format()
        return weights

    def _couple(self, margins: Any) -> Any:
        """Log-probabilities from the pairs: 1/p_i is the sum over j of the odds of j against i."""
        from scipy.special import logsumexp

        odds = np.zeros((len(margins), self.n_classes, self.n_classes))
        first, second = np.triu_indices(self.n_classes, 1)
        odds[:, first, second], odds[:, second, first] = margins, -margins
        return -logsumexp(_STEEPNESS * odds, axis=2)

    def state(self) -> State:
        return vars(self) | {"design": vars(self.design)}


def _blocks(X: Any, step: int) -> Iterator[Any]:
    return (X[at : at + step] for at in range(0, max(1, X.shape[0]), step))


def _gram(task: Task, design: Design, X: Any, at: Any) -> Any:
    """The kernel among some of a task's rows, cut from that of all rows if there are few."""
    if task.data.X.shape[0] <= _MOST_SHARED_ROWS and len(at) <= _MOST_ROWS:
        whole = task.data.share("perceptron kernel", lambda: _kernel(*[design(task.data.X)] * 2))
        return whole[np.ix_(task.rows[at], task.rows[at])]
    if len(at) > _MOST_ROWS:
        raise InputError(
            f"the backend 'svm' takes at most {_MOST_ROWS:,} rows in one problem, and this has"
            f" {len(at):,}; use a sample, or the backend 'lightgbm'"
        )
    return _kernel(X[at], X[at])


def _kernel(A: Any, B: Any) -> Any:
    if A.shape[1] != B.shape[1]:
        raise ValueError(f"the machine reads {A.shape[1]} features, and X has {B.shape[1]}")
    if isinstance(A, np.ndarray) != isinstance(B, np.ndarray):
        from scipy import sparse

        A, B = sparse.csr_matrix(A), sparse.csr_matrix(B)
    kernel = squared_distances(A, B)
    np.maximum(kernel, 1e-9, out=kernel)  # the root would magnify rounding errors about zero
    return np.negative(np.sqrt(kernel, out=kernel), out=kernel)
