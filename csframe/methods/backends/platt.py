"""Platt scaling: the line that turns a classifier's scores, in any unit, into log-odds."""

import numpy as np

from csframe.core.jit import Floats, Ints

_MAX_SPREADS_FROM_MEDIAN = 100.0  # a score beyond this is clipped while fitting
_MIN_SLOPE = 0.05  # so that the model's own ranking of the rows is kept
# L2 penalties, in rows' worth of log loss. They keep the line finite on separable classes.
_SLOPE_PENALTY, _OFFSET_PENALTY = 0.1, 0.01


def platt_scaling(scores: Floats, y: Ints, weights: Floats) -> tuple[float, Floats]:
    """Fit one factor for `scores`, (n, K), and an offset for each class, by log loss."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    center = np.median(scores, axis=0)
    deviations = scores - center
    deviations -= np.median(deviations, axis=1, keepdims=True)  # softmax ignores a row's level
    ranges = np.ptp(deviations, axis=1)
    spread = float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0
    standard = np.clip(deviations / spread, -_MAX_SPREADS_FROM_MEDIAN, _MAX_SPREADS_FROM_MEDIAN)
    share, rows = weights / weights.mean(), np.arange(len(y))
    start = np.append(1.0, np.zeros(scores.shape[1]))
    penalty = np.append(_SLOPE_PENALTY, np.full(scores.shape[1], _OFFSET_PENALTY))

    def loss(line: Floats) -> tuple[float, Floats]:
        logs, drift = log_softmax(line[0] * standard + line[1:], axis=1), line - start
        errors = np.exp(logs)
        errors[rows, y] -= 1
        errors *= share[:, None]
        gradient = np.append((errors * standard).sum(), errors.sum(axis=0))
        return penalty @ drift**2 / 2 - share @ logs[rows, y], gradient + penalty * drift

    bounds = [(_MIN_SLOPE, None), *[(None, None)] * scores.shape[1]]
    line = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    scale = float(line[0]) / spread
    return scale, line[1:] - scale * center
