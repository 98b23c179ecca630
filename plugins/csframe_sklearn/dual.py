"""Logistic regression on text, by dual coordinate ascent (Shalev-Shwartz and Zhang).

Text has far more features than rows, and there a few passes over the rows do what takes
scikit-learn's solvers a hundred. Each row holds class probabilities p, and the slopes are the sum
over the rows of C * weight * x * (its label's indicator - p).
"""

import math
from typing import Any

import numpy as np

from csframe.core import kernel

_CONSTANT = 3.0  # the feature that carries the intercept
_TOLERANCE = 0.005  # the duality gap, as a share of the rows' entropy


def fit_softmax(X: Any, y: Any, costs: Any, n_classes: int, seed: int, passes: int) -> Any:
    """The slopes (features, K) and the intercepts. `costs` is C times each row's weight."""
    slopes = np.zeros((X.shape[1], n_classes), np.float32)
    totals = np.bincount(y, costs, n_classes)
    intercept = np.log(totals / totals.sum())
    beliefs, rng = np.eye(n_classes)[y], np.random.default_rng(seed)
    rows = X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
    for _ in range(passes):
        gap, entropy = _sweep(*rows, rng.permutation(len(y)), costs, beliefs, slopes, intercept)
        if gap <= _TOLERANCE * entropy:
            break
        # The method of multipliers, which lifts the penalty from the intercept.
        intercept += _CONSTANT**2 * (totals - costs @ beliefs)
    return slopes, intercept


@kernel
def _sweep(
    data: Any,
    indices: Any,
    starts: Any,
    order: Any,
    costs: Any,
    beliefs: Any,
    slopes: Any,
    intercept: Any,
) -> tuple[float, float]:
    """Give each row in turn its best probabilities. Returns the gap and the entropy it met."""
    n_classes = len(intercept)
    total, step = np.empty(n_classes, np.float32), np.empty(n_classes, np.float32)
    targets, new = np.empty(n_classes), np.empty(n_classes)
    gap = entropy = 0.0
    for row in order:
        total[:] = 0
        length = _CONSTANT**2
        for cell in range(starts[row], starts[row + 1]):
            value, own = data[cell], slopes[indices[cell]]
            length += value * value
            for k in range(n_classes):
                total[k] += value * own[k]
        scores, old, stiffness = total + intercept, beliefs[row], costs[row] * length
        scores -= scores.max()
        scores -= math.log(np.exp(scores).sum())
        for k in range(n_classes):
            surprise = -old[k] * math.log(old[k] + 1e-300)
            entropy += costs[row] * surprise
            gap -= costs[row] * (surprise + old[k] * scores[k])
            targets[k] = scores[k] + stiffness * old[k]

        _solve(targets, stiffness, new)
        for k in range(n_classes):
            change = costs[row] * (old[k] - new[k])
            step[k] = change if abs(change) > 1e-12 else 0.0  # subnormal floats are slow
            intercept[k] += _CONSTANT**2 * change
            old[k] = new[k]
        for cell in range(starts[row], starts[row + 1]):
            value, own = data[cell], slopes[indices[cell]]
            for k in range(n_classes):
                own[k] += value * step[k]
    return gap, entropy


@kernel
def _solve(targets: Any, stiffness: float, p: Any) -> None:
    """The probabilities for which log p + stiffness * p is `targets` less one shift."""
    # Their sum falls with the shift and is convex, so Newton's method converges from below.
    shift = targets.max() - stiffness - math.log(stiffness)
    for _ in range(50):
        total = slope = 0.0
        for k in range(len(p)):
            p[k] = _omega(targets[k] - shift)
            total += p[k]
            slope += p[k] / (1 + p[k])
        if total < stiffness * (1 + 1e-6):
            break
        shift += (total - stiffness) / slope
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
