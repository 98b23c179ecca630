"""The arguments that several commands take, and how they all speak."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csframe.checks.errors import InputError, unknown, visible

if TYPE_CHECKING:
    from csframe.files.training import TrainingFile


class Mark(StrEnum):
    POINT = "."
    COMMA = ","


def _column(flag: str, purpose: str) -> Any:
    return typer.Option(flag, metavar="COLUMN", help=purpose, show_default=False)


def _pairs(flag: str, shape: str, purpose: str) -> Any:
    return typer.Option(flag, metavar=shape, help=f"{purpose} Repeatable.", show_default=False)


Data = Annotated[
    Path, typer.Argument(help="A CSV, TSV, JSON Lines, Parquet or xlsx file; - for standard input.")
]
Model = Annotated[Path, typer.Argument(help="A file from `csframe fit` or `csframe.save`.")]
Target = Annotated[str, _column("--target", "The column that holds the class.")]
Costs = Annotated[Path, typer.Option(metavar="FILE", help="The cost table.")]
OtherCosts = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A cost table in place of the saved one.")
]
Drop = Annotated[list[str] | None, _column("--drop", "Leave a column out. Repeatable.")]
Known = Annotated[
    list[str] | None, _column("--known", "A cost column that is there when deciding. Repeatable.")
]
Category = Annotated[
    list[str] | None, _column("--category", "Read a column as categories. Repeatable.")
]
Text = Annotated[list[str] | None, _column("--text", "Read a column as free text. Repeatable.")]
Encoder = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="How text is encoded. [default: ngrams]"),
]
Weight = Annotated[str | None, _column("--weight", "How much each row counts.")]
Time = Annotated[str | None, _column("--time", "Test only on rows later than the training's.")]
Group = Annotated[str | None, _column("--group", "Keep each group on one side of a split.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as cp1251.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="A workbook's sheet. [default: the first]")
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, if the file leaves doubt.")]
Backend = Annotated[str | None, typer.Option(metavar="NAME", help="See `csframe plugins`.")]
Set = Annotated[list[str] | None, _pairs("--set", "KEY=VALUE", "A setting of the backend.")]
Prior = Annotated[
    list[str] | None, _pairs("--prior", "CLASS=SHARE", "A class's share where the model is used.")
]
Capacity = Annotated[
    list[str] | None, _pairs("--capacity", "ACTION=SHARE", "The most rows that an action may get.")
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Cores to use. [default: all]")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How long `auto` may search.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask cluster.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="One seed gives one result.")]
Price = Annotated[str, typer.Option(metavar="NUMBER|COLUMN", help="What a label costs.")]
Budget = Annotated[float | None, typer.Option(metavar="N", help="The most to spend on labels.")]
Horizon = Annotated[
    float | None,
    typer.Option(metavar="N", help="How many decisions the model will make. [default: the rows]"),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here: .csv, .xlsx or .parquet."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page to pass on.")]


def make_app() -> typer.Typer:
    # Plain help, since loading rich would double the time to show it.
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )


def say(message: str) -> None:
    """A message, on standard error."""
    print(visible(message), file=sys.stderr)


def show(lines: Iterable[Sequence[Any]], header: Sequence[str] = (), *, err: bool = False) -> None:
    """A table: a result on standard output, or with `err` a message."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from csframe.reports.words import figure

    table = Table(
        *header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False
    )
    for line in lines:
        table.add_row(*(Text(visible(figure(cell)), overflow="fold") for cell in line))
    console = Console(stderr=err)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Fail before the work if its result could not be written, or would destroy an input."""
    from csframe.storage.atomic import check_writable

    if path is not None and check_writable(path) in [one.resolve() for one in inputs if one]:
        raise InputError(f"{path} is an input of this command; write to another file")


def number_or_column(price: str) -> float | str:
    try:
        return float(price)
    except ValueError:
        return price


def pairs(flag: str, texts: Iterable[str] | None, *, first: bool = False) -> dict[str, str]:
    """NAME=VALUE options, cut at the last = (a class may be `<=50K`), or else at the `first`."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, sign, value = map(str.strip, text.partition("=") if first else text.rpartition("="))
        if not (name and sign and value):
            raise InputError(f"{flag} takes a name, = and a value, not {text!r}")
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name!r} two values")
    return found


def backend_params(settings: Iterable[str] | None) -> dict[str, Any] | None:
    """A value is read as JSON, or as Python's True, False or None, and otherwise is text."""

    def value_of(text: str) -> Any:
        try:
            return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            return text

    return {key: value_of(v) for key, v in pairs("--set", settings, first=True).items()} or None


def priors(prior: Iterable[str] | None, classes: Sequence[Any]) -> dict[Any, float] | None:
    """One class may be left out, and has the rest."""
    given = _by_label("--prior", prior, "class", classes)
    shares = {label: _share("--prior", text) for label, text in given.items()}
    if shares and len(rest := [label for label in classes if label not in shares]) == 1:
        if sum(shares.values()) > 1 + 1e-9:
            raise InputError("the shares of --prior add up to more than 1")
        shares[rest[0]] = max(0.0, 1 - sum(shares.values()))
    return shares or None


def capacities(
    capacity: Iterable[str] | None, actions: Sequence[Any], counts: bool = False
) -> dict[Any, float | int] | None:
    """With `counts`, a whole number is a number of rows."""
    return {
        action: int(text) if counts and text.isdecimal() else _share("--capacity", text)
        for action, text in _by_label("--capacity", capacity, "action", actions).items()
    } or None


def _by_label(
    flag: str, texts: Iterable[str] | None, what: str, labels: Sequence[Any]
) -> dict[Any, str]:
    from csframe.columns.spelling import match

    spelt, found = {str(label): label for label in labels}, {}
    for name, value in pairs(flag, texts).items():
        if (spelling := match(name, list(spelt))) is None:
            raise InputError(f"{flag}: {unknown(what, name, spelt)}")
        found[spelt[spelling]] = value
    return found


def _share(flag: str, text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise InputError(f"{flag} takes a share from 0 to 1, such as 0.05 or 5%, not {text!r}")
    return share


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
    partial: bool = False,
) -> "TrainingFile":
    """Read a training file and its costs, and warn of a column that gives the label away."""
    from csframe.files.costs import read_costs
    from csframe.files.reader import DataFile
    from csframe.files.training import TrainingFile

    matrix = read_costs(costs, known or (), encoding=encoding, decimal=decimal)
    training = TrainingFile.read(
        DataFile(data, encoding=encoding, sheet=sheet, decimal=decimal),
        target,
        matrix,
        drop=[name for name in drop or () if name is not None],
        category=category or (),
        text=text or (),
        partial=partial,
    )
    warn_of_leaks(training)
    return training


def warn_of_leaks(training: "TrainingFile") -> None:
    for name in training.leaks():
        say(
            f"warning: column {name!r} gives the label away almost by itself; if it is not there"
            " when the decision is made, leave it out with --drop"
        )


def given(**settings: Any) -> dict[str, Any]:
    """Only the settings that were asked for, since a plugin's method may take no others."""
    return {
        name: value
        for name, value in settings.items()
        if value is not None and (not isinstance(value, dict) or value)
    }


def splits(time: str | None) -> Any:
    """The `cv` that --time stands for."""
    from sklearn.model_selection import TimeSeriesSplit

    return TimeSeriesSplit() if time else None


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Run the block's work on a Dask cluster, if one is named."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[dask]"') from None
    import joblib

    try:
        client = Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
