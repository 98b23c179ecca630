"""From a file's text to the frame that a model takes."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from csframe.checks import limits
from csframe.checks.errors import InputError, listing
from csframe.costs.matrix import CostMatrix
from csframe.files import values
from csframe.files.costs import read_costs
from csframe.files.sheet import Chunk, Sheet
from csframe.files.values import Kind, Values
from csframe.inputs.labels import sorted_classes


class Columns:
    """Reads the columns that `kinds` names from one sheet, under those names.

    `known` holds the categories that a model was fitted on.
    """

    def __init__(
        self,
        sheet: Sheet,
        kinds: Mapping[str, Kind],
        decimal: str | None = None,
        known: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._kinds, self._known = kinds, known or {}
        self._own = {name: sheet.find(name, "a column is missing") for name in kinds}
        self._values = Values(sheet.delimiter, decimal)
        self._warned: set[str] = set()

    def frame(self, chunk: Chunk) -> pl.DataFrame:
        self._values.survey(chunk, (self._own[n] for n, k in self._kinds.items() if k == "number"))
        return pl.DataFrame(self._column(chunk, name).alias(name) for name in self._kinds)

    def _column(self, chunk: Chunk, name: str) -> pl.Series:
        own, known = self._own[name], self._known.get(name, ())
        if self._kinds[name] != "category":
            read = self._values.dates if self._kinds[name] == "date" else self._values.numbers
            return read(chunk, own)
        cells = values.categories(chunk.cells[own], known)
        if not 0 < len(known) < limits.CATEGORIES:
            return cells
        new = cells.filter(~cells.is_in(list(known))).unique(maintain_order=True).to_list()
        meant = {text: values.match(text, known) for text in new[: limits.CATEGORIES]}
        if (unseen := [text for text in new if not meant.get(text)]) and name not in self._warned:
            self._warned.add(name)
            warnings.warn(
                f"column {name!r} has values that the model never saw, such as"
                f" {listing(unseen[:3])}; they count as missing",
                stacklevel=1,
            )
        return cells.replace({text: to for text, to in meant.items() if to})


@dataclass(frozen=True)
class Dataset:
    """A training file. `X` holds the features and the cost columns, and `chunk` all the text."""

    sheet: Sheet
    chunk: Chunk
    target: str
    matrix: CostMatrix
    kinds: dict[str, Kind]
    X: pl.DataFrame
    y: Any

    @classmethod
    def read(
        cls,
        data: Path,
        target: str,
        costs: Path,
        *,
        drop: Sequence[str] = (),
        known: Sequence[str] = (),
        category: Sequence[str] = (),
        decimal: str | None = None,
        partial: bool = False,
    ) -> "Dataset":
        """With `partial`, labels may be missing, and so may their column."""
        matrix, sheet = read_costs(costs, known, decimal), Sheet(data)
        labeled = not partial or sheet.lookup(target) is not None
        target = sheet.find(target, "--target") if labeled else target
        money = {sheet.find(name, f"{costs} uses it"): name for name in matrix.columns}
        dropped = {sheet.find(name, "cannot leave it out") for name in drop}
        forced = {sheet.find(name, "--category") for name in category}
        if target in money:
            raise InputError(f"the costs cannot use the target column, {target!r}")
        for name in money.keys() & dropped:
            if money[name] in matrix.known:
                raise InputError(
                    f"the costs use {name!r} as a known column, so it cannot be left out"
                )

        chunk, reader = sheet.read(), Values(sheet.delimiter, decimal)
        y = np.full(len(chunk.cells), None)
        if labeled:
            sorted_classes(chunk.cells[target].unique())  # refuses an id, with the likely reason
            y = values.labels(chunk, target, matrix.labels or (), partial=partial)
        else:
            warnings.warn(
                f"{data} has no column {target!r}, so no row has a label yet", stacklevel=1
            )
        kinds: dict[str, Kind] = {}
        for name in sheet.columns:
            if name in money:
                kinds[money[name]] = "number"
            elif name != target and name not in dropped:
                kinds[name] = "category" if name in forced else reader.kind(chunk, name)
        if not kinds.keys() - set(matrix.outcomes):
            raise InputError(f"{data} has no column left to learn from")
        X = Columns(sheet, kinds, decimal).frame(chunk)
        return cls(sheet, chunk, target, matrix, kinds, X, y)

    def numbers(self, name: str, decimal: str | None, kind: Kind = "number") -> Any:
        """A column that is not a feature, such as a price. It may have no gaps."""
        column = Columns(self.sheet, {name: kind}, decimal).frame(self.chunk)[name]
        if column.has_nulls():
            raise self.chunk.fault(column.is_null().arg_true()[0], name, "the value is missing")
        return column.to_numpy()

    def times(self, name: str, decimal: str | None) -> Any:
        """A column of dates or numbers, for putting the rows in order."""
        kind = Values(self.sheet.delimiter, decimal).kind(
            self.chunk, self.sheet.find(name, "--time")
        )
        return self.numbers(name, decimal, "date" if kind == "date" else "number")

    def roles(self) -> Iterator[tuple[str, str]]:
        """What each column was taken to be."""
        yield self.target, f"the target, with {len(self.matrix)} classes"
        for name, kind in self.kinds.items():
            column, role = self.X[name], str(kind)
            if name in self.matrix.known:
                role = "cost, and a feature"
            elif name in self.matrix.outcomes:
                role = "cost outcome, not a feature (see --known)"
            elif kind == "category":
                role = f"category, {column.drop_nulls().n_unique():,} values"
            yield name, role + f", {column.null_count():,} missing" * column.has_nulls()

    def suspicions(self) -> Iterator[str]:
        """Features that look like an id, or that give the label away."""
        labeled = pl.Series(
            [None if label is None else str(label) for label in self.y], dtype=pl.String
        )
        for name, kind in self.kinds.items():
            if name in self.matrix.outcomes or len(self.X) < 20:
                continue
            if _looks_like_id(self.X[name], kind):
                yield f"column {name!r} looks like an id, which teaches nothing; consider --drop"
            elif _gives_away(self.X[name], labeled):
                yield (
                    f"column {name!r} gives the label away almost by itself; if it is not there"
                    " when the decision is made, leave it out with --drop"
                )


def _looks_like_id(column: pl.Series, kind: Kind) -> bool:
    if kind == "date" or column.n_unique() < 0.95 * len(column):
        return False
    if kind == "category":
        return True
    numbers = column.drop_nulls().to_numpy()
    steps = np.diff(numbers)
    named = column.name.lower().endswith("id")
    return bool(
        (numbers % 1 == 0).all()
        and (named or (steps > 0).all() or np.ptp(numbers) < 2 * len(numbers))
    )


def _gives_away(column: pl.Series, labels: pl.Series) -> bool:
    """Whether rows that are neighbours in this column nearly always share their label."""
    order = np.random.default_rng(0).permutation(len(column))  # the file's own order is no evidence
    shuffled = pl.DataFrame({"x": column, "y": labels})[order]
    pairs = shuffled.drop_nulls("y").sort("x", maintain_order=True)
    shares = pairs["y"].unique_counts().to_numpy() / max(1, len(pairs))
    by_chance = len(pairs) * (1 - (shares**2).sum())
    changes = (pairs["y"] != pairs["y"].shift()).sum()
    categories = min(column.n_unique(), len(pairs) // 10) if column.dtype == pl.String else 0
    unavoidable = max(len(shares), categories) - 1
    return bool(by_chance >= 8 and changes - unavoidable <= 0.03 * by_chance)
