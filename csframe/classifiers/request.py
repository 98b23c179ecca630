"""One call of `fit`, validated. Guarantees and cascades fit several variations of it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from csframe.classifiers import fitting
from csframe.classifiers.arguments import FoldsLike
from csframe.classifiers.partitions import Partitions
from csframe.classifiers.search.space import default_backends
from csframe.classifiers.training import TrainingSet
from csframe.core.jit import Bools, Floats, Ints
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.data.table import Table
from csframe.methods.backends.guard import GuardedBackend
from csframe.models.fitted import FittedModel
from csframe.models.inputs import as_table, is_texts
from csframe.utils.aliases import LabelsLike, TableLike
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class Fit:
    """A fitted model, and its out-of-fold `probabilities` on some of the user's `rows`.

    `background` has the positions of the rows that the model keeps for `explain`.
    """

    model: FittedModel
    rows: Ints
    probabilities: Floats
    background: Ints

    def out_of_fold(self, rows: Ints, in_sample: Floats) -> Floats:
        """The probabilities of the sorted `rows`, taken from `in_sample` where no fold has them."""
        _, wanted, held = np.intersect1d(rows, self.rows, return_indices=True)
        probabilities = np.array(in_sample, float)
        probabilities[wanted] = self.probabilities[held]
        return probabilities


@dataclass(frozen=True)
class FitRequest:
    """The rows and the settings of a fit. A row of weight 0 is not seen by it.

    `backend` is the one that the user named, if any. `default_folds` gives the folds for a number
    of rows, if `cv` is None. `withheld` columns are kept from the model. If X is only a sample of a
    Dask frame, `sampled_from` has that frame and the sample's origins in it.
    """

    X: TableLike
    row_costs: RowCosts
    matrix: CostMatrix | None
    groups: LabelsLike
    seed: int
    plan: fitting.Plan
    backend: GuardedBackend | None
    cv: FoldsLike
    default_folds: Callable[[int], int]
    schema_settings: Mapping[str, Any] = field(default_factory=dict)
    monotone: object = None
    withheld: Sequence[Hashable] = ()
    sampled_from: tuple[Partitions, Any] | None = None

    @cached_property
    def table(self) -> Table:
        return as_table(self.X)

    def take(self, rows: Ints) -> TableLike:
        """Some rows of X, in the form that the user gave."""
        if is_texts(self.X):
            return np.array(list(self.X), object)[rows].tolist()
        return self.table.take(rows)

    def among(self, kept: Bools) -> "FitRequest":
        """The same, with only these rows."""
        weights = np.where(kept, self.row_costs.weights, 0.0)
        return replace(self, row_costs=replace(self.row_costs, weights=weights))

    def training_set(self) -> TrainingSet:
        """Encode the rows."""
        raw = self.backend is not None and self.backend.reads_source(self.X)
        if raw and self.sampled_from:
            raise InputError("a backend that reads X itself needs it in memory; collect the frame")
        plain_folds = self.groups is None and isinstance(self.cv, Integral | None)
        return TrainingSet.of(
            self.X,
            self.row_costs,
            raw=raw,
            seed=self.seed,
            spread=plain_folds and not self.sampled_from,
            withhold=self.withheld,
            **self.schema_settings,
        ).constrained(self.monotone)

    def fit(self, training: TrainingSet) -> Fit:
        """Select and fit a model on the `training_set`."""
        problem, plan = training.problem, self.plan
        suitable = default_backends(
            problem.data, problem.n_classes, sharded=bool(self.sampled_from)
        )
        backends = [self.backend] if self.backend else plan.strategy.backends(suitable)
        if self.sampled_from:
            partitions, origins = self.sampled_from
            plan = replace(plan, refit_on_all=partitions.refitter(training, origins))
        cv = self.default_folds(len(problem.y)) if self.cv is None else self.cv
        splits = training.splits(cv, self.X, self.groups)
        model, (rows, probabilities) = fitting.fit(training, plan, backends, *splits)
        return Fit(model, training.origins[rows], probabilities, training.origins[training.drawn()])
