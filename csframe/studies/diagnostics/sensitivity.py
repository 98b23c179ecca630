"""What changes if one cost is a third, or three times, what was guessed?"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from csframe.decisions.capacity import Capacity, allocate
from csframe.decisions.step import Decisions
from csframe.studies.decided import DecidedRows

_FACTORS = (1 / 3, 3.0)
_MOST_CELLS = 6


@dataclass(frozen=True)
class Misjudged:
    """One cell of the cost table, if it is really `factor` times as large.

    `mean_cost` and `savings` are those of the same decisions. A model with probabilities, once
    told, would change the share `changed` of its decisions and save `savings_if_told`.
    """

    actual: Any
    action: Any
    factor: float
    mean_cost: float
    savings: float
    changed: float | None = None
    savings_if_told: float | None = None


def sensitivity(rows: DecidedRows, made: Decisions, capacity: Capacity) -> list[Misjudged]:
    """For the cells where the most is paid, with the model or without it."""
    cases, every = [], np.arange(len(rows.y))
    chances, matrices, expected = made.probabilities, made.matrices, made.expected_cost
    before = None if expected is None else allocate(expected, capacity, rows.weights)[0]
    for (k, a), factor in product(_dearest_cells(rows), _FACTORS):
        costs = rows.costs.copy()
        costs[rows.y == k, a] *= factor
        paid = rows.mean(costs[every, rows.decisions])
        saved = rows.mean(costs @ rows.baseline(costs, rows.capacity)) - paid
        case = Misjudged(rows.classes.tolist()[k], rows.actions.tolist()[a], factor, paid, saved)
        if chances is not None and matrices is not None and expected is not None:
            told = expected.copy()
            told[:, a] += (factor - 1) * chances[:, k] * matrices[:, k, a]
            after = allocate(told, capacity, rows.weights)[0]
            gain = rows.mean(costs[every, before] - costs[every, after])
            case = replace(case, changed=rows.mean(after != before), savings_if_told=saved + gain)
        cases.append(case)
    return cases


def _dearest_cells(rows: DecidedRows) -> list[tuple[int, int]]:
    at_stake = np.zeros((len(rows.classes), len(rows.actions)))
    np.add.at(at_stake, rows.y, np.abs(rows.costs) * rows.weights[:, None])
    paid = rows.by_cell(np.abs(rows.paid(rows.decisions)) * rows.weights) + at_stake * rows.blind
    cells = [(k, a) for k, a in np.argwhere(at_stake).tolist()]
    return sorted(cells, key=lambda cell: (-paid[cell], -at_stake[cell]))[:_MOST_CELLS]
