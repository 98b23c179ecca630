"""A Parquet training set as a Dask frame, so that no process reads all of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from csframe.checks.errors import InputError, unknown
from csframe.columns.spelling import match, spelt
from csframe.costs.matrix import CostMatrix
from csframe.files.parquet import Dataset
from csframe.files.reader import DataFile
from csframe.files.training import Roles

_PARTITION_CELLS = 8_000_000


def read_partitions(
    file: DataFile, roles: Roles, matrix: CostMatrix, weight: str | None
) -> tuple[Any, Any, Any]:
    """X, y and the weights, all lazy. The workers must find the files under the same path."""
    frame = _frame(file, [*roles.inputs.values(), roles.target, *filter(None, [weight])])
    X = frame[list(roles.inputs.values())]
    X = X.rename(columns={own: name for name, own in roles.inputs.items()})
    where = f"{file.path}, column {roles.target!r}"
    y = frame[roles.target].map_partitions(
        _classes, list(matrix.labels or ()), where, meta=(roles.target, object)
    )
    return X, y, None if weight is None else frame[weight]


def _frame(file: DataFile, columns: list[str]) -> Any:
    """The workers run csframe's own reader, so they see the rows that a fit in memory would."""
    import dask
    import dask.dataframe as dd

    dataset = Dataset.of(file.path)
    stored = dict(zip(file.columns, dataset.conversions, strict=True))
    stored = {name: stored[name] for name in columns}
    batches = list(dataset.batches(_PARTITION_CELLS))
    if not batches:
        raise InputError(f"{file.path}: it has a header but no rows of data")
    meta = _read(replace(dataset, fragments=[replace(dataset.fragments[0], stop=0)]), stored)
    # Each partition has levels of its own, which Dask gathers only if `meta` does not claim any.
    unordered = [name for name in meta.select_dtypes("category") if not meta[name].cat.ordered]
    meta = meta.astype(dict.fromkeys(unordered, object))
    with dask.config.set({"dataframe.convert-string": False}):  # it would spell out vectors too
        frame = dd.from_map(_read, batches, args=[stored], meta=meta, enforce_metadata=False)
    return frame.categorize(unordered, index=False) if unordered else frame


def _read(batch: Dataset, stored: dict[str, str], columns: Sequence[str] | None = None) -> Any:
    """A partition as a pandas frame. Dask passes the `columns` that it needs."""
    names = list(stored if columns is None else columns)
    read = names or list(stored)[:1]  # for the number of rows
    frame = batch.read([stored[name] for name in read]).to_pandas()
    return frame.set_axis(read, axis="columns")[names]


def _classes(labels: Any, classes: list[str], where: str) -> Any:
    """A partition's labels as the cost table spells them."""
    labels, found = labels.astype(object), {}
    for label in labels.unique():
        if (text := spelt(label)) is None:
            raise InputError(f"{where}: a row's class is missing")
        if (own := match(text, classes)) is None:
            raise InputError(f"{where}: {unknown('class', text, classes, 'Classes')}")
        found[label] = own
    return labels.map(found).astype(object)
