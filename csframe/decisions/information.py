"""The value of information: what an answer is expected to save, worked out before it is bought.

A source of information is described by its `likelihoods`, (K, J): for each true class, the
probability of each of J signals. A signal stands for a group of answers that say about the same.
Likelihoods depend on neither the costs nor the priors, so both may change after a fit.
"""

import warnings

import numpy as np

from csframe.core.jit import Floats, Ints

_SIGNALS_PER_CLASS, _EXTRA_SIGNALS = 2, 12
_CLUSTERING_ROUNDS = 10
_MIN_PROBABILITY = 1e-12


def cost_now(beliefs: Floats, costs: Floats) -> Floats:
    """The least expected cost of an action, without another answer.

    `beliefs`, (..., K), are class probabilities, and `costs`, (..., A, K), are transposed cost
    matrices. Beliefs that do not sum to 1 scale the result by their sum.
    """
    least: Floats = (costs @ beliefs[..., None]).min(axis=-2)[..., 0]
    return least


def cost_after(beliefs: Floats, costs: Floats, likelihoods: Floats) -> Floats:
    """The expected cost if the source is asked first, and each signal gets its cheapest action.

    This is preposterior analysis. `cost_now` less this is the expected value of sample information.
    """
    least: Floats = ((costs * beliefs[..., None, :]) @ likelihoods).min(axis=-2).sum(axis=-1)
    return least


def cost_if_known(beliefs: Floats, costs: Floats) -> Floats:
    """The expected cost with perfect information, which no source can beat."""
    least: Floats = (costs.min(axis=-2) * beliefs).sum(axis=-1)
    return least


def fit_likelihoods(before: Floats, after: Floats, weights: Floats, seed: int) -> Floats:
    """A source's likelihoods, from held-out rows' probabilities `before` and `after` its answer.

    By Bayes' theorem, after / before is a row's likelihood ratio: what its answer alone said. So a
    source that only repeats what was known gets equal likelihoods, and has no value. Each row is
    one signal at first, and similar ones are then merged by k-means.
    """
    ratios = after / np.maximum(before, _MIN_PROBABILITY) + _MIN_PROBABILITY
    alone = ratios * (weights @ before + _MIN_PROBABILITY)
    alone *= (weights / alone.sum(axis=1))[:, None]
    by_row = alone / alone.sum(axis=0)

    # Euclidean distance between square roots is the Hellinger distance.
    points = np.sqrt(ratios / ratios.sum(axis=1, keepdims=True))
    count = _SIGNALS_PER_CLASS * before.shape[1] + _EXTRA_SIGNALS
    signals = _clusters(points, by_row.sum(axis=1), count, seed)
    return np.array([np.bincount(signals, column) for column in by_row.T])


def _clusters(points: Floats, weights: Floats, count: int, seed: int) -> Ints:
    """Each point's cluster, numbered without gaps. Equal points may leave fewer than `count`."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    means = KMeans(min(count, len(points)), max_iter=_CLUSTERING_ROUNDS, random_state=seed)
    # One thread, so that the order of its sums does not depend on the machine.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "openmp"):
        labels = means.fit_predict(points, sample_weight=weights)
    return np.unique(labels, return_inverse=True)[1]
