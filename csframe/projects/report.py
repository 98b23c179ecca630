"""The page that `csframe label status` prints, and writes with `--report`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from csframe.projects import messages
from csframe.studies.reports.page import Grid, Highlight, Page, Plot, Section
from csframe.studies.reports.words import money, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOTALS = ("rows", "labeled", "pending", "skipped", "disputed", "spent", "budget", "left")


def page(status: dict[str, Any], source: str) -> Page:
    """Lay out a project's status as a report. `source` is the project's name."""
    highlights = [
        Highlight(status["spent"], "spent on labels"),
        Highlight(status["labeled"], "labels"),
    ]
    if cost := status["cost"]:
        interval = f"95% interval {span(cost['low'], cost['high'])}"
        highlights.insert(0, Highlight(money(cost["estimate"]), "cost of a decision", interval))
    totals = [(name, status[name]) for name in _TOTALS if status[name] is not None]
    curves = messages.curves(status["history"])
    plots = [Plot(f"{curve.title}. {curve.note}", partial(_draw, curve)) for curve in curves]
    by_class = Grid(("class", "rows"), list(status["by_class"].items()), bar=1)
    sections = [Section("Totals", grids=[Grid((), totals)])]
    if plots:
        sections.append(Section("Learning curves", plots=plots))
    if status["labelers"]:
        sections.append(Section("Labelers", grids=[labelers(status)]))
    sections.append(Section("Labels", grids=[by_class]))
    return Page(
        f"The labeling project {source}",
        f"{messages.cost(status)}\n{messages.advice(status)}{messages.remedy(status['stop_reason'])}",
        highlights,
        sections,
        "The cost is measured on rows drawn at random, by models that had not seen their labels.",
        doubtful=cost is None,
    )


def labelers(status: dict[str, Any]) -> Grid:
    """Return a table with a line for each labeler."""
    lines = [
        (
            *(name, work["answers"], messages.duration(work["seconds"])),
            *(messages.share(work["accuracy"]), work["price"], work["spent"]),
        )
        for name, work in status["labelers"].items()
    ]
    return Grid(("labeler", "answers", "median time", "accuracy", "price", "spent"), lines)


def _draw(curve: messages.Curve) -> "Figure":
    from csframe.studies.reports.plots import canvas

    figure, axes = canvas()
    [line] = axes.plot(curve.x, curve.y, marker=".")
    if curve.low:
        axes.vlines(curve.x, curve.low, curve.high, color=line.get_color(), alpha=0.3)
    axes.set(
        xlabel="Spending on labels",
        ylabel=f"{curve.title} ({curve.unit})" if curve.unit else curve.title,
    )
    axes.set_ylim(bottom=min(0, *curve.y, *curve.low))
    return figure
