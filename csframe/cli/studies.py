"""The commands `evaluate`, `compare`, `simulate` and `monitor`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csframe.cli import console, constraints, paths, values
from csframe.cli import options as o
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from csframe.data.table import Table
    from csframe.io.files.modelfile import ModelFile
    from csframe.io.files.reader import DataFile
    from csframe.io.files.rows import Rows
    from csframe.studies.reports.base import Result

_ALARM_STATUS = 3

SavedTarget = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="[default: the one it was fitted on]")
]
Currency = Annotated[
    str | None, typer.Option(metavar="SYMBOL", help="The unit of the costs, such as $ or EUR.")
]


def evaluate(
    model: o.Model,
    data: o.Data,
    target: SavedTarget = None,
    costs: o.OtherCosts = None,
    weight: o.Weight = None,
    prior: o.Prior = None,
    capacity: o.Capacity = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
    currency: Currency = None,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN|MODEL_FILE",
            help="Today's decisions, or an older model, to compare with. Repeatable.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Report by segment. Repeatable.")
    ] = None,
    volume: Annotated[
        float | None, typer.Option(metavar="N", help="Give totals for this many decisions.")
    ] = None,
) -> None:
    """Say what a model's decisions cost on labeled rows that it has not seen.

    \b
    Example:
      csframe evaluate loans.model last-month.csv --report loans.html
      csframe evaluate loans.model last-month.csv --against decision --by region --volume 12000
    """
    from csframe.io.files.modelfile import ModelFile
    from csframe.io.files.reader import DataFile
    from csframe.studies import evaluation

    _leave_warnings_to_the_page()
    paths.check_output(report, model, data, costs, *map(Path, against or ()))
    saved = ModelFile.read(model)
    if costs is not None:
        saved = saved.with_costs(costs, encoding=encoding, decimal=decimal)
    file = DataFile(data, encoding=encoding, sheet=sheet, decimal=decimal)
    rivals = {name: _rival(name, file) for name in against or ()}
    segments = [file.find(name, "--by") for name in by or ()]
    target, weight = _target(saved, file, target), weight and file.find(weight, "--weight")
    names = saved.inputs(file, scoring=True)
    for rival in rivals.values():
        names = (rival.inputs(file) if isinstance(rival, ModelFile) else {}) | names
    rows = file.read()
    result = evaluation.evaluate(
        saved.fitted,
        rows.table(names),
        rows.labels(target, saved.fitted.classes.tolist(), partial=bool(rivals)),
        cost_matrix=saved.matrix,
        sample_weight=rows.amounts(weight) if weight else None,
        priors=values.priors(prior, saved.fitted.classes.tolist()),
        capacity=values.capacities(capacity, saved.choices, counts=True),
        against={
            name: rows.labels(rival, saved.actions) if isinstance(rival, str) else rival.fitted
            for name, rival in rivals.items()
        },
        by=rows.table(segments) if segments else None,
        volume=volume,
    )
    _publish(result, data, currency, json, report, model_file=model, cost_file=costs)


def compare(
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare only these. Repeatable.")
    ] = None,
    time: o.Time = None,
    group: o.Group = None,
    weight: o.Weight = None,
    prior: o.Prior = None,
    capacity: o.Capacity = None,
    source: o.Source = None,
    max_rate: o.MaxRate = None,
    max_error: o.MaxError = None,
    monotone: o.Monotone = None,
    backend: o.Backend = None,
    settings: o.Set = None,
    time_limit: o.TimeLimit = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    text: o.Text = None,
    encoder: o.Encoder = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
    currency: Currency = None,
) -> None:
    """Cross-validate the methods, and say which is cheapest.

    \b
    Example:
      csframe compare loans.csv --target outcome --costs costs.csv --report loans.html
    """
    from csframe.classifiers.building import build
    from csframe.io.files.training import parsed
    from csframe.studies import comparison

    _leave_warnings_to_the_page()
    paths.check_output(report, data, costs)
    training = paths.read_training(
        data,
        target,
        costs,
        drop=[*(drop or ()), time, group, weight],
        known=known,
        category=category,
        text=text,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
    )
    X, y, weights, groups = training.ordered(weight, time, group)
    sources = constraints.sources(source, training.file)
    schemas = all("columns" in build(name).get_params() for name in method or ())
    with values.cluster(scheduler):
        result = comparison.compare(
            X if schemas else parsed(X),
            y,
            method or None,
            cost_matrix=training.matrix,
            sample_weight=weights,
            priors=values.priors(prior, training.matrix.labels or ()),
            capacity=values.capacities(capacity, constraints.choices(training.matrix, sources)),
            groups=groups,
            time_limit=time_limit,
            n_jobs=jobs,
            random_state=seed,
            verbose=True,
            **values.given(
                backend=backend,
                backend_params=values.backend_params(settings),
                columns=training.columns,
                encoder=encoder,
                cv=values.splits(time),
                sources=sources,
            ),
            **constraints.settings(max_rate, max_error, monotone, training.file, training.matrix),
        )
    _publish(result, data, currency, json, report, cost_file=costs)


def simulate(
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    price: o.Price = "1",
    budget: o.Budget = None,
    horizon: o.Horizon = None,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeatable. [default: value, margin, random]"),
    ] = None,
    labeler: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PRICE,ACCURACY", help="Try labelers who err. Repeatable."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each rule.")] = 10,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    backend: o.Backend = None,
    settings: o.Set = None,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    text: o.Text = None,
    encoder: o.Encoder = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
    currency: Currency = None,
) -> None:
    """Replay labeling on a labeled file, to see what choosing the labels would save.

    \b
    Example:
      csframe simulate loans.csv --target outcome --costs costs.csv --price 2 --budget 300
    """
    from csframe.studies import simulation

    paths.check_output(report, data, costs)
    prices, labelers = values.number_or_column(price), _labelers(labeler)
    column = prices if isinstance(prices, str) else None
    training = paths.read_training(
        data,
        target,
        costs,
        drop=[*(drop or ()), column],
        known=known,
        category=category,
        text=text,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
    )
    result = simulation.simulate(
        training.X,
        training.y,
        rule or None,
        cost_matrix=training.matrix,
        labeling_cost=training.numbers(column, "--price") if column else prices,
        budget=budget,
        horizon=None if horizon is None else values.number_or_column(horizon),
        labelers=labelers,
        n_repeats=repeats,
        n_jobs=jobs,
        random_state=seed,
        verbose=True,
        backend=backend,
        backend_params=values.backend_params(settings),
        **values.given(columns=training.columns, encoder=encoder),
    )
    _publish(result, data, currency, json, report, cost_file=costs)


def monitor(
    model: o.Model,
    reference: Annotated[
        Path, typer.Argument(help="Rows on which the model was known to work, in time order.")
    ],
    data: o.Data,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each row's date or period.")
    ] = None,
    target: SavedTarget = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
    currency: Currency = None,
) -> None:
    """Look for drift in new rows. The exit status is 3 if any period raises an alarm.

    Labels are used where the files have them.

    \b
    Example:
      csframe monitor loans.model last-year.csv this-month.csv --by date --report drift.html
    """
    from csframe.io.files.modelfile import ModelFile
    from csframe.io.files.reader import DataFile
    from csframe.studies import monitoring

    _leave_warnings_to_the_page()
    paths.check_output(report, model, reference, data)
    saved = ModelFile.read(model)
    old, new = (
        DataFile(path, encoding=encoding, sheet=sheet, decimal=decimal)
        for path in (reference, data)
    )
    by = by and new.find(by, "--by")
    if target is not None:
        new.find(target, "--target")
    old_X, old_y, _ = _partly_labeled(saved, old, target)
    X, y, rows = _partly_labeled(saved, new, target)
    result = monitoring.monitor(
        saved.fitted, old_X, X, y, rows.table([by]) if by else None, reference_y=old_y
    )
    _publish(result, data, currency, json, report, reference=reference, model_file=model)
    if result.alarm:
        raise typer.Exit(_ALARM_STATUS)


def _target(saved: "ModelFile", file: "DataFile", target: str | None) -> str:
    """The file's name for the target column, if the model can be scored on it."""
    if (target := target or saved.target) is None:
        raise InputError(f"{saved.path} does not name its target column; give --target")
    if saved.fitted.costs is None and saved.matrix is None:
        raise InputError(f"{saved.path} was fitted on per-row costs; give a table with --costs")
    return file.find(target, "the target")


def _rival(name: str, file: "DataFile") -> "str | ModelFile":
    """What `--against` names: a column of the file, or else a saved model."""
    from csframe.io.files.modelfile import ModelFile

    if file.lookup(name) is None and Path(name).is_file():
        return ModelFile.read(Path(name))
    return file.find(name, "--against names neither a model file nor a column")


def _partly_labeled(
    saved: "ModelFile", file: "DataFile", target: str | None
) -> tuple["Table", "NDArray[Any] | None", "Rows"]:
    """A file's X; its y, if it has the target column and the model has costs; and all its rows."""
    target = target or saved.target
    column = file.lookup(target) if target and saved.fitted.costs else None
    names, rows = saved.inputs(file, scoring=column is not None), file.read()
    classes = saved.fitted.classes.tolist()
    return rows.table(names), rows.labels(column, classes, partial=True) if column else None, rows


def _publish(
    result: "Result",
    data: Path,
    currency: str | None,
    json: bool,
    report: Path | None,
    **files: Path | None,
) -> None:
    """Print a result and write its page, which records the `files` that it was made from."""
    from csframe.studies.reports.words import Money

    page = result._page(_name(data), Money(currency))
    names = {kind.replace("_", " "): _name(path) for kind, path in files.items() if path}
    page = replace(page, provenance={**page.provenance, **names})
    console.publish(page, result.to_json() if json else None, report)
    if not json:
        for section in page.sections:
            if section.grids and section.grids[0].caption:  # the costs by segment
                print()
                console.show(section.grids[0].lines, section.grids[0].header)


def _labelers(texts: list[str] | None) -> dict[str, dict[str, float]]:
    """Read each `--labeler NAME=PRICE,ACCURACY`."""
    labelers = {}
    for name, text in values.pairs("--labeler", texts).items():
        try:
            price, accuracy = map(float, text.split(","))
        except ValueError:
            raise InputError(
                f"--labeler takes a price and an accuracy, such as {name}=0.2,0.7, not {text!r}"
            ) from None
        labelers[name] = {"price": price, "accuracy": accuracy}
    return labelers


def _leave_warnings_to_the_page() -> None:
    """Silence a result's warnings, which `console.publish` prints with its page."""
    from csframe.studies.result import MisleadingResult

    warnings.simplefilter("ignore", MisleadingResult)


def _name(data: Path) -> str:
    return "standard input" if str(data) == "-" else data.name
