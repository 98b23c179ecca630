"""`compare`, `simulate`, `demo` and `plugins`."""

from typing import Annotated, Any

import typer

from csframe.checks.errors import InputError
from csframe.cli import options as o
from csframe.cli.publish import publish


def demo() -> None:
    """Show what csframe saves, on data that scikit-learn ships.

    \b
    Example:
      csframe demo
    """
    from csframe.cli.demo import story

    for paragraph in story():
        print(paragraph, end="\n\n", flush=True)


def compare(
    data: o.Data,
    target: o.Target,
    costs: o.Costs,
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare only these. Repeatable.")
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Test only on rows later than the training's."),
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep each group on one side of a split.")
    ] = None,
    backend: o.Backend = None,
    seed: o.Seed = 0,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
) -> None:
    """Cross-validate the methods, and say which is cheapest.

    \b
    Example:
      csframe compare loans.csv --target outcome --costs costs.csv --report loans.html
    """
    import numpy as np
    from sklearn.model_selection import TimeSeriesSplit

    from csframe.reports import pages
    from csframe.studies import comparison

    if time and group:
        raise InputError("give --time or --group, not both")
    o.check_output(report, data, costs)
    dataset = o.read_dataset(
        data, target, costs, [*(drop or ()), time, group], known, category, decimal
    )
    order = np.argsort(dataset.times(time, decimal), kind="stable") if time else slice(None)
    groups = dataset.chunk.cells[dataset.sheet.find(group, "--group")].to_numpy() if group else None
    result = comparison.compare(
        dataset.X[order],
        dataset.y[order],
        method or None,
        cost_matrix=dataset.matrix,
        cv=TimeSeriesSplit() if time else 5,
        groups=groups,
        backend=backend,
        random_state=seed,
        verbose=True,
    )
    publish(pages.comparison(result, data.name), result.to_json() if json else None, report)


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
    repeats: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each rule.")] = 10,
    seed: o.Seed = 0,
    drop: o.Drop = None,
    known: o.Known = None,
    category: o.Category = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
) -> None:
    """Replay labeling on a labeled file, to see what choosing the labels would save.

    \b
    Example:
      csframe simulate loans.csv --target outcome --costs costs.csv --price 2 --budget 300
    """
    from csframe.reports import pages
    from csframe.studies import simulation

    o.check_output(report, data, costs)
    prices: Any = o.number_or_column(price)
    column = prices if isinstance(prices, str) else None
    dataset = o.read_dataset(data, target, costs, [*(drop or ()), column], known, category, decimal)
    result = simulation.simulate(
        dataset.X,
        dataset.y,
        rule or None,
        cost_matrix=dataset.matrix,
        labeling_cost=dataset.numbers(column, decimal) if column else prices,
        budget=budget,
        horizon=horizon,
        n_repeats=repeats,
        random_state=seed,
        verbose=True,
    )
    publish(pages.simulation(result, data.name), result.to_json() if json else None, report)


def plugins(json: o.Json = False) -> None:
    """List the plugins, what each offers, and any error that it has.

    \b
    Example:
      csframe plugins --json
    """
    from csframe.registry import registry
    from csframe.studies.result import as_json

    lines, entries = [], []
    for plugin in registry.installed().plugins:
        registry.probe(plugin)
        offers = {kind: list(names) for kind, names in plugin.offers.items()}
        entries.append(vars(plugin) | {"offers": offers})
        notes = [f"{kind}s: {', '.join(names)}" for kind, names in offers.items()]
        notes += [f"error: {error}" for error in plugin.errors]
        lines.append((plugin.name, f"{plugin.distribution} {plugin.version}", "\n".join(notes)))
    if json:
        print(as_json(entries))
    else:
        o.show(lines, ("plugin", "distribution", "offers"))
