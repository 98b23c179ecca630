"""The arguments that several commands take, and how they all speak."""

import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csframe.checks.errors import InputError, visible

if TYPE_CHECKING:
    from csframe.files.dataset import Dataset


class Mark(StrEnum):
    POINT = "."
    COMMA = ","


def _column(flag: str, purpose: str) -> Any:
    return typer.Option(flag, metavar="COLUMN", help=purpose, show_default=False)


Data = Annotated[Path, typer.Argument(help="A CSV, TSV, gzip, Parquet or xlsx file.")]
Target = Annotated[str, _column("--target", "The column that holds the class.")]
Costs = Annotated[Path, typer.Option(metavar="FILE", help="The cost table.")]
Drop = Annotated[list[str] | None, _column("--drop", "Leave a column out. Repeatable.")]
Known = Annotated[
    list[str] | None, _column("--known", "A cost column that is there when deciding. Repeatable.")
]
Category = Annotated[
    list[str] | None, _column("--category", "Read a column as categories. Repeatable.")
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, if the file leaves doubt.")]
Backend = Annotated[str | None, typer.Option(metavar="NAME", help="See `csframe plugins`.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="One seed gives one result.")]
Price = Annotated[str, typer.Option(metavar="NUMBER|COLUMN", help="What a label costs.")]
Budget = Annotated[float | None, typer.Option(metavar="N", help="The most to spend on labels.")]
Horizon = Annotated[
    float | None,
    typer.Option(metavar="N", help="How many decisions the model will make. [default: the rows]"),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here, not to the screen."),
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

    from csframe.studies.result import figure

    table = Table(
        *header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False
    )
    for line in lines:
        table.add_row(*(Text(visible(figure(cell)), overflow="fold") for cell in line))
    console = Console(stderr=err)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def check_output(path: Path | None, *inputs: Path) -> None:
    """Fail before the work if its result could not be written, or would destroy an input."""
    from csframe.storage.atomic import check_writable

    if path is not None and check_writable(path) in [one.resolve() for one in inputs]:
        raise InputError(f"{path} is an input of this command; write to another file")


def number_or_column(price: str) -> float | str:
    try:
        return float(price)
    except ValueError:
        return price


def read_dataset(
    data: Path,
    target: str,
    costs: Path,
    drop: Sequence[str | None] | None,
    known: list[str] | None,
    category: list[str] | None,
    decimal: Mark | None,
    *,
    partial: bool = False,
) -> "Dataset":
    """Read a training file, and warn of columns that look wrong."""
    from csframe.files.dataset import Dataset

    dataset = Dataset.read(
        data,
        target,
        costs,
        drop=[name for name in drop or () if name is not None],
        known=known or (),
        category=category or (),
        decimal=decimal,
        partial=partial,
    )
    for suspicion in dataset.suspicions():
        say(f"warning: {suspicion}")
    return dataset
