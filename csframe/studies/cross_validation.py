"""The models that `compare` cross-validates, and how the costs reach each of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from csframe.classifiers.base import CostClassifier
from csframe.classifiers.building import CONSTRAINTS, build
from csframe.classifiers.cascade import Cascade
from csframe.classifiers.search.space import default_backends
from csframe.core.jit import Floats, Ints
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.data.rows import Rows
from csframe.data.table import Table
from csframe.methods.backends.guard import GuardedBackend
from csframe.models.inputs import as_table, is_texts
from csframe.models.sources import PricedSource
from csframe.protocols import Data
from csframe.studies.policy import Policy
from csframe.studies.prices import always_bought
from csframe.utils.aliases import CapacityLike, LabelsLike, TableLike
from csframe.utils.errors import InputError
from csframe.utils.folds import Fold

_MAX_CLASSES_FOR_PAIRWISE = 30  # beyond that, the pairwise methods take most of the time


@dataclass(frozen=True)
class ComparisonData:
    """The rows and costs that every fold is cut from.

    `matrix` is None if the costs were given row by row. `test_weights` are the rows' weights under
    the priors, by which they count when held out. `sources` are the columns that have a price.
    """

    X: TableLike
    rows: RowCosts
    matrix: CostMatrix | None
    sample_weight: Floats | None
    groups: LabelsLike | None
    test_weights: Floats
    sources: Sequence[PricedSource] = ()

    @property
    def named_actions(self) -> list[Any] | None:
        """Names for the columns of per-row costs, where those are not the classes."""
        return None if self.rows.actions is self.rows.classes else self.rows.actions.tolist()

    def take(self, rows: Ints) -> TableLike:
        """Some rows of X, in the user's own type."""
        return (
            Rows(self.X, len(self.X))[rows].native if is_texts(self.X) else Table(self.X).take(rows)
        )

    def row_costs(self, rows: Ints) -> Floats:
        """The costs of some rows: a matrix for each, unless they depend on the outcome."""
        table, matrices = self.rows.table, self.rows.matrices
        if table is not None and not table.outcomes:
            return table.matrices(table.amounts(Table(self.take(rows))))
        return self.rows.costs[rows] if matrices is None else matrices[rows]

    def without_outcomes(self, rows: Ints) -> TableLike:
        """Some rows with zeros for the outcomes, which another model would take for features."""
        X = self.take(rows)
        zeros = dict.fromkeys(self.matrix.outcomes if self.matrix else (), 0.0)
        if not zeros:
            return X
        if isinstance(X, list):
            return [{**record, **zeros} for record in X]
        return nw.from_native(X).with_columns(**{k: nw.lit(0.0) for k in zeros}).to_native()


def usual_methods(
    rows: RowCosts,
    data: Data | None,
    capacity: CapacityLike,
    settings: dict[str, Any],
) -> dict[str, BaseEstimator | str]:
    """`ovo`, the main methods and `auto`, less any that do not suit the problem."""
    learner = GuardedBackend.of(settings.get("backend"))
    free = not settings.keys() & CONSTRAINTS  # which only bayes and auto take
    voting = free and learner.serves("binary") and not capacity
    paired = voting and max(len(rows.classes), len(rows.actions)) <= _MAX_CLASSES_FOR_PAIRWISE
    wanted = {
        "ovo": paired,
        "csovo": paired,
        "csova": voting and len(rows.actions) > 2,  # with two actions, both equal csovo
        "filter-tree": voting and len(rows.actions) > 2,
        "regression": free and learner.serves("regression"),
        "bayes": learner.serves("multiclass", len(rows.classes))
        and (rows.table is not None or rows.matrices is not None),
    }
    named = settings.get("backend") is not None or settings.get("backend_params")
    if data is not None and data.has_text and not named:
        settings = settings | {"backend": default_backends(data, len(rows.classes))[0]}
    usual = {name: build(name, **settings) for name, suits in wanted.items() if suits}
    return usual | {"auto": "auto"}


def models_to_compare(
    methods: Sequence[str] | Mapping[str, Any], given: dict[str, Any], settings: dict[str, Any]
) -> dict[str, Any]:
    """Each unfitted model by name, with those of the `given` arguments that it has left unset."""
    if not isinstance(methods, Mapping):
        methods = {name: name for name in ([methods] if isinstance(methods, str) else methods)}
    if not methods:
        raise InputError("there are no methods to compare")
    if "active-csl" in methods.values():
        raise InputError("active-csl buys labels; judge it with simulate")
    models = {}
    for name, method in methods.items():
        model = build(method, **settings) if isinstance(method, str) else clone(method)
        models[name] = model
        _set_unset(model, given)
        for inner in model.get_params().values():
            if isinstance(inner, CostClassifier):  # as in a Pipeline, whose steps change X
                _set_unset(inner, given | {"columns": None})
    return models


def _set_unset(model: BaseEstimator, given: dict[str, Any]) -> None:
    """Set each of the `given` arguments that the model takes and has left as None."""
    if not isinstance(model, Cascade):
        given = given | {"capacity": given["action_capacity"]}
    unset = {key for key, value in model.get_params(deep=False).items() if value is None}
    if isinstance(model, CostClassifier):
        unset.add("encoder")
    model.set_params(**{key: given[key] for key in unset if given.get(key) is not None})


def held_out_decisions(
    template: BaseEstimator, data: ComparisonData, fold: Fold, cores: int
) -> tuple[NDArray[Any], Floats]:
    """Fit a copy of the model on a fold's training rows, and decide its test rows.

    It returns the decisions, and what each row spent on the answers of sources.
    """
    model = clone(template)
    decisions, spent = _fit_and_decide(model, data, fold, cores)
    if not data.sources:
        return decisions, np.zeros(len(decisions)) + spent
    return decisions, always_bought(model, data.sources, as_table(data.take(fold[1]))) + spent


def _fit_and_decide(
    model: BaseEstimator, data: ComparisonData, fold: Fold, cores: int
) -> tuple[NDArray[Any], Floats | float]:
    train, test = fold
    y, per_row = data.rows.classes[data.rows.y[train]], data.matrix is None
    if "cost_matrix" in model.get_params(deep=False):
        X, X_test = map(data.take, fold)
    else:
        X, X_test = map(data.without_outcomes, fold)
        while isinstance(model, Pipeline):
            if len(model) > 1:
                head = model[:-1]
                X, X_test = head.fit_transform(X, y), head.transform(X_test)
            model = model[-1]
        # Steps may scale a cost column or drop it, so such costs go row by row.
        per_row = data.matrix is None or bool(data.matrix.columns)

    extras = {"sample_weight": data.sample_weight, "groups": data.groups}
    extras = {key: own[train] for key, own in extras.items() if own is not None}
    if per_row:
        extras["costs"] = data.row_costs(train)
        _switch_to_row_costs(model, data)
    if isinstance(model, CostClassifier):
        model.set_params(n_jobs=cores).fit(X, y, **_accepted_by(model, extras))
        costs = data.row_costs(test) if per_row else None
        if model.capacity:
            return _within_capacity(model, X_test, costs, data.test_weights[test])
        return model._decide_and_spend(X_test, costs)
    return np.ravel(model.fit(X, y, **_accepted_by(model, extras)).predict(X_test)), 0.0


def _within_capacity(
    model: CostClassifier, X: TableLike, costs: Floats | None, weights: Floats
) -> tuple[NDArray[Any], Floats | float]:
    """The decisions on a fold's test rows, fitted into the capacity if they would exceed it."""
    fitted = model._fitted_model
    by_matrices = costs is not None and fitted.has_probabilities and fitted.typical is None
    policy = Policy(fitted, costs if by_matrices else None, None, fitted.limits(), by_matrices)
    weights = weights if weights.any() else np.ones(len(weights))
    made = policy.run_within_capacity(X, weights, model.n_jobs).made
    return fitted.actions[made.actions], 0.0 if made.spent is None else made.spent


def _switch_to_row_costs(model: BaseEstimator, data: ComparisonData) -> None:
    """Take the cost matrix from a classifier that will be given per-row costs."""
    if isinstance(model, CostClassifier):
        model.set_params(cost_matrix=None, actions=data.named_actions)
    elif any(isinstance(inner, CostClassifier) for inner in model.get_params().values()):
        raise InputError(
            f"costs that differ from row to row cannot reach a classifier inside a"
            f" {type(model).__name__}; compare it by itself, or at the end of a Pipeline"
        )


def _accepted_by(model: BaseEstimator, extras: dict[str, Any]) -> dict[str, Any]:
    """Those of `extras` that the model's `fit` takes."""
    return {name: value for name, value in extras.items() if has_fit_parameter(model, name)}
