"""A model's decisions on a file, as the columns that `csframe predict` writes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from csframe.core.jit import Floats
from csframe.data.table import Table
from csframe.io.files.modelfile import ModelFile
from csframe.io.files.output import side_by_side
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.models.explanations.reasons import choice_names, explain
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs
from csframe.models.voiding import voided_by, warn_if_void

T = TypeVar("T")

_SIGNIFICANT_DIGITS = 6
_MAX_REASONS = 5
_MAX_SCORES_PER_CHUNK = 2_000_000  # rows times classes, which bounds the memory


@dataclass(frozen=True)
class Prediction:
    """The options of `csframe predict`. `keep` names the file's columns to copy to the output."""

    model: ModelFile
    keep: Sequence[str] = ()
    capacity: Mapping[Any, float] | None = None
    probabilities: bool = False
    explain: bool = False
    _counts: Counter[Any] = field(default_factory=Counter, init=False)

    def frames(self, file: DataFile) -> Iterator[pl.DataFrame]:
        """Yield the output in chunks. A capacity applies to the whole file, so it gives one."""
        kept, names = [file.find(name, "--keep") for name in self.keep], self.model.inputs(file)

        def encoded(rows: Rows) -> tuple[list[pl.Series], Table, Inputs]:
            table = rows.table(names)
            return list(map(rows.frame.get_column, kept)), table, self._fitted.inputs(table)

        saved = self.model.fitted
        warn_if_void(saved, voided_by(saved, self._fitted, None, None, self.capacity))
        chunks = [file.read()] if self.capacity else self._chunks(file)
        for copies, table, inputs in _prefetched(map(encoded, chunks)):
            results = list(self._columns(table, inputs))
            named = side_by_side([*results, *copies]).get_columns()  # results keep their names
            yield pl.DataFrame([*named[len(results) :], *named[: len(results)]])

    def overruns(self) -> Iterator[tuple[Any, int, float]]:
        """Each action that went over its fitted capacity, with its count and allowed share.

        Call it after `frames` has been consumed.
        """
        for action, share in (self._fitted.capacity or {}).items():
            over = self._counts[action] > share * self._counts.total() + 1e-9
            if over and not self.capacity:
                yield action, self._counts[action], share

    @cached_property
    def _fitted(self) -> FittedModel:
        fitted, matrix = self.model.fitted, self.model.matrix
        return fitted if matrix is None else fitted.with_costs(matrix)

    def _chunks(self, file: DataFile) -> Iterator[Rows]:
        size = _MAX_SCORES_PER_CHUNK // len(self.model.fitted.classes)
        for rows in file.chunks():
            yield from (rows.part(start, size) for start in range(0, len(rows), size))

    def _columns(self, table: Table, inputs: Inputs) -> Iterator[pl.Series]:
        fitted = self._fitted
        decided = fitted.run(inputs, capacity=self.capacity)
        counts = np.bincount(decided.actions, minlength=len(fitted.choices)).tolist()
        self._counts.update(dict(zip(fitted.choices.tolist(), counts, strict=True)))
        yield choice_names(fitted).alias("prediction").gather(decided.actions)
        if decided.expected_cost is not None:
            paid = decided.expected_cost[np.arange(len(table)), decided.actions]
            yield _rounded("expected_cost", paid)
        if self.probabilities:
            shares = decided.probabilities
            shares = fitted.probabilities(inputs) if shares is None else shares
            for label, column in zip(fitted.classes.tolist(), shares.T, strict=True):
                yield _rounded(f"probability_{label}", column)
        if self.explain:
            explained = explain(fitted, table, capacity=self.capacity)
            yield explained["runner_up"]
            yield _rounded("margin", explained["margin"])
            yield pl.Series(
                "reasons", map(_format_reasons, explained["reasons"].to_list()), pl.String
            )


def _prefetched(items: Iterator[T]) -> Iterator[T]:
    """Yield the items, computing the next one in a thread while the current one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _rounded(name: str, values: Floats | pl.Series) -> pl.Series:
    return pl.Series(values, dtype=pl.Float64).round_sig_figs(_SIGNIFICANT_DIGITS).alias(name)


def _format_reasons(reasons: list[dict[str, Any]]) -> str:
    return "; ".join(f"{one['column']} {one['effect']:+.4g}" for one in reasons[:_MAX_REASONS])
