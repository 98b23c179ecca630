"""The blend's logistic regression and kernel ridge, each with features scaled by the labels."""

import numpy as np

from csframe_kernels.algebra import centred, log_softmax, rbf
from csframe_kernels.arrays import Floats, Ints
from csframe_kernels.ridge import FactoredRidge

_LOGISTIC_C, _LOGISTIC_MAX_ITERATIONS = 30.0, 20
_INTERCEPT_FEATURE = 1.0  # the value of the constant feature
_RIDGE_PENALTY = 0.1
KERNEL_WIDTH = 0.4


def class_means(X: Floats, y: Ints) -> Floats:
    """For each row, the mean of its class."""
    members = y[:, None] == np.unique(y)
    means: Floats = members @ (members.T @ X / members.sum(axis=0)[:, None])
    return means


def logistic(
    X: Floats, targets: Floats, weights: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """Fit multinomial logistic regression, and return its coefficients and intercepts.

    A feature is penalised less the better it separates the classes, by Fisher's ratio of the
    variance between classes to that within them. `variances` are the features' variances over the
    pool.
    """
    from scipy.optimize import minimize

    y, n_classes = targets.argmax(axis=1), targets.shape[1]
    means, center = class_means(X, y), X.mean(axis=0)
    relevance = (means.var(axis=0) + 0.02) / ((X - means).var(axis=0) + 0.2 * variances + 1e-9)
    relevance[variances < 1e-9] = 0
    scale = np.sqrt(relevance / (relevance @ variances or 1.0))
    design = np.column_stack([(X - center) * scale, np.full(len(y), _INTERCEPT_FEATURE)])
    weighted = targets * weights[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        logs = log_softmax(design @ flat.reshape(-1, n_classes))
        gradient = design.T @ (np.exp(logs) * weights[:, None] - weighted)
        penalty = flat @ flat / (2 * _LOGISTIC_C)
        return float(penalty - np.vdot(weighted, logs)), gradient.ravel() + flat / _LOGISTIC_C

    start = np.zeros(design.shape[1] * n_classes)
    options = {"maxiter": _LOGISTIC_MAX_ITERATIONS, "ftol": 1e-4}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    found = found.reshape(-1, n_classes)
    coefficients = found[:-1] * scale[:, None]
    return coefficients, _INTERCEPT_FEATURE * found[-1] - center @ coefficients


def whitening(X: Floats, y: Ints) -> tuple[Floats, Floats]:
    """Fit a whitening of the within-class covariance, as in linear discriminant analysis.

    Returns the principal directions in which rows vary within their class, and the share by which
    `whitened` shrinks each.
    """
    within = (X - class_means(X, y)) / len(y) ** 0.5
    _, spreads, directions = np.linalg.svd(within, full_matrices=False)
    # Shrinkage of the covariance: with few rows for the features, distances change little.
    floor = 0.5 * (spreads**2).sum() / sum(X.shape) + 1e-6
    return directions, 1 - np.sqrt(floor / (floor + spreads**2))


def whitened(X: Floats, directions: Floats, shrinking: Floats) -> Floats:
    """The rows of X, shrunk along each of the `directions` that `whitening` found."""
    return X - (X @ directions.T * shrinking) @ directions


def ridge(points: Floats, targets: Floats, weights: Floats) -> Floats:
    """Fit kernel ridge regression to the class probabilities, and return its dual coefficients."""
    kernel = rbf(points, points, KERNEL_WIDTH)
    return FactoredRidge.solve(kernel, _RIDGE_PENALTY / weights, centred(targets)).dual
