"""The model beside a rival (today's rule, an older model): the paired difference in cost.

Where some outcomes are unknown, the difference on those rows is bounded by their best and worst
outcomes. These are Manski's bounds, which assume nothing about why an outcome is missing.
"""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.data.labels import as_labels
from csframe.data.rows import same_length
from csframe.metrics.interval import Interval
from csframe.metrics.means import paired_interval
from csframe.models.inputs import as_table
from csframe.studies.decided import DecidedRows, positions, verdict_of
from csframe.studies.policy import Policy, last_step
from csframe.studies.population import Choices, Population
from csframe.studies.result import MisleadingResult
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing


@dataclass(frozen=True)
class Change:
    """The rows of one class that the rival gave one action and the model another.

    `difference` is the total that the model's decisions on them cost more. If their outcome is
    unknown, `actual` and `difference` are None.
    """

    name: str
    rival_decision: Hashable
    decision: Hashable
    actual: Hashable | None
    rows: int
    difference: float | None


@dataclass(frozen=True)
class Bounds:
    """The mean difference over all the rows, with the `best` and the `worst` unknown outcomes.

    `unknown` counts the rows without an outcome that the two decide differently. The bounds are
    `certain` unless those rows' costs had to be taken from the range seen on labeled rows. With
    two classes, `break_even` is a class and its share of those rows at which the two cost the
    same; the model is the cheaper below it.
    """

    unknown: int
    best: Interval
    worst: Interval
    certain: bool
    break_even: tuple[Hashable, float] | None = None


@dataclass(frozen=True)
class Rival:
    """The model compared with one rival's `choices`.

    `difference` is the model's mean cost less the rival's, on the labeled rows. `changed` counts
    all the rows that they decide differently. `bounds` is None if every outcome is known.
    """

    choices: Choices
    decided: DecidedRows
    difference: Interval
    changed: int
    changes: list[Change]
    bounds: Bounds | None

    @property
    def name(self) -> str:
        return self.choices.name

    @property
    def saving(self) -> Interval:
        """What the model saves over the rival on a decision.

        If some outcomes are unknown, it is still the mean over all the rows. Its interval then runs
        from the worst outcomes to the best, and its estimate is the middle.
        """
        if (bounds := self.bounds) is None:
            return _negated(self.difference)
        middle = (bounds.best.estimate + bounds.worst.estimate) / 2
        return _negated(Interval(middle, bounds.best.low, bounds.worst.high))

    @property
    def verdict(self) -> str:
        """One of "saves", "loses", "within chance", and "unknown" if unknown outcomes decide."""
        if self.bounds and self.bounds.best.estimate < 0 < self.bounds.worst.estimate:
            return "unknown"
        return verdict_of(self.saving)


def named_rivals(against: Mapping[Any, Any] | Sequence[str] | str | None) -> dict[str, Any]:
    """`against` as a dict by name. A column's name stands for the decisions in it."""
    if against is None or isinstance(against, Mapping):
        return {str(name): rival for name, rival in (against or {}).items()}
    names = [against] if isinstance(against, str) else against
    texts = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if texts and len(set(names)) == len(names):
        return {name: name for name in names}
    raise InputError(
        'against must be a dict that names each rival, such as {"today": X["decision"]}; a rival'
        " is a fitted model, or a decision for each row"
    )


def rival_choices(
    name: str, rival: object, X: TableLike, rows: RowCosts, weights: Floats, n_jobs: int | None
) -> Choices:
    """A rival's decision on every row of X. A model decides as it does in use, by its own costs."""
    who, (fitted, X_read) = f"the rival {name!r}", last_step(rival, X)
    if fitted is not None:
        policy = Policy(fitted, capacity=fitted.limits())
        if fitted.costs is None and rows.matrices is not None:  # it was fitted on per-row costs
            policy = Policy.of(fitted, rows, None, None, None)
        run = policy.run_within_capacity(X_read, weights, n_jobs)
        for message in run.missing_answers():
            warnings.warn(f"for {who}, {message}", MisleadingResult, stacklevel=3)
        made = run.made
        if others := set(fitted.actions[np.unique(made.actions)].tolist()) - {*rows.actions}:
            raise InputError(
                f"{who} decides {listing(sorted(others, key=str))}, but the costs are for the"
                f" actions {listing(rows.actions.tolist())}; give its decisions in those words"
            )
        place = {action: at for at, action in enumerate(rows.actions.tolist())}
        places = np.array([place.get(action, -1) for action in fitted.actions.tolist()])
        return Choices(name, places[made.actions], made.spent)
    if hasattr(rival, "predict"):
        rival = np.ravel(rival.predict(X))
    elif isinstance(rival, str):
        as_table(X).require(rival, "against names")
        rival = as_table(X).cells(rival)
    decisions = as_labels(rival, who)
    same_length(**{"X": len(weights), who: len(decisions)})
    return Choices(name, positions(who, decisions, rows))


def compare_with(rival: Choices, own: Choices, rows: DecidedRows, everyone: Population) -> Rival:
    """Set the model's choices, whose labeled rows are `rows`, against a rival's."""
    purchases = None if rival.purchases is None else everyone.of_labeled(rival.purchases)
    decided = replace(rows, decisions=everyone.of_labeled(rival.actions), purchases=purchases)
    differences = rows.row_cost - decided.row_cost
    changed = np.flatnonzero(own.actions != rival.actions)
    return Rival(
        rival,
        decided,
        rows.difference(rows.row_cost, decided.row_cost),
        len(changed),
        _changes(rival, own, changed, decided, everyone),
        None if everyone.complete else _bounds(rival, own, differences, rows, everyone),
    )


def _changes(
    rival: Choices, own: Choices, changed: Ints, rows: DecidedRows, everyone: Population
) -> list[Change]:
    """The changed rows by kind: the largest sums first, and those with no outcome last."""
    classes, actions = [*rows.classes.tolist(), None], rows.actions.tolist()
    y, totals = np.full(len(own.actions), len(rows.classes)), np.zeros(len(own.actions))
    y[everyone.labeled] = rows.y
    more = rows.paid(everyone.of_labeled(own.actions)) - rows.paid(rows.decisions)
    totals[everyone.labeled] = more * rows.weights / rows.weights.mean()
    shape = len(actions), len(actions), len(classes)
    cells = np.ravel_multi_index((rival.actions[changed], own.actions[changed], y[changed]), shape)
    kinds, kind_of, counts = np.unique(cells, return_inverse=True, return_counts=True)
    sums = np.bincount(kind_of, totals[changed], len(kinds))
    changes = [
        Change(
            *(rival.name, actions[before], actions[after], classes[k], count),
            None if classes[k] is None else total,
        )
        for before, after, k, count, total in zip(
            *np.unravel_index(kinds, shape), counts.tolist(), sums.tolist(), strict=True
        )
    ]
    return sorted(changes, key=lambda c: (c.actual is None, -abs(c.difference or 0), -c.rows))


def _bounds(
    rival: Choices, own: Choices, known: Floats, rows: DecidedRows, everyone: Population
) -> Bounds:
    """Bound the mean difference over all the rows, given the labeled rows' `known` differences."""
    unlabeled, costs = everyone.unlabeled, everyone.unlabeled_costs
    after, before = own.actions[unlabeled], rival.actions[unlabeled]
    if costs is None:
        outcomes = _range_seen(rows, after, before)
    else:
        matrix = np.arange(len(unlabeled)) % len(costs)
        outcomes = costs[matrix, :, after] - costs[matrix, :, before]
    differences = np.zeros(len(everyone.weights))
    for sign, choices in ((1, own), (-1, rival)):
        if choices.purchases is not None:
            differences += sign * choices.purchases
    differences[everyone.labeled] = known

    def overall(unknown: Floats) -> Interval:
        values = differences.copy()
        values[unlabeled] += unknown
        return paired_interval(values, everyone.weights, everyone.groups)

    break_even = None
    if costs is not None and len(rows.classes) == 2:
        if_all = np.array([overall(outcomes[:, k]).estimate for k in (0, 1)])
        if if_all.min() < 0 < if_all.max():
            break_even = rows.classes.tolist()[if_all.argmax()], -if_all.min() / np.ptp(if_all)
    best, worst = overall(outcomes.min(axis=1)), overall(outcomes.max(axis=1))
    return Bounds(int((after != before).sum()), best, worst, costs is not None, break_even)


def _range_seen(rows: DecidedRows, after: Ints, before: Ints) -> Floats:
    """For each pair of actions, the least and the most that `after` costs more on a labeled row."""
    pairs, pair_of = np.unique(np.column_stack([after, before]), axis=0, return_inverse=True)
    gaps = (rows.costs[:, one] - rows.costs[:, other] for one, other in pairs)
    return np.array([(gap.min(), gap.max()) for gap in gaps])[pair_of.ravel()]


def _negated(found: Interval) -> Interval:
    return Interval(0.0 - found.estimate, 0.0 - found.high, 0.0 - found.low)
