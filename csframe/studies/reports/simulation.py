"""The report of `simulate`."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from csframe.studies.reports.page import Grid, Highlight, Page, Plot, Section
from csframe.studies.reports.words import figure, money, percent, quoted, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from csframe.studies.simulation import Simulation

_ENDED_BY = {"budget": "the budget", "exhausted": "the last row"}


def page(result: "Simulation", source: str = "these rows") -> Page:
    best = next((row for row in result.rows if row["rule"] != "random"), result.rows[0])
    verdict, saving = _saving(best, result.horizon)
    spending = Highlight(money(best["best_spending"]), "is best spent on labels", "in hindsight")
    if _wants_more(result, best):
        spending = Highlight(money(result.budget), "or more is best spent", "the whole budget")
    rules = [
        (row["rule"], row["mean_loss"], row["gain"], span(row["gain_low"], row["gain_high"]))
        if row["rule"] != "random"
        else ("random", row["mean_loss"], None, None)
        for row in result.rows
    ]
    stops = [
        (row["rule"], row["best_spending"], row["best_total"], _stop(row), row["stop_total"])
        for row in result.rows
    ]
    sections = [
        Section(
            "Which rule buys the best labels?",
            plots=[Plot("Cost against spending", partial(_draw, result, "decision_loss"))],
            grids=[Grid(("rule", "mean loss", "gain", "95% interval"), rules)],
            note="A loss is the cost of a decision on held-out rows, and a gain is over random.",
        ),
        Section(
            "When should labeling stop?",
            " ".join(_when(row) for row in result.rows if row["stop_reason"]),
            [Plot("Total cost against spending", partial(_draw, result, "total"))],
            [Grid(("rule", "best spending", "best total", "stops at", "total there"), stops)],
            f"A total is the cost of the labels plus that of {result.horizon:,.0f} decisions.",
        ),
    ]
    return Page(
        f"What choosing the labels would save on {source}",
        f"{verdict} {_best_spending(result, best)}",
        [saving, spending],
        [*sections, _labelers(result.labelers)] if result.labelers else sections,
        "Bands are one standard error, and intervals are over the repeats, which share these rows.",
        doubtful=not best["gain_low"] > 0,
    )


def _draw(result: "Simulation", name: str) -> "Figure":
    from csframe.studies.reports import plots

    return plots.spending_curve(result.spending, result.curves, result.horizon, name)


def _saving(row: dict[str, Any], horizon: float) -> tuple[str, Highlight]:
    """A saving that could be chance is shown as its interval, never as one figure."""
    rule, over = f"choosing labels by the rule {row['rule']}", f"over {horizon:,.0f} decisions"
    each = span(row["gain_low"], row["gain_high"])
    total = span(row["gain_low"] * horizon, row["gain_high"] * horizon)
    if row["rule"] == "random":
        return "Only random labeling was tried.", Highlight(money(row["final_loss"]), "final loss")
    if row["gain_low"] > 0:
        return (
            f"For the same spending, {rule} saves {money(row['gain'])} a decision over choosing"
            " at random.",
            Highlight(money(row["gain"] * horizon), f"saved {over}", f"95% interval {total}"),
        )
    if row["gain_high"] < 0:
        return "No rule beat labeling rows at random.", Highlight(each, "saved on a decision")
    if math.isnan(row["gain_low"]):
        return (
            f"With one repeat, any gain from {rule} may be within chance.",
            Highlight("unknown", f"saved {over}", "it takes two repeats or more"),
        )
    return (
        f"For the same spending, {rule} is within chance of choosing at random: it saves anything"
        f" from {each} a decision.",
        Highlight(each, "saved on a decision", "within chance"),
    )


def _wants_more(result: "Simulation", row: dict[str, Any]) -> bool:
    return bool(row["best_spending"] >= 0.95 * result.budget)


def _best_spending(result: "Simulation", row: dict[str, Any]) -> str:
    if _wants_more(result, row):
        return (
            f"The total cost was still falling when the budget of {figure(result.budget)} ran out,"
            " so a larger one may pay."
        )
    return f"The total cost was lowest after spending {money(row['best_spending'])}."


def _stop(row: dict[str, Any]) -> Any:
    cause = _ENDED_BY.get(row["stop_reason"])
    return f"{cause} ended it" if cause else row["stop_spending"]


def _when(row: dict[str, Any]) -> str:
    rule, stopped = row["rule"], float(row["stopped"])
    if cause := _ENDED_BY.get(row["stop_reason"]):
        often = f"stopped by itself in only {percent(stopped)} of the repeats"
        return (
            f"The rule {rule} {often if stopped else 'did not stop by itself'}: {cause} ended it."
        )
    rest = f" In {percent(1 - stopped)} of the repeats the budget or the rows ran out first."
    return (
        f"The rule {rule} stops by itself after spending {money(row['stop_spending'])} on average."
        + rest * (stopped < 1)
    )


def _labelers(labelers: list[dict[str, Any]]) -> Section:
    lines = [
        (
            *(row["labeler"], row["price"], percent(row["accuracy"])),
            *(row["final_loss"], row["best_spending"], row["best_total"]),
        )
        for row in labelers
    ]
    header = ("labeler", "price", "accuracy", "final loss", "best spending", "best total")
    best, *others = labelers
    answer = f"{quoted(best['labeler'])} gives the lowest total cost, {money(best['best_total'])}"
    for row in others[:1]:
        answer += f", against {money(row['best_total'])} for {quoted(row['labeler'])}"
    return Section(
        "Which labelers pay?",
        f"{answer}.",
        grids=[Grid(header, lines)],
        note="Each kind is simulated as three labelers who err at random, and a row may get a"
        " second opinion.",
    )
