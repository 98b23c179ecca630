"""Limits on how many rows may get an action, and the surcharges that keep to them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.checks.errors import InputError, listing, unknown
from csframe.core.jit import Floats, Ints
from csframe.decisions.transport import assign

_DRAWN = 50_000  # rows that stand for weighted ones


@dataclass(frozen=True)
class Capacity:
    """For each action a `share` of the rows and a `count` of them; infinity is no limit."""

    actions: NDArray[Any]
    share: Floats
    count: Floats

    @classmethod
    def read(cls, capacity: Any, actions: NDArray[Any], *, counts: bool = True) -> "Capacity":
        """From a dict of shares (floats) and, if there is a batch to count in, counts (ints)."""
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
        if share.sum() < 1 - 1e-9:
            raise InputError(
                f"the capacity cannot be met: every row needs an action, and the shares of"
                f" {listing(names)} add up to only {share.sum():.4g}; raise one or leave it out"
            )
        return cls(actions, share, count)

    def slots(self, n_rows: int) -> Ints:
        """The most rows of a batch that each action may get."""
        by_share = np.floor(np.minimum(self.share, 1) * n_rows + 1e-9)
        slots: Ints = np.minimum(by_share, self.count).astype(np.int64)
        if slots.sum() < n_rows:
            raise InputError(
                f"the capacity cannot be met: each of the {n_rows:,} rows needs an action, and"
                f" {listing(self.actions.tolist())} have room for only {slots.sum():,}; raise a"
                " limit or leave one out"
            )
        return slots

    def shares(self, n_rows: int) -> Floats:
        """The limits as shares of a batch."""
        shares: Floats = np.minimum(self.share, self.count / n_rows)
        return shares

    def meet(self, expected: Floats) -> Ints:
        """The actions of least total `expected` cost, (n, A), within the limits."""
        return assign(expected, self.slots(len(expected)))[0]

    def surcharges(self, expected: Floats, weights: Floats) -> Floats:
        """What to add to each action's cost, so that rows like these keep to the shares.

        Rows that are tied at a limit all fall outside it, so that they cannot break it.
        """
        if np.ptp(weights) > 0:
            marks = (np.arange(_DRAWN) + 0.5) * weights.sum() / _DRAWN
            expected = expected[np.searchsorted(np.cumsum(weights), marks)]
        slots = np.ceil(np.minimum(self.shares(len(weights)), 1) * len(expected) - 1e-9)
        actions, surcharges = assign(expected, slots.astype(np.int64))
        full = (np.bincount(actions, minlength=len(slots)) == slots) & (slots < len(expected))
        nudged: Floats = surcharges + 1e-8 * np.ptp(expected) * full
        return nudged
