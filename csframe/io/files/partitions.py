"""Read a Parquet training set as a Dask frame, so that no process holds all of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from csframe.costs.matrix import CostMatrix
from csframe.data.columns.spelling import match, spelt
from csframe.io.files.parquet import Dataset
from csframe.io.files.reader import DataFile
from csframe.io.files.training import Roles
from csframe.utils.aliases import LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError, unknown

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

_PARTITION_CELLS = 8_000_000


def read_partitions(
    file: DataFile, roles: Roles, matrix: CostMatrix, weight: str | None
) -> tuple[TableLike, LabelsLike, NumbersLike]:
    """X, y and the weights, all lazy. The workers must find the files under the same path."""
    frame = _frame(file, [*roles.inputs.values(), roles.target, *filter(None, [weight])])
    X = frame[list(roles.inputs.values())]
    X = X.rename(columns={own: name for name, own in roles.inputs.items()})
    where = f"{file.path}, column {roles.target!r}"
    y = frame[roles.target].map_partitions(
        _classes, list(matrix.labels or ()), where, meta=(roles.target, object)
    )
    return X, y, None if weight is None else frame[weight]


def _frame(file: DataFile, columns: list[str]) -> "dd.DataFrame":
    """The `columns` as a Dask frame. Workers use csframe's reader, as a fit in memory does."""
    import dask
    import dask.dataframe as dd
    import pandas as pd

    dataset = Dataset.of(file.path)
    stored = dict(zip(file.columns, dataset.conversions, strict=True))
    stored = {name: stored[name] for name in columns}
    batches = list(dataset.batches(_PARTITION_CELLS))
    if not batches:
        raise InputError(f"{file.path}: it has a header but no rows of data")
    meta = _read(replace(dataset, fragments=[replace(dataset.fragments[0], stop=0)]), stored, {})
    # Parts of a category lose that type when joined, unless all of them list the same levels.
    unordered = [name for name in meta.select_dtypes("category") if not meta[name].cat.ordered]
    find = dask.delayed(partial(_levels, stored={name: stored[name] for name in unordered}))
    found = dask.compute(*(find(dask.delayed(one, traverse=False)) for one in batches if unordered))
    types = {
        name: pd.CategoricalDtype(sorted(set().union(*(levels[name] for levels in found))))
        for name in unordered
    }
    with dask.config.set({"dataframe.convert-string": False}):  # it would turn vectors into text
        return dd.from_map(
            _read, batches, args=[stored, types], meta=meta.astype(types), enforce_metadata=False
        )


def _levels(batch: Dataset, stored: dict[str, str]) -> dict[str, set[str]]:
    """The categories that occur in one batch, for each column."""
    columns = zip(stored, batch.read(list(stored.values())), strict=True)
    return {name: set(column.drop_nulls().unique()) for name, column in columns}


def _read(
    batch: Dataset,
    stored: dict[str, str],
    types: dict[str, Any],
    columns: Sequence[str] | None = None,
) -> "pd.DataFrame":
    """A partition as a pandas frame. Dask passes the `columns` that it needs."""
    names = list(stored if columns is None else columns)
    read = names or list(stored)[:1]  # for the number of rows
    frame = batch.read([stored[name] for name in read]).to_pandas().set_axis(read, axis="columns")
    for name in types.keys() & read:
        frame[name] = frame[name].cat.set_categories(types[name].categories)
    return frame[names]


def _classes(labels: "pd.Series", classes: list[str], where: str) -> "pd.Series":
    """Match a partition's labels to the cost table's classes."""
    labels, found = labels.astype(object), {}
    for label in labels.unique():
        if (text := spelt(label)) is None:
            raise InputError(f"{where}: a row's class is missing")
        if (own := match(text, classes)) is None:
            raise InputError(f"{where}: {unknown('class', text, classes, 'Classes')}")
        found[label] = own
    return labels.map(found).astype(object)
