"""Guaranteed rates: the arguments `max_rate` and `max_error`, and what a fit certifies of them.

A limit on a rate is kept by a surcharge on the cells of the cost matrix that count towards it. That
is a Lagrange multiplier: no decisions with as few of those mistakes have a lower expected cost than
the Bayes rule's under the surcharge.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Bools, Floats
from csframe.utils.errors import InputError, listing, unknown


@dataclass(frozen=True)
class Guarantee:
    """At most `limit` of the rows of the class `actual` get `action`.

    With both None it limits the error rate: the share of wrong actions among those that name a
    class. The other fields are set by certification. The rate was `observed` on that many held-out
    `rows`, `bound` is its upper confidence bound, and `extra_cost` is what the `surcharge` added to
    the mean cost of those rows.
    """

    actual: Any
    action: Any
    limit: float
    confidence: float
    surcharge: float = 0.0
    observed: float = 0.0
    bound: float = 1.0
    rows: int = 0
    extra_cost: float = 0.0

    @property
    def limits_errors(self) -> bool:
        return self.actual is None

    @property
    def description(self) -> str:
        limit = f"{100 * self.limit:.4g}%"
        if self.limits_errors:
            return f"at most {limit} of the rows that are given a class get the wrong one"
        return f"at most {limit} of the rows of the class {self.actual!r} get {self.action!r}"

    def masks(self, classes: NDArray[Any], actions: NDArray[Any]) -> tuple[Bools, Bools]:
        """The (class, action) cells that the rate is a share of, and those that count to it."""
        names, offered = classes.tolist(), actions.tolist()
        if self.limits_errors:
            counted = [[action in names for action in offered] for _ in names]
            against = [[action != name for action in offered] for name in names]
        else:
            counted = [[name == self.actual for _ in offered] for name in names]
            against = [[action == self.action for action in offered] for _ in names]
        return np.array(counted), np.array(counted) & np.array(against)

    def cells(self, classes: NDArray[Any], actions: NDArray[Any]) -> Floats:
        """What a surcharge of 1 adds to the (K, A) costs."""
        return self.masks(classes, actions)[1].astype(float)

    def summary(self) -> dict[str, Any]:
        """The entry of `guarantees_`."""
        names = ("limit", "observed", "bound", "rows", "extra_cost", "confidence")
        kind = "max_error" if self.limits_errors else "max_rate"
        subject = {"kind": kind, "actual": self.actual, "action": self.action}
        return subject | {name: getattr(self, name) for name in names}


def read_guarantees(
    max_rate: object,
    max_error: object,
    confidence: object,
    classes: NDArray[Any],
    actions: NDArray[Any],
) -> list[Guarantee]:
    """Validate a user's arguments, and return a guarantee, not yet certified, for each rate."""
    level = _share("confidence", confidence, "0.95")
    rates = _rates(max_rate, classes.tolist(), actions.tolist())
    guarantees = [Guarantee(actual, action, limit, level) for actual, action, limit in rates]
    if max_error is not None:
        guarantees.append(Guarantee(None, None, _share("max_error", max_error, "0.02"), level))
        if not guarantees[-1].masks(classes, actions)[0].any():
            raise InputError(
                "max_error counts the actions that name a wrong class, and none of"
                f" {listing(actions.tolist())} is a class; use max_rate, such as"
                f" {{{classes.tolist()[0]!r}: {{{actions.tolist()[0]!r}: 0.05}}}}"
            )
    return guarantees


def cell_surcharges(
    guarantees: Sequence[Guarantee], classes: NDArray[Any], actions: NDArray[Any]
) -> Floats | None:
    """What the guarantees add to the (K, A) costs, or None if they add nothing."""
    parts = [one.surcharge * one.cells(classes, actions) for one in guarantees if one.surcharge]
    return np.sum(parts, axis=0) if parts else None


def _rates(
    max_rate: object, classes: list[Any], actions: list[Any]
) -> Iterator[tuple[Any, Any, float]]:
    if max_rate is None:
        return
    if not isinstance(max_rate, Mapping) or not all(
        isinstance(limits, Mapping) for limits in max_rate.values()
    ):
        raise InputError(
            'max_rate maps a class to an action to a share, such as {"fraud": {"approve": 0.05}},'
            f" not {max_rate!r}"
        )
    for actual, limits in max_rate.items():
        if actual not in classes:
            raise InputError(f"max_rate: {unknown('class', actual, classes, 'Classes')}")
        for action, limit in limits.items():
            if action not in actions:
                raise InputError(f"max_rate: {unknown('action', action, actions, 'Actions')}")
            cell = classes[classes.index(actual)], actions[actions.index(action)]
            yield *cell, _share(f"max_rate[{cell[0]!r}][{cell[1]!r}]", limit, "0.05")


def _share(name: str, value: object, example: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(
            f"{name} must be a share above 0 and below 1, such as {example}, not {value!r}"
        )
    return float(value)
