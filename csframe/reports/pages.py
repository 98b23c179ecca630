"""What each command has to say, with the verdict first."""

import math
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.reports import page as parts
from csframe.reports.words import figure
from csframe.studies.evaluation import Evaluation

if TYPE_CHECKING:
    from csframe.studies.comparison import Comparison
    from csframe.studies.simulation import Simulation

_MOST_CELLS = 20


def _grid(title: str, header: Any, lines: Any) -> parts.Section:
    return parts.Section(title, grids=[parts.Grid(header, lines)])


def _page(title: str, verdict: str, large: Any, plots: Any, tables: Any, footer: str) -> parts.Page:
    drawn = [parts.Plot(caption, draw) for caption, draw in plots.items()]
    sections = [parts.Section(tables[0].title, "", drawn, tables[0].grids), *tables[1:]]
    highlights = [parts.Highlight(value, label) for label, value in large.items()]
    return parts.Page(title, verdict, highlights, sections, footer)


def _plots() -> Any:
    return import_module("csframe.studies.plots")


def _span(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{figure(low)} to {figure(high)}"


def _against_constant(result: Evaluation) -> str:
    saved, rows = result.savings, int(result.counts.sum())
    return (
        f"That is {figure(abs(saved))} {'less' if saved >= 0 else 'more'} than always deciding"
        f" \u201c{result.constant}\u201d, the best choice without a model:"
        f" {figure(abs(saved) * rows)} {'saved' if saved >= 0 else 'lost'} on these {rows:,} rows."
    )


def _highlights(result: Evaluation) -> dict[str, Any]:
    return {
        "cost of a decision": result.cost.estimate,
        "without a model": result.cost.estimate + result.savings,
        "saved on 1,000 decisions": 1000 * result.savings,
    }


def _dearest(result: Evaluation) -> parts.Section:
    cells = sorted(map(tuple, np.argwhere(result.counts)), key=lambda at: -abs(result.money[at]))
    lines = [
        (result.classes[i], result.classes[j], int(result.counts[i, j]), float(result.money[i, j]))
        for i, j in cells[:_MOST_CELLS]
    ]
    return _grid("The dearest outcomes", ("actual", "decision", "rows", "total cost"), lines)


def evaluation(result: Evaluation, source: str) -> parts.Page:
    cost = result.cost
    return _page(
        f"What the model's decisions cost on {source}",
        f"A decision costs {figure(cost.estimate)} on average (95% interval"
        f" {_span(cost.low, cost.high)}). {_against_constant(result)}",
        _highlights(result),
        {"Where the cost falls": lambda: _plots().confusion(result)},
        [_dearest(result)],
        "The interval is a bootstrap. The figures hold for new rows only if the model was not"
        " trained on these.",
    )


def comparison(result: "Comparison", source: str) -> parts.Page:
    best = result._evaluations[result.best]
    tied = [row["method"] for row in result.rows if row["verdict"] == "tied"]
    lines = [
        (
            *(row["method"], row["mean_cost"], _span(row["low"], row["high"])),
            *(row["savings"], row["verdict"], round(row["seconds"], 1)),
        )
        for row in result.rows
    ]
    header = ("method", "mean cost", "95% interval", "savings", "verdict", "seconds")
    close = f" Too close to tell from it: {', '.join(tied)}." if tied else ""
    return _page(
        f"The cheapest way to decide on {source}",
        f"With {result.best}, a decision costs {figure(best.cost.estimate)} on average."
        f" {_against_constant(best)}{close}",
        _highlights(best),
        {
            "What a decision costs": result.plot,
            f"Where the cost of {result.best} falls": result.plot_confusion,
        },
        [_grid("The methods", header, lines), _dearest(best)],
        "Every row was decided by a model that had not seen it. A method is \u201cworse\u201d when"
        " a paired bootstrap puts it behind the best with 95% confidence; ovo ignores the costs.",
    )


def simulation(result: "Simulation", source: str) -> parts.Page:
    best, horizon = result.rows[0], result.horizon
    verdict = "No rule beat labeling rows at random."
    if best["rule"] != "random":
        verdict = (
            f"For the same spending, choosing labels by the rule {best['rule']} saves"
            f" {figure(best['gain'])} a decision over choosing at random:"
            f" {figure(best['gain'] * horizon)} over {horizon:,.0f} decisions."
        ) + " That is within chance." * (not best["gain_low"] > 0)
    lines = [
        (
            *(row["rule"], row["mean_loss"], row["gain"], _span(row["gain_low"], row["gain_high"])),
            *(row["best_total"], row["stop_spending"], row["stop_total"]),
        )
        for row in result.rows
    ]
    header = ("rule", "mean loss", "gain", "95% interval", "best total", "stops at", "total there")
    return _page(
        f"What choosing the labels would save on {source}",
        f"{verdict} The total cost was lowest after spending {figure(best['best_spending'])}.",
        {
            "saved over random": best["gain"] * horizon,
            "best spending on labels": best["best_spending"],
        },
        {"Costs against spending": result.plot},
        [_grid("The rules", header, lines)],
        f"A total is the cost of the labels plus that of {horizon:,.0f} decisions, measured on"
        " held-out rows. Bands are one standard error over the repeats.",
    )


def stop_message(reason: str | None, horizon: float) -> str:
    assumed = f"a horizon of {horizon:,.0f} decisions"
    return {
        None: f"More labels are worth their price, for {assumed}.",
        "not-worth-it": f"More labels are not worth their price, for {assumed}. If the model will"
        " make more decisions than that, say so with `csframe label set --horizon`.",
        "budget": f"The budget is spent or reserved (assuming {assumed}). Raise it with"
        " `csframe label set --budget`, or take pending rows back with `csframe label release`.",
        "exhausted": f"Every row is labeled, skipped or handed out (assuming {assumed}).",
    }[reason]


def project(status: dict[str, Any], source: str) -> parts.Page:
    names = ("rows", "labeled", "pending", "skipped", "spent", "budget", "left", "risk")
    lines = [(name, status[name]) for name in names if status[name] is not None]
    return _page(
        f"The labeling project {source}",
        f"{status['labeled']:,} labels have cost {figure(status['spent'])}, and a decision is"
        f" expected to cost {figure(status['risk'])}."
        f" {stop_message(status['stop_reason'], status['horizon'])}",
        {
            "spent on labels": status["spent"],
            "labels": status["labeled"],
            "pending": status["pending"],
        },
        {"What the labels have bought": lambda: _plots().history(status["history"])},
        [
            _grid("The books", (), lines),
            _grid("Labels", ("class", "rows"), list(status["by_class"].items())),
        ],
        "The cost of a decision, its risk, is the model's own estimate. On few labels it is rough.",
    )
