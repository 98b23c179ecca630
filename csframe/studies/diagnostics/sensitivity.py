"""Sensitivity analysis: the saving if one cost is a third, or three times, its stated value."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from csframe.decisions.capacity import Capacity, allocate
from csframe.decisions.step import Decisions
from csframe.studies.decided import DecidedRows

_COST_FACTORS = (1 / 3, 3.0)
_MAX_CELLS = 6


@dataclass(frozen=True)
class SensitivityCase:
    """What follows if deciding `action` for the class `actual` costs `factor` times as much.

    `mean_cost` and `savings` are those of unchanged decisions. A model with probabilities that is
    given the corrected cost would change the share `changed` of its decisions, and save
    `savings_if_told`.
    """

    actual: Hashable
    action: Hashable
    factor: float
    mean_cost: float
    savings: float
    changed: float | None = None
    savings_if_told: float | None = None


def sensitivity(rows: DecidedRows, made: Decisions, capacity: Capacity) -> list[SensitivityCase]:
    """Two cases for each of the cells of the cost matrix that matter most."""
    cases, every = [], np.arange(len(rows.y))
    probabilities, matrices, expected = made.probabilities, made.matrices, made.expected_cost
    before = None if expected is None else allocate(expected, capacity, rows.weights)[0]
    for (k, a), factor in product(_costliest_cells(rows), _COST_FACTORS):
        costs = rows.costs.copy()
        costs[rows.y == k, a] *= factor
        paid = rows.mean(made.with_purchases(costs[every, rows.decisions]))
        constant = costs @ rows.baseline(costs, rows.capacity)
        saved = _difference(rows.mean(constant), paid)
        case = SensitivityCase(
            rows.classes.tolist()[k], rows.actions.tolist()[a], factor, paid, saved
        )
        if probabilities is not None and matrices is not None and expected is not None:
            corrected = expected.copy()
            corrected[:, a] += (factor - 1) * probabilities[:, k] * matrices[:, k, a]
            after = allocate(corrected, capacity, rows.weights)[0]
            gain = rows.mean(costs[every, before] - costs[every, after])
            case = replace(
                case, changed=rows.mean(after != before), savings_if_told=_difference(saved, -gain)
            )
        cases.append(case)
    return cases


def _difference(first: float, second: float) -> float:
    """`first` less `second`; 0 if that is only rounding, so that a tie is not shown as a loss."""
    return 0.0 if math.isclose(first, second) else first - second


def _costliest_cells(rows: DecidedRows) -> list[tuple[int, int]]:
    """The (class, action) cells in which the model and the constant baseline pay the most."""
    at_stake = np.zeros((len(rows.classes), len(rows.actions)))
    np.add.at(at_stake, rows.y, np.abs(rows.costs) * rows.weights[:, None])
    paid = (
        rows.by_cell(np.abs(rows.paid(rows.decisions)) * rows.weights)
        + at_stake * rows.constant_shares
    )
    cells = [(k, a) for k, a in np.argwhere(at_stake).tolist()]
    return sorted(cells, key=lambda cell: (-paid[cell], -at_stake[cell]))[:_MAX_CELLS]
