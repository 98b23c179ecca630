"""Check and read the files that a command is given."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from csframe.cli.console import say
from csframe.cli.options import Mark
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    from csframe.io.files.training import TrainingFile


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Fail early if the output cannot be written, or would overwrite one of the `inputs`."""
    from csframe.utils.atomic import check_writable

    if path is None:
        return
    target, files = check_writable(path), [one for one in inputs if one]
    if target.exists():
        from csframe.io.files.folders import data_files

        files += [file for one in files if one.is_dir() for file in data_files(one)]
    if target in [one.resolve() for one in files]:
        raise InputError(f"{path} is an input of this command; write to another file")


def read_training(
    data: Path,
    target: str,
    costs: Path,
    *,
    drop: Sequence[str | None] | None = None,
    known: list[str] | None = None,
    category: list[str] | None = None,
    text: list[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Mark | None = None,
) -> "TrainingFile":
    """Read a training file and its cost table."""
    from csframe.io.files.costs import read_costs
    from csframe.io.files.reader import DataFile
    from csframe.io.files.training import TrainingFile

    matrix = read_costs(costs, known or (), encoding=encoding, decimal=decimal)
    return TrainingFile.read(
        DataFile(data, encoding=encoding, sheet=sheet, decimal=decimal),
        target,
        matrix,
        drop=[name for name in drop or () if name is not None],
        category=category or (),
        text=text or (),
    )


def warn_of_leaks(training: "TrainingFile", bought: Collection[str] = ()) -> None:
    """Warn of target leakage: each feature that predicts the label almost perfectly.

    A cascade's `bought` columns are exempt, since a good source is meant to do that.
    """
    for name in training.leaks():
        if name in bought:
            continue
        say(
            f"warning: column {name!r} gives the label away almost by itself, which suggests"
            " target leakage; if it is not known at decision time, leave it out with --drop"
        )
