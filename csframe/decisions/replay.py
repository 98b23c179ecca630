"""Find a capacity's surcharges by deciding the same labeled rows under one set after another.

That is needed in a cascade, or beside a guarantee. For any other model `Capacity.surcharges` solves
for them directly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.decisions import paid
from csframe.core.jit import Floats, Ints
from csframe.decisions.step import Decisions, Surcharges

SURCHARGE_RANGE = 1e-3, 1e7  # in units of a typical regret
_MAX_CAPACITY_STEPS = 200
_CAPACITY_SLACK = 0.03  # of a share, which the surcharges may leave unused


@dataclass(frozen=True)
class Replay:
    """Labeled rows, with a function that decides them under any surcharges.

    `costs`, (n, A), is what each action really costs on each row.
    """

    classes: NDArray[Any]
    actions: NDArray[Any]
    y: Ints
    weights: Floats
    costs: Floats
    decide: Callable[[Surcharges], Decisions]

    def mean_cost(self, decided: Decisions) -> float:
        costs = decided.with_purchases(paid(self.costs, decided.actions))
        return float(np.average(costs, weights=self.weights))

    @property
    def unit(self) -> float:
        """The size of a typical regret, which sets the scale of the surcharges."""
        regrets = self.costs - self.costs.min(axis=1, keepdims=True)
        return float(np.median(regrets[regrets > 0])) if regrets.any() else 1.0


def capacity_surcharges(
    replay: Replay, limits: Floats, cells: Floats | None = None, start: Floats | None = None
) -> tuple[Floats, Decisions]:
    """Surcharges under which the replay's rows keep to the shares `limits`, and their decisions.

    `limits` has an entry for each action and then each source. What a row asks depends on the
    surcharges of what may follow, so they are found together: each moves up or down by a factor
    that shrinks when it overshoots (Rprop).
    """
    lowest, highest = replay.unit * np.array(SURCHARGE_RANGE)
    charges = np.where(limits == 0, np.inf, 0.0) if start is None else start
    steps, last = np.full(len(limits), 1.0 if start is None else 0.04), np.zeros(len(limits))
    for turn in range(_MAX_CAPACITY_STEPS):
        decided = replay.decide(Surcharges.of(charges, len(replay.actions), cells))
        shares = decided.shares(replay.weights, len(replay.actions))
        over = (shares > limits) & (charges < highest)
        under = (shares < (1 - _CAPACITY_SLACK) * limits) & (charges > 0) & (steps > 1e-3)
        direction = 1.0 * over - (under & (2 * turn < _MAX_CAPACITY_STEPS))
        if not direction.any():
            break
        steps = np.minimum(
            steps * np.where(direction * last < 0, 0.4, 1 + 0.3 * direction * last), 1
        )
        charges, last = charges * np.exp(direction * steps), direction
        charges = np.where(charges < lowest, np.where(over, lowest, 0.0), charges)
    return charges, decided
