"""`CostMatrix`, and the forms in which one may be written."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from csframe.checks.errors import InputError, listing, unknown, whole_number
from csframe.core.jit import Floats
from csframe.costs import expressions, families
from csframe.inputs.labels import as_labels, is_missing, plain, sorted_classes, unlabeled

Grid = Sequence[Sequence[Any]]


class CostMatrix:
    """What each decision costs. Rows are the true class and columns the prediction.

    `costs` is a dict of dicts (a diagonal left out is 0), a labelled data frame, or a K x K array
    whose order is `labels`, or else that of the sorted classes. `rows="predicted"` transposes it.
    Negative costs are profits.

    A cell may be a column of X or a linear expression in columns. A column listed in `known` is
    there when the decision is made, and is a feature too. Any other is an outcome: it serves
    training and scoring, and `predict` never reads it.

    `labels` gives the sorted classes (None for a bare array), `matrix[actual, predicted]` a cell,
    and `numpy.asarray(matrix)` all of them.

    >>> CostMatrix({"healthy": {"sick": 1}, "sick": {"healthy": 1000}})["sick", "healthy"]
    1000.0
    """

    def __init__(
        self,
        costs: Any,
        labels: Iterable[Any] | None = None,
        *,
        rows: Literal["actual", "predicted"] | None = None,
        known: Iterable[str] = (),
    ) -> None:
        if rows not in (None, "actual", "predicted"):
            raise InputError(f"rows must be 'actual' or 'predicted', not {rows!r}")
        known = [known] if isinstance(known, str) else list(known)
        if isinstance(costs, CostMatrix):
            costs, known = costs._cells(), known or list(costs.known)
        names, grid, corner = _read(costs)
        names = _agree(names, labels, len(grid))
        order: Sequence[int] = range(len(grid))
        self.labels: tuple[Any, ...] | None = None
        if names is not None:
            self.labels = tuple(sorted_classes(names).tolist())
            order = [names.index(label) for label in self.labels]
        if (rows or corner) == "predicted":
            grid = list(zip(*grid, strict=True))

        self._constant = np.zeros((len(grid), len(grid)))
        self._terms: dict[str, Floats] = {}
        for i, actual in enumerate(order):
            for j, predicted in enumerate(order):
                for column, value in self._parse(grid[actual][predicted], i, j).items():
                    if column is not None and column not in self._terms:
                        self._terms[column] = np.zeros_like(self._constant)
                    (self._constant if column is None else self._terms[column])[i, j] = value

        for column in known:
            if column not in self._terms:
                raise InputError(unknown("known column", column, self._terms, "The costs use"))
        self.known = tuple(dict.fromkeys(known))

    @classmethod
    def named(cls, name: str, labels: int | Sequence[Any]) -> "CostMatrix":
        """The `zero-one`, `absolute` or `squared` matrix for classes listed in rank order."""
        names = None if isinstance(labels, int | np.integer) else list(labels)
        size = whole_number("the number of classes", labels if names is None else len(names), 2)
        return cls(families.named(name, size), names)

    @classmethod
    def random(
        cls,
        family: str,
        y: Any,
        *,
        low: float | None = None,
        high: float | None = None,
        random_state: Any = None,
    ) -> "CostMatrix":
        """Draw a matrix for the classes of `y`, each mistake uniform on [`low`, `high`].

        `uniform` and `diagonal` default to [1, 10], and `diagonal` draws the cost of being right
        from [0, `low`]. `proportional` defaults to [0, 2000] and multiplies C[y, k] by n_k / n_y.
        `inverse` defaults to [1, 10] and multiplies row y by the largest count over n_y.
        """
        labels = as_labels(y)
        labels = labels[~unlabeled(labels)]
        classes = sorted_classes(labels)
        counts = np.array([np.count_nonzero(labels == label) for label in classes])
        rng = np.random.default_rng(random_state)
        return cls(families.drawn(family, counts, low, high, rng), classes.tolist())

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of X that the cells use."""
        return tuple(self._terms)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """Those of `columns` that are not known when the decision is made."""
        return tuple(column for column in self._terms if column not in self.known)

    def __len__(self) -> int:
        return len(self._constant)

    def __getitem__(self, cell: tuple[Any, Any]) -> float | str:
        names = self._names()
        if not isinstance(cell, tuple) or len(cell) != 2:
            raise TypeError("index a CostMatrix as matrix[actual, predicted]")
        for label in cell:
            if label not in names:
                raise InputError(unknown("label", label, names, "Classes"))
        return self._cell(names.index(cell[0]), names.index(cell[1]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        if self._terms:
            raise InputError(f"these costs depend on the columns {listing(self._terms)}")
        return np.array(self._constant, dtype=dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CostMatrix) and (
            (self._cells(), set(self.known)) == (other._cells(), set(other.known))
        )

    def __hash__(self) -> int:
        return hash((self.labels, len(self)))

    def __repr__(self) -> str:
        known = f", known={list(self.known)}" if self.known else ""
        return f"CostMatrix({self._cells()}{known})"

    def _names(self) -> Sequence[Any]:
        return self.labels or range(len(self))

    def _cell(self, i: int, j: int) -> float | str:
        linear = {name: float(term[i, j]) for name, term in self._terms.items() if term[i, j]}
        constant = float(self._constant[i, j])
        return (
            expressions.spell({**dict(sorted(linear.items())), None: constant})
            if linear
            else constant
        )

    def _cells(self) -> Any:
        grid = [[self._cell(i, j) for j in range(len(self))] for i in range(len(self))]
        if self.labels is None:
            return grid
        rows = [dict(zip(self.labels, row, strict=True)) for row in grid]
        return dict(zip(self.labels, rows, strict=True))

    def _parse(self, cell: Any, i: int, j: int) -> expressions.Linear:
        try:
            if isinstance(cell, str) and cell.strip():
                linear = expressions.parse(cell)
            elif isinstance(cell, Real) or hasattr(cell, "as_integer_ratio"):
                linear = {None: float(cell)}
            elif isinstance(cell, str) or is_missing(cell):
                if i == j:
                    return {}
                raise InputError("every mistake needs a cost; write 0 if it is free")
            else:
                raise InputError("a cost is a number, a column or a linear expression in columns")
            if not all(map(math.isfinite, linear.values())):
                raise InputError("a cost must be a finite number, not NaN or infinity")
        except (InputError, OverflowError) as error:
            shown = "missing" if cell is None else repr(plain(cell))[:80]
            actual, predicted = self._names()[i], self._names()[j]
            raise InputError(
                f"the cost for actual {actual!r}, predicted {predicted!r} is {shown}: {error}"
            ) from None
        return linear


def _read(costs: Any) -> tuple[list[Any] | None, Grid, str | None]:
    """The labels that come with `costs`, its cells in that order, and what its corner says."""
    if isinstance(costs, Mapping):
        return *_from_dict(costs), None
    if hasattr(costs, "columns"):
        return _from_frame(costs)
    grid = np.array(costs, dtype=object)
    if grid.ndim != 2 or grid.shape[0] != grid.shape[1]:
        raise InputError(
            f"a cost matrix must be a K x K array, a dict of dicts or a labelled frame, not shape"
            f" {grid.shape}. Per-row costs, (n, K) or (n, K, K), go to fit(X, y, costs=...)"
        )
    return None, grid.tolist(), None


def _from_dict(costs: Mapping[Any, Any]) -> tuple[list[Any], Grid]:
    for label, row in costs.items():
        if not isinstance(row, Mapping):
            raise InputError(
                f"the costs of {label!r} must be a dict from prediction to cost, not {row!r}"
            )
    names = sorted_classes([*costs, *(label for row in costs.values() for label in row)]).tolist()
    return names, [[costs.get(a, {}).get(p) for p in names] for a in names]


def _from_frame(frame: Any) -> tuple[list[Any], Grid, str | None]:
    import narwhals as nw

    from csframe.inputs.table import Table

    table = Table(frame)
    columns = list(table.names or ())
    index = nw.maybe_get_index(table.frame)
    if len(columns) == table.n_rows + 1:
        corner, names = columns[0], table.cells(columns.pop(0))
    elif index is not None and len(columns) == table.n_rows:
        corner, names = index.name, [plain(label) for label in index]
    else:
        raise InputError(
            "a cost frame needs one column and one row for each class, with the rows' labels in"
            f" its index or first column; this has {table.n_rows} rows and {len(columns)} columns"
        )
    # Read from a CSV file, the same class is a number in the index and text in the header.
    heading = {str(column): column for column in columns}
    if heading.keys() != set(map(str, names)):
        raise InputError(
            f"the cost frame's rows ({listing(names)}) and columns ({listing(columns)}) must name"
            " the same classes"
        )
    grid = list(zip(*(table.cells(heading[str(label)]) for label in names), strict=True))
    return names, grid, str(corner).strip().lower()


def _agree(names: list[Any] | None, labels: Iterable[Any] | None, size: int) -> list[Any] | None:
    if size < 2:
        raise InputError(f"a cost matrix needs 2 or more classes, not {size}")
    if labels is not None:
        given = [plain(label) for label in labels]
        if names is not None and set(given) != set(names):
            raise InputError(f"labels are {listing(given)}, but the costs name {listing(names)}")
        names = names or given
    if names is not None and (len(names) != size or len(set(names)) != size):
        raise InputError(f"a {size} x {size} matrix needs {size} distinct labels: {listing(names)}")
    return names
