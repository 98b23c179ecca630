"""`fit`, `predict` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from csframe.checks.errors import InputError, visible
from csframe.cli import options as o
from csframe.cli.options import say

Model = Annotated[Path, typer.Argument(help="A file from `csframe fit` or `csframe.save`.")]


def fit(
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save it.")
    ],
    method: Annotated[str, typer.Option(metavar="NAME", help="See `csframe plugins`.")] = "auto",
    backend: o.Backend = None,
    seed: o.Seed = 0,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    decimal: o.Decimal = None,
) -> None:
    """Train a model that minimises your costs.

    \b
    Example:
      csframe fit loans.csv --target outcome --costs costs.csv -o loans.model
    """
    from csframe.files.modelfile import ModelFile
    from csframe.registry import registry

    o.check_output(output, data, costs)
    model = registry.build(method, backend=backend, random_state=seed, verbose=True)
    dataset = o.read_dataset(data, target, costs, drop, known, category, decimal)
    o.show(dataset.roles(), ("column", "taken as"), err=True)
    model.set_params(cost_matrix=dataset.matrix).fit(dataset.X, dataset.y)
    ModelFile(model.set_params(verbose=False), dataset.target, dataset.kinds).write(output)
    if hasattr(model, "leaderboard_") and (chosen := model.leaderboard_[0])["cost"] is not None:
        say("Chose {method} on {backend}: a held-out decision cost {cost:.4g}.".format(**chosen))
    say(f"Saved {output}, fitted on {len(dataset.y):,} rows.")


def predict(
    model: Model,
    data: o.Data,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column over. Repeatable.")
    ] = None,
    output: o.Output = None,
    decimal: o.Decimal = None,
) -> None:
    """Decide each row, and write CSV. A file of any length streams through.

    \b
    Example:
      csframe predict loans.model new.csv --keep id -o decisions.csv
    """
    from rich.console import Console

    from csframe.files.modelfile import ModelFile
    from csframe.files.output import csv_writer
    from csframe.files.sheet import Sheet

    o.check_output(output, model, data)
    saved, sheet = ModelFile.read(model), Sheet(data)
    kept = [sheet.find(name, "--keep") for name in keep or ()]
    columns, count = saved.columns(sheet, decimal, scoring=False), 0
    progress = Console(stderr=True, quiet=output is None).status("Predicting")
    with csv_writer(output) as write, progress:
        for chunk in sheet.chunks():
            results = saved.decide(columns.frame(chunk))
            if count == 0:
                write([[*kept, *results]])
            write(
                zip(*(chunk.cells[name].to_list() for name in kept), *results.values(), strict=True)
            )
            count += len(chunk.cells)
            progress.update(f"Predicting: {count:,} rows")
    if output is not None:
        say(f"Wrote {count:,} decisions to {output}.")


def evaluate(
    model: Model,
    data: o.Data,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="[default: the one it was fitted on]")
    ] = None,
    json: o.Json = False,
    report: o.Report = None,
    decimal: o.Decimal = None,
) -> None:
    """Say what a model's decisions cost on labeled rows that it has not seen.

    \b
    Example:
      csframe evaluate loans.model last-month.csv --report loans.html
    """
    from csframe.files import values
    from csframe.files.modelfile import ModelFile
    from csframe.files.sheet import Sheet
    from csframe.reports import pages
    from csframe.studies.evaluation import Evaluation
    from csframe.studies.result import as_json

    o.check_output(report, model, data)
    saved, sheet = ModelFile.read(model), Sheet(data)
    if (target := target or saved.target) is None:
        raise InputError(f"{model} does not name its target column; give --target")
    target, columns = sheet.find(target, "the target"), saved.columns(sheet, decimal, scoring=True)
    chunk, classes = sheet.read(), saved.model.classes_
    X, y = columns.frame(chunk), values.labels(chunk, target, classes.tolist())
    decisions = saved.decide(X)["prediction"]
    result = Evaluation.of(y, decisions, cost_matrix=saved.model.cost_matrix, X=X, labels=classes)
    publish(
        pages.evaluation(result, data.name), as_json(result.content()) if json else None, report
    )


def publish(page: Any, json: str | None, report: Path | None) -> None:
    """Print a result, as JSON or for people, and write its report if one is wanted."""
    if json is None:
        print(visible(page.verdict), end="\n\n")
        o.show(page.tables[0].lines, page.tables[0].header)
    else:
        print(json)
    if report is not None:
        page.write(report)
        say(f"Wrote {report}.")
