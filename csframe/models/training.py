"""The door: the user's rows, labels and costs become a `Problem`, once."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from csframe.checks.errors import InputError, listing
from csframe.columns import read
from csframe.columns.schema import Schema
from csframe.core.jit import Floats, Ints
from csframe.core.transform import regrets
from csframe.costs import forms
from csframe.costs.priced import PricedRows
from csframe.decisions.priors import shares_of
from csframe.inputs.labels import as_labels
from csframe.inputs.rows import same_length
from csframe.inputs.table import Table
from csframe.models.fitted import Training
from csframe.models.inputs import Inputs, Source, as_table
from csframe.protocols import Data
from csframe.protocols.methods import Problem
from csframe.sampling import folds
from csframe.sampling.copies import copy_groups, fingerprints

_SAMPLE = 64
_MOST_FINGERPRINTS = 20_000
_MOST_COUNTED = 2_000  # rows, for their weights to be taken for counts
_MOST_REPEATS = 20_000


@dataclass(frozen=True)
class TrainingSet:
    """`origins` gives, for each row of the `problem`, the position of the user's that it is.

    The `problem` holds the rows' costs in half the memory, so `priced` has its own only where it
    has matrices too.
    """

    priced: PricedRows
    schema: Schema
    source: Source | None
    inputs: Inputs
    outcomes: dict[str, Floats]
    problem: Problem
    origins: Ints

    @classmethod
    def of(
        cls, X: Any, priced: PricedRows, *, raw: bool, seed: int, spread: bool, **reading: Any
    ) -> "TrainingSet":
        """With `raw` the backend reads X itself. `reading` is for the schema.

        With `spread`, a few rows whose weights are counts may be repeated, for folds to share out.
        """
        table, costs = as_table(X) if raw else Table(X), priced.table
        same_length(X=table.n_rows, y=len(priced.y))
        withheld = costs.outcomes if costs else []
        with warnings.catch_warnings(action="ignore") if raw else warnings.catch_warnings():
            schema = Schema.fit(table, withheld, seed=seed, **reading)
            features = schema.transform(table)
        if len(priced.classes) < 2:
            raise InputError(
                f"y has only 1 class, {listing(priced.classes.tolist())}; add rows of another, or"
                " name the others in a labelled cost matrix"
            )
        source = Source.of(X, withheld) if raw else None
        amounts = costs.amounts(table, gaps=True) if costs else np.empty((len(table), 0))
        inputs = Inputs(features, amounts, None if source is None else source.rows(X))
        outcomes = {name: read.numbers(table, name) for name in withheld}

        origins = np.arange(table.n_rows)
        if spread and (repeats := _repeats(schema.data(features), priced.weights)) is not None:
            origins = np.repeat(origins, repeats)
            inputs, outcomes = inputs[origins], {k: v[origins] for k, v in outcomes.items()}
            priced = priced.take(origins, priced.weights[origins] / repeats[origins])
        data = Data(inputs.source) if raw else schema.data(inputs.features)
        problem = problem_of(data, priced, seed)
        if priced.matrices is None:
            priced = replace(priced, costs=np.empty((0, problem.n_actions)))
        return cls(priced, schema, source, inputs, outcomes, problem, origins)

    def splits(self, cv: Any, X: Any, groups: Any) -> tuple[list[folds.Fold], Ints | None]:
        """The folds, and a number for each row's group. By default, that is its copies."""
        ours = isinstance(cv, Integral) and groups is None
        copies = copies_in(self.schema.data(self.inputs.features)) if ours else None
        splits = folds.from_cv(cv, X, self.priced.y, groups, self.problem.seed, copies)
        return splits, copies if groups is None else np.unique(groups, return_inverse=True)[1]

    def summary(self) -> Training:
        priced, features = self.priced, self.inputs.features
        rng = np.random.default_rng(self.problem.seed)
        drawn = rng.choice(len(priced.y), _SAMPLE, p=priced.weights / priced.weights.sum())
        sample = self.inputs[drawn]
        lowest = np.sort(fingerprints(features))[:_MOST_FINGERPRINTS].copy()
        shares = shares_of(priced.y, priced.weights, len(priced.classes))
        return Training(int(self.origins[-1]) + 1, shares, sample, lowest)


def price(X: Any, y: Any, cost_matrix: Any, costs: Any, actions: Any, weights: Any) -> PricedRows:
    """`fit`'s arguments, as the cost of each action on each row."""
    table, labels = as_table(X), as_labels(y)
    same_length(X=table.n_rows, y=len(labels))
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    return PricedRows.of(
        labels, cost_matrix=matrix, costs=costs, X=table, actions=actions, sample_weight=weights
    )


def copies_in(data: Data, counts: Floats | None = None) -> Ints | None:
    """For each row, the position of the first of its copies; None if there are none."""
    codes = [span.start for span in data.spans_of("codes")]
    return copy_groups(data.X, [*data.categorical, *codes], counts)


def _repeats(data: Data, weights: Floats) -> Ints | None:
    """How often to repeat each row, if the rows are a table of counts.

    Holding such a row out whole would hide all the cases of its kind.
    """
    if len(weights) > _MOST_COUNTED or weights.mean() < 2 or (weights % 1).any():
        return None
    repeats = np.ceil(weights * min(1.0, _MOST_REPEATS / weights.sum())).astype(np.int64)
    origins = np.repeat(np.arange(len(weights)), repeats)
    repeated = Data(data.X[origins], data.categorical, data.spans)
    return repeats if copies_in(repeated) is None else None


def problem_of(data: Data, priced: PricedRows, seed: int) -> Problem:
    excess = regrets(priced.costs)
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
