"""The linear model and the SVM as parts of an ONNX graph."""

import numpy as np

from csframe_sklearn.arrays import Floats, Tensor
from csframe_sklearn.design import Design


def linear(design: Design, slopes: Floats, intercept: Floats, X: Tensor) -> Tensor:
    """The linear scores. A category's slope is looked up, since it may have very many values."""
    slopes = slopes.reshape(len(slopes), -1).astype(float)
    own, *rest, _ = np.split(slopes, np.cumsum([len(design.center), *design.levels]))
    scores = X.repeated(intercept)
    if len(own):
        scores = scores + _numbers(design, X) @ own
    for at, table in zip(design.categorical, rest, strict=True):
        code = X.columns(at)
        slot = (code < len(table)).where(code, len(table))
        scores = scores + slot.look_up(np.pad(table, [(0, 1), (0, 0)]))
    return scores


def margins(design: Design, vectors: Floats, weights: Floats, X: Tensor) -> Tensor:
    """The perceptron kernel with the support `vectors`, times each machine's `weights`."""
    parts = [_numbers(design, X)] if len(design.center) else []
    for at, levels in zip(design.categorical, design.levels, strict=True):
        parts.append(X.columns([at]).op("Equal", np.arange(levels, dtype=float)).cast(float))
    squares = parts[0].beside(parts[1:]).squared_distances(vectors)
    return -squares.op("Max", 1e-9).op("Sqrt") @ weights.T


def coupled(odds: Tensor, n_classes: int) -> Tensor:
    """Log-probabilities from each pair's log-odds."""
    first, second = np.triu_indices(n_classes, 1)
    pair, sign = np.zeros((2, n_classes, n_classes))
    pair[first, second] = pair[second, first] = np.arange(len(first))
    sign[first, second], sign[second, first] = 1, -1
    return -(odds.columns(pair) * sign).reduce("LogSumExp", axis=2, keep=False)


def log_scores(shares: Tensor, n_classes: int, floor: float) -> Tensor:
    """The graph of `shared.log_scores`."""
    shares = shares + floor
    return (shares.columns([1]) / shares.columns([0]) if n_classes == 2 else shares).op("Log")


def _numbers(design: Design, X: Tensor) -> Tensor:
    """The numeric features, imputed and scaled."""
    numeric = np.delete(np.arange(design.width), design.categorical)
    return (X.columns(numeric).filled(design.fill) - design.center) / design.scale
