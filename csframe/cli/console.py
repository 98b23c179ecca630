"""Console output: results go to standard output, and messages to standard error."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csframe.utils.errors import visible

if TYPE_CHECKING:
    from csframe.studies.reports.page import Page


def say(message: str) -> None:
    """Print a message to standard error, with any control characters escaped."""
    print(visible(message), file=sys.stderr)


def show(lines: Iterable[Sequence[Any]], header: Sequence[str] = (), *, err: bool = False) -> None:
    """Print a table to standard output, or with `err` to standard error."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from csframe.studies.reports.words import figure

    table = Table(
        *header, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False
    )
    for line in lines:
        table.add_row(*(Text(visible(figure(cell)), overflow="fold") for cell in line))
    console = Console(stderr=err)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def publish(page: "Page", json: str | None, report: Path | None) -> None:
    """Print a study's `json`, or else a summary of `page`; write the HTML `report` if asked."""
    if json is None:
        first, *others = page.sections
        print(visible(page.verdict), end="\n\n")
        for grid in first.grids[:1]:
            show(grid.lines, grid.header)
        for section in others:
            if section.answer:
                print(visible(f"\n{section.title} {section.answer}"))
    else:
        print(json)
    for warning in page.warnings:
        say(f"warning: {warning}")
    if report is not None:
        page.write(report)
        say(f"Wrote {report}.")
