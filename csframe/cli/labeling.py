"""The `csframe label` commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csframe.cli import console, label_setup, paths, serving
from csframe.cli import options as o
from csframe.cli.console import say
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    from csframe.projects.project import Project

app = o.make_app()


Labeler = Annotated[str | None, typer.Option(metavar="NAME", help="Whose rows or answers.")]
Audit = Annotated[
    bool, typer.Option("--audit", help="Rows drawn at random, to measure what a decision costs.")
]


@app.callback()
def _label() -> None:
    """Run a labeling project: buy labels while they are worth their price.

    \b
    Example:
      csframe label init loans.db loans.csv --target outcome --costs costs.csv --price 2
      csframe label serve loans.db
    """


@contextmanager
def _working(path: Path, labeler: str | None = None) -> Iterator[tuple["Project", str | None]]:
    """Open a project, and yield it with its own spelling of the labeler's name."""
    from csframe.projects.opening import open_project

    with open_project(path) as project:
        name = None if labeler is None else project.known_name(labeler)
        if labeler is not None and name != labeler.strip():
            say(f"Taking {labeler!r} to be the labeler {name!r}.")
        yield project, name


app.command()(label_setup.init)
app.command()(serving.serve)


@app.command()
def run(project: o.ProjectFile, labeler: Labeler = None, audit: Audit = False) -> None:
    """Ask for labels at the terminal, until more are not worth buying.

    \b
    Example:
      csframe label run loans.db
    """
    from csframe.cli.interview import interview

    with _working(project, labeler) as (opened, labeler):
        interview(opened, labeler, audit)


@app.command()
def ask(
    project: o.ProjectFile,
    n: Annotated[
        int, typer.Option("-n", min=1, metavar="N", help="The most rows to hand out.")
    ] = 10,
    output: o.Output = None,
    labeler: Labeler = None,
    audit: Audit = False,
) -> None:
    """Hand out rows as a sheet, with an empty target to fill in.

    \b
    Example:
      csframe label ask loans.db -n 20 -o batch.xlsx
    """
    from csframe.projects import accounts, advice, sheets
    from csframe.projects.learner import ProjectLearner
    from csframe.studies.reports.words import money

    paths.check_output(output, project)
    with _working(project, labeler) as (opened, labeler):
        sheets.refuse_unimported(opened, output)
        query = ProjectLearner(opened).ask(n, labeler, auditing=audit)
        try:
            sheets.write(opened, query.rows.tolist(), labeler, output)
        except BaseException:
            with opened.writing():
                opened.release(query.rows.tolist(), labeler)
            raise
    if query:
        price = money.exact(accounts.total(query.prices.tolist()))
        say(f"Handed out {len(query):,} rows, priced {price} in all.")
    else:
        say(advice.stop_message(query.stop_reason, query.horizon, opened.pool_horizon))


@app.command()
def tell(
    project: o.ProjectFile,
    filled: Annotated[Path, typer.Argument(help="The sheet from `ask`, with labels.")],
    labeler: Labeler = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    confidence: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="How sure each answer is, as a number on any scale."),
    ] = None,
) -> None:
    """Take in a filled-in sheet: all of it, or on any bad line none.

    An empty label stays pending, and `skip` sets a row aside. A column `paid` records what a label
    really cost.

    \b
    Example:
      csframe label tell loans.db batch.xlsx
    """
    from csframe.io.files.reader import DataFile
    from csframe.projects import sheets
    from csframe.projects.learner import ProjectLearner

    with _working(project, labeler) as (opened, labeler):
        file = DataFile(filled, encoding=encoding, sheet=sheet, decimal=decimal)
        answers = sheets.read(opened, file, labeler, confidence)
        counts = sheets.record(opened, filled, answers)
        say("Labels: " + ", ".join(f"{count:,} {what}" for what, count in counts.items()) + ".")
        if counts["new"] or counts["corrected"]:
            ProjectLearner(opened).update_history()


@app.command()
def status(
    project: o.ProjectFile,
    json: o.Json = False,
    report: o.Report = None,
    currency: o.Currency = None,
) -> None:
    """Say what a decision is measured to cost, what is spent, and whether to go on.

    \b
    Example:
      csframe label status loans.db --json
    """
    from csframe.projects import report as pages
    from csframe.projects.learner import ProjectLearner
    from csframe.studies.result import as_json

    paths.check_output(report, project)
    with _working(project) as (opened, _):
        learner = ProjectLearner(opened)
        state = learner.status()
        page = pages.page(state, opened, learner.run().pool.costs, currency)
    console.publish(page, as_json(state) if json else None, report)
    for section in [] if json else pages.details(state, page.money):
        for grid in section.grids:
            print()
            console.show(grid.lines, grid.header)
        if section.note:
            print(section.note)


@app.command()
def release(
    project: o.ProjectFile,
    labeler: Labeler = None,
    skipped: Annotated[
        bool, typer.Option("--skipped", help="Take back the skipped rows instead.")
    ] = False,
    audit: Annotated[
        bool, typer.Option("--audit", help="Cancel the audit's unanswered rows instead.")
    ] = False,
) -> None:
    """Take back the rows that were handed out and never answered, or those skipped.

    \b
    Example:
      csframe label release loans.db
    """
    with _working(project, labeler) as (opened, labeler):
        with opened.writing():
            ledger = opened.ledger
            if audit:
                if skipped or labeler:
                    raise InputError("--audit cancels the audit for everyone; give it alone")
                opened.record(cancelled := ledger.cancel_audit(opened.settings["trusted"]))
                say(f"Cancelled {len(cancelled):,} rows of the audit.")
                return
            pending = ledger.pending() if labeler is None else ledger.pending(labeler)
            count = opened.release(ledger.skipped() if skipped else pending, labeler)
        left = 0 if skipped else len(ledger.skipped())
    hint = f" --skipped would free {left:,} more." if left else ""
    say(f"Took back {count:,} rows.{hint}")


app.command("set")(label_setup.set_terms)
app.command()(label_setup.add)


@app.command()
def export(
    project: o.ProjectFile,
    output: o.Output = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the model, for `csframe predict`.")
    ] = None,
    answers: Annotated[
        bool, typer.Option("--answers", help="Every answer, with its labeler, time and price.")
    ] = False,
    every_row: Annotated[
        bool, typer.Option("--all", help="Every row, with its label, decision, doubt and source.")
    ] = False,
) -> None:
    """Write the labeled rows, all rows or every answer, or save the model.

    \b
    Example:
      csframe label export loans.db -o labels.csv
      csframe label export loans.db --model loans.model
    """
    from csframe.projects import messages, sheets
    from csframe.projects.learner import ProjectLearner

    if answers and every_row:
        raise InputError("give --answers or --all, not both")
    with _working(project) as (opened, _):
        for path in (output, model):
            paths.check_output(path, project)
            sheets.refuse_unimported(opened, path)
        learner = ProjectLearner(opened)
        by_class = {} if answers and model is None else learner.run().by_class()
        if model is not None:
            learner.export_model(model)
            say(f"Saved {model}, fitted on {sum(by_class.values()):,} labels.")
            if missing := messages.missing_classes(by_class):
                say(f"warning: {missing}")
        if answers:
            learner.export_answers(output)
        elif every_row:
            learner.export_table(output)
        elif model is None or output is not None:
            learner.export_labels(output)
        sheets.remember_export(opened, output)
    if output is not None:
        rows = "every row" if every_row else f"{sum(by_class.values()):,} labeled rows"
        table = "the answers" if answers else rows
        hint = " For the model, use --model." if model is None else ""
        say(f"Wrote {table} to {output}.{hint}")
