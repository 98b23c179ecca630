"""Labeled rows with the decisions made on them, and what those cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.data.labels import as_labels, encode, unlabeled
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import shares_of
from csframe.metrics.baseline import baseline
from csframe.metrics.bootstrap import Bootstrap
from csframe.metrics.interval import Interval
from csframe.metrics.means import mean_interval, paired_interval
from csframe.studies.ordering import reading_order
from csframe.utils.aliases import LabelsLike
from csframe.utils.errors import InputError, listing

# Beyond this, weighted rows are too slow to resample, and an unseen mistake hardly matters.
_MAX_WEIGHTED_ROWS_TO_RESAMPLE = 10_000


@dataclass(frozen=True, kw_only=True)
class DecidedRows(RowCosts):
    """Labeled rows with their costs and a model's `decisions`, as positions in `actions`.

    `groups` numbers the sets of rows that are not independent. A row that was decided more than
    once, as under repeated folds, counts once in `n_rows`. `purchases` is what a cascade spent on
    each row's information. `order` lists classes and actions as the user wrote them.
    """

    decisions: Ints
    n_rows: int
    capacity: Capacity | None = None
    groups: Ints | None = None
    purchases: Floats | None = None
    order: Sequence[Any] = ()

    @cached_property
    def row_cost(self) -> Floats:
        """What each row cost: its decision, and any information that was bought for it."""
        paid = self.paid(self.decisions)
        return paid if self.purchases is None else paid + self.purchases

    @cached_property
    def cost(self) -> Interval:
        """The mean cost of a decision. Under a matrix of plain numbers its interval is BCOST's."""
        plain = self.table is not None and not self.table.terms
        quick = len(self.y) <= _MAX_WEIGHTED_ROWS_TO_RESAMPLE or not np.ptp(self.weights)
        if plain and quick and self.groups is None and self.purchases is None:
            return Bootstrap().cost(self, self.decisions)
        found = self.interval(self.row_cost)
        return Interval(found.estimate, max(found.low, float(self.costs.min())), found.high)

    @cached_property
    def constant_shares(self) -> Floats:
        """The share of rows that the constant baseline gives each action."""
        return self.baseline(self.costs, self.capacity)

    @cached_property
    def saving(self) -> Interval:
        """The constant baseline's mean cost less the model's, with a paired interval."""
        return self.difference(self.costs @ self.constant_shares, self.row_cost)

    @property
    def savings(self) -> float:
        """The estimate of `saving`, computed as `csframe.metrics.savings` does."""
        return self.mean(self.costs @ self.constant_shares) - self.mean(self.row_cost)

    @property
    def n_weighted(self) -> float:
        """The number of rows whose weight is above 0. Only those count towards a capacity."""
        return self.n_rows * np.count_nonzero(self.weights) / len(self.weights)

    @property
    def class_shares(self) -> Floats:
        return shares_of(self.y, self.weights, len(self.classes))

    @property
    def action_shares(self) -> Floats:
        return shares_of(self.decisions, self.weights, len(self.actions))

    @property
    def class_order(self) -> list[int]:
        """The classes' positions, in the order in which a report lists them."""
        return reading_order(self.classes.tolist(), self.order)

    @property
    def action_order(self) -> list[int]:
        return reading_order(self.actions.tolist(), self.order)

    @cached_property
    def counts(self) -> Floats:
        """The confusion matrix, (classes, actions), in rows."""
        counts = self.by_cell(None)
        return counts if self.n_rows == len(self.y) else counts * self.n_rows / len(self.y)

    @cached_property
    def money(self) -> Floats:
        """The total cost in each cell of the confusion matrix, without purchases."""
        scale = self.n_rows / self.weights.sum()
        return self.by_cell(self.paid(self.decisions) * self.weights * scale)

    @cached_property
    def mean_matrix(self) -> Floats:
        """The mean cost of each action on each class's rows; NaN for a class that has none."""
        size = len(self.classes)
        sums = [np.bincount(self.y, costs * self.weights, size) for costs in self.costs.T]
        with np.errstate(invalid="ignore"):
            means: Floats = np.column_stack(sums) / np.bincount(self.y, self.weights, size)[:, None]
        return means

    @property
    def mistakes(self) -> NDArray[np.bool_]:
        """For each (class, action), whether another action is cheaper for that class."""
        cheapest: Floats = self.mean_matrix.min(axis=1, keepdims=True)
        return self.mean_matrix > cheapest

    def by_cell(self, values: Floats | None) -> Floats:
        """The sum of `values`, or else the number of rows, in each (class, action) cell."""
        shape = len(self.classes), len(self.actions)
        cells = self.y * shape[1] + self.decisions
        sums: Floats = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)  # type: ignore[assignment]
        return sums

    def interval(self, values: Floats) -> Interval:
        """The weighted mean of one value for each row, with its 95% interval."""
        return mean_interval(values, self.weights, self.groups)

    def difference(self, first: Floats, second: Floats) -> Interval:
        """The mean of one cost for each row less another's, with its paired 95% interval."""
        return paired_interval(first - second, self.weights, self.groups)

    def baseline(self, costs: Floats, capacity: Capacity | None) -> Floats:
        """The constant baseline's shares of the actions, under these costs and limits."""
        caps = None if capacity is None else capacity.shares(self.n_weighted)
        return baseline(costs, self.weights, caps)

    def content(self) -> dict[str, Any]:
        """The figures that `to_json` gives."""
        actions, constant = self.actions.tolist(), self.constant_shares
        return {
            "rows": self.n_rows,
            "mean_cost": self.cost.estimate,
            "low": self.cost.low,
            "high": self.cost.high,
            "savings": self.savings,
            "savings_low": self.saving.low,
            "savings_high": self.saving.high,
            "best_constant": actions[constant.argmax()],
            "baseline": {actions[at]: constant[at] for at in np.flatnonzero(constant)},
            "classes": self.classes.tolist(),
            "actions": actions,
            "confusion": self.counts,
            "cost_by_cell": self.money,
        }


def verdict_of(saving: Interval) -> str:
    """Whether a saving is beyond chance: "saves", "within chance" or "loses"."""
    return "saves" if saving.low > 0 else "loses" if saving.high < 0 else "within chance"


def group_numbers(groups: LabelsLike | None) -> Ints | None:
    """Each row's group as a number from 0."""
    return None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]


def positions(who: str, predicted: LabelsLike, rows: RowCosts) -> Ints:
    """Predictions as positions among the actions. `who` names their model in an error."""
    decisions, actions = as_labels(predicted, who), rows.actions.tolist()
    try:
        return encode(decisions, rows.actions)
    except InputError:
        if (missing := unlabeled(decisions)).any():
            problem = f"{who} has no decision for row {missing.argmax()}"
            raise InputError(f"{problem}; fill it in, or leave that row out") from None
        others = sorted(set(decisions.tolist()) - set(actions), key=str)
        raise InputError(
            f"{who} predicts {listing(others)}, but the costs are for the actions"
            f" {listing(actions)}; to decide by a classifier's probabilities, make it the backend"
            " of the method 'bayes'"
        ) from None
