"""Turn the user's columns into one matrix of floats, the same way at fit and at predict."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from operator import call
from typing import Any

import numpy as np

from csframe.core import row_blocks
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.data.columns import infer
from csframe.data.columns.category import Category
from csframe.data.columns.cells import Cells
from csframe.data.columns.column import Block, Column
from csframe.data.columns.number import Number
from csframe.data.table import Table, is_sparse
from csframe.protocols import Data, Span
from csframe.registry import registry
from csframe.utils.errors import InputError

_MAX_ROWS_CELL_BY_CELL = 32  # up to here, plain Python is faster than polars
_MIN_ROWS_FOR_EMPTY_WARNING = 10  # in fewer rows a column can be empty by chance
_ROWS_PER_CACHE_BLOCK = 2_048
_NUMBER = Number()


@dataclass(frozen=True)
class Schema:
    """The fitted transformer from a table to a feature matrix, like a `ColumnTransformer`.

    Columns are identified by position. `names` lists a frame's column names, and is None for an
    array. `withheld` lists the columns that are not features. `columns` holds each column's fitted
    kind; a column that is in neither is a plain number. `filled` lists the columns that had a value
    in most training rows.

    The features follow the order of the columns, except that sparse text terms come last.
    """

    n_columns: int
    names: list[Any] | None
    withheld: list[int]
    columns: dict[int, Column]
    filled: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Check the fields, since they may come from a damaged file."""
        special = [*self.withheld, *self.columns, *self.filled]
        if (
            (self.names is not None and len(set(self.names)) != self.n_columns)
            or not all(type(at) is int and at in range(self.n_columns) for at in special)
            or not all(isinstance(column, Column) for column in self.columns.values())
            or len(self.features) == 0
        ):
            raise ValueError("its list of columns is inconsistent")

    def __getstate__(self) -> dict[str, Any]:
        """The fields without what is cached, since skops cannot load its bound methods."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @classmethod
    def fit(
        cls,
        table: Table,
        withhold: Collection[Any] = (),
        *,
        columns: Mapping[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> "Schema":
        """Fit every column but those in `withhold`, inferring the kinds that `columns` omits."""
        keys, declared = table.keys, infer.declared_kinds(table, columns)
        ignored = {*withhold, *(key for key, kind in declared.items() if kind == infer.IGNORE)}
        _refuse_empty(table.n_rows, table.n_columns - len(ignored))
        if encoder != "ngrams" or encoder_params:  # report a bad encoder even without any text
            registry.create("encoder", encoder, encoder_params)
        encoding = (encoder, encoder_params, seed)

        fitted: dict[int, Column] = {}
        withheld, useless, filled = [keys.index(key) for key in ignored], [], []
        for at in sorted(declared) if table.all_numbers else range(table.n_columns):
            if (key := keys[at]) in ignored:
                continue
            cells = Cells(table, key)
            if key in declared:
                fitted[at] = infer.declared(cells, declared[key], encoding)
            elif (column := infer.inferred(cells, encoding)) is not None:
                fitted[at] = column
            else:
                useless.append(at)
            if at in fitted and 2 * cells.count > len(cells):
                filled.append(at)
        if len(withheld) + len(useless) == table.n_columns:  # a model needs one feature
            at = useless.pop()
            fitted[at] = Category.fit(Cells(table, keys[at]))
        return cls(table.n_columns, table.names, sorted(withheld + useless), fitted, filled)

    def extended(self, table: Table) -> "Schema":
        """The schema with the table's new categories added. Old codes and the width stay."""
        if self._all_numbers:
            return self
        key_at = dict(zip(self.features, self._keys(table), strict=True))
        columns = {at: own.extended(Cells(table, key_at[at])) for at, own in self.columns.items()}
        return replace(self, columns=columns)

    @cached_property
    def features(self) -> Sequence[int]:
        """The positions of the columns that features are made of."""
        everything, withheld = range(self.n_columns), set(self.withheld)
        return [at for at in everything if at not in withheld] if withheld else everything

    @property
    def kinds(self) -> dict[Any, str]:
        """The kind of every column, by its name or position."""
        kinds = dict.fromkeys(self.names or range(self.n_columns), infer.IGNORE)
        return kinds | {key: column.kind for key, column, _ in self.inputs}

    @property
    def inputs(self) -> list[tuple[Any, Column, slice]]:
        """For each column that is read: its key, its fitted kind and its dense features' slice."""
        inputs, start = [], 0
        for at, column in zip(self.features, self._readers, strict=True):
            width = sum(block.width for block in column.blocks if block.role != "terms")
            inputs.append(
                (self.names[at] if self.names else at, column, slice(start, start + width))
            )
            start += width
        return inputs

    @property
    def n_features(self) -> int:
        return len(self.features) if self._all_numbers else self._layout[-1][2].stop

    def sources(self) -> Ints:
        """For each feature, the position of the column that it is made of."""
        if self._all_numbers:
            return np.array(self.features)
        return np.concatenate([np.full(block.width, at) for at, block, _ in self._layout])

    def blank(self) -> Matrix:
        """The features of one row in which everything is missing."""
        if self._all_numbers:
            return np.full((1, self.n_features), np.nan)
        textual = ("embedding", "summary", "terms")
        return self._joined(
            [
                np.full((1, b.width), 0.0 if b.role in textual else np.nan)
                for _, b, _ in self._layout
            ]
        )

    def data(self, X: Matrix) -> Data:
        """Wrap a feature matrix with its layout: the categorical features and the spans."""
        categorical, spans = [], []
        for at, block, place in () if self._all_numbers else self._layout:
            if block.role == "category":
                categorical.append(place.start)
            elif block.role != "number":
                spans.append(Span(block.role, place.start, place.stop, at, block.levels))
        return Data(X, tuple(categorical), tuple(spans))

    def transform(self, table: Table, owner: str = "the model") -> Matrix:
        """The feature matrix: an array, or CSR if X is sparse or a text has sparse terms.

        `owner` names the estimator in error messages.
        """
        keys = self._keys(table, owner)
        if 0 < table.n_rows <= _MAX_ROWS_CELL_BY_CELL and not table.all_numbers:
            quick = [list(map(call, self._quick, row)) for row in table.rows(keys)]
            if not any(None in row for row in quick):
                return self._validated(np.array(quick), table, keys, finite=True)
        X = table.block(keys) if self._all_numbers else None
        if X is None:
            X = self._read(table, keys)
        elif X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float64)
        if not isinstance(X, np.ndarray) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return self._validated(X, table, keys)

    @cached_property
    def _readers(self) -> list[Column]:
        return [self.columns.get(at, _NUMBER) for at in self.features]

    @cached_property
    def _quick(self) -> list[Any]:
        return [column.quick for column in self._readers]

    @cached_property
    def _all_numbers(self) -> bool:
        return all(isinstance(column, Number) for column in self.columns.values())

    @cached_property
    def _layout(self) -> list[tuple[int, Block, slice]]:
        """Each block in feature order, with its column's position and its slice of features."""
        columns = zip(self.features, self._readers, strict=True)
        blocks = [(at, block) for at, column in columns for block in column.blocks]
        layout, start = [], 0
        for at, block in sorted(blocks, key=lambda own: own[1].role == "terms"):
            layout.append((at, block, slice(start, start + block.width)))
            start += block.width
        return layout

    @cached_property
    def _feature_names(self) -> list[Any]:
        return [self.names[at] for at in self.features] if self.names else []

    def _keys(self, table: Table, owner: str = "the model") -> Sequence[Any]:
        """The key in `table` of each column that the model reads, matched by name or position."""
        features = self.features
        if self.names is not None and table.names is not None:
            for key in () if table.names == self.names else self._feature_names:
                table.require(key, "the model reads")
            return self._feature_names
        if table.n_columns not in (self.n_columns, len(features)):
            raise InputError(
                f"X has {table.n_columns} features, but {owner} is expecting {self.n_columns}"
                " features as input"
            )
        if self.names is not None and isinstance(self.names[0], str) and table.n_columns > 1:
            message = "X does not have valid feature names, so its columns are taken by position"
            warnings.warn(message, UserWarning, stacklevel=4)
        return table.keys if table.n_columns == len(features) else [table.keys[a] for a in features]

    def _read(self, table: Table, keys: Sequence[Any]) -> Matrix:
        columns = zip(self._readers, keys, strict=True)
        blocks = [X for column, key in columns for X in column.read(Cells(table, key))]
        return self._joined(sorted(blocks, key=is_sparse))

    def _joined(self, blocks: list[Matrix]) -> Matrix:
        """Stack the blocks into one matrix. The sparse term blocks must come last."""
        n_terms = sum(block.role == "terms" for _, block, _ in self._layout)
        dense = _column_stack(blocks[: len(blocks) - n_terms])
        if n_terms == 0:
            return dense
        from scipy import sparse

        return sparse.hstack([*map(sparse.csr_matrix, [dense, *blocks[-n_terms:]])], format="csr")

    def _validated(
        self, X: Matrix, table: Table, keys: Sequence[Any], finite: bool = False
    ) -> Matrix:
        """Return X, after refusing infinite values and warning of empty columns."""
        if not finite and np.isinf(X.data if is_sparse(X) else X).any():
            row, place = (int(where[0]) for where in (abs(X) == np.inf).nonzero())
            key = keys[self.features.index(self.sources()[place])]
            remedy = "use a finite number, or NaN for a missing value"
            if table.origin is not None:
                raise table.fault(row, key, f"it is infinite; {remedy}")
            raise InputError(f"column {key!r} is infinite in row {row}; {remedy}")
        if self.filled and table.n_rows >= _MIN_ROWS_FOR_EMPTY_WARNING:
            self._warn_of_empty_columns(X, table, keys)
        return X

    def _warn_of_empty_columns(self, X: Matrix, table: Table, keys: Sequence[Any]) -> None:
        """Warn of each column that is empty here, though it was mostly filled in training."""
        filled, first = set(self.filled), X[0] if isinstance(X, np.ndarray) else X[:1].toarray()[0]
        for at, key, (_, column, place) in zip(self.features, keys, self.inputs, strict=True):
            suspect = (
                not first[place].any() if column.kind == "text" else np.isnan(first[place.start])
            )
            if at in filled and suspect and (cells := Cells(table, key)).count == 0:
                problem = f"has no value in {len(cells):,} rows, though most had one in training"
                cells.warn("empty", problem)


def _column_stack(blocks: list[Floats]) -> Floats:
    """`np.column_stack`, a few rows at a time so that they stay in the processor's cache."""
    width = np.column_stack([block[:0] for block in blocks]).shape[1]
    X = np.empty((len(blocks[0]), width), np.result_type(*{block.dtype for block in blocks}))
    for rows in row_blocks(len(X), _ROWS_PER_CACHE_BLOCK):
        X[rows] = np.column_stack([block[rows] for block in blocks])
    return X


def _refuse_empty(n_rows: int, n_columns: int) -> None:
    for count, what in ((n_rows, "sample"), (n_columns, "feature")):
        if count == 0:
            raise InputError(
                f"X has 0 {what}(s) (shape={(n_rows, n_columns)}) while a minimum of 1 is required."
            )
