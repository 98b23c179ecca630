"""`csframe compare`."""

from typing import Annotated

import typer

from csframe.cli import constraints, paths, results, values
from csframe.cli import options as o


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
    currency: o.Currency = None,
) -> None:
    """Cross-validate the methods, and say which is cheapest.

    \b
    Example:
      csframe compare loans.csv --target outcome --costs costs.csv --report loans.html
    """
    from csframe.classifiers.building import build
    from csframe.io.files.training import parsed
    from csframe.studies import comparison

    results.silence_warnings()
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
    sources = constraints.sources(source, training.file)
    paths.warn_of_leaks(training, constraints.columns_of(sources))
    X, y, weights, groups = training.ordered(weight, time, group)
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
    results.publish(result, data, currency, json, report, cost_file=costs)
