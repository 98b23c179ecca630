"""What decisions cost, and how sure that figure is.

Every function takes the same keywords. Give `cost_matrix` (with `X` if its cells name columns) or
per-row `costs`; with neither, a mistake costs 1. `labels` lists the classes in the order of a bare
array, which is otherwise that of the sorted labels seen, and `actions` names its columns where they
are not the classes.
"""

from typing import Any

from csframe.decisions.capacity import Capacity
from csframe.metrics.baseline import baseline
from csframe.metrics.bootstrap import Bootstrap, Interval
from csframe.metrics.keywords import ordered, scored
from csframe.utils.errors import InputError

__all__ = ["Interval", "cost_difference", "cost_interval", "cost_scorer", "mean_cost", "savings"]


def mean_cost(
    y_true: Any,
    y_pred: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    actions: Any = None,
    sample_weight: Any = None,
) -> float:
    """The mean cost of a row's decision.

    >>> mean_cost(["bad", "good"], ["good", "good"], cost_matrix=[[0, 5], [1, 0]])
    2.5
    """
    rows, [made] = scored(y_true, [y_pred], cost_matrix, costs, X, labels, actions, sample_weight)
    return rows.mean(rows.paid(made))


def savings(
    y_true: Any,
    y_pred: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    actions: Any = None,
    sample_weight: Any = None,
    capacity: Any = None,
) -> float:
    """The money saved on a row, against the best constant decision for these rows.

    With `capacity`, that baseline keeps to it too, and gives a limited action to rows at random.
    """
    rows, [made] = scored(y_true, [y_pred], cost_matrix, costs, X, labels, actions, sample_weight)
    n_rows = int((rows.weights > 0).sum())
    caps = None if capacity is None else Capacity.read(capacity, rows.actions).shares(n_rows)
    blind = rows.costs @ baseline(rows.costs, rows.weights, caps)
    return rows.mean(blind) - rows.mean(rows.paid(made))


def cost_interval(
    y_true: Any,
    y_pred: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    actions: Any = None,
    sample_weight: Any = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> Interval:
    """The mean cost with a bootstrap interval (BCOST).

    Under a plain matrix it resamples the confusion matrix, lightly smoothed so that a dear mistake
    that did not happen to occur still counts. With per-row costs it resamples rows.
    """
    rows, [made] = scored(y_true, [y_pred], cost_matrix, costs, X, labels, actions, sample_weight)
    return Bootstrap(confidence, n_resamples, random_state).cost(rows, made)


def cost_difference(
    y_true: Any,
    pred_a: Any,
    pred_b: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    actions: Any = None,
    sample_weight: Any = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> Interval:
    """A's mean cost less B's, with a paired bootstrap interval (BDELTACOST).

    A is the cheaper, at that confidence, if `high` is below zero.
    """
    rows, [a, b] = scored(
        y_true, [pred_a, pred_b], cost_matrix, costs, X, labels, actions, sample_weight
    )
    gaps = rows.paid(a) - rows.paid(b)
    return Bootstrap(confidence, n_resamples, random_state).mean(gaps, rows.weights)


def cost_scorer(
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    actions: Any = None,
    sample_weight: Any = None,
) -> Any:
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
    matrix = None if cost_matrix is None else ordered(cost_matrix, labels, actions=actions)
    return CostScorer(matrix, labels, actions if matrix is None else None)
