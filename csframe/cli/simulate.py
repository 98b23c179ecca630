"""`csframe simulate`."""

from typing import Annotated

import typer

from csframe.cli import options as o
from csframe.cli import paths, results, values
from csframe.utils.errors import InputError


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
    currency: o.Currency = None,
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
    paths.warn_of_leaks(training)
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
    results.publish(result, data, currency, json, report, cost_file=costs)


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
