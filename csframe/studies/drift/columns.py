"""Which columns have drifted in a way that moves the model's decisions.

A test on each column alone finds every change in a large sample, harmless ones too. Here a column
that fails its test is tried on the model: the reference rows get the period's distribution in that
column alone, and the decisions that change are counted.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix, dense
from csframe.data.columns.cells import Cells
from csframe.data.columns.column import Column
from csframe.data.table import Table
from csframe.decisions.step import Decisions
from csframe.models.explanations.mixing import Mixer, stacked
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs
from csframe.studies.drift.descriptions import describe
from csframe.studies.drift.limits import critical_value
from csframe.studies.drift.marginals import ColumnSample, Marginal

MAX_COLUMNS = 1_000

# A drift matters if it changes this share of the decisions that are not the commonest one,
_MATERIAL_SHARE_OF_DECISIONS = 0.05
# or moves the expected cost by this share of itself.
_MATERIAL_SHARE_OF_COST = 0.2
_MIN_CHANGED_ROWS = 3
_TRIAL_ROWS = 2_000  # reference rows on which a column's drift is tried
_NUMERIC_KINDS = ("number", "duration")
_CATEGORICAL_KINDS = ("category", "ordered")


@dataclass(frozen=True)
class Shift:
    """A column's drift, which alone would change the share `changed` of the reference's decisions.

    `cost_change` is what it adds to the cost that the model expects, where that is known.
    """

    column: str
    changed: float
    cost_change: float | None
    description: str


@dataclass(frozen=True)
class Sample:
    """Some rows, as the model reads them and as the user gave them."""

    inputs: Inputs
    features: Matrix
    table: Table

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.inputs[rows], self.features[rows], Table(self.table.take(rows)))

    def column(self, key: Hashable, place: int) -> ColumnSample:
        """The column `key`, whose one feature is at `place`."""
        values = self._by_column[:, [place]]
        values = np.asarray(dense(values)[:, 0], float)
        unknown = np.isnan(values)
        if unknown.any() and key in self.table.keys and (cells := Cells(self.table, key)).is_text:
            return ColumnSample(values, unknown & cells.values.is_not_null().to_numpy())
        return ColumnSample(values, np.zeros(len(values), bool))

    @cached_property
    def _by_column(self) -> Matrix:
        return self.features if isinstance(self.features, np.ndarray) else self.features.tocsc()


@dataclass(frozen=True)
class _Watched:
    """A column that the model reads. `place` is its feature's, or None if it has several."""

    key: Hashable
    reader: Column
    place: int | None


class ColumnDrift:
    """The reference's columns, ready to be compared with any period's.

    A text, a date or a vector has no one number to test. It is represented by the decision, and the
    expected cost, that each of its values leads to when it is put into a random reference row.
    """

    def __init__(
        self,
        model: FittedModel,
        reference: Sample,
        blocks: Ints,
        false_alarm_rate: float,
        n_jobs: int | None,
    ) -> None:
        self.model, self.reference, self.n_jobs = model, reference, n_jobs
        rng = np.random.default_rng(0)
        self.trial_rows = rng.permutation(len(reference))[:_TRIAL_ROWS]
        self.trial_inputs = reference.inputs[self.trial_rows]
        self.before = model.run(self.trial_inputs, n_jobs=n_jobs)
        self.marginals = [(one, self._marginals(one, blocks)) for one in _watched(model)]
        n_tests = sum(marginal.n_tests for _, own in self.marginals for marginal in own)
        self.critical = critical_value(false_alarm_rate, n_tests)

    def shifts(self, period: Sample) -> list[Shift]:
        """The columns whose drift is beyond chance and matters, the largest effect first."""
        return sorted(
            self._shifts(period), key=lambda one: (-one.changed, -abs(one.cost_change or 0))
        )

    def _shifts(self, period: Sample) -> Iterator[Shift]:
        n_trials, expected = len(self.trial_rows), _expected_cost(self.before)
        uncommon = n_trials - np.bincount(self.before.actions).max()
        least = max(_MATERIAL_SHARE_OF_DECISIONS * uncommon, _MIN_CHANGED_ROWS) / n_trials
        least_cost = (
            np.inf if expected is None else _MATERIAL_SHARE_OF_COST * np.abs(expected).mean()
        )
        for column, marginals in self.marginals:
            values = self._values(column, period)
            if max(map(Marginal.z_score, marginals, values)) <= self.critical:
                continue
            if column.place is None:
                changed, cost_change = _difference(marginals, values)
            else:
                changed, cost_change = self._effect(column, marginals[0], period, values[0])
            if changed >= least or abs(cost_change or 0) > least_cost:
                cells = Cells(period.table, column.key) if column.key in period.table.keys else None
                text = describe(column.reader, marginals[0], values[0], cells)
                yield Shift(str(column.key), changed, cost_change, text)

    def _effect(
        self, column: _Watched, marginal: Marginal, period: Sample, values: ColumnSample
    ) -> tuple[float, float | None]:
        """The share of decisions that the drift changes, and what it adds to the expected cost."""
        donors = marginal.donors(self.trial_rows, values, np.random.default_rng(0))
        after = self._decide_with(column.key, np.arange(len(donors)), period, donors)
        old, new = _expected_cost(self.before), _expected_cost(after)
        cost_change = None if old is None or new is None else float(np.mean(new - old))
        return float(np.mean(after.actions != self.before.actions)), cost_change

    def _marginals(self, column: _Watched, blocks: Ints) -> list[Marginal]:
        first, *costs = self._values(column, self.reference)
        numeric = column.reader.kind in _NUMERIC_KINDS
        return [Marginal.of(first, numeric, blocks), *(Marginal.of(c, True, blocks) for c in costs)]

    def _values(self, column: _Watched, sample: Sample) -> list[ColumnSample]:
        """The column's one feature; or the decisions that it leads to, and any expected costs."""
        if column.place is not None:
            return [sample.column(column.key, column.place)]
        hosts = np.random.default_rng(len(sample)).integers(len(self.trial_rows), size=len(sample))
        made = self._decide_with(column.key, hosts, sample, np.arange(len(sample)))
        found = made.actions.astype(float), _expected_cost(made)
        return [ColumnSample(own, np.zeros(len(sample), bool)) for own in found if own is not None]

    def _decide_with(self, key: Hashable, hosts: Ints, sample: Sample, donors: Ints) -> Decisions:
        """Decide the trial rows `hosts`, with the column `key` from the sample's rows `donors`.

        A row whose donor is -1 keeps its own value.
        """
        mixer = Mixer.of(self.model, stacked(self.trial_inputs, sample.inputs))
        second = np.where(donors < 0, hosts, len(self.trial_rows) + donors)
        swapped = mixer.names.index(key)
        mixed = mixer.mixed(hosts, second, lambda at, own: (own != swapped) & (at >= 0))
        return self.model.run(mixed, n_jobs=self.n_jobs)


def _watched(model: FittedModel) -> list[_Watched]:
    """The columns that the model reads, or none if they are too many."""
    if len(model.schema.features) > MAX_COLUMNS:
        return []
    single = _NUMERIC_KINDS + _CATEGORICAL_KINDS
    return [
        _Watched(key, reader, place.start if reader.kind in single else None)
        for key, reader, place in model.schema.inputs
    ]


def _difference(
    marginals: list[Marginal], period: list[ColumnSample]
) -> tuple[float, float | None]:
    """The effect of a column whose values are decisions already, and perhaps expected costs."""
    decisions, *costs = marginals
    gaps = decisions.shares(period[0]) - decisions.shares(decisions.reference)
    added = float(period[1].values.mean() - costs[0].reference.values.mean()) if costs else None
    return float(gaps.clip(0).sum()), added


def _expected_cost(made: Decisions) -> Floats | None:
    """What the model expects each of its decisions to cost."""
    if made.expected_cost is None:
        return None
    expected: Floats = made.expected_cost[np.arange(len(made.actions)), made.actions]
    return expected
