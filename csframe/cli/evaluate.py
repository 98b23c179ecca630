"""`csframe evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csframe.cli import options as o
from csframe.cli import paths, results, values
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    from csframe.io.files.modelfile import ModelFile
    from csframe.io.files.reader import DataFile


def evaluate(
    model: o.Model,
    data: o.Data,
    target: o.SavedTarget = None,
    costs: o.OtherCosts = None,
    weight: o.Weight = None,
    prior: o.Prior = None,
    capacity: o.Capacity = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
    currency: o.Currency = None,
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

    results.silence_warnings()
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
    results.publish(result, data, currency, json, report, model_file=model, cost_file=costs)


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
