"""Choose the temperature, the mix of kernels and the penalty by leave-one-out log loss."""

from typing import Any

import numpy as np

from csframe_kernels.algebra import log_softmax, rbf, targets
from csframe_kernels.ridge import Ridge

_TUNED_ROWS = 400
_PENALTY, _OTHER_PENALTIES = 0.06, (0.25, 1.0)
_SHARE_FACTORS = ((4.0, 16.0), (1 / 4, 1 / 16, 1 / 64))
_EVIDENCE = 1.0  # the fall in summed log loss that a change must bring
_SHARPNESS, _SHARPNESS_DOUBT = 10.0, 4.0  # the prior on 1 / temperature: its mean and deviation


def calibrate(scores: Any, y: Any, weights: Any) -> tuple[float, float]:
    """The factor that makes held-out `scores` into log-probabilities, and their summed loss."""
    # No score could have foreseen the only row of a class.
    fair = np.bincount(y)[y] > 1
    scores, y, weights = scores[fair], y[fair], weights[fair]
    rows, sharpness = np.arange(len(y)), _SHARPNESS
    for _ in range(4):  # Newton's steps
        chances = np.exp(log_softmax(sharpness * scores))
        mean = (chances * scores).sum(axis=1)
        slope = weights @ (mean - scores[rows, y]) + (sharpness - _SHARPNESS) / _SHARPNESS_DOUBT**2
        bend = weights @ ((chances * scores**2).sum(axis=1) - mean**2) + 1 / _SHARPNESS_DOUBT**2
        sharpness = float(np.clip(sharpness - slope / bend, sharpness / 2, sharpness * 2))
    return sharpness, float(-weights @ log_softmax(sharpness * scores)[rows, y])


def tune(
    points: list[Any], y: Any, weights: Any, n_classes: int, penalty: float | None
) -> tuple[Any, float]:
    """Each part's share of the kernel, and the penalty unless one is given."""
    at = _tuned_rows(y)
    kernels = [rbf(part[at], part[at]) for part in points]
    y, weights, wanted = y[at], weights[at], targets(y[at], n_classes)

    def loss(mix: Any, penalty: float) -> float:
        kernel = sum(float(share) * own for share, own in zip(mix, kernels, strict=True))
        return calibrate(Ridge.solve(kernel, penalty / weights, wanted).held_out(), y, weights)[1]

    # Sparse points are all about as far apart, so their kernel needs more weight for an equal say.
    shares = np.array([1.0 if isinstance(part, np.ndarray) else 2.0 for part in points])
    best = shares / shares.sum(), penalty or _PENALTY
    least = loss(*best)

    def follow(path: list[tuple[Any, float]]) -> bool:
        """Take each step of `path` for as long as they help, and say whether the first did."""
        nonlocal best, least
        for taken, step in enumerate(path):
            if (own := loss(*step)) > least - _EVIDENCE:
                return taken > 0
            best, least = step, own
        return True

    # Of two parts, one's share settles the other's.
    for part in range(len(points) if len(points) > 2 else len(points) - 1):
        for factors in _SHARE_FACTORS:
            if follow([(_scaled(best[0], part, factor), best[1]) for factor in factors]):
                break
    if penalty is None:
        follow([(best[0], other) for other in _OTHER_PENALTIES])
    return best


def _scaled(mix: Any, part: int, factor: float) -> Any:
    shares = np.where(np.arange(len(mix)) == part, factor * mix, mix)
    return shares / shares.sum()


def _tuned_rows(y: Any) -> Any:
    return np.linspace(0, len(y) - 1, min(len(y), _TUNED_ROWS)).astype(int)
