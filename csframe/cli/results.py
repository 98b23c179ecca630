"""Print the result of `evaluate`, `compare`, `simulate` or `monitor`, and write its report."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from csframe.cli import console

if TYPE_CHECKING:
    from csframe.studies.reports.base import Result


def publish(
    result: "Result",
    data: Path,
    currency: str | None,
    json: bool,
    report: Path | None,
    **files: Path | None,
) -> None:
    """Print a result and write its page, which records the `files` that it was made from."""
    from csframe.studies.reports.words import Money

    page = result._page(_name(data), Money(currency))
    names = {kind.replace("_", " "): _name(path) for kind, path in files.items() if path}
    page = replace(page, provenance={**page.provenance, **names})
    console.publish(page, result.to_json() if json else None, report)
    if not json:
        for section in page.sections:
            if section.grids and section.grids[0].caption:  # the costs by segment
                print()
                console.show(section.grids[0].lines, section.grids[0].header)


def silence_warnings() -> None:
    """Silence a result's warnings, since `publish` prints them with its page."""
    from csframe.studies.result import MisleadingResult

    warnings.simplefilter("ignore", MisleadingResult)


def _name(data: Path) -> str:
    return "standard input" if str(data) == "-" else data.name
