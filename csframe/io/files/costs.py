"""Read a cost matrix from a table file."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from csframe.costs.frames import axis_named, from_frame
from csframe.costs.matrix import CostMatrix
from csframe.data.columns.spelling import match
from csframe.io.files.reader import DataFile
from csframe.utils import limits
from csframe.utils.errors import InputError


def read_costs(
    path: Path, known: Sequence[str] = (), decimal: str | None = None, encoding: str | None = None
) -> CostMatrix:
    """Read a cost table, and warn if its corner does not say which axis is the actual class.

    `known` names the cost columns that are available when deciding. `encoding` is that of the data
    file, and applies to the cost table too unless that is in Unicode.
    """
    file = DataFile(path, legacy_encoding=encoding, decimal=decimal)
    file.refuse_repeated(file.columns)
    rows = file.read(totals=True)
    names = [name for name in file.columns if not rows.is_margin(name)]
    if (size := max(len(rows), len(names) - 1)) > limits.CLASSES:
        raise InputError(f"{file.path} has {size:,} classes, and the limit is {limits.CLASSES:,}")
    grid = from_frame(rows.table(names))
    try:
        matrix = CostMatrix(grid)
        matrix = CostMatrix(matrix, known=[match(name, matrix.columns) or name for name in known])
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    if axis_named(names[0]) is None and grid.rows:
        actual, predicted = grid.rows[-1], grid.rows[0]
        cost = matrix[actual, predicted]
        warnings.warn(
            f"{file.path} does not say 'actual' or 'predicted' in its corner, so its rows are read"
            f" as the actual class: taking {actual} for {predicted} costs"
            f" {cost if isinstance(cost, str) else format(cost, '.15g')}",
            stacklevel=1,
        )
    return matrix
