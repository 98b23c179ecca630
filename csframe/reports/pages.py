"""What each command has to say, with the verdict first."""

import math
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.reports.page import Grid, Page
from csframe.studies.evaluation import Evaluation
from csframe.studies.result import figure

if TYPE_CHECKING:
    from csframe.studies.comparison import Comparison
    from csframe.studies.simulation import Simulation

_MOST_CELLS = 20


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


def _dearest(result: Evaluation) -> Grid:
    cells = sorted(map(tuple, np.argwhere(result.counts)), key=lambda at: -abs(result.money[at]))
    lines = [
        (result.classes[i], result.classes[j], int(result.counts[i, j]), float(result.money[i, j]))
        for i, j in cells[:_MOST_CELLS]
    ]
    return Grid("The dearest outcomes", ("actual", "decision", "rows", "total cost"), lines)


def evaluation(result: Evaluation, source: str) -> Page:
    cost = result.cost
    return Page(
        f"What the model's decisions cost on {source}",
        f"A decision costs {figure(cost.estimate)} on average (95% interval"
        f" {_span(cost.low, cost.high)}). {_against_constant(result)}",
        _highlights(result),
        {"Where the cost falls": lambda: _plots().confusion(result)},
        [_dearest(result)],
        "The interval is a bootstrap. The figures hold for new rows only if the model was not"
        " trained on these.",
    )


def comparison(result: "Comparison", source: str) -> Page:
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
    return Page(
        f"The cheapest way to decide on {source}",
        f"With {result.best}, a decision costs {figure(best.cost.estimate)} on average."
        f" {_against_constant(best)}{close}",
        _highlights(best),
        {
            "What a decision costs": result.plot,
            f"Where the cost of {result.best} falls": result.plot_confusion,
        },
        [Grid("The methods", header, lines), _dearest(best)],
        "Every row was decided by a model that had not seen it. A method is \u201cworse\u201d when"
        " a paired bootstrap puts it behind the best with 95% confidence; ovo ignores the costs.",
    )


def simulation(result: "Simulation", source: str) -> Page:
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
    return Page(
        f"What choosing the labels would save on {source}",
        f"{verdict} The total cost was lowest after spending {figure(best['best_spending'])}.",
        {
            "saved over random": best["gain"] * horizon,
            "best spending on labels": best["best_spending"],
        },
        {"Costs against spending": result.plot},
        [Grid("The rules", header, lines)],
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


def project(status: dict[str, Any], source: str) -> Page:
    names = ("rows", "labeled", "pending", "skipped", "spent", "budget", "left", "risk")
    lines = [(name, status[name]) for name in names if status[name] is not None]
    return Page(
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
            Grid("The books", (), lines),
            Grid("Labels", ("class", "rows"), list(status["by_class"].items())),
        ],
        "The cost of a decision, its risk, is the model's own estimate. On few labels it is rough.",
    )
