"""A Parquet training set as a Dask frame, so that no process reads all of it."""

from pathlib import Path
from typing import Any

from csframe.checks.errors import InputError, unknown
from csframe.columns.spelling import match, spelt
from csframe.costs.matrix import CostMatrix
from csframe.files.parquet import files_in
from csframe.files.training import Roles


def read_partitions(
    path: Path, roles: Roles, matrix: CostMatrix, weight: str | None
) -> tuple[Any, Any, Any]:
    """X, y and the weights, all lazy. The workers must find the files under the same path."""
    import dask.dataframe as dd

    frame = dd.read_parquet(list(map(str, files_in(path.resolve()))))
    X = frame[list(roles.inputs.values())]
    X = X.rename(columns={own: name for name, own in roles.inputs.items()})
    where = f"{path}, column {roles.target!r}"
    y = frame[roles.target].map_partitions(
        _classes, list(matrix.labels or ()), where, meta=(roles.target, object)
    )
    return X, y, None if weight is None else frame[weight]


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
