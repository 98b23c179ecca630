"""Input validation for `fit`: the user's rows, labels and costs become a `Problem`, once."""

import re
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from csframe.classifiers.arguments import FoldsLike
from csframe.classifiers.monotone import monotone_signs
from csframe.core.jit import Floats, Ints
from csframe.core.transform import regrets
from csframe.costs import forms
from csframe.costs.rows import RowCosts
from csframe.data.columns import read
from csframe.data.columns.schema import Schema
from csframe.data.labels import as_labels
from csframe.data.rows import same_length
from csframe.data.table import Table
from csframe.decisions.priors import shares_of
from csframe.models.fitted import Training
from csframe.models.inputs import InputForm, Inputs, as_table, plain_cells
from csframe.protocols import Data
from csframe.protocols.methods import Problem
from csframe.utils import counts, folds
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.copies import copy_groups, fingerprints
from csframe.utils.errors import InputError, listing
from csframe.utils.weights import standardised, weighted_rows

_BACKGROUND_ROWS = 64  # that a model keeps for `explain`
_MAX_FINGERPRINTS = 20_000
_MAX_REGRET_RATIO = 1e24  # of the largest regret to a typical one, for float32 to hold both


@dataclass(frozen=True)
class TrainingSet:
    """The validated training rows: the `problem` that methods learn from, and how it was encoded.

    Rows of weight 0 are left out before anything is learned, even the columns' kinds, and the rows
    of a frequency table are repeated. So `origins` gives each problem row's position among the
    user's rows, and `given_y` has the classes of all the user's rows.

    The `problem` holds the rows' costs as float32. To save memory, `row_costs` keeps its own copy
    only if it has a matrix for each row.
    """

    row_costs: RowCosts
    schema: Schema
    source: InputForm | None
    inputs: Inputs
    outcomes: dict[str, Floats]
    problem: Problem
    origins: Ints
    given_y: Ints

    @classmethod
    def of(
        cls,
        X: TableLike,
        row_costs: RowCosts,
        *,
        raw: bool,
        seed: int,
        spread: bool,
        withhold: Sequence[Hashable] = (),
        **schema_settings: Any,
    ) -> "TrainingSet":
        """Learn the schema of X and encode it. `schema_settings` are for `Schema.fit`.

        With `raw`, the backend reads X itself. With `spread`, the rows of a frequency table are
        repeated, so that every fold gets some of each. The model sees neither the costs' outcome
        columns nor those in `withhold`.
        """
        table, costs = as_table(X) if raw else Table(X), row_costs.table
        same_length(X=table.n_rows, y=len(row_costs.y))
        unknown = costs.outcomes if costs else []
        withheld = [*unknown, *withhold]
        given_y, origins = row_costs.y, weighted_rows(row_costs.y, row_costs.weights)
        some = len(origins) < len(given_y)
        if some:
            table, row_costs = (
                Table(table.take(origins)),
                row_costs.take(origins, row_costs.weights[origins]),
            )
        try:
            with warnings.catch_warnings(action="ignore") if raw else warnings.catch_warnings():
                schema = Schema.fit(table, withheld, seed=seed, **schema_settings)
                features = schema.transform(table)
        except InputError as error:
            if some and table.origin is None and re.search(r"\brow \d", str(error)):
                raise InputError(f"{error} (rows of weight 0 are not counted)") from None
            raise
        if len(row_costs.classes) < 2:
            raise InputError(
                f"y has only 1 class, {listing(row_costs.classes.tolist())}; add rows of another,"
                " or name the others in a labelled cost matrix"
            )
        source = InputForm.of(X, withheld) if raw else None
        amounts = costs.amounts(table, gaps=True) if costs else np.empty((len(table), 0))
        native = None if source is None else source.rows(X)
        inputs = Inputs(features, amounts, native[origins] if native and some else native)
        outcomes = {name: read.numbers(table, name) for name in unknown}

        data, weights = schema.data(features), row_costs.weights
        repeats = (
            counts.repeats(data.X, _categories(data), row_costs.y, weights) if spread else None
        )
        row_costs = replace(row_costs, weights=standardised(weights))
        if repeats is not None:
            rows = np.repeat(np.arange(len(repeats)), repeats)
            inputs, outcomes = inputs[rows], {k: v[rows] for k, v in outcomes.items()}
            row_costs, origins = (
                row_costs.take(rows, (row_costs.weights / repeats)[rows]),
                origins[rows],
            )
        data = Data(inputs.source) if raw else schema.data(inputs.features)
        problem = problem_of(data, row_costs, seed)
        if row_costs.matrices is None:
            row_costs = replace(row_costs, costs=np.empty((0, problem.n_actions)))
        return cls(row_costs, schema, source, inputs, outcomes, problem, origins, given_y)

    def splits(
        self, cv: FoldsLike, X: TableLike, groups: LabelsLike
    ) -> tuple[list[folds.Fold], Ints | None]:
        """The folds, and each row's group. Without `groups`, duplicate rows make a group."""
        y, n_given = self.row_costs.y, len(self.given_y)
        if groups is not None and len(groups) != n_given:
            raise InputError(f"groups has {len(groups):,} entries, and there are {n_given:,} rows")
        own_folds = isinstance(cv, Integral) and groups is None
        copies = copies_in(self.schema.data(self.inputs.features)) if own_folds else None
        own = None if groups is None else np.asarray(groups)[self.origins]
        if folds.splits_any_rows(cv):
            splits = folds.from_cv(cv, self.inputs.features, y, own, self.problem.seed, copies)
        else:
            splits = folds.from_cv(cv, X, self.given_y, groups, self.problem.seed)
            splits = folds.among(splits, self.origins, n_given)
        return splits, copies if own is None else np.unique(own, return_inverse=True)[1]

    def constrained(self, monotone: object) -> "TrainingSet":
        """The same rows under the user's `monotone` constraints."""
        signs = monotone_signs(monotone, self.schema, self.row_costs.classes)
        return replace(self, problem=replace(self.problem, monotone=signs))

    def drawn(self) -> Ints:
        """The random rows that the fitted model keeps, as the background of `explain`."""
        weights, rng = self.row_costs.weights, np.random.default_rng(self.problem.seed)
        return rng.choice(len(weights), _BACKGROUND_ROWS, p=weights / weights.sum())

    def summary(self) -> Training:
        """What the fitted model keeps of these rows."""
        row_costs, features = self.row_costs, self.inputs.features
        sample = self.inputs[self.drawn()]
        lowest = np.sort(fingerprints(features))[:_MAX_FINGERPRINTS].copy()
        shares = shares_of(row_costs.y, row_costs.weights, len(row_costs.classes))
        n_rows = 1 + int(np.count_nonzero(np.diff(self.origins)))
        cells = None if sample.source is None else plain_cells(sample.source)
        return Training(n_rows, shares, sample, lowest, cells)


def row_costs_of(
    X: TableLike,
    y: LabelsLike,
    cost_matrix: CostsLike,
    costs: CostsLike,
    actions: LabelsLike,
    weights: NumbersLike,
) -> RowCosts:
    """Validate the arguments of `fit`, and give the cost of each action on each row."""
    table, labels = as_table(X), as_labels(y)
    same_length(X=table.n_rows, y=len(labels))
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    return RowCosts.of(
        labels, cost_matrix=matrix, costs=costs, X=table, actions=actions, sample_weight=weights
    )


price = row_costs_of


def copies_in(data: Data, counts: Floats | None = None) -> Ints | None:
    """For each row, the position of the first of its copies; None if there are none."""
    return copy_groups(data.X, _categories(data), counts)


def _categories(data: Data) -> list[int]:
    return [*data.categorical, *(span.start for span in data.spans_of("codes"))]


def _regrets(costs: Floats) -> Floats:
    """The regrets, with any so large that it can only mean "never" lowered to fit in float32."""
    excess = regrets(costs)
    positive = excess > 0
    if excess.max() / _MAX_REGRET_RATIO > excess.min(where=positive, initial=np.inf):
        least = excess.min(axis=1, where=positive, initial=np.inf)
        typical = np.quantile(least[np.isfinite(least)], 0.5, method="lower")
        np.minimum(excess, float(typical) * _MAX_REGRET_RATIO, out=excess)
    return excess


def problem_of(data: Data, row_costs: RowCosts, seed: int) -> Problem:
    """The problem of those features and costs, with the regrets scaled to at most 1."""
    excess = _regrets(row_costs.costs)
    unit = float(excess.max()) or 1.0
    excess /= unit
    plain = row_costs.table is not None and not row_costs.table.terms
    return Problem(
        data=data,
        y=row_costs.y,
        n_classes=len(row_costs.classes),
        regrets=excess.astype(np.float32),
        unit=unit,
        floor=row_costs.costs.min(axis=1),
        weights=row_costs.weights,
        matrices=row_costs.table.constant[None]
        if row_costs.table and plain
        else row_costs.matrices,
        by_class=row_costs.actions is row_costs.classes,
        seed=seed,
    )
