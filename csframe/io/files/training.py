"""Split a training file into features, labels and cost columns."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.costs.matrix import CostMatrix
from csframe.data.columns import read
from csframe.data.columns.cells import Cells
from csframe.data.columns.schema import Schema
from csframe.data.labels import sorted_classes
from csframe.data.table import Table
from csframe.io.files import leaks
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class Roles:
    """Which columns of a file are the target, the features and the cost columns.

    `inputs` maps the model's name for each feature and cost column to the file's name for it.
    `columns` holds the kinds that the user declared, for the estimator's `columns` argument.
    """

    target: str
    inputs: dict[str, str]
    columns: dict[str, str]

    @classmethod
    def of(
        cls,
        file: DataFile,
        target: str,
        matrix: CostMatrix,
        *,
        drop: Iterable[str] = (),
        category: Iterable[str] = (),
        text: Iterable[str] = (),
        partial: bool = False,
    ) -> "Roles":
        """Resolve the command line's column names. With `partial`, the target may be absent."""
        if not partial or file.lookup(target) is not None:
            target = file.find(target, "--target")
        cost_columns = {file.find(name, "the costs use it"): name for name in matrix.columns}
        if target in cost_columns:
            raise InputError(f"the costs cannot use the target column, {target!r}")
        dropped = {
            own for name in drop for own in file.called(name) or [file.find(name, "cannot drop it")]
        }
        for own in cost_columns.keys() & dropped:
            if cost_columns[own] in matrix.known:
                raise InputError(
                    f"the costs use {own!r} as a known column, so it cannot be left out"
                )
        chosen: dict[str, str] = {}
        for kind, names in (("category", category), ("text", text)):
            for own in (file.find(name, f"--{kind}") for name in names):
                if chosen.setdefault(own, kind) != kind:
                    raise InputError(f"{own!r} cannot be both a --category and --text")
        features = {*file.features, *chosen} - dropped - {target, *cost_columns}
        used = {*features, *cost_columns}
        inputs = {cost_columns.get(own, own): own for own in file.columns if own in used}
        file.refuse_repeated(inputs.values())
        if not inputs.keys() - set(matrix.outcomes):
            raise InputError(f"{file.path} has no column left to learn from")
        columns = {own: kind for own, kind in chosen.items() if own in features}
        return cls(target, inputs, columns)


@dataclass(frozen=True)
class TrainingFile:
    """A training file read into memory.

    `X` holds the features and the cost columns, `y` the labels, and `rows` every column.
    """

    file: DataFile
    rows: Rows
    target: str
    matrix: CostMatrix
    columns: dict[str, str]
    X: Table
    y: NDArray[Any]

    @classmethod
    def read(
        cls, file: DataFile, target: str, matrix: CostMatrix, *, partial: bool = False, **roles: Any
    ) -> "TrainingFile":
        """`roles` go to `Roles.of`. With `partial`, labels may be missing, and their column too."""
        return cls.of(
            file, Roles.of(file, target, matrix, partial=partial, **roles), matrix, partial
        )

    @classmethod
    def of(
        cls, file: DataFile, roles: Roles, matrix: CostMatrix, partial: bool = False
    ) -> "TrainingFile":
        rows, target = file.read(), roles.target
        if target in file.columns:
            sorted_classes(rows.texts(target).unique())  # refuses an id, with the likely reason
            y = rows.labels(target, matrix.labels or (), partial)
        else:
            message = f"{file.path} has no column {target!r}, so no row has a label yet"
            warnings.warn(message, stacklevel=1)
            y = np.full(len(rows), None)
        inputs = {name: own for name, own in roles.inputs.items() if not rows.is_margin(own)}
        return cls(file, rows, target, matrix, roles.columns, rows.table(inputs), y)

    def numbers(self, name: str, why: str) -> Floats:
        """Read non-negative numbers, such as prices, from a column. `why` is for its error."""
        return self.rows.amounts(self.file.find(name, why))

    def ordered(
        self, weight: str | None, time: str | None, group: str | None
    ) -> tuple[Table, NDArray[Any], Floats | None, NDArray[Any] | None]:
        """X, y, the weights and the groups, sorted by the column `time` if one is named."""
        if time and group:
            raise InputError("give --time or --group, not both")
        weights = self.rows.amounts(self.file.find(weight, "--weight")) if weight else None
        groups = self.rows.texts(self.file.find(group, "--group")).to_numpy() if group else None
        if not time:
            return self.X, self.y, weights, groups
        times = read.times(self.rows.table(), self.file.find(time, "--time"))
        order = np.argsort(times, kind="stable")
        return self.X.take(order), self.y[order], None if weights is None else weights[order], None

    def roles(self, kinds: Mapping[Any, str]) -> Iterator[tuple[str, str]]:
        """Describe each column for `csframe fit` to print, given the schema's `kinds`."""
        yield self.target, f"the target, with {len(self.matrix)} classes"
        for name, role in kinds.items():
            values = self._values(name, role)
            if name in self.matrix.known:
                role = "cost, and a feature"
            elif name in self.matrix.outcomes:
                role = "cost outcome, not a feature (see --known)"
            elif role == "category":
                role = f"category, {values.drop_nulls().n_unique():,} values"
            if values.has_nulls():
                role += f", {values.null_count():,} missing"
            yield name, role

    def leaks(self) -> Iterator[str]:
        """The features that predict the label almost perfectly by themselves."""
        labels = pl.Series([None if y is None else str(y) for y in self.y], dtype=pl.String)
        for name in self.X.keys:
            if name not in self.matrix.outcomes and self.columns.get(name) != "text":
                values = self._values(name, self.columns.get(name, "number"))
                if leaks.gives_away(values, labels):
                    yield name

    def _values(self, name: str, kind: str) -> pl.Series:
        """A column as numbers if it is of that kind and can be, or else as text."""
        if kind == "number" or name in self.matrix.columns:
            with suppress(InputError):
                return pl.Series(read.numbers(self.X, name), nan_to_null=True)
        return Cells(self.X, name).values


def parsed(X: Table) -> pl.DataFrame:
    """X with numbers, dates and durations parsed to floats, for an estimator without a schema."""
    readers = {
        name: column
        for name, column, _ in Schema.fit(X).inputs
        if column.kind in ("number", "date", "duration")
    }
    columns = []
    for name in X.keys:
        cells = Cells(X, name)
        values = cells.values
        if name in readers:
            values = pl.Series(readers[name].read(cells)[0]).fill_nan(None)
        columns.append(values.alias(name))
    return pl.DataFrame(columns)
