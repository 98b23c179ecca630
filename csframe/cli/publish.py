"""Hand a result over: as words or JSON on the screen, and as a page if one is wanted."""

from pathlib import Path
from typing import TYPE_CHECKING

from csframe.checks.errors import visible
from csframe.cli.options import say, show

if TYPE_CHECKING:
    from csframe.reports.page import Page


def publish(page: "Page", json: str | None, report: Path | None) -> None:
    """Print `json`, or else the page's verdict, its first table and its other answers."""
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
