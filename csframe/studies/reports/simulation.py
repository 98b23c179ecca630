"""The result of `simulate`, and its page."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from csframe.active.replay import Noisy, Run
from csframe.core.jit import Floats
from csframe.costs.table import CostTable
from csframe.metrics.interval import Interval
from csframe.studies.reports import costs, plots
from csframe.studies.reports.base import Result
from csframe.studies.reports.page import Grid, Highlight, Page, Plot, Section
from csframe.studies.reports.provenance import cost_content, cost_section, spelled
from csframe.studies.reports.words import (
    Money,
    percent,
    quoted,
    sentences,
    series,
    span,
    three_digits,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS_ON_A_CURVE = 121
_NEARLY_ALL_OF_THE_BUDGET = 0.95
_ENDED_BY = {"budget": "the budget", "exhausted": "the last row"}

Row = Mapping[str, Any]


@dataclass(frozen=True)
class SimulationSetup:
    """What a simulation ran under. `facts` holds the settings that its report records."""

    budget: float
    horizon: float
    n_rows: int
    costs: CostTable
    facts: Mapping[str, object]


class Simulation(Result):
    """The rules (query strategies), lowest `mean_loss` first. `best` names the first.

    A row has `rule`; `mean_loss`, a decision's test cost averaged along the curve; its `gain` over
    random with a 95% interval over the repeats, `gain_low` to `gain_high`; `final_loss`; the
    `best_spending` in hindsight with its `best_total`; the `saving` in that total over random
    labels at the same spending, with `saving_low` and `saving_high`; and for a rule that stops by
    itself, the mean `stop_spending` and `stop_total`, the commonest `stop_reason`, and the share of
    repeats that `stopped` before the `budget` or the pool ran out. A total is spending plus
    `horizon` times the loss.

    `labelers` has such a row for each kind of labeler, the lowest `best_total` first, with its
    `labeler`, `price` and `accuracy`. Its `gain` and `saving` are over the first rule on true
    labels.

    `curves[rule]` holds `labeling_cost`, `decision_loss` and `total`, each with a row for each
    repeat and a column for each level of `spending`.
    """

    def __init__(
        self,
        runs: Mapping[str, Sequence[Run]],
        noisy_runs: Mapping[str, tuple[Noisy, Sequence[Run]]],
        setup: SimulationSetup,
    ) -> None:
        self.budget, self.horizon, self._setup = setup.budget, setup.horizon, setup
        self.spending = np.linspace(0, self.budget, _POINTS_ON_A_CURVE)
        self.curves = {rule: self._curves(own) for rule, own in runs.items()}
        self._labeler_curves = {name: self._curves(own) for name, (_, own) in noisy_runs.items()}
        rows = [{"rule": rule} | self._row(own, "random") for rule, own in runs.items()]
        self.rows = sorted(rows, key=lambda row: row["mean_loss"])
        self.best: str = self.rows[0]["rule"]
        rows = [
            {"labeler": name, "price": noisy.price, "accuracy": noisy.accuracy}
            | self._row(own, next(iter(runs)))
            for name, (noisy, own) in noisy_runs.items()
        ]
        self.labelers: list[dict[str, Any]] = sorted(rows, key=lambda row: row["best_total"])

    def plot(self) -> "Figure":
        """Decision loss, labeling cost and their total against spending."""
        return self._plot(["decision_loss", "labeling_cost", "total"], Money())

    def _plot(self, quantities: Sequence[str], money: Money) -> "Figure":
        return plots.spending(self.spending, self.curves, quantities, self.horizon, money)

    def _curves(self, runs: Sequence[Run]) -> dict[str, Floats]:
        """Each run's spending, loss and total at each level of spending, as of its last query."""
        levels = self.spending * (1 + 1e-12)
        steps = [np.searchsorted(run.spent, levels, side="right") - 1 for run in runs]
        spent = np.array([run.spent[at] for run, at in zip(runs, steps, strict=True)])
        loss = np.array([run.loss[at] for run, at in zip(runs, steps, strict=True)])
        return {"labeling_cost": spent, "decision_loss": loss, "total": spent + self.horizon * loss}

    def _row(self, runs: Sequence[Run], baseline: str) -> dict[str, Any]:
        curves, other = self._curves(runs), self.curves[baseline]
        loss, best = curves["decision_loss"], _best_level(curves)
        gain = _over_repeats((other["decision_loss"] - loss).mean(axis=1))
        saving = _over_repeats((other["total"] - curves["total"])[:, best])
        [(reason, _)] = Counter(run.stop_reason for run in runs).most_common(1)
        stops = [(run.spent[run.stop], run.loss[run.stop]) for run in runs]
        spent, left = np.mean(stops, axis=0) if reason else (math.nan, math.nan)
        numbers = {
            "mean_loss": loss.mean(),
            "gain": gain.estimate,
            "gain_low": gain.low,
            "gain_high": gain.high,
            "final_loss": loss[:, -1].mean(),
            "best_spending": self.spending[best],
            "best_total": curves["total"][:, best].mean(),
            "stop_spending": spent,
            "stop_total": spent + self.horizon * left,
            "stopped": np.mean([run.stop_reason not in (None, *_ENDED_BY) for run in runs]),
        }
        savings = {"saving": saving.estimate, "saving_low": saving.low, "saving_high": saving.high}
        floats = {key: float(value) for key, value in numbers.items()}
        return floats | {"stop_reason": reason} | savings

    def _content(self) -> dict[str, Any]:
        means = {
            rule: {name: curve.mean(axis=0) for name, curve in own.items()}
            for rule, own in self.curves.items()
        }
        return {
            "best": self.best,
            "horizon": self.horizon,
            "budget": self.budget,
            "rules": self.rows,
            "labelers": self.labelers,
            "spending": self.spending,
            "curves": means,
            "setup": self._setup.facts,
            "costs": cost_content(self._setup.costs),
            "version": version("csframe"),
        }

    def _page(self, data: str | None, money: Money) -> Page:
        chosen = [row for row in self.rows if row["rule"] != "random"] or self.rows
        leader = min(chosen, key=lambda row: row["best_total"])
        verdict, highlights = self._headline(leader, money)
        sections = [self._rules(money), self._stopping(money)]
        if self.labelers:
            sections.append(self._labelers(money))
        about = {"data": data or "passed from Python", "rows": f"{self._setup.n_rows:,}"}
        return Page(
            f"What choosing the labels would save on {data or 'these rows'}",
            verdict,
            highlights,
            [*sections, cost_section(self._setup.costs, money)],
            "Bands are one standard error, and intervals are over the repeats, which share these"
            " rows. The best spending is chosen in hindsight, so its total is a little optimistic.",
            doubtful=not leader["saving_low"] > 0,
            provenance=about | spelled(self._setup.facts),
            money=money,
        )

    def _headline(self, row: Row, money: Money) -> tuple[str, list[Highlight]]:
        """The advice on spending, and the saving that one gets by following it."""
        rule, spending, total = row["rule"], row["best_spending"], row["best_total"]
        over = f"over {self.horizon:,.0f} decisions"
        if spending == 0:
            advice = f"No label paid for itself {over}: the total cost was lowest with none bought."
            if min(other["best_total"] for other in self.rows) < total:
                advice = f"Only random labels paid for themselves {over}; choosing saved nothing."
            return advice, [
                Highlight(money(0), "saved by choosing labels"),
                Highlight(money(total), "total cost with no labels bought", over),
            ]
        advice = f"The total cost was lowest after spending {money(spending)} on labels."
        spent = Highlight(money(spending), "is best spent on labels", "in hindsight")
        if spending >= _NEARLY_ALL_OF_THE_BUDGET * self.budget:
            advice = (
                f"The total cost was still falling after spending {money(spending)} of a budget of"
                f" {money.total(self.budget)}, so a larger one may pay."
            )
            spent = Highlight(money(spending), "or more is best spent", "the budget ran out")
        there = Highlight(money(total), "total cost there", f"labels and mistakes {over}")
        if rule == "random":
            return f"Only random labeling was tried. {advice}", [spent, there]
        saving = Interval(row["saving"], row["saving_low"], row["saving_high"])
        if math.isnan(saving.low):
            unknown = Highlight("unknown", f"saved {over}", "it takes two repeats or more")
            caveat = f"With one repeat, any gain from the rule {rule} may be within chance."
            return f"{advice} {caveat}", [unknown, spent, there]
        rules = {name: own for name, own in self.curves.items() if name != "random"}
        tied = _tied_with(rule, {name: _best_totals(own) for name, own in rules.items()})
        verdict = sentences(
            f"It is a tie between the rules {series([rule, *tied])}." if tied else "",
            advice,
            f"At that spending, with the rule {rule} in place of random labels,"
            f" {costs.total_saving(saving, 1, money)} {over}.",
        )
        return verdict, [costs.saving_highlight(saving, over, money), spent, there]

    def _rules(self, money: Money) -> Section:
        losses = {rule: own["decision_loss"].mean(axis=1) for rule, own in self.curves.items()}
        answer = f"Averaged along the curve, {self.best} gives the cheapest decisions."
        if tied := _tied_with(self.best, losses):
            answer = f"Along the curve, {series([self.best, *tied])} are too close to tell apart."
        lines = [
            (row["rule"], three_digits(row["mean_loss"]), None, None)
            if row["rule"] == "random"
            else (
                *(row["rule"], three_digits(row["mean_loss"]), three_digits(row["gain"])),
                span(row["gain_low"], row["gain_high"]),
            )
            for row in self.rows
        ]
        return Section(
            "Which rule buys the best labels?",
            answer if len(self.rows) > 1 else "",
            [Plot("Cost against spending", partial(self._plot, ["decision_loss"], money))],
            [Grid(("rule", *map(money.heading, ("mean loss", "gain")), "95% interval"), lines)],
            "A loss is the cost of one decision, averaged over every spending up to the budget. A"
            " gain is over random labels.",
        )

    def _stopping(self, money: Money) -> Section:
        lines = [
            (
                *(row["rule"], three_digits(row["best_spending"]), three_digits(row["best_total"])),
                *(_stop_cell(row), three_digits(row["stop_total"])),
            )
            for row in self.rows
        ]
        header = map(money.heading, ("best spending", "best total", "stops at", "total there"))
        return Section(
            "When should labeling stop?",
            " ".join(_stop_sentence(row, money) for row in self.rows if row["stop_reason"]),
            [Plot("Total cost against spending", partial(self._plot, ["total"], money))],
            [Grid(("rule", *header), lines)],
            f"A total is the cost of the labels plus that of {self.horizon:,.0f} decisions.",
        )

    def _labelers(self, money: Money) -> Section:
        lines = [
            (
                *(row["labeler"], row["price"], percent(row["accuracy"])),
                *(three_digits(row[key]) for key in ("final_loss", "best_spending", "best_total")),
            )
            for row in self.labelers
        ]
        best, *others = self.labelers
        name, total = best["labeler"], money(best["best_total"])
        totals = {name: _best_totals(own) for name, own in self._labeler_curves.items()}
        if best["best_spending"] == 0:
            names = series(quoted(row["labeler"]) for row in self.labelers)
            answer = f"None does. With {names}, the total is lowest, {total}, before any label."
        elif tied := _tied_with(name, totals):
            names = series(map(quoted, [name, *tied]))
            answer = f"It is a tie: {names} are too close to tell apart, at about {total}."
        elif others:
            runner_up = f"{money(others[0]['best_total'])} for {quoted(others[0]['labeler'])}"
            answer = f"{quoted(name)} gives the lowest total cost, {total}, against {runner_up}."
        else:
            answer = f"With {quoted(name)}, the lowest total cost is {total}."
        amounts = map(money.heading, ("final loss", "best spending", "best total"))
        return Section(
            "Which labelers pay?",
            answer,
            grids=[Grid(("labeler", money.heading("price"), "accuracy", *amounts), lines)],
            note="Each kind is simulated as three labelers who err at random, and a row may be"
            " labeled more than once.",
        )


def _best_level(curves: Mapping[str, Floats]) -> int:
    """The level of spending at which the mean total is lowest."""
    return int(curves["total"].mean(axis=0).argmin())


def _best_totals(curves: Mapping[str, Floats]) -> Floats:
    """Each repeat's total at the best level of spending."""
    return curves["total"][:, _best_level(curves)]


def _over_repeats(values: Floats) -> Interval:
    """The mean with Student's 95% interval, whose ends are NaN if there is one repeat."""
    count, mean = len(values), float(values.mean())
    half = stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5 if count > 1 else math.nan
    return Interval(mean, mean - float(half), mean + float(half))


def _tied_with(leader: str, costs_by_repeat: Mapping[str, Floats]) -> list[str]:
    """The others that a paired t test does not show to cost more than `leader`."""
    return [
        name
        for name, own in costs_by_repeat.items()
        if name != leader and not _over_repeats(own - costs_by_repeat[leader]).low > 0
    ]


def _stop_cell(row: Row) -> str | float:
    cause = _ENDED_BY.get(row["stop_reason"])
    return f"{cause} ended it" if cause else three_digits(row["stop_spending"])


def _stop_sentence(row: Row, money: Money) -> str:
    rule, stopped = row["rule"], float(row["stopped"])
    if cause := _ENDED_BY.get(row["stop_reason"]):
        often = f"stopped by itself in only {percent(stopped)} of the repeats"
        return (
            f"The rule {rule} {often if stopped else 'did not stop by itself'}: {cause} ended it."
        )
    rest = f"In {percent(1 - stopped)} of the repeats the budget or the rows ran out first."
    return sentences(
        f"The rule {rule} stops by itself after spending {money(row['stop_spending'])} on average.",
        rest if stopped < 1 else "",
    )
