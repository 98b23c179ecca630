"""Warnings that a study's figures should not be taken at face value."""

import math
from collections.abc import Iterator

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.costs.scaling import REMEDY
from csframe.decisions.priors import shares_of
from csframe.studies.decided import DecidedRows
from csframe.studies.diagnostics.drift import MATERIAL_EXCESS, Drift
from csframe.studies.evidence import Evidence
from csframe.studies.reports.guarantees import broken
from csframe.studies.reports.words import Money, counted, percent
from csframe.studies.rivals import Rival

_TOLERATED_OVERRUN_FACTOR = 1.2
_MIN_GROUPS = 5  # for an interval to be given without a warning


def of_evaluation(evidence: Evidence, drift: Drift | None, money: Money) -> Iterator[str]:
    """Every warning of `evaluate`."""
    rows, everyone = evidence.decided, evidence.everyone
    if evidence.seen:
        yield (
            f"the model has seen {percent(evidence.seen)} of these rows in training, so it will"
            " cost more on new ones; evaluate it on rows that it has not seen"
        )
    yield from evidence.notices
    yield from broken(evidence.guarantees)
    if not everyone.complete:
        yield (
            f"the outcome is known for only {rows.n_rows:,} of the {len(everyone.weights):,} rows."
            " Costs are measured on those, and may be very different on the rest"
        )
    if drift and drift.gap.low > 0 and drift.gap.estimate > MATERIAL_EXCESS * abs(drift.expected):
        yield (
            f"the model expected a decision to cost {money(drift.expected)}, and it cost"
            f" {money(rows.cost.estimate)}: these rows may have drifted from those that it learned"
            " from, or it may be overconfident"
        )
    if evidence.unlimited is not None:
        for action, used, limit in _exceeded(rows, evidence.unlimited, everyone.weights):
            yield (
                f"deciding each row alone, the model gives {action!r} to {percent(used)} of these"
                f" rows, and there is room for {percent(limit)}. The figures here keep to that"
                " limit; to get them, give predict the capacity"
            )
    yield from overruns("the model", rows, evidence.own.actions, everyone.weights)
    for rival in evidence.rivals:
        who = f"the rival {rival.name!r}"
        yield from overruns(who, rows, rival.choices.actions, everyone.weights)
        yield from _unseen_changes(rival, money)
    yield from unseen_mistakes(rows, money)
    yield from few_groups(rows)
    for name in evidence.altered:
        yield (
            f"the Pipeline's steps change the cost column {name!r}, so these costs are not in"
            f" money. {REMEDY}"
        )


def overruns(who: str, rows: DecidedRows, decisions: Ints, weights: Floats) -> Iterator[str]:
    """Say which of the limits on `rows` the `decisions` break."""
    for action, used, limit in _exceeded(rows, decisions, weights):
        yield (
            f"{who} gave {action!r} to {percent(used)} of the rows, though there is room"
            f" for only {percent(limit)}; its cost is lower than the capacity allows"
        )


def unseen_mistakes(rows: DecidedRows, money: Money) -> Iterator[str]:
    """Say so if one mistake of a kind that did not occur would undo the whole saving.

    The saving's interval is made from the mistakes that occurred, and cannot allow for it.
    """
    if not rows.saving.low > 0:
        return
    taken, matrix = rows.counts.sum(axis=0), np.nan_to_num(rows.mean_matrix)
    beyond_baseline = matrix - (matrix @ rows.constant_shares)[:, None]
    stakes = np.where((rows.counts == 0) & (taken > 0), beyond_baseline, 0)
    k, a = np.unravel_index(stakes.argmax(), stakes.shape)
    if stakes[k, a] > rows.saving.estimate * rows.n_rows:
        yield (
            f"none of the {counted(taken[a], 'row')} that got {rows.actions.tolist()[a]!r} was"
            f" {rows.classes.tolist()[k]!r}, but just one would cost {money(matrix[k, a])} and undo"
            " the whole saving; evaluate on more rows"
        )


def _unseen_changes(rival: Rival, money: Money) -> Iterator[str]:
    """Say so if one more changed row, of a class that none had, would undo the whole saving."""
    rows = rival.decided
    if rival.bounds is not None or not rival.saving.low > 0:
        return
    classes, actions, matrix = rows.classes.tolist(), rows.actions.tolist(), rows.mean_matrix
    seen = {(one.rival_decision, one.decision, one.actual) for one in rival.changes}
    unseen = [
        (stake, before, after, label)
        for before, after in dict.fromkeys(
            (one.rival_decision, one.decision) for one in rival.changes
        )
        for label, stake in zip(
            classes, matrix[:, actions.index(after)] - matrix[:, actions.index(before)], strict=True
        )
        if stake > rival.saving.estimate * rows.n_rows and (before, after, label) not in seen
    ]
    if unseen:
        stake, before, after, label = max(unseen, key=lambda one: one[0])
        yield (
            f"no row that {rival.name!r} gives {before!r} and the model {after!r} was {label!r},"
            f" but just one would cost {money(stake)} and undo the whole saving over that rival;"
            " evaluate on more rows"
        )


def few_groups(rows: DecidedRows) -> Iterator[str]:
    """Say so if the groups are too few to show how much they differ."""
    if rows.groups is None:
        return
    if (count := len(np.unique(rows.groups[rows.weights > 0]))) < _MIN_GROUPS:
        yield (
            f"the rows fall into only {counted(count, 'group')}, too few to show how the cost"
            " varies from group to group, so the intervals are rough; add groups"
        )


def is_overrun(share: float, limit: float, n_rows: float) -> bool:
    """Whether an action's share is well above its limit, and by more than sampling error."""
    error = math.sqrt(limit * max(1 - limit, 0) / n_rows)
    return share > max(_TOLERATED_OVERRUN_FACTOR * limit, limit + 2 * error)


def _exceeded(
    rows: DecidedRows, decisions: Ints, weights: Floats
) -> Iterator[tuple[object, float, float]]:
    """Each action that overran its limit, with its share and that limit."""
    if rows.capacity is None:
        return
    shares = shares_of(decisions, weights, len(rows.actions))
    limits = rows.capacity.shares(rows.n_weighted)
    for action, used, limit in zip(rows.actions.tolist(), shares, limits, strict=True):
        if limit < 1 and is_overrun(used, limit, rows.n_weighted):
            yield action, used, limit
