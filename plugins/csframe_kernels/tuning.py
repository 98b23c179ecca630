"""Choose the kernel model's hyperparameters by leave-one-out log loss."""

import numpy as np

from csframe_kernels.algebra import log_softmax, rbf, targets
from csframe_kernels.arrays import Floats, Ints, Matrix
from csframe_kernels.ridge import Ridge

_MAX_TUNING_ROWS = 400
_DEFAULT_PENALTY, _LARGER_PENALTIES = 0.06, (0.25, 1.0)
# A part's share of the kernel is multiplied by the first factors, or else by the second.
_SHARE_FACTORS = ((4.0, 16.0), (1 / 4, 1 / 16, 1 / 64))
_MIN_LOSS_DECREASE = 1.0  # in summed log loss, for a new setting to replace the current one
_PRIOR_MEAN, _PRIOR_STD = 10.0, 4.0  # of the normal prior on the inverse temperature
_NEWTON_STEPS = 4


def fit_temperature(scores: Floats, y: Ints, weights: Floats) -> tuple[float, float]:
    """Temperature scaling: the inverse temperature for held-out `scores`, and the summed log loss.

    The softmax of the scores times the inverse temperature gives calibrated probabilities. This
    runs after every label, so it takes a few Newton steps from a prior and uses no general solver.
    """
    # The only row of a class cannot be predicted once it is held out, so it is ignored.
    predictable = np.bincount(y)[y] > 1
    scores, y, weights = scores[predictable], y[predictable], weights[predictable]
    rows, inverse = np.arange(len(y)), _PRIOR_MEAN
    for _ in range(_NEWTON_STEPS):
        probabilities = np.exp(log_softmax(inverse * scores))
        mean = (probabilities * scores).sum(axis=1)
        slope = weights @ (mean - scores[rows, y]) + (inverse - _PRIOR_MEAN) / _PRIOR_STD**2
        curvature = (
            weights @ ((probabilities * scores**2).sum(axis=1) - mean**2) + 1 / _PRIOR_STD**2
        )
        inverse = float(np.clip(inverse - slope / curvature, inverse / 2, inverse * 2))
    return inverse, float(-weights @ log_softmax(inverse * scores)[rows, y])


def tune(
    points: list[Matrix], y: Ints, weights: Floats, n_classes: int, penalty: float | None
) -> tuple[Floats, float]:
    """Choose each part's share of the kernel, and the ridge penalty unless one is given.

    `points` holds the labeled rows in each part of their `Space`. The search is greedy, and changes
    one hyperparameter at a time.
    """
    at = _tuning_rows(y)
    kernels = [rbf(part[at], part[at]) for part in points]
    y, weights, one_hot = y[at], weights[at], targets(y[at], n_classes)

    def loss(mix: Floats, penalty: float) -> float:
        kernel = np.sum([float(share) * own for share, own in zip(mix, kernels, strict=True)], 0)
        return fit_temperature(
            Ridge.solve(kernel, penalty / weights, one_hot).leave_one_out(), y, weights
        )[1]

    # Sparse points are all about as far apart, so their kernel starts with twice the weight.
    shares = np.array([1.0 if isinstance(part, np.ndarray) else 2.0 for part in points])
    best = shares / shares.sum(), penalty or _DEFAULT_PENALTY
    least = loss(*best)

    def follow(path: list[tuple[Floats, float]]) -> bool:
        """Try the settings of `path` in turn while each lowers the loss. True if any did."""
        nonlocal best, least
        for taken, step in enumerate(path):
            if (own := loss(*step)) > least - _MIN_LOSS_DECREASE:
                return taken > 0
            best, least = step, own
        return True

    # With two parts, the first one's share determines the second's.
    for part in range(len(points) if len(points) > 2 else len(points) - 1):
        for factors in _SHARE_FACTORS:
            if follow([(_scaled(best[0], part, factor), best[1]) for factor in factors]):
                break
    if penalty is None:
        follow([(best[0], other) for other in _LARGER_PENALTIES])
    return best


def _scaled(mix: Floats, part: int, factor: float) -> Floats:
    """The shares with one part's multiplied by `factor`, normalised to sum to 1."""
    shares = np.where(np.arange(len(mix)) == part, factor * mix, mix)
    shares /= shares.sum()
    return shares


def _tuning_rows(y: Ints) -> Ints:
    """Evenly spaced positions among the labels, few enough to solve many times."""
    return np.linspace(0, len(y) - 1, min(len(y), _MAX_TUNING_ROWS)).astype(int)
