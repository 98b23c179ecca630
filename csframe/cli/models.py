"""`csframe fit` and `csframe predict`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from csframe.cli import console, constraints, paths, values
from csframe.cli import options as o
from csframe.cli.console import say
from csframe.utils.errors import InputError


def fit(
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ],
    method: Annotated[
        str, typer.Option(metavar="NAME", help="The algorithm; `csframe plugins` lists them.")
    ] = "auto",
    backend: o.Backend = None,
    settings: o.Set = None,
    weight: o.Weight = None,
    prior: o.Prior = None,
    capacity: o.Capacity = None,
    source: o.Source = None,
    max_rate: o.MaxRate = None,
    max_error: o.MaxError = None,
    monotone: o.Monotone = None,
    time: o.Time = None,
    group: o.Group = None,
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
) -> None:
    """Train a model that minimises your costs.

    \b
    Example:
      csframe fit loans.csv --target outcome --costs costs.csv -o loans.model
    """
    from csframe.classifiers.building import build
    from csframe.io.files.costs import read_costs
    from csframe.io.files.modelfile import save_model
    from csframe.io.files.reader import DataFile
    from csframe.io.files.training import Roles, TrainingFile, parsed

    paths.check_output(output, data, costs)
    matrix = read_costs(costs, known or (), encoding=encoding, decimal=decimal)
    file = DataFile(data, encoding=encoding, sheet=sheet, decimal=decimal)
    aside = [name for name in (*(drop or ()), weight, time, group) if name is not None]
    roles = Roles.of(file, target, matrix, drop=aside, category=category or (), text=text or ())
    sources = constraints.sources(source, file)
    model = build(
        constraints.method_for(method, sources),
        cost_matrix=matrix,
        random_state=seed,
        verbose=True,
        **values.given(
            backend=backend,
            backend_params=values.backend_params(settings),
            columns=roles.columns,
            encoder=encoder,
            priors=values.priors(prior, matrix.labels or ()),
            capacity=values.capacities(capacity, constraints.choices(matrix, sources)),
            sources=sources,
            cv=values.splits(time),
            time_limit=time_limit,
            n_jobs=jobs,
        ),
        **constraints.settings(max_rate, max_error, monotone, file, matrix),
    )
    with values.cluster(scheduler):
        if scheduler is not None and file.format == "parquet" and file.path.exists():
            from csframe.io.files.partitions import read_partitions

            if time or group:
                raise InputError(
                    "--time and --group need the rows in memory; leave out --scheduler"
                )
            weight = weight and file.find(weight, "--weight")
            X, y, weights = read_partitions(file, roles, matrix, weight)
            model.fit(X, y, **values.given(sample_weight=weights))
            taken: Iterable[tuple[str, str]] = getattr(model, "columns_", {}).items()
        else:
            training = TrainingFile.of(file, roles, matrix)
            paths.warn_of_leaks(training, constraints.columns_of(sources))
            X, y, weights, groups = training.ordered(weight, time, group)
            X = X if "columns" in model.get_params() else parsed(X)
            model.fit(X, y, **values.given(sample_weight=weights, groups=groups))
            taken = training.roles(getattr(model, "columns_", {}))
        n_rows = len(y)
    save_model(model.set_params(verbose=False, n_jobs=None), output, roles.target)
    console.show(taken, ("column", "taken as"), err=True)
    if hasattr(model, "leaderboard_") and (chosen := model.leaderboard_[0])["cost"] is not None:
        before = ", before any purchase or guarantee" if source or max_rate or max_error else ""
        cost = f"a held-out decision cost {chosen['cost']:.4g}{before}"
        say(f"Chose {chosen['method']} on {chosen['backend']}: {cost}.")
    for line in constraints.certified(model):
        say(line)
    for action, worth in getattr(model, "surcharges_", {}).items():
        say(f"One more slot for {action} is worth {worth:.4g}.")
    say(f"Saved {output}, fitted on {n_rows:,} rows.")


def predict(
    model: o.Model,
    data: o.Data,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy a column to the output. Repeatable."),
    ] = None,
    output: o.Output = None,
    costs: o.OtherCosts = None,
    capacity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ACTION=COUNT|SHARE",
            help="The most rows of the file that an action may get. Repeatable.",
        ),
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's probability.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the runner-up, the margin and the reasons.")
    ] = False,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
) -> None:
    """Decide each row of a file. Without --capacity, the file is streamed and may be of any size.

    A cascade may answer "ask NAME". Fill in that source's columns for those rows, and run it again.

    \b
    Example:
      csframe predict loans.model new.csv --keep id -o decisions.csv
    """
    from csframe.io.files.modelfile import ModelFile
    from csframe.io.files.output import writing
    from csframe.io.files.prediction import Prediction
    from csframe.io.files.reader import DataFile

    paths.check_output(output, model, data, costs)
    saved = ModelFile.read(model)
    if costs is not None:
        saved = saved.with_costs(costs, encoding=encoding, decimal=decimal)
    limits = values.capacities(capacity, saved.choices, counts=True)
    prediction, count = Prediction(saved, keep or (), limits, probabilities, explain), 0
    file = DataFile(data, encoding=encoding, sheet=sheet, decimal=decimal)
    with writing(output) as write, _status(output is not None) as report:
        for frame in prediction.frames(file):
            write(frame)
            report(f"Predicting: {(count := count + len(frame)):,} rows")
    if output is not None:
        say(f"Wrote {count:,} decisions to {output}.")
    for action, used, share in prediction.overruns():
        say(
            f"note: {used:,} of {count:,} rows got {action!r}. Row by row, the model keeps to"
            f" {share:.3g} only on average; for a firm limit add --capacity {action}={share:.3g}"
        )


@contextmanager
def _status(wanted: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that updates a progress line, if standard error is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Predicting") as status:
        yield status.update
