"""The report of `compare`."""

from typing import TYPE_CHECKING

from csframe.studies.reports import costs
from csframe.studies.reports.page import Grid, Page, Plot, Section
from csframe.studies.reports.words import money, series, span

if TYPE_CHECKING:
    from csframe.studies.comparison import Comparison


def page(result: "Comparison", source: str = "these rows") -> Page:
    best = result.decided[result.best]
    tied = [str(row["method"]) for row in result.rows if row["verdict"] == "tied"]
    lines = [
        (
            *(row["method"], row["mean_cost"], span(row["low"], row["high"])),
            *(row["savings"], row["verdict"], round(row["seconds"], 1)),
        )
        for row in result.rows
    ]
    methods = Section(
        "What does each method cost?",
        plots=[Plot("The cost of a decision under each method", result.plot)],
        grids=[Grid(("method", "cost", "95% interval", "saving", "verdict", "seconds"), lines)],
        note="A method is worse, and grey, if a paired bootstrap puts it behind the best with 95%"
        " confidence." + " ovo ignores the costs." * ("ovo" in result.decided),
    )
    return Page(
        f"The cheapest way to decide on {source}",
        f"With {result.best}, a decision costs {money(best.cost.estimate)} on average."
        f" {costs.saving_verdict(best)}"
        + (f" Too close to tell from it: {series(tied)}." if tied else ""),
        costs.highlights(best),
        [
            methods,
            costs.where_it_falls(
                f"Where does the cost of {result.best} fall?", best, result.plot_confusion
            ),
        ],
        f"Each of {best.n_rows:,} rows was decided by a model that had not seen it.",
        result.warnings,
        doubtful=not best.saving.low > 0,
    )
