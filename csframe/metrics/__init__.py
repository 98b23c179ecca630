"""Metrics of what decisions cost, with confidence intervals.

Every function takes the same keywords. Give `cost_matrix` (with `X` if its cells name columns) or
per-row `costs`; with neither, a mistake costs 1. `labels` lists the classes in the order of an
unlabeled array of costs, which is otherwise that of the sorted labels seen. `actions` names that
array's columns where they are not the classes.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from csframe.decisions.capacity import Capacity
from csframe.metrics.baseline import baseline
from csframe.metrics.bootstrap import Bootstrap
from csframe.metrics.interval import Interval
from csframe.metrics.keywords import labeled_matrix, scored
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError

__all__ = ["Interval", "cost_difference", "cost_interval", "cost_scorer", "mean_cost", "savings"]


def mean_cost(
    y_true: LabelsLike,
    y_pred: LabelsLike,
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    actions: LabelsLike | None = None,
    sample_weight: NumbersLike | None = None,
) -> float:
    """The mean cost of the decisions `y_pred` on rows whose true classes are `y_true`.

    Examples:
        >>> mean_cost(["bad", "good"], ["good", "good"], cost_matrix=[[0, 5], [1, 0]])
        2.5
    """
    rows, [made] = scored(y_true, [y_pred], cost_matrix, costs, X, labels, actions, sample_weight)
    return rows.mean(rows.paid(made))


def savings(
    y_true: LabelsLike,
    y_pred: LabelsLike,
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    actions: LabelsLike | None = None,
    sample_weight: NumbersLike | None = None,
    capacity: Mapping[Any, float] | None = None,
) -> float:
    """The mean cost of the best constant decision for these rows, less that of `y_pred`.

    With `capacity`, the constant baseline keeps to the limits too: it gives a limited action to a
    random share of the rows.
    """
    rows, [made] = scored(y_true, [y_pred], cost_matrix, costs, X, labels, actions, sample_weight)
    n_rows = int((rows.weights > 0).sum())
    caps = None if capacity is None else Capacity.read(capacity, rows.actions).shares(n_rows)
    constant = rows.costs @ baseline(rows.costs, rows.weights, caps)
    return rows.mean(constant) - rows.mean(rows.paid(made))


def cost_interval(
    y_true: LabelsLike,
    y_pred: LabelsLike,
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    actions: LabelsLike | None = None,
    sample_weight: NumbersLike | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.Generator | None = 0,
) -> Interval:
    """The mean cost with a bootstrap interval (Margineantu and Dietterich's BCOST).

    Under a matrix of plain numbers it resamples the confusion matrix, lightly smoothed so that an
    expensive mistake that did not happen to occur still counts. With per-row costs it resamples
    rows.
    """
    rows, [made] = scored(y_true, [y_pred], cost_matrix, costs, X, labels, actions, sample_weight)
    return Bootstrap(confidence, n_resamples, random_state).cost(rows, made)


def cost_difference(
    y_true: LabelsLike,
    pred_a: LabelsLike,
    pred_b: LabelsLike,
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    actions: LabelsLike | None = None,
    sample_weight: NumbersLike | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.Generator | None = 0,
) -> Interval:
    """The mean cost of `pred_a` less that of `pred_b`, with a paired bootstrap interval
    (BDELTACOST).

    `pred_a` is the cheaper, at that confidence, if `high` is below zero. The interval is widened
    on the side of a long tail, as skewed costs have.
    """
    rows, [a, b] = scored(
        y_true, [pred_a, pred_b], cost_matrix, costs, X, labels, actions, sample_weight
    )
    gaps = rows.paid(a) - rows.paid(b)
    return Bootstrap(confidence, n_resamples, random_state).difference(gaps, rows.weights)


def cost_scorer(
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    actions: LabelsLike | None = None,
    sample_weight: NumbersLike | None = None,
) -> Callable[..., float]:
    """A scorer of minus the mean cost, for the `scoring` of any scikit-learn search.

    It reads cost columns from the X of each split. Per-row `costs` and `sample_weight` differ from
    split to split too: leave them out here, turn metadata routing on, and pass them to `fit`.
    """
    from csframe.metrics.scorer import CostScorer

    if costs is not None or X is not None or sample_weight is not None:
        raise InputError(
            "a scorer sees one split at a time, so it cannot hold costs, X or sample_weight for"
            " all rows. Call sklearn.set_config(enable_metadata_routing=True) and pass them to the"
            " search's fit; cost columns are read from each split's X"
        )
    matrix = None if cost_matrix is None else labeled_matrix(cost_matrix, labels, actions=actions)
    return CostScorer(matrix, labels, actions if matrix is None else None)
