"""The result of `compare`, and its page."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.studies.decided import DecidedRows
from csframe.studies.reports import caveats, costs, plots
from csframe.studies.reports.base import Result
from csframe.studies.reports.page import Grid, Page, Plot, Section
from csframe.studies.reports.provenance import cost_content, cost_section, spelled
from csframe.studies.reports.words import (
    Money,
    counted,
    sentences,
    series,
    three_digits,
    with_interval,
)
from csframe.utils.errors import InputError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MAX_TERM_CHARACTERS = 60  # for the verdict to spell out the priors or the capacity


class Comparison(Result):
    """The methods, cheapest first. `best` names the first, which others may tie with.

    A row has `method`, `mean_cost` with its interval `low` to `high`, `savings`, the paired
    `difference` from the best with `difference_low` and `difference_high`, a `verdict` ("best",
    "tied" or "worse"), and the `seconds` that all its folds took.
    """

    def __init__(
        self,
        decided: dict[str, DecidedRows],
        seconds: Mapping[str, float],
        facts: Mapping[str, object],
        *,
        grouped: bool = False,
    ) -> None:
        ranking = sorted(decided, key=lambda name: decided[name].cost.estimate)
        self.best: str = ranking[0]
        self.decided, self._facts = decided, facts
        self.rows = [self._row(name) | {"seconds": seconds[name]} for name in ranking]
        self.warnings = [
            text
            for name, rows in decided.items()
            for text in caveats.overruns(name, rows, rows.decisions, rows.weights)
        ]
        if grouped:
            self.warnings += caveats.few_groups(decided[self.best])

    def plot(self) -> "Figure":
        """Each method's mean cost and interval."""
        return self._plot(Money())

    def plot_confusion(self, method: str | None = None) -> "Figure":
        """Where the cost of a method, by default the best, falls in the confusion matrix."""
        if method is not None and method not in self.decided:
            raise InputError(unknown("method", method, self.decided, "Compared"))
        return plots.confusion(self.decided[method or self.best], Money())

    def _plot(self, money: Money) -> "Figure":
        return plots.costs(
            [row["method"] for row in self.rows],
            np.array([(row["mean_cost"], row["low"], row["high"]) for row in self.rows]),
            [row["verdict"] != "worse" for row in self.rows],
            money,
        )

    def _row(self, name: str) -> dict[str, Any]:
        own, best = self.decided[name], self.decided[self.best]
        gap = own.difference(own.row_cost, best.row_cost)
        return {
            "method": name,
            "mean_cost": own.cost.estimate,
            "low": own.cost.low,
            "high": own.cost.high,
            "savings": own.savings,
            "difference": gap.estimate,
            "difference_low": gap.low,
            "difference_high": gap.high,
            "verdict": "best" if own is best else "worse" if gap.low > 0 else "tied",
        }

    def _content(self) -> dict[str, Any]:
        best = self.decided[self.best]
        return {
            "best": self.best,
            "methods": self.rows,
            "best_in_detail": best.content(),
            "warnings": self.warnings,
            "setup": self._facts,
            "costs": cost_content(best.table),
            "version": version("csframe"),
        }

    def _page(self, data: str | None, money: Money) -> Page:
        best, facts = self.decided[self.best], spelled(self._facts)
        sections = [
            self._methods(money),
            costs.where_it_falls(f"Where does the cost of {self.best} fall?", best, money),
            costs.by_class(best, money),
            cost_section(best.table, money, best.order),
        ]
        terms = [
            f"{name} ({facts[name] if len(facts[name]) < _MAX_TERM_CHARACTERS else 'see below'})"
            for name in ("priors", "capacity")
            if name in facts
        ]
        return Page(
            f"The cheapest way to decide on {data or 'these rows'}",
            sentences(
                self._verdict(money),
                costs.saving_verdict(best, money),
                f"These figures are under the {' and the '.join(terms)}." if terms else "",
                "Each cost includes the price of the answers that its model reads."
                if "prices" in facts
                else "",
            ),
            costs.highlights(best, money),
            [section for section in sections if section is not None],
            f"Each of {counted(best.n_rows, 'row')} was decided by a model that had not seen it.",
            self.warnings,
            doubtful=not best.saving.low > 0,
            provenance={"data": data or "passed from Python", "rows": f"{best.n_rows:,}"} | facts,
            money=money,
        )

    def _verdict(self, money: Money) -> str:
        """Name a winner only if every other method is worse beyond chance."""
        leaders = [str(row["method"]) for row in self.rows if row["verdict"] != "worse"]
        cost = f"a decision costs {money(self.rows[0]['mean_cost'])} on average"
        if len(leaders) > 1:
            tie = f"It is a tie: {series(leaders)} are too close to tell apart."
            return f"{tie} With {self.best}, {cost}."
        if len(self.rows) == 1:
            return f"With {self.best}, {cost}."
        return f"The cheapest method is {self.best}: {cost}."

    def _methods(self, money: Money) -> Section:
        tied = any(row["verdict"] == "tied" for row in self.rows)
        lines = [
            (
                *(row["method"], three_digits(row["mean_cost"]), three_digits(row["savings"])),
                with_interval(*(row[f"difference{end}"] for end in ("", "_low", "_high")))
                if at
                else None,
                "tied" if tied and not at else row["verdict"],
                round(row["seconds"], 1),
            )
            for at, row in enumerate(self.rows)
        ]
        amounts = map(money.heading, ("cost", "saving", "more than the first"))
        return Section(
            "What does each method cost?",
            plots=[Plot("Each method's cost, with its 95% interval", lambda: self._plot(money))],
            grids=[Grid(("method", *amounts, "verdict", "seconds"), lines)],
            note=sentences(
                f"Tested on {self._facts['split']}.",
                "The methods decide the same rows, so their paired differences are more precise"
                " than the chart's intervals suggest. A method is worse, and grey, if the 95%"
                " interval of its difference, in brackets, is above zero.",
                "ovo ignores the costs." if "ovo" in self.decided else "",
            ),
        )
