"""`csframe label`."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csframe.checks.errors import InputError, amount
from csframe.cli import options as o
from csframe.cli.models import publish
from csframe.cli.options import say

if TYPE_CHECKING:
    from csframe.projects.project import Project

app = o.make_app()

ProjectFile = Annotated[Path, typer.Argument(help="The project's file.")]


@app.callback()
def _label() -> None:
    """Run a labeling project: buy labels while they are worth their price.

    \b
    Example:
      csframe label init loans.db loans.csv --target outcome --costs costs.csv --price 2
      csframe label run loans.db
    """


@contextmanager
def _opened(path: Path) -> Iterator["Project"]:
    from csframe.projects.project import Project
    from csframe.projects.store import Store

    with closing(Store(path)) as store:
        yield Project(store)


def _limits(budget: float | None, horizon: float | None) -> dict[str, Any]:
    """Those that were given, checked. An infinite budget is none."""
    limits: dict[str, Any] = {}
    if budget is not None:
        limits["budget"] = None if budget == math.inf else amount("--budget", budget)
    if horizon is not None:
        limits["horizon"] = amount("--horizon", horizon, zero=False, infinite=True)
    return limits


@app.command()
def init(
    project: ProjectFile,
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    id_column: Annotated[
        str | None,
        typer.Option("--id", metavar="COLUMN", help="What names a row. [default: its number]"),
    ] = None,
    price: o.Price = "1",
    budget: o.Budget = None,
    horizon: o.Horizon = None,
    seed: o.Seed = 0,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    decimal: o.Decimal = None,
) -> None:
    """Start a project on a copy of the data. Labels already in the file are free.

    \b
    Example:
      csframe label init loans.db loans.csv --target outcome --costs costs.csv --id id
    """
    from csframe.projects import sheets

    o.check_output(project, data, costs)
    limits = {"budget": None, "horizon": None} | _limits(budget, horizon)
    priced = o.number_or_column(price)
    aside = [*(drop or ()), id_column, priced if isinstance(priced, str) else None]
    dataset = o.read_dataset(data, target, costs, aside, known, category, decimal, partial=True)
    sheets.create(project, dataset, id_column, priced, decimal, seed=seed, **limits)
    o.show(dataset.roles(), ("column", "taken as"), err=True)
    labeled = sum(label is not None for label in dataset.y)
    say(f"Started {project} with {len(dataset.y):,} rows, {labeled:,} of them labeled.")


@app.command()
def run(project: ProjectFile) -> None:
    """Ask for labels at the terminal, until more are not worth buying.

    \b
    Example:
      csframe label run loans.db
    """
    from csframe.cli.interview import interview

    with _opened(project) as opened:
        interview(opened)


@app.command()
def ask(
    project: ProjectFile,
    n: Annotated[
        int, typer.Option("-n", min=1, metavar="N", help="The most rows to hand out.")
    ] = 10,
    output: o.Output = None,
) -> None:
    """Hand out rows as CSV, with an empty target to fill in.

    \b
    Example:
      csframe label ask loans.db -n 20 > batch.csv
    """
    from csframe.files.output import csv_writer
    from csframe.reports.pages import stop_message

    o.check_output(output, project)
    with _opened(project) as opened, opened.asking(n) as query, csv_writer(output) as write:
        write([[*opened.header, opened.settings["target"]]])
        write([*opened.shown(row), ""] for row in query.rows.tolist())
    handed = f"Handed out {len(query):,} rows, priced {query.prices.sum():,.6g} in all."
    say(handed if query else stop_message(query.stop_reason, query.horizon))


@app.command()
def tell(
    project: ProjectFile,
    filled: Annotated[Path, typer.Argument(help="The sheet from `ask`, with labels.")],
    decimal: o.Decimal = None,
) -> None:
    """Take in a filled-in sheet: all of it, or on any bad line none.

    An empty label stays pending, and `skip` sets a row aside. A column `paid` records what a label
    really cost.

    \b
    Example:
      csframe label tell loans.db batch.csv
    """
    from csframe.projects import sheets

    with _opened(project) as opened:
        counts = opened.tell(sheets.read_answers(opened, filled, decimal))
    say("Labels: " + ", ".join(f"{count:,} {what}" for what, count in counts.items()) + ".")


@app.command()
def status(project: ProjectFile, json: o.Json = False, report: o.Report = None) -> None:
    """Say what is labeled and spent, and whether to go on.

    \b
    Example:
      csframe label status loans.db --json
    """
    from csframe.reports import pages
    from csframe.studies.result import as_json

    o.check_output(report, project)
    with _opened(project) as opened:
        state = opened.status()
    publish(pages.project(state, project.name), as_json(state) if json else None, report)


@app.command()
def release(project: ProjectFile) -> None:
    """Take back the rows that were handed out and never answered.

    \b
    Example:
      csframe label release loans.db
    """
    with _opened(project) as opened:
        say(f"Took back {opened.release():,} rows.")


@app.command("set")
def set_limits(project: ProjectFile, budget: o.Budget = None, horizon: o.Horizon = None) -> None:
    """Change the budget or the horizon. `inf` lifts either.

    \b
    Example:
      csframe label set loans.db --horizon 50000
    """
    if not (limits := _limits(budget, horizon)):
        raise InputError("give --budget or --horizon")
    with _opened(project) as opened, opened.store.transaction():
        opened.store.set(limits)
    say(f"Changed the {' and the '.join(limits)}.")


@app.command()
def add(project: ProjectFile, more_data: o.Data, decimal: o.Decimal = None) -> None:
    """Add rows to the pool.

    \b
    Example:
      csframe label add loans.db this-week.csv
    """
    from csframe.projects import sheets

    with _opened(project) as opened:
        say(f"Added {sheets.add(opened, more_data, decimal):,} rows.")


@app.command()
def export(
    project: ProjectFile,
    output: o.Output = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the model, for `csframe predict`.")
    ] = None,
) -> None:
    """Write the labeled rows as CSV, or save the model.

    \b
    Example:
      csframe label export loans.db -o labels.csv
      csframe label export loans.db --model loans.model
    """
    from csframe.files.modelfile import ModelFile
    from csframe.files.output import csv_writer

    for path in (output, model):
        o.check_output(path, project)
    with _opened(project) as opened, opened.store.transaction(write=False):
        target = opened.settings["target"]
        if model is not None:
            learner = opened.learner()
            learner._rule()  # fitted now, so that the file holds the model itself
            ModelFile(learner, target, opened.settings["kinds"]).write(model)
            say(f"Saved {model}.")
        if model is None or output is not None:
            answers = opened.answers().items()
            with csv_writer(output) as write:
                write([[*opened.header, target]])
                write([*opened.shown(at), a.label] for at, a in answers if a.label is not None)
