"""The check of a method."""

import warnings

import numpy as np
from sklearn.base import clone

import csframe
from csframe.protocols.adapters import TrainerAdapter
from csframe.registry import registry
from csframe.testing.shared import Offer, clusters, registered, reloaded, require, warn_of_misspelt

_IMBALANCED_LABELS = np.repeat([0, 1, 2], [140, 40, 20])


def check_method(method: Offer, /, *, cost_blind: bool = False, **settings: object) -> None:
    """Check that it keeps labels, repeats itself, saves and, unless `cost_blind`, heeds costs."""
    with registered("method", method) as name, warnings.catch_warnings():
        # Two of the problems below have nothing to learn, on purpose.
        warnings.filterwarnings("ignore", "on held-out rows the model is no cheaper")
        task, labels = clusters("multiclass"), np.array(["a", "b", "c"])
        if registry.is_trainer(factory := registry.installed().factory("method", name)):
            warn_of_misspelt(registry.resolved(factory), TrainerAdapter)
        model = csframe.build(name, random_state=0, **settings)
        predicted = clone(model).fit(task.X, labels[task.y]).predict(task.X)
        require(np.mean(predicted == labels[task.y]) > 0.9, "it must learn three clear classes")

        noisy = np.random.default_rng(0).permutation(task.y)
        first, second = (clone(model).fit(task.X, noisy) for _ in range(2))
        predicted = first.predict(task.X)
        require(np.array_equal(predicted, second.predict(task.X)), "one seed must give one result")
        require(np.array_equal(predicted, reloaded(first).predict(task.X)), "it changes when saved")

        blank = np.zeros((len(_IMBALANCED_LABELS), 2))
        decided = (
            clone(model).set_params(cost_matrix=[[0, 1], [9, 0]]).fit(blank, _IMBALANCED_LABELS > 0)
        )
        require(
            cost_blind or decided.predict(blank).all(),
            "it ignores the costs, or reads their rows as predictions",
        )
