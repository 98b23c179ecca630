"""Choose the kernel model's hyperparameters by leave-one-out log loss."""

import numpy as np

from csframe.protocols import Space, Task
from csframe_kernels.algebra import centred, gaussian, log_softmax, softmax, subtask, targets_of
from csframe_kernels.arrays import Floats, Ints
from csframe_kernels.ridge import FactoredRidge

_MAX_TUNING_ROWS = 400
_DEFAULT_PENALTY, _LARGER_PENALTIES = 0.06, (0.25, 1.0)
# A part's share of the kernel is multiplied by the first factors, or else by the second.
_SHARE_FACTORS = ((4.0, 16.0), (1 / 4, 1 / 16, 1 / 64))
_MIN_LOSS_DECREASE = 1.0  # in summed log loss, for a new setting to replace the current one
_PRIOR_MEAN, _PRIOR_STD = 10.0, 4.0  # of the normal prior on the inverse temperature
_NEWTON_STEPS = 4


def fit_temperature(scores: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
    """Temperature scaling: the inverse temperature for held-out `scores`, and the summed log loss.

    The softmax of the scores times the inverse temperature gives calibrated probabilities. This
    runs after every label, so it takes a few Newton steps from a prior and uses no general solver.
    """
    # The only row of a class cannot be predicted once it is held out, so it is ignored.
    y = targets.argmax(axis=1)
    predictable = np.bincount(y)[y] > 1
    scores, targets, weights = scores[predictable], targets[predictable], weights[predictable]
    of_truth, inverse = (targets * scores).sum(axis=1), _PRIOR_MEAN
    for _ in range(_NEWTON_STEPS):
        probabilities = softmax(inverse * scores)
        mean = (probabilities * scores).sum(axis=1)
        slope = weights @ (mean - of_truth) + (inverse - _PRIOR_MEAN) / _PRIOR_STD**2
        curvature = (
            weights @ ((probabilities * scores**2).sum(axis=1) - mean**2) + 1 / _PRIOR_STD**2
        )
        inverse = float(np.clip(inverse - slope / curvature, inverse / 2, inverse * 2))
    return inverse, float(-weights @ (targets * log_softmax(inverse * scores)).sum(axis=1))


def tune(task: Task, penalty: float | None) -> tuple[Floats, float]:
    """Choose each part's share of the kernel, and the ridge penalty unless one is given.

    The search is greedy, and changes one hyperparameter at a time.
    """
    task = subtask(task, _tuning_rows(len(task.rows)))
    kernels = list(map(gaussian, Space.distances(task.data, task.rows, task.rows)))
    targets, weights = targets_of(task), task.weights

    def loss(mix: Floats, penalty: float) -> float:
        kernel = np.sum([float(share) * own for share, own in zip(mix, kernels, strict=True)], 0)
        ridge = FactoredRidge.solve(kernel, penalty / weights, centred(targets))
        return fit_temperature(ridge.leave_one_out(), targets, weights)[1]

    # Sparse points are all about as far apart, so their kernel starts with twice the weight.
    points = Space.points(task.data, task.rows[:1])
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


def _tuning_rows(n_labels: int) -> Ints:
    """Evenly spaced positions among the labels, few enough to solve many times."""
    return np.linspace(0, n_labels - 1, min(n_labels, _MAX_TUNING_ROWS)).astype(int)
