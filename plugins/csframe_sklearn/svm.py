"""A support vector machine with the perceptron kernel -||x - x'||, on features in [-1, 1].

That kernel has no width to tune, so C is the only setting that matters.
"""

import time
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from csframe import InputError
from csframe.core import row_blocks, squared_distances
from csframe.protocols import State, Task, amount, check_settings, dense
from csframe_sklearn import graphs
from csframe_sklearn.arrays import Floats, Ints, Matrix, Tensor
from csframe_sklearn.design import Design
from csframe_sklearn.shared import fitting

_MAX_KERNEL_ROWS = 20_000  # in one kernel matrix, which then takes 3.2 GB
_MAX_SHARED_KERNEL_ROWS = 8_000
_MIN_SHARED_KERNEL_FEATURES = 100  # with fewer, a kernel is quicker to compute than to copy
_KERNEL_BLOCK_CELLS = 2**22
_CACHED_ROWS = 128  # whose kernel stays in the processor's cache from one pass to the next
_LOG_ODDS_AT_MARGIN = 4.0
_WORK_PER_VECTOR, _WORK_PER_VECTOR_FEATURE = 6.0, 0.05  # in nanoseconds


class SVM:
    """One-versus-one SVMs for classes, and a least-squares SVM for a regression."""

    comfortable_rows = 5_000
    shortlist = ({"C": 8.0}, {"C": 0.5})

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

    def _hinge(self, gram: Floats, y: Floats, weights: Floats) -> tuple[Ints, Floats, float]:
        """The support vectors' positions, their dual coefficients, and the intercept."""
        from sklearn.svm import SVC

        machine = SVC(kernel="precomputed", **self.settings).fit(gram, y, sample_weight=weights)
        return machine.support_, machine.dual_coef_[0], machine.intercept_[0]

    def _least_squares(
        self, gram: Floats, y: Floats, weights: Floats
    ) -> tuple[Ints, Floats, float]:
        """The same by squared error, since SVR estimates a cost's median and not its mean."""
        # The kernel is definite only on duals that sum to zero, which the last row demands.
        system = np.pad(gram, (0, 1), constant_values=1.0)
        rows = np.arange(len(y))
        system[rows, rows] += 1 / (self.settings["C"] * weights)
        system[-1, -1] = 0.0
        solution = np.linalg.solve(system, np.append(y, 0.0))
        return rows, solution[:-1], solution[-1]

    def restore(self, state: State) -> "Machine":
        parts: State = state | {"design": Design(**state["design"])}
        return Machine(**parts)


@dataclass(frozen=True)
class Machine:
    """One machine, or one for each pair of classes, over shared support `vectors`.

    Machine m weights the vectors `places[s]` by `duals[s]`, for s from `starts[m]` to the next.
    """

    design: Design
    vectors: Matrix
    duals: Floats
    places: Ints
    starts: Ints
    intercepts: Floats
    n_classes: int

    def predict(self, X: Matrix) -> Floats:
        weights = self._weights
        step = max(1, _KERNEL_BLOCK_CELLS // max(1, *weights.shape))
        blocks = (self.design(X[rows]) for rows in row_blocks(X.shape[0], step))
        if isinstance(self.vectors, np.ndarray):
            blocks = (b[rows] for b in blocks for rows in row_blocks(b.shape[0], _CACHED_ROWS))
        kernels = (_kernel(self.vectors, block, self._expanded_vectors) for block in blocks)
        margins = np.hstack([weights @ kernel for kernel in kernels]).T
        margins += self.intercepts
        return margins[:, 0] if self.n_classes == 2 else self._couple(margins)

    def graph(self, X: Tensor) -> Tensor:
        weights = dense(self._weights)
        margins = graphs.margins(self.design, dense(self.vectors), weights, X) + self.intercepts
        two = self.n_classes == 2
        return margins if two else graphs.coupled(_LOG_ODDS_AT_MARGIN * margins, self.n_classes)

    @property
    def work(self) -> float:
        n_vectors, n_features = self.vectors.shape
        return float(n_vectors * (_WORK_PER_VECTOR + n_features * _WORK_PER_VECTOR_FEATURE))

    @cached_property
    def _expanded_vectors(self) -> Floats | None:
        return _expanded(self.vectors) if isinstance(self.vectors, np.ndarray) else None

    @cached_property
    def _weights(self) -> Matrix:
        """The dual coefficients, as (machines, vectors)."""
        shape = (len(self.intercepts), self.vectors.shape[0])
        if shape[0] == 1:  # one machine uses every vector
            return np.bincount(self.places, self.duals, shape[1]).reshape(shape)
        from scipy import sparse

        weights = sparse.csr_matrix((self.duals, self.places, self.starts), shape)
        weights.check_format()
        return weights

    def _couple(self, margins: Floats) -> Floats:
        """Log-probabilities by pairwise coupling: 1/p_i sums the odds of each j against i."""
        from scipy.special import logsumexp

        odds = np.zeros((len(margins), self.n_classes, self.n_classes))
        first, second = np.triu_indices(self.n_classes, 1)
        odds[:, first, second], odds[:, second, first] = margins, -margins
        return np.asarray(-logsumexp(_LOG_ODDS_AT_MARGIN * odds, axis=2))

    def state(self) -> State:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return parts | {"design": vars(self.design)}


def _gram(task: Task, design: Design, X: Matrix, at: Ints) -> Floats:
    """The kernel among a task's rows `at`. On few, wide rows it is cut from a shared kernel."""
    wide = X.shape[1] >= _MIN_SHARED_KERNEL_FEATURES or not isinstance(X, np.ndarray)
    if wide and task.data.X.shape[0] <= _MAX_SHARED_KERNEL_ROWS and len(at) <= _MAX_KERNEL_ROWS:
        whole = task.data.share("perceptron kernel", lambda: _kernel(*[design(task.data.X)] * 2))
        return np.asarray(whole[np.ix_(task.rows[at], task.rows[at])])
    if len(at) > _MAX_KERNEL_ROWS:
        raise InputError(
            f"the backend 'svm' takes at most {_MAX_KERNEL_ROWS:,} rows in one problem, and this"
            f" has {len(at):,}; use a sample, or the backend 'lightgbm'"
        )
    return _kernel(X[at], X[at])


def _expanded(A: Floats) -> Floats:
    """Each row a as (-2a, |a|^2, 1), whose product with (b, 1, |b|^2) is their squared distance."""
    return np.column_stack([-2 * A, (A * A).sum(axis=1), np.ones(len(A))])


def _kernel(A: Matrix, B: Matrix, expanded: Floats | None = None) -> Floats:
    """The perceptron kernel between the rows of A and of B. `expanded` is `_expanded(A)`."""
    if A.shape[1] != B.shape[1]:
        raise ValueError(f"the machine reads {A.shape[1]} features, and X has {B.shape[1]}")
    if isinstance(A, np.ndarray) != isinstance(B, np.ndarray):
        from scipy import sparse

        A, B = sparse.csr_matrix(A), sparse.csr_matrix(B)
    if isinstance(A, np.ndarray) and isinstance(B, np.ndarray):
        # One product saves four passes over the result.
        left = _expanded(A) if expanded is None else expanded
        kernel: Floats = left @ np.column_stack([B, np.ones(len(B)), (B * B).sum(axis=1)]).T
    else:
        kernel = squared_distances(A, B)
    np.maximum(kernel, 1e-9, out=kernel)  # the root would magnify rounding errors about zero
    return np.negative(np.sqrt(kernel, out=kernel), out=kernel)
