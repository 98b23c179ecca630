"""Capacity curves: what the decisions would cost with a higher or lower limit on an action."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.decisions.capacity import Capacity, allocate
from csframe.studies.decided import DecidedRows
from csframe.utils.errors import InputError

_ROUND_SHARE_STEPS = (0.0001, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MAX_STEPS = 7
_SHARE_DECIMALS = 15
_MAX_CURVES = 3


@dataclass(frozen=True)
class CapacityPoint:
    """The real mean cost when at most `share` of the rows may get the action.

    `slot_worth` is the limit's shadow price: what room for one more row is expected to save.
    """

    share: float
    mean_cost: float
    slot_worth: float


@dataclass(frozen=True)
class CapacityCurve:
    """The cost as the limit on `action` rises from 0 to `wanted`, its share with no limit.

    `today` is the share that it may have now, and `limited` says whether it has a limit at all.
    """

    action: Hashable
    limited: bool
    today: float
    wanted: float
    points: list[CapacityPoint]


def capacity_curves(rows: DecidedRows, expected: Floats, capacity: Capacity) -> list[CapacityCurve]:
    """A curve for each limited action, or with no limits for those after the commonest."""
    chosen = np.flatnonzero(np.isfinite(capacity.shares(rows.n_weighted)))
    if not len(chosen):
        used = rows.action_shares
        chosen = np.argsort(-used, kind="stable")[1 : np.count_nonzero(used)]
        chosen = chosen if len(used) <= _MAX_CURVES else chosen[:1]
    return [_curve(rows, expected, capacity, action) for action in chosen[:_MAX_CURVES]]


def _curve(rows: DecidedRows, expected: Floats, capacity: Capacity, action: int) -> CapacityCurve:
    """Vary one action's limit, and keep the others as they are."""
    own = np.arange(len(rows.actions)) == action
    others = replace(capacity, count=np.where(own, np.inf, capacity.count))

    def allowing(share: float) -> tuple[Ints, Floats]:
        limits = replace(others, share=np.where(own, share, capacity.share))
        return allocate(expected, limits, rows.weights)

    wanted = round(rows.mean(allowing(np.inf)[0] == action), _SHARE_DECIMALS)
    limit = float(capacity.shares(rows.n_weighted)[action])
    today = round(min(limit, wanted), _SHARE_DECIMALS)
    step = next(step for step in _ROUND_SHARE_STEPS if wanted <= _MAX_STEPS * step)
    shares = [*np.arange(0, wanted, step), today / 2, today, min(2 * today, wanted), wanted]
    points = []
    for share in np.unique(np.round(shares, _SHARE_DECIMALS)).tolist():
        with suppress(InputError):  # the other actions have no room for the rest
            decisions, surcharges = allowing(share if share < wanted else np.inf)
            cost = rows.mean(replace(rows, decisions=decisions).row_cost)
            points.append(CapacityPoint(share, cost, float(surcharges[action])))
    return CapacityCurve(rows.actions.tolist()[action], limit < np.inf, today, wanted, points)
