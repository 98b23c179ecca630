"""Checks of labeling costs and rules."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

import csframe
from csframe.protocols.adapters import LabelingCostAdapter, RuleAdapter
from csframe.registry import registry
from csframe.testing.shared import Offer, clusters, registered, reloaded, require, warn_of_misspelt
from csframe.utils.aliases import TableLike


def check_labeling_cost(labeling_cost: Offer, X: TableLike = None, /, **settings: object) -> None:
    """Check that prices are valid and repeatable, and survive saving.

    Pass a frame `X` of 30 or more rows if the model reads columns of its own.
    """
    with registered("labeling cost", labeling_cost) as name:
        if X is None:
            X = pl.DataFrame(clusters("binary").X).with_columns(
                price=pl.int_range(pl.len()) % 3 + 1
            )
        _check_learner(X, labeling_cost=name, labeling_cost_params=settings)
        warn_of_misspelt(registry.create("labeling cost", name, settings), LabelingCostAdapter)


def check_rule(rule: Offer, /, **settings: object) -> None:
    """Check that the rule appraises every candidate, draws only from its seed, and resumes."""
    with registered("rule", rule) as name:
        _check_learner(clusters("binary").X[:40], rule=name, rule_params=settings)
        warn_of_misspelt(registry.create("rule", name, settings), RuleAdapter)


def _check_learner(X: TableLike, **settings: object) -> None:
    """Check that an active learner with these settings repeats itself, and resumes."""
    y = np.arange(X.shape[0]) % 2
    start = np.where(np.arange(len(y)) < 6, y, np.nan)

    def steps(learner: "csframe.ActiveLearner") -> list[Any]:
        asked = []
        for _ in range(3):
            query = learner.query(2)
            learner.teach(query.rows, y[query.rows], paid=query.rows % 3)
            asked.append((query.rows.tolist(), query.prices.tolist()))
        return asked

    try:
        new = csframe.build(
            "active-csl",
            horizon=1e12,
            random_state=0,
            estimator_params={"n_estimators": 8},
            **settings,
        )
        first, second = (clone(new).fit(X, start) for _ in range(2))
        require(
            steps(first) == steps(second),
            "two runs differ: draw all randomness from the seed given",
        )
        require(
            steps(reloaded(first)) == steps(first), "a run changes when it is saved and resumed"
        )
    except (csframe.InputError, RuntimeError) as error:
        raise AssertionError(str(error)) from None
