"""`csframe monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csframe.cli import options as o
from csframe.cli import paths, results

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from csframe.data.table import Table
    from csframe.io.files.modelfile import ModelFile
    from csframe.io.files.reader import DataFile
    from csframe.io.files.rows import Rows

_ALARM_STATUS = 3


def monitor(
    model: o.Model,
    reference: Annotated[
        Path, typer.Argument(help="Rows on which the model was known to work, in time order.")
    ],
    data: o.Data,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each row's date or period.")
    ] = None,
    target: o.SavedTarget = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    json: o.Json = False,
    report: o.Report = None,
    currency: o.Currency = None,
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

    results.silence_warnings()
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
    results.publish(result, data, currency, json, report, reference=reference, model_file=model)
    if result.alarm:
        raise typer.Exit(_ALARM_STATUS)


def _partly_labeled(
    saved: "ModelFile", file: "DataFile", target: str | None
) -> tuple["Table", "NDArray[Any] | None", "Rows"]:
    """A file's X; its y, if it has the target column and the model has costs; and all its rows."""
    target = target or saved.target
    column = file.lookup(target) if target and saved.fitted.costs else None
    names, rows = saved.inputs(file, scoring=column is not None), file.read()
    classes = saved.fitted.classes.tolist()
    return rows.table(names), rows.labels(column, classes, partial=True) if column else None, rows
