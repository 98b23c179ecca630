"""A linear support vector machine, for more labels than a kernel matrix can hold.

It minimises each class's squared hinge loss by dual coordinate descent, as LIBLINEAR does. Unlike
LIBLINEAR it updates all classes in one pass over the rows, and can continue from a fitted model.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.core import kernel
from csframe.protocols import Space, State, Task
from csframe_kernels.algebra import blocks, centred, softmax, targets_of
from csframe_kernels.arrays import Floats, Ints, Matrix
from csframe_kernels.tuning import fit_temperature

_EPOCHS = 3  # before the temperature is fitted, and again after
_MAX_ROWS_PER_STAGE = 120_000  # in those epochs together: many labels need fewer passes
_PENALTY = 0.3
_INTERCEPT_FEATURE = 0.3  # the value of the constant feature


@dataclass(frozen=True)
class LinearModel:
    """A softmax over linear scores of the parts of a `Space`, each weighted by its share in `mix`.

    `coefficients` has a row for each feature of each part, and a last row for the intercept.
    `sharpness` is the softmax's inverse temperature, under the name that model files use.
    """

    space: Space
    mix: Floats
    coefficients: Floats
    sharpness: float

    @classmethod
    def fit(cls, task: Task, mix: Floats) -> "LinearModel":
        space, targets, n_rows = Space.of(task.data), targets_of(task), len(task.rows)
        points, rng = _points(space, mix, task), np.random.default_rng(task.seed)
        coefficients = np.zeros((points.shape[1], task.n_classes), np.float32)
        margins = centred(targets).astype(np.float32)
        dual, penalties = np.zeros_like(margins), _PENALTY / task.weights
        arrays = points.indptr, points.indices, points.data

        def train(rows: Ints) -> None:
            for _ in range(min(max(_MAX_ROWS_PER_STAGE // n_rows, 1), _EPOCHS)):
                descend(arrays, margins, penalties, rng.permutation(rows), dual, coefficients)

        # Some rows are held out to fit the temperature, and join the training for the last epochs.
        held, rest = np.split(rng.permutation(n_rows), [min(n_rows // 10, 1_000)])
        train(rest)
        scores = points[held] @ coefficients
        inverse_temperature, _ = fit_temperature(scores, targets[held], task.weights[held])
        train(np.arange(n_rows))
        return cls(space, mix, coefficients, inverse_temperature)

    def extended(self, task: Task) -> "LinearModel":
        """The model after one step of coordinate descent on each row of `task`."""
        points, coefficients = _joined(self.space, self.mix, task.X), self.coefficients.copy()
        margins = centred(targets_of(task)).astype(np.float32)
        arrays, dual = (points.indptr, points.indices, points.data), np.zeros_like(margins)
        descend(arrays, margins, _PENALTY / task.weights, np.arange(len(dual)), dual, coefficients)
        return replace(self, coefficients=coefficients)

    def predict_proba(self, X: Matrix) -> Floats:
        scores = [
            _joined(self.space, self.mix, X[at]) @ self.coefficients
            for at in blocks(X.shape[0], 1_000)
        ]
        return softmax(self.sharpness * np.concatenate(scores, dtype=np.float64))

    def state(self) -> State:
        return vars(self) | {"space": vars(self.space)}


@kernel
def descend(
    points: tuple[Ints, Ints, Floats],
    margins: Floats,
    penalties: Floats,
    order: Ints,
    dual: Floats,
    coefficients: Floats,
) -> None:
    """One epoch of dual coordinate descent over the rows in `order`, in place.

    `points` is a CSR matrix as (indptr, indices, data), and `margins` are the centred targets. Each
    step sets a row's `dual` variables to their optimum, and keeps `coefficients` equal to `points.T
    @ dual`.
    """
    starts, features, values = points
    n_classes = margins.shape[1]
    scores = np.empty(n_classes, np.float32)
    for row in order:
        scores[:], length = 0, 0.0
        for at in range(starts[row], starts[row + 1]):
            own, value = coefficients[features[at]], values[at]
            length += value * value
            for k in range(n_classes):
                scores[k] += value * own[k]
        for k in range(n_classes):
            slope = margins[row, k] - scores[k] - penalties[row] * dual[row, k]
            free = dual[row, k] + slope / (length + penalties[row])
            # The hinge: a score beyond its target has no loss, so its dual variable is zero.
            step = np.float32((free if free * margins[row, k] > 0 else 0.0) - dual[row, k])
            if step != 0:
                dual[row, k] += step
                for at in range(starts[row], starts[row + 1]):
                    coefficients[features[at], k] += step * values[at]


def _points(space: Space, mix: Floats, task: Task) -> Matrix:
    """The task's rows, joined a block at a time, since joining makes several copies of them."""
    from scipy import sparse

    each = (task.data.X[task.rows[at]] for at in blocks(len(task.rows), 1_000))
    return sparse.vstack([_joined(space, mix, X) for X in each], "csr")


def _joined(space: Space, mix: Floats, X: Matrix) -> Matrix:
    """The weighted parts of X side by side, and a constant feature, as one CSR matrix."""
    from scipy import sparse

    parts = [part * float(share**0.5) for part, share in zip(space.parts(X), mix, strict=True)]
    parts.append(np.full((X.shape[0], 1), _INTERCEPT_FEATURE))
    return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr", np.float32)
