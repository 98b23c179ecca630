"""A model's decisions on a file, as the columns that `csframe predict` writes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from csframe.data.table import Table
from csframe.io.files.modelfile import ModelFile
from csframe.io.files.output import side_by_side
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs

T = TypeVar("T")

_DIGITS = 6
_REASONS = 5
_SCORES = 2_000_000  # at a time, so that memory is flat with many classes too


@dataclass(frozen=True)
class Prediction:
    """What to write for each row. `keep` names the columns of the file to copy over."""

    model: ModelFile
    keep: Sequence[str] = ()
    capacity: Mapping[Any, float] | None = None
    probabilities: bool = False
    explain: bool = False
    _counts: Counter[Any] = field(default_factory=Counter, init=False)

    def frames(self, file: DataFile) -> Iterator[pl.DataFrame]:
        """A chunk at a time; but all at once under a capacity, which is the whole file's."""
        kept, names = [file.find(name, "--keep") for name in self.keep], self.model.inputs(file)

        def encoded(rows: Rows) -> tuple[list[pl.Series], Table, Inputs]:
            table = rows.table(names)
            return list(map(rows.frame.get_column, kept)), table, self._fitted.inputs(table)

        chunks = [file.read()] if self.capacity else self._chunks(file)
        for copies, table, inputs in _one_ahead(map(encoded, chunks)):
            results = list(self._columns(table, inputs))
            named = side_by_side([*results, *copies]).get_columns()  # a copy gives way in a clash
            yield pl.DataFrame([*named[len(results) :], *named[: len(results)]])

    def overruns(self) -> Iterator[tuple[Any, int, float]]:
        """After `frames`: each action over the share that it was fitted for, with its rows."""
        for action, share in (self._fitted.capacity or {}).items():
            over = self._counts[action] > share * self._counts.total() + 1e-9
            if over and not self.capacity:
                yield action, self._counts[action], share

    @cached_property
    def _fitted(self) -> FittedModel:
        fitted, matrix = self.model.fitted, self.model.matrix
        return fitted if matrix is None else fitted.with_costs(matrix)

    def _chunks(self, file: DataFile) -> Iterator[Rows]:
        size = _SCORES // len(self.model.fitted.classes)
        for rows in file.chunks():
            yield from (rows.part(start, size) for start in range(0, len(rows), size))

    def _columns(self, table: Table, inputs: Inputs) -> Iterator[pl.Series]:
        fitted = self._fitted
        decided = fitted.run(inputs, capacity=self.capacity)
        counts = np.bincount(decided.actions, minlength=len(fitted.actions)).tolist()
        self._counts.update(dict(zip(fitted.actions.tolist(), counts, strict=True)))
        yield pl.Series("prediction", fitted.actions.tolist()).gather(decided.actions)
        if decided.expected_cost is not None:
            paid = decided.expected_cost[np.arange(len(table)), decided.actions]
            yield _rounded("expected_cost", paid)
        if self.probabilities:
            shares = decided.probabilities
            shares = fitted.probabilities(inputs) if shares is None else shares
            for label, column in zip(fitted.classes.tolist(), shares.T, strict=True):
                yield _rounded(f"probability_{label}", column)
        if self.explain:
            from csframe.models.explanations.reasons import explain

            explained = explain(fitted, table, capacity=self.capacity)
            yield explained["runner_up"]
            yield _rounded("margin", explained["margin"])
            yield pl.Series("reasons", map(_worded, explained["reasons"].to_list()), pl.String)


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make the next item on another core while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _rounded(name: str, values: Any) -> pl.Series:
    return pl.Series(values, dtype=pl.Float64).round_sig_figs(_DIGITS).alias(name)


def _worded(reasons: list[dict[str, Any]]) -> str:
    return "; ".join(f"{one['column']} {one['effect']:+.4g}" for one in reasons[:_REASONS])
