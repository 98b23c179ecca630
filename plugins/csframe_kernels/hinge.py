"""A linear support vector machine, for more labels than a kernel matrix can hold.

It minimises each class's squared hinge loss by dual coordinate descent, as LIBLINEAR does. Unlike
LIBLINEAR it updates all classes in one pass over the rows, and can continue from a fitted model.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.core import kernel
from csframe.protocols import Space, State
from csframe_kernels.algebra import blocks, log_softmax, targets
from csframe_kernels.arrays import Floats, Ints, Matrix
from csframe_kernels.tuning import fit_temperature

_EPOCHS = 6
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
    def fit(
        cls,
        space: Space,
        mix: Floats,
        X: Matrix,
        y: Ints,
        weights: Floats,
        n_classes: int,
        seed: int,
    ) -> "LinearModel":
        points, rng = _joined(space, mix, X), np.random.default_rng(seed)
        coefficients = np.zeros((points.shape[1], n_classes), np.float32)
        one_hot = targets(y, n_classes).astype(np.float32)
        dual, penalties = np.zeros_like(one_hot), _PENALTY / weights
        arrays = points.indptr, points.indices, points.data

        # Some rows are held out to fit the temperature, and join the training for the last epochs.
        held, rest = np.split(rng.permutation(len(y)), [min(len(y) // 10, 1_000)])
        for _ in range(_EPOCHS // 2):
            descend(arrays, one_hot, penalties, rng.permutation(rest), dual, coefficients)
        inverse_temperature, _ = fit_temperature(
            points[held] @ coefficients, y[held], weights[held]
        )
        for _ in range(_EPOCHS // 2):
            descend(arrays, one_hot, penalties, rng.permutation(len(y)), dual, coefficients)
        return cls(space, mix, coefficients, inverse_temperature)

    def extended(self, X: Matrix, y: Ints, weights: Floats) -> "LinearModel":
        """The model after one step of coordinate descent on each of these new rows."""
        points, coefficients = _joined(self.space, self.mix, X), self.coefficients.copy()
        one_hot = targets(y, coefficients.shape[1]).astype(np.float32)
        arrays, dual = (points.indptr, points.indices, points.data), np.zeros_like(one_hot)
        descend(arrays, one_hot, _PENALTY / weights, np.arange(len(y)), dual, coefficients)
        return replace(self, coefficients=coefficients)

    def predict_proba(self, X: Matrix) -> Floats:
        scores = [
            _joined(self.space, self.mix, X[at]) @ self.coefficients
            for at in blocks(X.shape[0], 1_000)
        ]
        return np.exp(log_softmax(self.sharpness * np.concatenate(scores, dtype=np.float64)))

    def state(self) -> State:
        return vars(self) | {"space": vars(self.space)}


@kernel
def descend(
    points: tuple[Ints, Ints, Floats],
    one_hot: Floats,
    penalties: Floats,
    order: Ints,
    dual: Floats,
    coefficients: Floats,
) -> None:
    """One epoch of dual coordinate descent over the rows in `order`, in place.

    `points` is a CSR matrix as (indptr, indices, data). Each step sets a row's `dual` variables to
    their optimum, and keeps `coefficients` equal to `points.T @ dual`.
    """
    starts, features, values = points
    n_classes = one_hot.shape[1]
    scores = np.empty(n_classes, np.float32)
    for row in order:
        scores[:], length = 0, 0.0
        for at in range(starts[row], starts[row + 1]):
            own, value = coefficients[features[at]], values[at]
            length += value * value
            for k in range(n_classes):
                scores[k] += value * own[k]
        for k in range(n_classes):
            slope = one_hot[row, k] - scores[k] - penalties[row] * dual[row, k]
            free = dual[row, k] + slope / (length + penalties[row])
            # The hinge: a score beyond its target has no loss, so its dual variable is zero.
            step = np.float32((free if free * one_hot[row, k] > 0 else 0.0) - dual[row, k])
            if step != 0:
                dual[row, k] += step
                for at in range(starts[row], starts[row + 1]):
                    coefficients[features[at], k] += step * values[at]


def _joined(space: Space, mix: Floats, X: Matrix) -> Matrix:
    """The weighted parts of X side by side, and a constant feature, as one CSR matrix."""
    from scipy import sparse

    parts = [part * float(share**0.5) for part, share in zip(space.parts(X), mix, strict=True)]
    parts.append(np.full((X.shape[0], 1), _INTERCEPT_FEATURE))
    return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr", np.float32)
