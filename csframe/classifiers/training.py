"""The door: the user's rows, labels and costs become a `Problem`, once."""

import re
import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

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
from csframe.models.inputs import Inputs, Source, as_table
from csframe.protocols import Data
from csframe.protocols.methods import Problem
from csframe.utils import counts, folds
from csframe.utils.copies import copy_groups, fingerprints
from csframe.utils.errors import InputError, listing
from csframe.utils.weights import standardised, weighted_rows

_SAMPLE = 64
_MOST_FINGERPRINTS = 20_000
_WIDEST_REGRET_RATIO = 1e24  # of the largest regret to a typical one, for float32 to hold both


@dataclass(frozen=True)
class TrainingSet:
    """`origins` gives, for each row of the `problem`, the position of the user's that it is.

    Rows of weight 0 are left out before anything is learned, even the columns' kinds, and the rows
    of a frequency table are repeated. `given_y` has the classes of all the user's rows.

    The `problem` holds the rows' costs in half the memory, so `priced` has its own only where it
    has matrices too.
    """

    priced: RowCosts
    schema: Schema
    source: Source | None
    inputs: Inputs
    outcomes: dict[str, Floats]
    problem: Problem
    origins: Ints
    given_y: Ints

    @classmethod
    def of(
        cls, X: Any, priced: RowCosts, *, raw: bool, seed: int, spread: bool, **reading: Any
    ) -> "TrainingSet":
        """With `raw` the backend reads X itself. `reading` is for the schema.

        With `spread`, the rows of a frequency table are repeated, for folds to share out.
        """
        table, costs = as_table(X) if raw else Table(X), priced.table
        same_length(X=table.n_rows, y=len(priced.y))
        withheld = costs.outcomes if costs else []
        given_y, origins = priced.y, weighted_rows(priced.y, priced.weights)
        some = len(origins) < len(given_y)
        if some:
            table, priced = (
                Table(table.take(origins)),
                priced.take(origins, priced.weights[origins]),
            )
        try:
            with warnings.catch_warnings(action="ignore") if raw else warnings.catch_warnings():
                schema = Schema.fit(table, withheld, seed=seed, **reading)
                features = schema.transform(table)
        except InputError as error:
            if some and table.origin is None and re.search(r"\brow \d", str(error)):
                raise InputError(f"{error} (rows of weight 0 are not counted)") from None
            raise
        if len(priced.classes) < 2:
            raise InputError(
                f"y has only 1 class, {listing(priced.classes.tolist())}; add rows of another, or"
                " name the others in a labelled cost matrix"
            )
        source = Source.of(X, withheld) if raw else None
        amounts = costs.amounts(table, gaps=True) if costs else np.empty((len(table), 0))
        native = None if source is None else source.rows(X)
        inputs = Inputs(features, amounts, native[origins] if native and some else native)
        outcomes = {name: read.numbers(table, name) for name in withheld}

        data, weights = schema.data(features), priced.weights
        repeats = counts.repeats(data.X, _categories(data), priced.y, weights) if spread else None
        priced = replace(priced, weights=standardised(weights))
        if repeats is not None:
            rows = np.repeat(np.arange(len(repeats)), repeats)
            inputs, outcomes = inputs[rows], {k: v[rows] for k, v in outcomes.items()}
            priced, origins = priced.take(rows, (priced.weights / repeats)[rows]), origins[rows]
        data = Data(inputs.source) if raw else schema.data(inputs.features)
        problem = problem_of(data, priced, seed)
        if priced.matrices is None:
            priced = replace(priced, costs=np.empty((0, problem.n_actions)))
        return cls(priced, schema, source, inputs, outcomes, problem, origins, given_y)

    def splits(self, cv: Any, X: Any, groups: Any) -> tuple[list[folds.Fold], Ints | None]:
        """The folds, and a number for each row's group. By default, that is its copies."""
        y, n_given = self.priced.y, len(self.given_y)
        if groups is not None and len(groups) != n_given:
            raise InputError(f"groups has {len(groups):,} entries, and there are {n_given:,} rows")
        ours = isinstance(cv, Integral) and groups is None
        copies = copies_in(self.schema.data(self.inputs.features)) if ours else None
        own = None if groups is None else np.asarray(groups)[self.origins]
        if folds.splits_any_rows(cv):
            splits = folds.from_cv(cv, self.inputs.features, y, own, self.problem.seed, copies)
        else:
            splits = folds.from_cv(cv, X, self.given_y, groups, self.problem.seed)
            splits = folds.among(splits, self.origins, n_given)
        return splits, copies if own is None else np.unique(own, return_inverse=True)[1]

    def summary(self) -> Training:
        priced, features = self.priced, self.inputs.features
        rng = np.random.default_rng(self.problem.seed)
        drawn = rng.choice(len(priced.y), _SAMPLE, p=priced.weights / priced.weights.sum())
        sample = self.inputs[drawn]
        lowest = np.sort(fingerprints(features))[:_MOST_FINGERPRINTS].copy()
        shares = shares_of(priced.y, priced.weights, len(priced.classes))
        return Training(1 + int(np.count_nonzero(np.diff(self.origins))), shares, sample, lowest)


def price(X: Any, y: Any, cost_matrix: Any, costs: Any, actions: Any, weights: Any) -> RowCosts:
    """`fit`'s arguments, as the cost of each action on each row."""
    table, labels = as_table(X), as_labels(y)
    same_length(X=table.n_rows, y=len(labels))
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    return RowCosts.of(
        labels, cost_matrix=matrix, costs=costs, X=table, actions=actions, sample_weight=weights
    )


def copies_in(data: Data, counts: Floats | None = None) -> Ints | None:
    """For each row, the position of the first of its copies; None if there are none."""
    return copy_groups(data.X, _categories(data), counts)


def _categories(data: Data) -> list[int]:
    return [*data.categorical, *(span.start for span in data.spans_of("codes"))]


def _regrets(costs: Floats) -> Floats:
    """The regrets, with any so large that it can only mean "never" lowered to fit in float32."""
    excess = regrets(costs)
    positive = excess > 0
    if excess.max() / _WIDEST_REGRET_RATIO > excess.min(where=positive, initial=np.inf):
        least = excess.min(axis=1, where=positive, initial=np.inf)
        typical = np.quantile(least[np.isfinite(least)], 0.5, method="lower")
        np.minimum(excess, float(typical) * _WIDEST_REGRET_RATIO, out=excess)
    return excess


def problem_of(data: Data, priced: RowCosts, seed: int) -> Problem:
    excess = _regrets(priced.costs)
    unit = float(excess.max()) or 1.0
    excess /= unit
    plain = priced.table is not None and not priced.table.terms
    return Problem(
        data=data,
        y=priced.y,
        n_classes=len(priced.classes),
        regrets=excess.astype(np.float32),
        unit=unit,
        floor=priced.costs.min(axis=1),
        weights=priced.weights,
        matrices=priced.table.constant[None] if priced.table and plain else priced.matrices,
        by_class=priced.actions is priced.classes,
        seed=seed,
    )
