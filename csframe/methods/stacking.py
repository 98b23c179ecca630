"""Turn the scores of one or more models into calibrated probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.protocols import Model

LOWEST = -20.0  # no log-probability below this is believed
# Each penalty is worth a row or less, so it matters only where the rows say little.
_WEIGHT_PENALTY = 0.5
_BIAS_PENALTY = 2.0
_BOLDEST = 10.0


def softmax(scores: Floats) -> Floats:
    """SciPy has one, but a command that only predicts must not wait for SciPy to load."""
    odds: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def _pooled(scores: Sequence[Floats], weights: Floats, bias: Floats) -> Floats:
    total = bias
    for own, weight in zip(scores, weights, strict=True):
        total = total + weight * np.log(np.maximum(softmax(own), np.exp(LOWEST)))
    return softmax(total)


@dataclass(frozen=True)
class CalibratedEnsemble:
    """softmax(bias + the members' log-probabilities times `weights`).

    With one member, that is a temperature and a correction of each class's share.
    """

    models: list[Model]
    weights: Floats
    bias: Floats

    def predict_proba(self, X: Matrix) -> Floats:
        return _pooled([model.predict(X) for model in self.models], self.weights, self.bias)


def calibrate(
    scores: Sequence[Floats], y: Ints, row_weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The weights and bias of least log loss on held-out `scores`, and their probabilities."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    n_models, n_classes = len(scores), scores[0].shape[1]
    weights, bias = np.full(n_models, 1 / n_models), np.zeros(n_classes)
    if not row_weights.any():
        return weights, bias, _pooled(scores, weights, bias)
    logs = np.maximum(log_softmax(np.array(scores), axis=2), LOWEST)
    # A heavily regularised model is timid by any factor, so the penalty counts from a bold one.
    spread = (logs - logs.mean(axis=2, keepdims=True)).std(axis=1).max()
    boldness = 1 / np.clip(2 * spread, 1 / _BOLDEST, 1)
    start = np.concatenate([weights * boldness, bias])
    share, rows = row_weights / row_weights.mean(), np.arange(len(y))
    penalty = np.repeat([_WEIGHT_PENALTY / boldness**2, _BIAS_PENALTY], [n_models, n_classes])

    def loss(theta: Floats) -> tuple[float, Floats]:
        total = np.einsum("m,mnk->nk", theta[:n_models], logs) + theta[n_models:]
        pooled = log_softmax(total, axis=1)
        slope = np.exp(pooled)
        slope[rows, y] -= 1
        slope *= share[:, None]
        gradient = np.concatenate([np.einsum("mnk,nk->m", logs, slope), slope.sum(axis=0)])
        drift = theta - start
        return penalty @ drift**2 / 2 - (share * pooled[rows, y]).sum(), gradient + penalty * drift

    # One model keeps a little weight, or a class that it never saw would become likely.
    bounds = [(0.0 if n_models > 1 else 0.05, None)] * n_models + [(None, None)] * n_classes
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights, bias = theta[:n_models], theta[n_models:]
    return weights, bias, _pooled(scores, weights, bias)
