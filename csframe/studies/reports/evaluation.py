"""The report of `evaluate`: the verdict, and then a section for each question."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from csframe.costs import expressions
from csframe.studies.reports import costs, questions
from csframe.studies.reports.page import Grid, Page, Plot, Section
from csframe.studies.reports.words import figure, money, percent, span

if TYPE_CHECKING:
    from csframe.costs.table import CostTable
    from csframe.studies.evaluation import Evaluation

_WIDEST_TABLE = 6  # actions


def page(result: "Evaluation", source: str = "these rows") -> Page:
    rows = result.decided

    def plot(name: str, caption: str) -> list[Plot]:
        return [Plot(caption, partial(result.plot, name))]

    sections = [
        _saving(result, plot("cost", "The cost of a decision with the model and without")),
        costs.where_it_falls("Where does the cost fall?", rows, result.plot_confusion),
        questions.columns(result.importance),
        questions.thresholds(
            result.thresholds,
            result.model.get("surcharges", {}),
            plot("thresholds", "Rows by probability"),
        ),
        questions.sensitivity(result.sensitivity),
        questions.capacity(result.capacity_curves, plot("capacity", "Cost against capacity")),
        questions.calibration(result.calibration, plot("calibration", "A reliability diagram")),
        questions.drift(result.drift, plot("drift", "Expected and real cost along the rows")),
        _basis(result),
    ]
    return Page(
        f"What the model's decisions cost on {source}",
        f"A decision costs {money(rows.cost.estimate)} on average. {costs.saving_verdict(rows)}",
        costs.highlights(rows),
        [section for section in sections if section is not None],
        "Intervals are 95% bootstrap intervals. They hold for new rows that are like these.",
        result.warnings,
        doubtful=bool(result.warnings) or not rows.saving.low > 0,
    )


def _saving(result: "Evaluation", plots: list[Plot]) -> Section:
    rows, saving = result.decided, result.decided.saving
    total = span(saving.low * rows.n_rows, saving.high * rows.n_rows)
    answer = f"Over these {rows.n_rows:,} rows the saving is within chance, from {total}."
    if saving.low > 0 or saving.high < 0:
        answer = (
            f"Over these {rows.n_rows:,} rows the saving comes to"
            f" {money(saving.estimate * rows.n_rows)}, with a 95% interval of {total}."
        )
    counts, shares, spent = rows.counts.sum(axis=0), rows.action_shares, rows.money.sum(axis=0)
    lines = [
        (rows.actions.tolist()[at], round(counts[at]), percent(shares[at]), float(spent[at]))
        for at in np.argsort(-shares, kind="stable")[: costs.MOST_LINES]
    ]
    return Section(
        "What does it save?",
        answer,
        plots,
        [Grid(("decision", "rows", "share", "total cost"), lines)],
        f"These are the commonest {len(lines)} of {len(shares)} decisions. "
        * (len(lines) < len(shares))
        + "Costs and shares are weighted, and rows are not." * bool(np.ptp(rows.weights)),
    )


def _basis(result: "Evaluation") -> Section:
    table = result.decided.table
    facts = [(name.replace("_", " "), _spelt(name, value)) for name, value in result.model.items()]
    grids, note = [Grid((), facts, names=2)], "The costs were given row by row."
    if table is not None:
        grid, note = _cost_table(table)
        grids.insert(0, grid)
    return Section("Which costs and model were used?", grids=grids, note=note)


def _spelt(name: str, value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_spelt(name, item)}" for key, item in value.items())
    if isinstance(value, float) and name in ("priors", "capacity"):
        return percent(value)
    return figure(value)


def _cost_table(table: "CostTable") -> tuple[Grid, str]:
    classes, actions = table.classes.tolist(), table.actions.tolist()

    def cell(k: int, a: int) -> str:
        linear: expressions.Linear = {
            name: term[k, a] for name, term in table.terms.items() if term[k, a]
        }
        constant = float(table.constant[k, a])
        return expressions.spell({**linear, None: constant}) if linear else figure(constant)

    if len(actions) <= _WIDEST_TABLE and len(classes) <= costs.MOST_LINES:
        lines = [
            (name, *(cell(k, a) for a in range(len(actions)))) for k, name in enumerate(classes)
        ]
        return Grid(("actual", *map(str, actions)), lines), "Each column of costs is a decision."
    largest = np.argsort(-np.abs(table.constant), axis=None, kind="stable")[: costs.MOST_LINES]
    cells = zip(*np.unravel_index(largest, table.constant.shape), strict=True)
    listed = [(classes[k], actions[a], cell(k, a)) for k, a in cells]
    return (
        Grid(("actual", "decision", "cost"), listed, names=2),
        f"These are the largest {len(listed)} of the table's {table.constant.size:,} costs.",
    )
