"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Mark(StrEnum):
    """A decimal mark."""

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
ProjectFile = Annotated[Path, typer.Argument(help="The project's file.")]
Target = Annotated[str, _column("--target", "The column that holds the class.")]
Costs = Annotated[Path, typer.Option(metavar="FILE", help="The cost table.")]
OtherCosts = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A cost table in place of the saved one.")
]
Drop = Annotated[list[str] | None, _column("--drop", "Leave a column out. Repeatable.")]
Known = Annotated[
    list[str] | None,
    _column("--known", "A cost column that is known at decision time. Repeatable."),
]
Category = Annotated[
    list[str] | None, _column("--category", "Read a column as categories. Repeatable.")
]
Text = Annotated[list[str] | None, _column("--text", "Read a column as free text. Repeatable.")]
Encoder = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="How text is encoded. [default: ngrams]"),
]
Weight = Annotated[str | None, _column("--weight", "The column of sample weights.")]
Time = Annotated[
    str | None, _column("--time", "Split by this time column: test only on later rows.")
]
Group = Annotated[str | None, _column("--group", "Keep each group on one side of a split.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as cp1251.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="A workbook's sheet. [default: the first]")
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark, if the file is ambiguous.")]
Backend = Annotated[
    str | None, typer.Option(metavar="NAME", help="The base learner; `csframe plugins` lists them.")
]
Set = Annotated[list[str] | None, _pairs("--set", "KEY=VALUE", "A hyperparameter of the backend.")]
Prior = Annotated[
    list[str] | None, _pairs("--prior", "CLASS=SHARE", "A class's share where the model is used.")
]
Capacity = Annotated[
    list[str] | None,
    _pairs("--capacity", "ACTION=SHARE", "The largest share of rows that an action may get."),
]
Source = Annotated[
    list[str] | None,
    _pairs("--source", "NAME=PRICE:COLUMN[,COLUMN]...", "Columns to buy for a row, where it pays."),
]
MaxRate = Annotated[
    list[str] | None,
    _pairs("--max-rate", "CLASS:ACTION=SHARE", "Guarantee that so few of a class get an action."),
]
MaxError = Annotated[
    str | None,
    typer.Option(metavar="SHARE", help="Guarantee that so few of the classes given are wrong."),
]
Monotone = Annotated[
    list[str] | None,
    _pairs("--monotone", "COLUMN=CLASS", "The class never gets less likely as the column rises."),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Cores to use. [default: all]")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How long `auto` may search.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask cluster.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The random seed.")]
Price = Annotated[str, typer.Option(metavar="NUMBER|COLUMN", help="What a label costs.")]
Budget = Annotated[float | None, typer.Option(metavar="N", help="The most to spend on labels.")]
Horizon = Annotated[
    str | None,
    typer.Option(
        metavar="N|pool",
        help="How many decisions the model will make, or `pool` if the job is to decide these very"
        " rows. [default: as many as the rows]",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here: .csv, .xlsx or .parquet."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write an HTML report.")]
SavedTarget = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="[default: the one it was fitted on]")
]
Currency = Annotated[
    str | None, typer.Option(metavar="SYMBOL", help="The unit of the costs, such as $ or EUR.")
]


def make_app() -> typer.Typer:
    """A Typer application with csframe's settings."""
    # Plain help, since loading rich would double the time to show it.
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
