"""The blend's two smooth members, each on a scale learned from the labels."""

from typing import Any

import numpy as np

from csframe_kernels.algebra import log_softmax, rbf, targets
from csframe_kernels.ridge import Ridge

_LOGISTIC_C, _LOGISTIC_STEPS = 30.0, 20
_INTERCEPT = 1.0  # the value of the constant feature
_RIDGE_PENALTY = 0.1
WIDTH = 0.4


def class_means(X: Any, y: Any) -> Any:
    """For each row, the mean of its class."""
    members = y[:, None] == np.unique(y)
    return members @ (members.T @ X / members.sum(axis=0)[:, None])


def logistic(X: Any, y: Any, weights: Any, n_classes: int, variances: Any) -> tuple[Any, Any]:
    """Coefficients and intercepts. A feature is penalised less the more it parts the classes.

    `variances` are the features' own, over the pool.
    """
    from scipy.optimize import minimize

    means, center = class_means(X, y), X.mean(axis=0)
    relevance = (means.var(axis=0) + 0.02) / ((X - means).var(axis=0) + 0.2 * variances + 1e-9)
    relevance[variances < 1e-9] = 0
    scale = np.sqrt(relevance / (relevance @ variances or 1.0))
    design = np.column_stack([(X - center) * scale, np.full(len(y), _INTERCEPT)])
    wanted = (y[:, None] == np.arange(n_classes)) * weights[:, None]

    def loss(flat: Any) -> tuple[float, Any]:
        logs = log_softmax(design @ flat.reshape(-1, n_classes))
        slope = design.T @ (np.exp(logs) * weights[:, None] - wanted)
        return flat @ flat / (2 * _LOGISTIC_C) - np.vdot(
            wanted, logs
        ), slope.ravel() + flat / _LOGISTIC_C

    start, options = (
        np.zeros(design.shape[1] * n_classes),
        {"maxiter": _LOGISTIC_STEPS, "ftol": 1e-4},
    )
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    found = found.reshape(-1, n_classes)
    coefficients = found[:-1] * scale[:, None]
    return coefficients, _INTERCEPT * found[-1] - center @ coefficients


def whitening(X: Any, y: Any) -> tuple[Any, Any]:
    """The directions in which a class varies, and the share by which `whitened` shrinks each."""
    within = (X - class_means(X, y)) / len(y) ** 0.5
    _, spreads, directions = np.linalg.svd(within, full_matrices=False)
    # The fewer the rows for the features, the nearer to leaving distances as they are.
    floor = 0.5 * (spreads**2).sum() / sum(X.shape) + 1e-6
    return directions, 1 - np.sqrt(floor / (floor + spreads**2))


def whitened(X: Any, directions: Any, shrinking: Any) -> Any:
    return X - (X @ directions.T * shrinking) @ directions


def ridge(points: Any, y: Any, weights: Any, n_classes: int) -> Any:
    """The coefficient of each point's kernel."""
    kernel = rbf(points, points, WIDTH)
    return Ridge.solve(kernel, _RIDGE_PENALTY / weights, targets(y, n_classes)).dual
