"""A cost table in a file."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from csframe.checks import limits
from csframe.checks.errors import InputError, listing
from csframe.costs.matrix import CostMatrix
from csframe.files.sheet import Chunk, Sheet, folded
from csframe.files.values import MISSING, Values, match


def read_costs(
    path: Path, known: Sequence[str] = (), decimal: str | None = None, encoding: str | None = None
) -> CostMatrix:
    """The corner cell says whether the rows are the `actual` class or the `predicted` one."""
    sheet = Sheet(path)
    corner, *classes = sheet.columns
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"{path} has {len(classes):,} classes, and the limit is {limits.CLASSES:,}"
        )
    table = sheet.read()
    rows = [match(text, classes) or text for text in table.cells[corner]]
    if len(classes) < 2 or sorted(rows) != sorted(classes):
        raise InputError(
            f"{path} is not a cost table: its rows ({listing(rows)}) and its columns"
            f" ({listing(classes)}) must name the same two or more classes, once each"
        )

    cells = _cells(table, classes, Values(sheet.delimiter, decimal), sheet.delimiter != ",")
    costs = {row: {name: cells[name][at] for name in classes} for at, row in enumerate(rows)}
    try:
        matrix = CostMatrix(costs, rows="predicted" if folded(corner) == "predicted" else "actual")
        matrix = CostMatrix(matrix, known=[match(name, matrix.columns) or name for name in known])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if folded(corner) not in ("actual", "predicted"):
        cost = matrix[rows[-1], rows[0]]
        warnings.warn(
            f"{path} does not say 'actual' or 'predicted' in its corner, so its rows are read as"
            f" the actual class: taking {rows[-1]} for {rows[0]} costs"
            f" {cost if isinstance(cost, str) else format(cost, '.15g')}",
            stacklevel=1,
        )
    return matrix


def _cells(
    table: Chunk, classes: list[str], values: Values, commas: bool
) -> dict[str, list[float | str | None]]:
    """Each cell as a number, an expression or None. With `commas`, 0,75 may be in an expression."""
    plain = r"^[^\p{L}*/]*(?:[eE][-+]?[0-9]+|USD|EUR|GBP|CHF)?[^\p{L}*/]*$"
    numeric = table.cells.select(
        pl.when(pl.all().str.contains(plain)).then(pl.all()).fill_null("").name.keep()
    )
    numbers = Chunk(table.path, numeric, table.lines)
    values.survey(numbers, classes)

    def cell(text: str, number: float | None) -> float | str | None:
        if number is not None or text in MISSING or text.startswith("#"):
            return number
        return re.sub(r"(?<=\d),(?=\d(?!\d\d\b))", ".", text) if commas else text

    return {
        name: list(map(cell, table.cells[name], values.numbers(numbers, name))) for name in classes
    }
