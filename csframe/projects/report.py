"""The page that `csframe label status` prints, and writes with `--report`."""

from functools import partial
from typing import TYPE_CHECKING

from csframe.costs.table import CostTable
from csframe.projects import advice, flags, messages
from csframe.projects.advice import Status
from csframe.projects.project import Project
from csframe.studies.reports.page import Grid, Highlight, Page, Plot, Section
from csframe.studies.reports.provenance import cost_section
from csframe.studies.reports.words import Money, counted, first_of, sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COUNTS = ("rows", "labeled", "pending", "skipped", "disputed")
_AMOUNTS = ("spent", "reserved", "budget", "left")
_MAX_FLAGS = 20


def page(status: Status, project: Project, costs: CostTable, currency: str | None = None) -> Page:
    """Lay out a project's status as a report."""
    source, settings = project.store.path.name, project.settings
    money, pool = Money(currency), status["pool_horizon"]
    highlights = [
        Highlight(money.exact(status["spent"]), "spent on labels"),
        Highlight(status["labeled"], "labels"),
    ]
    if cost := status["cost"]:
        interval = f"95% interval {money.span(cost['low'], cost['high'])}"
        highlights.insert(0, Highlight(money(cost["estimate"]), "cost of a decision", interval))
    totals = [(name, status[name]) for name in _COUNTS]
    totals += [(name, money.exact(status[name])) for name in _AMOUNTS if status[name] is not None]
    sections = [Section("Totals", grids=[Grid((), totals)]), *details(status, money)]
    if curves := messages.curves(status["history"]):
        plots = [Plot(f"{one.title}. {one.note}", partial(_draw, one, money)) for one in curves]
        sections.append(Section("Learning curves", plots=plots))
    by_class = Grid(("class", "rows"), list(status["by_class"].items()), bar=1)
    overall, *by_labeler = advice.paragraphs(status, currency)
    overall = sentences(overall, advice.remedy(status["stop_reason"], pool))
    return Page(
        f"The labeling project {source}",
        "\n".join([messages.cost(status, money), overall, *by_labeler]),
        highlights,
        [*sections, Section("Labels", grids=[by_class]), cost_section(costs, money)],
        "The cost is measured on rows drawn at random, by models that had not seen their labels.",
        warnings=status["audit"]["warnings"],
        doubtful=cost is None or bool(status["audit"]["warnings"]),
        provenance={
            "data": source,
            "rows": f"{status['rows']:,}",
            "target": settings["target"],
            "horizon": "the pool" if pool else messages.plain_number(status["horizon"]),
            "trusted": ", ".join(settings["trusted"]),
            "encoder": settings["encoder"] if "text" in settings["kinds"].values() else "",
            "seed": str(settings["seed"]),
        },
        money=money,
    )


def details(status: Status, money: Money) -> list[Section]:
    """Return the sections on what is found, on the labelers and on flags, where there are any."""
    sections = []
    if found := messages.found(status):
        sections.append(Section("Found in the pool", grids=[Grid(messages.FOUND_HEADER, found)]))
    if status["labelers"]:
        grids = [_labelers(status, money)]
        confusions = [(name, messages.confusions(status, name)) for name in status["labelers"]]
        if confusions := [line for line in confusions if line[1]]:
            grids.append(Grid(("labeler", "commonest confusions"), confusions, names=2))
        sections.append(Section("Labelers", grids=grids, note=_unchecked(status)))
    if flagged := status["flags"]:
        lines = [
            (flag["id"], flag["labeler"], flags.KINDS[flag["kind"]], flag["comment"])
            for flag in flagged[:_MAX_FLAGS]
        ]
        grid = Grid(("row", "flagged by", "why", "comment"), lines, names=4)
        note = first_of(len(lines), len(flagged), "first")
        sections.append(Section(counted(len(flagged), "open flag"), grids=[grid], note=note))
    return sections


def _unchecked(status: Status) -> str:
    """Return a caution if accuracies are shown that no trusted answer has tested."""
    compared = [own for own in status["labelers"].values() if own["compared"]]
    if not compared or status["unnamed"] or any(own["trusted"] for own in compared):
        return ""
    return (
        "No trusted labeler has checked these answers, so the accuracies rest on agreement alone."
        " They are too high for labelers who make the same mistakes, as LLMs often do."
    )


def _labelers(status: Status, money: Money) -> Grid:
    """Return a line for each labeler, and one for unnamed work, so that the money adds up."""
    accounts = dict(status["labelers"])
    if status["unnamed"]:
        accounts[messages.NO_NAME] = status["unnamed"]
    lines = [
        (
            *(name, own["answers"], messages.duration(own["seconds"])),
            "trusted" if own["trusted"] else messages.share(own["accuracy"]),
            "" if own["price"] is None else money.exact(own["price"]),
            *(money.exact(own["spent"]), money.exact(own["reserved"])),
        )
        for name, own in accounts.items()
    ]
    header = "labeler", "answers", "median time", "accuracy", "price", "spent", "reserved"
    return Grid(header, lines)


def _draw(curve: messages.Curve, money: Money) -> "Figure":
    from csframe.studies.reports.drawing import canvas

    figure, axes = canvas()
    [line] = axes.plot(curve.x, curve.y, marker=".")
    if curve.low:
        axes.vlines(curve.x, curve.low, curve.high, color=line.get_color(), alpha=0.3)
    axes.set(
        xlabel=money.heading("Spending on labels"),
        ylabel=f"{curve.title} ({curve.unit})" if curve.unit else money.heading(curve.title),
    )
    axes.set_ylim(bottom=min(0, *curve.y, *curve.low))
    return figure
