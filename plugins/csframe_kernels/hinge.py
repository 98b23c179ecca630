"""A linear model for more labels than a kernel matrix can hold.

It minimises the squared hinge loss of each class by dual coordinate descent, as LIBLINEAR does,
but for all classes in one pass over the rows, and it can go on from where it was.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core import kernel
from csframe.protocols import Space, State
from csframe_kernels.algebra import blocks, log_softmax, targets
from csframe_kernels.tuning import calibrate

_PASSES = 6
_PENALTY = 0.3
_INTERCEPT = 0.3  # the value of the constant feature


@dataclass(frozen=True)
class LinearModel:
    """`coefficients` has a row for each feature of each part, and a last for the intercept."""

    space: Space
    mix: Any
    coefficients: Any
    sharpness: float

    @classmethod
    def fit(
        cls, space: Space, mix: Any, X: Any, y: Any, weights: Any, n_classes: int, seed: int
    ) -> "LinearModel":
        points, rng = _joined(space, mix, X), np.random.default_rng(seed)
        coefficients = np.zeros((points.shape[1], n_classes), np.float32)
        wanted = targets(y, n_classes).astype(np.float32)
        dual, penalties = np.zeros_like(wanted), _PENALTY / weights
        arrays = points.indptr, points.indices, points.data

        # The first rows are held out for the temperature, and join for the last passes.
        held, rest = np.split(rng.permutation(len(y)), [min(len(y) // 10, 1_000)])
        for _ in range(_PASSES // 2):
            descend(arrays, wanted, penalties, rng.permutation(rest), dual, coefficients)
        sharpness, _ = calibrate(points[held] @ coefficients, y[held], weights[held])
        for _ in range(_PASSES // 2):
            descend(arrays, wanted, penalties, rng.permutation(len(y)), dual, coefficients)
        return cls(space, mix, coefficients, sharpness)

    def extended(self, X: Any, y: Any, weights: Any) -> "LinearModel":
        """After one step on each of these new rows."""
        points, coefficients = _joined(self.space, self.mix, X), self.coefficients.copy()
        wanted = targets(y, coefficients.shape[1]).astype(np.float32)
        arrays, dual = (points.indptr, points.indices, points.data), np.zeros_like(wanted)
        descend(arrays, wanted, _PENALTY / weights, np.arange(len(y)), dual, coefficients)
        return replace(self, coefficients=coefficients)

    def predict_proba(self, X: Any) -> Any:
        scores = [
            _joined(self.space, self.mix, X[at]) @ self.coefficients
            for at in blocks(X.shape[0], 1_000)
        ]
        return np.exp(log_softmax(self.sharpness * np.concatenate(scores, dtype=np.float64)))

    def state(self) -> State:
        return vars(self) | {"space": vars(self.space)}


@kernel
def descend(
    points: Any, wanted: Any, penalties: Any, order: Any, dual: Any, coefficients: Any
) -> None:
    """For each row in `order`, the best step in its `dual`, which `coefficients` follows."""
    starts, features, values = points
    n_classes = wanted.shape[1]
    scores = np.empty(n_classes, np.float32)
    for row in order:
        scores[:], length = 0, 0.0
        for at in range(starts[row], starts[row + 1]):
            own, value = coefficients[features[at]], values[at]
            length += value * value
            for k in range(n_classes):
                scores[k] += value * own[k]
        for k in range(n_classes):
            slope = wanted[row, k] - scores[k] - penalties[row] * dual[row, k]
            free = dual[row, k] + slope / (length + penalties[row])
            # A score beyond its target costs nothing.
            step = np.float32((free if free * wanted[row, k] > 0 else 0.0) - dual[row, k])
            if step != 0:
                dual[row, k] += step
                for at in range(starts[row], starts[row + 1]):
                    coefficients[features[at], k] += step * values[at]


def _joined(space: Space, mix: Any, X: Any) -> Any:
    from scipy import sparse

    parts = [part * float(share**0.5) for part, share in zip(space.parts(X), mix, strict=True)]
    parts.append(np.full((X.shape[0], 1), _INTERCEPT))
    return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr", np.float32)
