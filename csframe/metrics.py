"""What decisions cost, and how sure that figure is.

Every function takes the same keywords. Give `cost_matrix` (with `X` if its cells name columns) or
per-row `costs`; with neither, a mistake costs 1. `labels` lists the classes in the order of a bare
array, which is otherwise that of the sorted labels seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.checks.errors import InputError, whole_number
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.inputs.labels import as_labels, encode, sorted_classes
from csframe.inputs.rows import row_weights, same_length
from csframe.inputs.table import Table

__all__ = ["Interval", "cost_difference", "cost_interval", "cost_scorer", "mean_cost", "savings"]


@dataclass(frozen=True)
class Interval:
    """An estimate, and the bounds of its confidence interval."""

    estimate: float
    low: float
    high: float


def mean_cost(
    y_true: Any,
    y_pred: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> float:
    """The mean cost of a row's decision.

    >>> mean_cost(["bad", "good"], ["good", "good"], cost_matrix=[[0, 5], [1, 0]])
    2.5
    """
    bill = _Bill.of(y_true, [y_pred], cost_matrix, costs, X, labels, sample_weight)
    return bill.mean(bill.paid[0])


def savings(
    y_true: Any,
    y_pred: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> float:
    """The money saved on a row, against the best constant prediction for these rows."""
    bill = _Bill.of(y_true, [y_pred], cost_matrix, costs, X, labels, sample_weight)
    return min(map(bill.mean, bill.costs.T)) - bill.mean(bill.paid[0])


def cost_interval(
    y_true: Any,
    y_pred: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> Interval:
    """The mean cost with a bootstrap interval (BCOST).

    Under a plain matrix it resamples the confusion matrix, lightly smoothed so that a dear mistake
    that did not happen to occur still counts. With per-row costs or weights it resamples rows.
    """
    bill = _Bill.of(y_true, [y_pred], cost_matrix, costs, X, labels, sample_weight)
    if bill.matrix is None or np.ptp(bill.weights) > 0:
        return _bootstrap(bill.paid[0], bill.weights, confidence, n_resamples, random_state)
    n_rows, cells = len(bill.y), bill.matrix.ravel()
    counts = np.bincount(bill.y * len(bill.matrix) + bill.decisions[0], minlength=len(cells))
    shares = counts + min(0.1, 1 / len(cells))  # never more than one imagined row in all

    def resample(rng: np.random.Generator) -> float:
        return float(rng.multinomial(n_rows, shares / shares.sum()) @ cells / n_rows)

    return _interval(bill.mean(bill.paid[0]), resample, confidence, n_resamples, random_state)


def cost_difference(
    y_true: Any,
    pred_a: Any,
    pred_b: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> Interval:
    """A's mean cost less B's, with a paired bootstrap interval (BDELTACOST).

    A is the cheaper, at that confidence, if `high` is below zero.
    """
    bill = _Bill.of(y_true, [pred_a, pred_b], cost_matrix, costs, X, labels, sample_weight)
    gaps = bill.paid[0] - bill.paid[1]
    return _bootstrap(gaps, bill.weights, confidence, n_resamples, random_state)


def cost_scorer(
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    X: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> Any:
    """A scorer of minus the mean cost, for the `scoring` of any scikit-learn search.

    It reads cost columns from the X of each split. Per-row `costs` and `sample_weight` differ from
    split to split too: leave them out here, turn metadata routing on, and pass them to `fit`.
    """
    from csframe.scoring.scorer import CostScorer

    if costs is not None or X is not None or sample_weight is not None:
        raise InputError(
            "a scorer sees one split at a time, so it cannot hold costs, X or sample_weight for"
            " all rows. Call sklearn.set_config(enable_metadata_routing=True) and pass them to the"
            " search's fit; cost columns are read from each split's X"
        )
    return CostScorer(_ordered(cost_matrix, labels), labels)


def _ordered(cost_matrix: Any, labels: Any) -> Any:
    """The matrix, with `labels` as the order of a bare one."""
    matrix = forms.as_matrix(cost_matrix)
    if matrix is not None and matrix.labels is None and labels is not None:
        return CostMatrix(matrix, labels)
    return matrix


@dataclass(frozen=True)
class _Bill:
    """Each row's cost under every decision, and the decisions that were made."""

    y: Ints
    decisions: list[Ints]
    costs: Floats
    weights: Floats
    matrix: Floats | None

    @classmethod
    def of(
        cls, y: Any, made: list[Any], matrix: Any, costs: Any, X: Any, labels: Any, weights: Any
    ) -> "_Bill":
        columns = [as_labels(y, "y_true"), *(as_labels(one, "y_pred") for one in made)]
        n_rows = len(columns[0])
        for column in columns[1:]:
            same_length(y_true=n_rows, y_pred=len(column))
        if n_rows == 0:
            raise InputError("there are no rows to score")
        tariff = matrix if isinstance(matrix, CostTable) else None
        matrix = None if tariff else _ordered(forms.as_matrix(matrix, costs), labels)

        if labels is None or matrix is not None:
            same = len({column.dtype for column in columns}) == 1
            seen = np.concatenate(columns, dtype=None if same else object)
            classes = forms.settle_classes(seen, matrix, costs)
        else:
            classes = as_labels(labels, "labels")
            if len(sorted_classes(classes)) != len(classes):
                raise InputError("labels must list each class once")
        codes, *decisions = (encode(column, classes) for column in columns)
        weights = row_weights(weights, n_rows)

        if costs is not None:
            row_costs = forms.of_true_class(forms.per_row(costs, classes, n_rows), codes)
            return cls(codes, decisions, row_costs, weights, None)
        tariff = tariff or CostTable.of(matrix, classes)
        table = Table(X) if tariff.terms and X is not None else None
        if table is not None:
            same_length(y_true=n_rows, X=table.n_rows)
        shared = None if tariff.terms else tariff.constant
        return cls(codes, decisions, tariff.row_costs(table, codes), weights, shared)

    @property
    def paid(self) -> list[Floats]:
        return [self.costs[np.arange(len(self.y)), made] for made in self.decisions]

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))


def _bootstrap(values: Floats, weights: Floats, *options: Any) -> Interval:
    """Resample rows. Equal rows are drawn as one cell, so a matrix's few values take no time."""
    pairs = (values + 1j * weights)[weights > 0]
    cells, counts = np.unique(pairs, return_counts=True)

    def resample(rng: np.random.Generator) -> float:
        drawn = rng.multinomial(len(pairs), counts / len(pairs)) * cells.imag
        return float(drawn @ cells.real / drawn.sum())

    return _interval(float(np.average(values, weights=weights)), resample, *options)


def _interval(
    estimate: float,
    resample: Callable[[np.random.Generator], float],
    confidence: float,
    n_resamples: int,
    random_state: Any,
) -> Interval:
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}")
    rng = np.random.default_rng(random_state)
    draws = [resample(rng) for _ in range(whole_number("n_resamples", n_resamples))]
    low, high = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Interval(estimate, min(float(low), estimate), max(float(high), estimate))
