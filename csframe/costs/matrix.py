"""`CostMatrix`: what each decision costs, given the true class."""

import html
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from csframe.core.jit import Floats
from csframe.costs import expressions, families, grid
from csframe.costs.frames import from_frame
from csframe.data.labels import (
    as_labels,
    is_missing,
    plain,
    sorted_actions,
    sorted_classes,
    unlabeled,
)
from csframe.utils.aliases import CostsLike, LabelsLike
from csframe.utils.errors import InputError, listing, unknown, whole_number


class CostMatrix:
    """What each decision costs. Rows are the true class and columns the action.

    `costs` is a dict of dicts, a labelled data frame, or an array whose rows are in the order of
    `labels`, or else of the sorted classes. `rows="predicted"` transposes it. Negative costs are
    profits. A cell may be left out, and is then 0, only where the action is the class itself.

    The actions need not be classes: "approve", "refuse" and "review" may be decided for loans
    that are "good" or "bad". A bare array names such columns in `actions`.

    A cell may be a column of X or a linear expression in columns. A column listed in `known` is
    there when the decision is made, and is a feature too. Any other is an outcome: it serves
    training and scoring, and `predict` never reads it.

    `labels` gives the sorted classes and `actions` the sorted actions (None for a bare array),
    `matrix[actual, action]` a cell, and `numpy.asarray(matrix)` all of them.

    Examples:
        >>> CostMatrix({"healthy": {"sick": 1}, "sick": {"healthy": 1000}})["sick", "healthy"]
        1000.0
    """

    # See `listed_order` and `written_order`. These defaults serve a matrix from an older pickle.
    _listed: Mapping[str, list[Any]] = MappingProxyType({})
    _written: Sequence[Any] = ()

    def __init__(
        self,
        costs: CostsLike,
        labels: Iterable[Any] | None = None,
        *,
        actions: Iterable[Any] | None = None,
        rows: Literal["actual", "predicted"] | None = None,
        known: Iterable[str] = (),
    ) -> None:
        if rows not in (None, "actual", "predicted"):
            raise InputError(f"rows must be 'actual' or 'predicted', not {rows!r}")
        known = [known] if isinstance(known, str) else list(known)
        actions = None if actions is None else [plain(action) for action in actions]
        listed, copied = None, costs._written if isinstance(costs, CostMatrix) else ()
        if isinstance(costs, CostMatrix):
            own, listed = arguments_of(costs), costs._listed
            costs, known = own["costs"], known or own["known"]
            # Its columns are named already, so the same names in another order change nothing.
            if actions is None or (own["actions"] and Counter(actions) == Counter(own["actions"])):
                actions = own["actions"]
        written = _read(costs)
        if rows == "predicted" or (rows is None and written.transposed):
            written = written.turned()
        classes, headings, offered = _axes(written, labels, actions)
        self.labels = None if classes is None else tuple(sorted_classes(classes).tolist())
        self.actions = None if offered is None else tuple(sorted_actions(offered).tolist())

        names = dict.fromkeys([*(classes or ()), *(offered or ())])
        self._written = list(copied if set(copied) == set(names) else names)
        orders = {
            "labels": (written.rows is None and classes, self.labels),
            "actions": (written.columns is None and headings, self.actions),
        }
        if actions is not None:
            orders["actions"] = actions, self.actions
        self._listed = dict(listed or {}) | {
            axis: order for axis, (order, kept) in orders.items() if order and tuple(order) != kept
        }

        size = len(written.cells)
        self._constant = np.zeros((size, len(offered or written.cells)))
        self._terms: dict[str, Floats] = {}
        row_at, column_at = (
            {name: at for at, name in enumerate(names or range(size))}
            for names in (classes, headings)
        )
        for i, actual in enumerate(self._rows):
            for j, action in enumerate(self._columns):
                at = column_at.get(action)
                cell = None if at is None else written.cells[row_at[actual]][at]
                for column, value in self._parse(cell, actual, action).items():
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
        y: LabelsLike,
        *,
        low: float | None = None,
        high: float | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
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
        if not isinstance(cell, tuple) or len(cell) != 2:
            raise TypeError("index a CostMatrix as matrix[actual, predicted]")
        for label, names in zip(cell, (self._rows, self._columns), strict=True):
            if label not in names:
                raise InputError(unknown("label", label, names))
        return self._cell(self._rows.index(cell[0]), self._columns.index(cell[1]))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        if self._terms:
            raise InputError(f"these costs depend on the columns {listing(self._terms)}")
        return np.array(self._constant, dtype=dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CostMatrix) and (
            (self._cells(), self.actions, set(self.known))
            == (other._cells(), other.actions, set(other.known))
        )

    def __hash__(self) -> int:
        return hash((self.labels, len(self)))

    def __repr__(self) -> str:
        given = {name: value for name, value in arguments_of(self).items() if value}
        costs = given.pop("costs")
        return f"CostMatrix({costs}{''.join(f', {k}={v}' for k, v in given.items())})"

    def _repr_html_(self) -> str:
        def line(tag: str, first: object, cells: Iterable[object]) -> str:
            texts = (f"{cell:,.10g}" if isinstance(cell, float) else str(cell) for cell in cells)
            rest = "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
            return f"<tr><th>{html.escape(str(first))}</th>{rest}</tr>"

        head = line("th", "actual \\ decided", self._columns)
        body = "".join(
            line("td", actual, cells)
            for actual, cells in zip(self._rows, self._grid(), strict=True)
        )
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"

    @property
    def _rows(self) -> Sequence[Any]:
        return self.labels or range(len(self))

    @property
    def _columns(self) -> Sequence[Any]:
        return self.actions or range(len(self))

    def _cell(self, i: int, j: int) -> float | str:
        linear = {name: float(term[i, j]) for name, term in self._terms.items() if term[i, j]}
        constant = float(self._constant[i, j])
        if not linear:
            return constant
        return expressions.spell({**dict(sorted(linear.items())), None: constant})

    def _grid(self) -> list[list[float | str]]:
        return [[self._cell(i, j) for j in range(len(self._columns))] for i in range(len(self))]

    def _cells(self) -> list[list[float | str]] | dict[Any, dict[Any, float | str]]:
        if self.labels is None:
            return self._grid()
        rows = [dict(zip(self._columns, row, strict=True)) for row in self._grid()]
        return dict(zip(self.labels, rows, strict=True))

    def _parse(self, cell: CostsLike, actual: object, action: object) -> expressions.Linear:
        """One cell as a linear expression. The error for a bad cell names its row and column."""
        try:
            if isinstance(cell, str) and cell.strip():
                linear = expressions.parse(cell)
            elif isinstance(cell, Real) or hasattr(cell, "as_integer_ratio"):
                linear = {None: float(cell)}
            elif isinstance(cell, str) or is_missing(cell):
                if actual == action:
                    return {}
                hint = (
                    "" if action in self._rows else f" ({action!r} is not a class: is it misspelt?)"
                )
                raise InputError(f"every mistake needs a cost; write 0 if it is free{hint}")
            else:
                raise InputError("a cost is a number, a column or a linear expression in columns")
            if not all(map(math.isfinite, linear.values())):
                raise InputError("a cost must be a finite number, not NaN or infinity")
        except (InputError, OverflowError) as error:
            shown = "missing" if cell is None else repr(plain(cell))[:80]
            raise InputError(
                f"the cost for actual {actual!r}, predicted {action!r} is {shown}: {error}"
            ) from None
        return linear


def arguments_of(matrix: CostMatrix) -> dict[str, Any]:
    """Plain keyword arguments from which `CostMatrix` rebuilds this matrix."""
    actions = None if matrix.actions == matrix.labels else list(matrix.actions or ())
    return {"costs": matrix._cells(), "actions": actions, "known": list(matrix.known)}


def listed_order(matrix: object) -> dict[str, list[Any]]:
    """The "labels" and "actions" that a `CostMatrix` was given as lists, if not in sorted order."""
    return dict(matrix._listed) if isinstance(matrix, CostMatrix) else {}


def written_order(matrix: CostMatrix | None) -> list[Any]:
    """The classes, and then any other actions, in the order in which the user wrote them."""
    return [] if matrix is None else list(matrix._written)


def arrays_of(matrix: CostMatrix) -> tuple[Floats, dict[str, Floats]]:
    """The cells' constants, and the factors of each column that they use."""
    return matrix._constant, matrix._terms


def _read(costs: CostsLike) -> grid.Grid:
    if isinstance(costs, grid.Grid):
        return costs
    if isinstance(costs, Mapping):
        return grid.from_dict(costs)
    return from_frame(costs) if hasattr(costs, "columns") else grid.from_array(costs)


def _axes(
    written: grid.Grid, labels: Iterable[Any] | None, actions: Iterable[Any] | None
) -> tuple[list[Any] | None, list[Any] | None, list[Any] | None]:
    """The names of the rows and of the columns as written, and all the actions."""
    shape = len(written.cells), len(written.cells[0]) if written.cells else 0
    classes = _agree("labels", written.rows, labels, shape[0])
    if shape[0] < 2:
        raise InputError(f"a cost matrix needs 2 or more classes, not {shape[0]}")
    if written.columns is None:
        if actions is None and shape[0] != shape[1]:
            raise grid.misshapen(shape)
        headings = offered = (
            classes if actions is None else _agree("actions", None, actions, shape[1])
        )
    else:
        headings = _agree("actions", written.columns, None, shape[1]) or []
        if actions is None:
            offered = grid.settle_actions(classes or (), headings)
        else:
            offered = [plain(action) for action in actions]
            _agree("actions", list({*headings, *offered}), offered, len(offered))
    if offered is not None and len(offered) < 2:
        raise InputError(f"a cost matrix needs 2 or more actions, not only {listing(offered)}")
    return classes, headings, offered


def _agree(
    what: str, names: list[Any] | None, stated: Iterable[Any] | None, size: int
) -> list[Any] | None:
    """The `size` names of one axis, checking that the table's own match any `stated` ones."""
    if stated is not None:
        given = [plain(label) for label in stated]
        if names is not None and set(given) != set(names):
            raise InputError(f"{what} are {listing(given)}, but the costs name {listing(names)}")
        names = names or given
    if names is not None and (len(names) != size or len(set(names)) != size):
        raise InputError(f"the costs need {size} distinct {what}, once each: {listing(names)}")
    return names
