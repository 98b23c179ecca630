"""The part of a report that records which model, settings and costs it was made from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csframe.costs import expressions
from csframe.costs.table import CostTable
from csframe.studies.ordering import reading_order
from csframe.studies.reports.page import MAX_LINES, Grid, Section
from csframe.studies.reports.words import Money, figure, first_of, percent, sentences

_MAX_ACTIONS_SIDE_BY_SIDE = 6


def spell(value: object, *, shares: bool = False) -> str:
    """A setting as text, with a dict as "a: 1, b: 2". With `shares`, floats are percentages."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {spell(item, shares=shares)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(spell(item, shares=shares) for item in value)
    return percent(value) if shares and isinstance(value, float) else figure(value)


def spelled(facts: Mapping[str, object]) -> dict[str, str]:
    """A result's facts as lines of its page's provenance."""
    return {
        name.replace("_", " "): spell(fact, shares=name in ("priors", "capacity"))
        for name, fact in facts.items()
    }


def cost_section(table: CostTable | None, money: Money, order: Sequence[Any] = ()) -> Section:
    """The cost table, or its largest cells if it is large. `order` lists names as written."""
    title = "Which costs were used?"
    if table is None:
        return Section(title, note="The costs were given row by row.")
    classes, actions = table.classes.tolist(), table.actions.tolist()
    if len(actions) <= _MAX_ACTIONS_SIDE_BY_SIDE and len(classes) <= MAX_LINES:
        columns = reading_order(actions, order)
        lines = [
            (classes[k], *(_cell(table, k, a) for a in columns))
            for k in reading_order(classes, order)
        ]
        header = ("actual", *(money.heading(str(actions[a])) for a in columns))
        return Section(title, grids=[Grid(header, lines)], note="Each column is a decision.")
    largest = np.argsort(-np.abs(table.constant), axis=None, kind="stable")[:MAX_LINES]
    cells = zip(*np.unravel_index(largest, table.constant.shape), strict=True)
    listed = [(classes[k], actions[a], _cell(table, int(k), int(a))) for k, a in cells]
    return Section(
        title,
        grids=[Grid(("actual", "decision", money.heading("cost")), listed, names=2)],
        note=sentences(
            f"The table has {len(classes):,} classes and {len(actions):,} decisions.",
            first_of(len(listed), table.constant.size, "largest"),
        ),
    )


def cost_content(table: CostTable | None) -> dict[Any, dict[Any, float | str]] | None:
    """The cost table for JSON, as {class: {action: a number or an expression}}."""
    if table is None:
        return None
    return {
        label: {
            action: _cell(table, k, a) if table.terms else float(table.constant[k, a])
            for a, action in enumerate(table.actions.tolist())
        }
        for k, label in enumerate(table.classes.tolist())
    }


def _cell(table: CostTable, k: int, a: int) -> str:
    """The cost of action `a` for class `k`: a number, or an expression in cost columns."""
    linear: expressions.Linear = {
        name: term[k, a] for name, term in table.terms.items() if term[k, a]
    }
    constant = float(table.constant[k, a])
    return expressions.spell({**linear, None: constant}) if linear else f"{constant + 0.0:,.12g}"
