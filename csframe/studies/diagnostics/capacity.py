"""What would the decisions cost with more room for an action, or with less?"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.decisions.capacity import Capacity, allocate
from csframe.studies.decided import DecidedRows
from csframe.utils.errors import InputError

_STEPS = (0.0001, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_STEPS = 7
_DIGITS = 15
_MOST_ACTIONS = 3


@dataclass(frozen=True)
class Point:
    """The real cost when `share` of the rows may get the action, and the next slot's worth."""

    share: float
    mean_cost: float
    slot_worth: float


@dataclass(frozen=True)
class CapacityCurve:
    """From no room for `action` up to the share that it is `wanted` for. It has `today`'s."""

    action: Any
    limited: bool
    today: float
    wanted: float
    points: list[Point]


def capacity_curves(rows: DecidedRows, expected: Floats, capacity: Capacity) -> list[CapacityCurve]:
    """For the actions that have a limit, or else those most used but for the commonest."""
    chosen = np.flatnonzero(np.isfinite(capacity.shares(rows.n_weighted)))
    if not len(chosen):
        used = rows.action_shares
        chosen = np.argsort(-used, kind="stable")[1 : np.count_nonzero(used)]
        chosen = chosen if len(used) <= _MOST_ACTIONS else chosen[:1]
    return [_curve(rows, expected, capacity, action) for action in chosen[:_MOST_ACTIONS]]


def _curve(rows: DecidedRows, expected: Floats, capacity: Capacity, action: int) -> CapacityCurve:
    own = np.arange(len(rows.actions)) == action
    others = replace(capacity, count=np.where(own, np.inf, capacity.count))

    def allowing(share: float) -> tuple[Any, Floats]:
        limits = replace(others, share=np.where(own, share, capacity.share))
        return allocate(expected, limits, rows.weights)

    wanted = round(rows.mean(allowing(np.inf)[0] == action), _DIGITS)
    limit = float(capacity.shares(rows.n_weighted)[action])
    today = round(min(limit, wanted), _DIGITS)
    step = next(step for step in _STEPS if wanted <= _MOST_STEPS * step)
    shares = [*np.arange(0, wanted, step), today / 2, today, min(2 * today, wanted), wanted]
    points = []
    for share in np.unique(np.round(shares, _DIGITS)).tolist():
        with suppress(InputError):  # the other actions have no room for the rest
            decisions, surcharges = allowing(share if share < wanted else np.inf)
            points.append(Point(share, rows.mean(rows.paid(decisions)), float(surcharges[action])))
    return CapacityCurve(rows.actions.tolist()[action], limit < np.inf, today, wanted, points)
