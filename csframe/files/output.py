"""Write CSV that is safe to open in a spreadsheet."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from csframe.checks.errors import InputError, visible
from csframe.storage.atomic import replacing

_FORMULA_STARTS = frozenset("=+-@\t\r")
_HARMLESS = re.compile(r"[-+]([0-9.,]+([eE][-+]?[0-9]+)?)?")


def inert(cell: Any) -> Any:
    """A cell that a spreadsheet will not run: what starts like a formula gets an apostrophe."""
    if isinstance(cell, str) and cell[:1] in _FORMULA_STARTS and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell


@contextmanager
def csv_writer(path: Path | None) -> Iterator[Callable[[Iterable[Iterable[Any]]], None]]:
    """A function that writes rows to standard output, or to a file that appears only whole."""
    if path is not None and path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz"):
        raise InputError(f"the output is CSV, so {path} would be misnamed; end it in .csv")
    with ExitStack() as stack:
        stream = sys.stdout
        if path is not None:
            temporary = stack.enter_context(replacing(path))
            stream = stack.enter_context(temporary.open("w", encoding="utf-8", newline=""))
        writer = csv.writer(stream, lineterminator="\n")
        safe = (lambda cell: visible(inert(cell))) if stream.isatty() else inert
        yield lambda rows: writer.writerows(map(safe, row) for row in rows)
        stream.flush()
