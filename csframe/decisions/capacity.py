"""Limits on how many rows may get an action, and the cheapest decisions within them.

A capacity given to `predict` is met exactly, by `allocate`. One given to `fit` holds on average:
`Capacity.surcharges` turns it into an amount for each action, which `step.py` adds to the expected
costs. A cascade, or a model with guarantees, gets those amounts from `replay.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.decisions.transport import assign
from csframe.utils.errors import InputError, listing, unknown
from csframe.utils.weights import WEIGHT_TOLERANCE, are_equal

_SLOTS_PER_ROW = 2**32  # for a row of mean weight, since the solver counts in integers
_TOLERANCE = 1e-9  # for rounding error in a share, or in a number of rows
_TIE_TOLERANCE = 1e-12  # relative difference in cost within which two actions are tied
_PRICE_MARGIN = 1e-8  # relative amount by which a surcharge exceeds the shadow price


@dataclass(frozen=True)
class Capacity:
    """The most rows each action may get, as a `share` and a `count`. Infinity is no limit."""

    actions: NDArray[Any]
    share: Floats
    count: Floats

    @classmethod
    def read(cls, capacity: object, actions: NDArray[Any], *, counts: bool = True) -> "Capacity":
        """Validate a user's dict from action to share (a float) or count (an int).

        `counts=False` refuses counts, which mean nothing without a batch.
        """
        if not isinstance(capacity, Mapping):
            raise InputError(
                f'capacity must be a dict, such as {{"review": 0.05}}, not {capacity!r}'
            )
        names = actions.tolist()
        share, count = np.full(len(names), np.inf), np.full(len(names), np.inf)
        for action, limit in capacity.items():
            if action not in names:
                raise InputError(f"capacity: {unknown('action', action, names, 'Actions')}")
            number = isinstance(limit, Real) and not isinstance(limit, bool)
            whole = isinstance(limit, Integral)
            if not number or not 0 <= limit <= (math.inf if whole else 1):
                raise InputError(
                    f"the capacity of {action!r} must be a share from 0.0 to 1.0, or a whole"
                    f" count of rows, not {limit!r}"
                )
            if whole and limit and not counts:
                raise InputError(
                    f"the capacity of {action!r} is a count, {limit}, which means something only"
                    " for one batch: give it to predict, or give a share here, such as 0.05"
                )
            (count if whole and limit else share)[names.index(action)] = limit
        if share.sum() < 1 - _TOLERANCE:
            raise InputError(
                f"the capacity cannot be met: every row needs an action, and the shares of"
                f" {listing(names)} add up to only {share.sum():.4g}; raise one or leave it out"
            )
        return cls(actions, share, count)

    def rows(self, n_rows: int) -> Floats:
        """The most rows of a batch that each action may get, which need not be whole numbers."""
        rows: Floats = np.minimum(np.minimum(self.share, 1) * n_rows, self.count)
        if rows.sum() < n_rows * (1 - _TOLERANCE):
            raise InputError(
                f"the capacity cannot be met: each of the {n_rows:,} rows needs an action, and"
                f" {listing(self.actions.tolist())} have room for only {int(rows.sum()):,}; raise"
                " a limit or leave one out"
            )
        return rows

    def shares(self, n_rows: float) -> Floats:
        """The limits as shares of a batch."""
        shares: Floats = np.minimum(self.share, self.count / n_rows)
        return shares

    def surcharges(self, expected: Floats, weights: Floats) -> Floats:
        """What to add to each action's `expected` cost, so that similar rows keep to the shares.

        This lets rows be decided one at a time. A surcharge is just above the action's shadow
        price, so that rows tied at the limit all go elsewhere, and cannot exceed it.
        """
        expected, weights = expected[weights > 0].astype(float), weights[weights > 0]
        limits = np.minimum(self.shares(len(weights)) * (1 + WEIGHT_TOLERANCE), 1)
        prices = _by_weight(expected, limits, weights)[1]
        charged, sizes = expected + prices, np.abs(expected) + prices
        wanted = charged - _TIE_TOLERANCE * sizes <= charged.min(axis=1, keepdims=True)
        full = (prices > 0) | ((weights @ wanted > limits * weights.sum()) & (limits < 1))
        marginal = wanted & (wanted.sum(axis=1, keepdims=True) > 1)
        beyond_ties = 10 * _TIE_TOLERANCE * sizes.max(axis=0, where=marginal, initial=0.0)
        margin = _PRICE_MARGIN * prices + beyond_ties + np.finfo(float).tiny
        surcharges: Floats = prices + margin * full
        return surcharges


def allocate(
    expected: Floats,
    capacity: Capacity,
    weights: Floats | None = None,
    preferred: Ints | None = None,
) -> tuple[Ints, Floats]:
    """The actions of least total `expected` cost, (n, A), within `capacity`; and shadow prices.

    An action's shadow price is what capacity for one more row would save.

    With `weights`, a share is a share of the total weight, unless any limit is a count: then all
    limits are in rows. A row of weight 0 uses no capacity. `preferred` are the cheapest actions
    without a limit, if known. They are returned if they fit, so that a limit that does not bind
    changes no tie.
    """
    if weights is not None and not weights.all():
        kept = weights > 0
        own = None if preferred is None else preferred[kept]
        chosen, prices = allocate(expected[kept], capacity, weights[kept], own)
        closed = capacity.shares(len(chosen)) == 0
        actions = (expected + np.where(closed, np.inf, prices)).argmin(axis=1)
        actions[kept] = chosen
        return actions, prices

    rows = capacity.rows(len(expected))
    if weights is not None and (are_equal(weights) or np.isfinite(capacity.count).any()):
        weights = None
    if preferred is not None:
        in_rows = None if weights is None else weights / weights.mean()
        if (np.bincount(preferred, in_rows, len(rows)) <= rows + _TOLERANCE).all():
            return preferred, np.zeros(len(rows))
    if weights is None:
        return _by_rows(expected, rows)
    return _by_weight(expected, rows / len(expected), weights)


def _by_rows(expected: Floats, rows: Floats) -> tuple[Ints, Floats]:
    """Allocate with the limits rounded down to whole rows.

    If that leaves rows without an action, the limits with the highest shadow prices are rounded up.
    """
    slots = np.floor(rows + _TOLERANCE).astype(np.int64)
    if (lacking := len(expected) - slots.sum()) > 0:
        actions, prices = assign(expected, slots + (rows > slots + _TOLERANCE))
        over = np.flatnonzero(np.bincount(actions, minlength=len(slots)) > slots)
        slots[over[np.argsort(-prices[over], kind="stable")[:lacking]]] += 1
    return assign(expected, slots)


def _by_weight(expected: Floats, shares: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Allocate with each limit a share of the rows' total weight."""
    sizes = np.rint(weights / weights.mean() * _SLOTS_PER_ROW).clip(1).astype(np.int64)
    slots = np.ceil(shares * (1 + 2 * _TOLERANCE) * sizes.sum()).astype(np.int64)
    return assign(expected, slots, sizes, int(WEIGHT_TOLERANCE * _SLOTS_PER_ROW))
