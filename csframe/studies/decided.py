"""Labeled rows with the decisions made on them, and what those cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.data.labels import encode
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import shares_of
from csframe.metrics.baseline import baseline
from csframe.metrics.bootstrap import Bootstrap, Interval
from csframe.studies.reports.words import percent
from csframe.utils.errors import InputError, listing

_SLACK = 1.2
_FEWEST_GROUPS = 5  # for an interval to be given without a warning


@dataclass(frozen=True, kw_only=True)
class DecidedRows(RowCosts):
    """`decisions` holds positions in `actions`. An interval resamples whole `groups`.

    Where a row was decided more than once, as under repeated folds, `n_rows` counts it once.
    """

    decisions: Ints
    n_rows: int
    capacity: Capacity | None = None
    groups: Any = None

    @cached_property
    def cost(self) -> Interval:
        return Bootstrap().cost(self, self.decisions, self.groups)

    @cached_property
    def blind(self) -> Floats:
        """The share of rows that each action gets without a model."""
        return self.baseline(self.costs, self.capacity)

    @cached_property
    def saving(self) -> Interval:
        return self.interval(self.costs @ self.blind - self.paid(self.decisions))

    @property
    def savings(self) -> float:
        """The saving, without the work of its interval."""
        return self.mean(self.costs @ self.blind) - self.mean(self.paid(self.decisions))

    @property
    def n_weighted(self) -> float:
        """`n_rows` without those of weight 0, which take up none of a capacity."""
        return self.n_rows * np.count_nonzero(self.weights) / len(self.weights)

    @property
    def class_shares(self) -> Floats:
        return shares_of(self.y, self.weights, len(self.classes))

    @property
    def action_shares(self) -> Floats:
        return shares_of(self.decisions, self.weights, len(self.actions))

    @property
    def counts(self) -> Floats:
        """The confusion matrix of rows: a line for each class and a column for each action."""
        counts = self.by_cell(None)
        return counts if self.n_rows == len(self.y) else counts * self.n_rows / len(self.y)

    @property
    def money(self) -> Floats:
        """The same of total cost."""
        scale = self.n_rows / self.weights.sum()
        return self.by_cell(self.paid(self.decisions) * self.weights * scale)

    def by_cell(self, values: Floats | None) -> Floats:
        shape = len(self.classes), len(self.actions)
        cells = self.y * shape[1] + self.decisions
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)

    def interval(self, values: Floats) -> Interval:
        return Bootstrap().mean(values, self.weights, self.groups)

    def baseline(self, costs: Floats, capacity: Capacity | None) -> Floats:
        caps = None if capacity is None else capacity.shares(self.n_weighted)
        return baseline(costs, self.weights, caps)

    def overruns(self, who: str) -> Iterator[str]:
        """Say which limits the decisions broke by more than a surcharge does by chance."""
        if self.capacity is None:
            return
        shares = self.action_shares, self.capacity.shares(self.n_weighted)
        for action, used, limit in zip(self.actions.tolist(), *shares, strict=True):
            if used > _SLACK * limit + 2 * (limit / self.n_weighted) ** 0.5:
                yield (
                    f"{who} gave {action!r} to {percent(used)} of the rows, though there is room"
                    f" for only {percent(limit)}; its cost is lower than the capacity allows"
                )

    def few_groups(self) -> Iterator[str]:
        """Say so if the groups are too few to show how much they differ."""
        if self.groups is None:
            return
        if (count := len(np.unique(self.groups[self.weights > 0]))) < _FEWEST_GROUPS:
            yield (
                f"the rows fall into only {count} group{'s' * (count > 1)}, too few to show how the"
                " cost varies from group to group, so the intervals are rough; add groups"
            )

    def content(self) -> dict[str, Any]:
        actions = self.actions.tolist()
        return {
            "rows": self.n_rows,
            "mean_cost": self.cost.estimate,
            "low": self.cost.low,
            "high": self.cost.high,
            "savings": self.savings,
            "savings_low": self.saving.low,
            "savings_high": self.saving.high,
            "best_constant": actions[self.blind.argmax()],
            "baseline": {actions[at]: self.blind[at] for at in np.flatnonzero(self.blind)},
            "classes": self.classes.tolist(),
            "actions": actions,
            "confusion": self.counts,
            "cost_by_cell": self.money,
        }


def positions(who: str, predicted: Any, rows: RowCosts) -> Ints:
    """A model's predictions, as positions among the actions."""
    actions = rows.actions.tolist()
    if strangers := set(predicted.tolist()) - set(actions):
        raise InputError(
            f"{who} predicts {listing(sorted(strangers))}, but the costs are for the actions"
            f" {listing(actions)}; to decide by a classifier's probabilities, make it the backend"
            " of the method 'bayes'"
        )
    return encode(predicted, rows.actions)
