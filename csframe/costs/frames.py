"""A cost table in a data frame."""

from typing import Any

from csframe.checks.errors import InputError
from csframe.costs.grid import Grid
from csframe.inputs.labels import plain


def from_frame(frame: Any) -> Grid:
    """The rows' names are in the first column, or else in pandas' index."""
    import narwhals as nw

    from csframe.inputs.table import Table

    table = Table(frame)
    columns = list(table.names or ())
    index = nw.maybe_get_index(table.frame)
    numbered = index is None or list(index) == list(range(table.n_rows))
    worded = bool(columns) and any(isinstance(cell, str) for cell in table.cells(columns[0]))
    if columns and (index is None or (numbered and (worded or len(columns) > table.n_rows))):
        corner, rows = columns[0], table.cells(columns.pop(0))
    elif index is not None:
        corner, rows = index.name, [plain(label) for label in index]
    else:
        raise InputError("a cost frame needs its rows' labels in its index or first column")
    cells = list(zip(*map(table.cells, columns), strict=True))
    # Read from a CSV file, the same class is a number in the index and text in the header.
    spelt = {str(label): label for label in rows}
    names = [spelt.get(str(column), column) for column in columns]
    return Grid(cells, rows, names, str(corner).strip().lower() == "predicted")
