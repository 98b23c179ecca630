"""Logistic regression on text, by dual coordinate ascent (Shalev-Shwartz and Zhang).

Text has far more features than rows, and there a few passes over the rows do what takes
scikit-learn's solvers a hundred. Each row holds class probabilities p, and the slopes are the sum
over the rows of C * weight * x * (its label's indicator - p).
"""

import math

import numpy as np

from csframe.core import kernel
from csframe_sklearn.arrays import Floats, Ints, Matrix

_INTERCEPT_FEATURE = 3.0  # the value of the constant feature that carries the intercept
_GAP_TOLERANCE = 0.005  # the duality gap, as a share of the rows' entropy


def fit_softmax(
    X: Matrix, y: Ints, costs: Floats, n_classes: int, seed: int, passes: int
) -> tuple[Floats, Floats]:
    """The slopes (features, K) and the intercepts. `costs` is C times each row's weight."""
    slopes = np.zeros((X.shape[1], n_classes), np.float32)
    totals = np.bincount(y, costs, n_classes)
    intercept = np.log(totals / totals.sum())
    probabilities, rng = np.eye(n_classes)[y], np.random.default_rng(seed)
    rows = X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
    for _ in range(passes):
        gap, entropy = _sweep(
            *rows, rng.permutation(len(y)), costs, probabilities, slopes, intercept
        )
        if gap <= _GAP_TOLERANCE * entropy:
            break
        # The method of multipliers, which lifts the penalty from the intercept.
        intercept += _INTERCEPT_FEATURE**2 * (totals - costs @ probabilities)
    return slopes, intercept


@kernel
def _sweep(
    data: Floats,
    indices: Ints,
    starts: Ints,
    order: Ints,
    costs: Floats,
    probabilities: Floats,
    slopes: Floats,
    intercept: Floats,
) -> tuple[float, float]:
    """One pass of coordinate ascent over the CSR rows. Returns the duality gap and the entropy."""
    n_classes = len(intercept)
    total, step = np.empty(n_classes, np.float32), np.empty(n_classes, np.float32)
    targets, new = np.empty(n_classes), np.empty(n_classes)
    gap = entropy = 0.0
    for row in order:
        total[:] = 0
        length = _INTERCEPT_FEATURE**2
        for cell in range(starts[row], starts[row + 1]):
            value, own = data[cell], slopes[indices[cell]]
            length += value * value
            for k in range(n_classes):
                total[k] += value * own[k]
        scores, old, curvature = total + intercept, probabilities[row], costs[row] * length
        scores -= scores.max()
        scores -= math.log(np.exp(scores).sum())
        for k in range(n_classes):
            own_entropy = -old[k] * math.log(old[k] + 1e-300)
            entropy += costs[row] * own_entropy
            gap -= costs[row] * (own_entropy + old[k] * scores[k])
            targets[k] = scores[k] + curvature * old[k]

        _solve(targets, curvature, new)
        for k in range(n_classes):
            change = costs[row] * (old[k] - new[k])
            step[k] = change if abs(change) > 1e-12 else 0.0  # subnormal floats are slow
            intercept[k] += _INTERCEPT_FEATURE**2 * change
            old[k] = new[k]
        for cell in range(starts[row], starts[row + 1]):
            value, own = data[cell], slopes[indices[cell]]
            for k in range(n_classes):
                own[k] += value * step[k]
    return gap, entropy


@kernel
def _solve(targets: Floats, curvature: float, p: Floats) -> None:
    """Fill `p` with the probabilities for which log p + curvature * p is `targets` less a shift."""
    # Their sum falls with the shift and is convex, so Newton's method converges from below.
    shift = targets.max() - curvature - math.log(curvature)
    for _ in range(50):
        total = slope = 0.0
        for k in range(len(p)):
            p[k] = _omega(targets[k] - shift)
            total += p[k]
            slope += p[k] / (1 + p[k])
        if total < curvature * (1 + 1e-6):
            break
        shift += (total - curvature) / slope
    p /= total


@kernel
def _omega(t: float) -> float:
    """Wright's omega function: the w for which w + log w is t."""
    if t < -6:
        w = math.exp(t)
        return w * (1 - w)
    w = t - math.log(t) if t > 2 else math.log1p(math.exp(t))
    for _ in range(3):
        w *= (1 + t - math.log(w)) / (1 + w)
    return w
