"""`compare`: cross-validate several methods on the same folds."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, TimeSeriesSplit

from csframe.classifiers.training import copies_in, row_costs_of
from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix, listed_order
from csframe.costs.order import warn_of_order
from csframe.costs.rows import RowCosts
from csframe.data.columns.schema import Schema
from csframe.data.rows import warn_if_reordered
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import by_class, weights_under
from csframe.models.inputs import as_table
from csframe.protocols import Data
from csframe.studies.cross_validation import (
    ComparisonData,
    held_out_decisions,
    models_to_compare,
    usual_methods,
)
from csframe.studies.decided import DecidedRows, group_numbers, positions
from csframe.studies.ordering import user_order
from csframe.studies.prices import sources_among, ways_to_ask, without_sources
from csframe.studies.reports.base import warn_of
from csframe.studies.reports.comparison import Comparison
from csframe.utils import folds
from csframe.utils.aliases import CapacityLike, CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError
from csframe.utils.seeds import seed_from
from csframe.utils.workers import Workers


def compare(
    X: TableLike,
    y: LabelsLike,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    actions: Sequence[Any] | None = None,
    sample_weight: NumbersLike | None = None,
    priors: Mapping[Any, float] | None = None,
    capacity: CapacityLike = None,
    columns: Mapping[Any, Any] | None = None,
    encoder: str | None = None,
    encoder_params: Mapping[str, Any] | None = None,
    cv: int | BaseCrossValidator | Iterable[folds.Fold] = 5,
    groups: LabelsLike | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Comparison:
    """Cross-validate methods on the same folds, and compare each with the cheapest.

    `methods` lists names for `build`, which gets `settings` too (such as `backend`), or maps names
    of your choice to classifiers or Pipelines. By default it is `ovo`, which ignores the costs, the
    main methods and `auto`, less those that do not suit the problem. `cv` and `groups` are as in
    scikit-learn.

    Every model gets the costs, and those of the other arguments that it takes. Under `priors` the
    held-out rows are weighted to those shares, and no fold's decisions, nor the constant baseline,
    exceed `capacity`. `time_limit` is for each fit of `auto`.

    With `sources`, as for `Cascade`, the default is the cascade beside never and always asking. A
    model that reads a source's columns as ordinary ones pays its price on every row.
    """
    warn_if_reordered(X, {"y": y, "costs": costs, "sample_weight": sample_weight, "groups": groups})
    rows = row_costs_of(X, y, cost_matrix, costs, actions, sample_weight)
    seed = seed_from(random_state)
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    order = user_order(y, matrix)
    if rows.table is not None:  # labeled, so that a fold that lacks a class keeps it
        matrix = CostMatrix(rows.table.constant if matrix is None else matrix, rows.classes)
    offered = settings.pop("sources", None)
    listed = methods.values() if isinstance(methods, Mapping) else ()
    sources = sources_among(listed, offered, as_table(X))
    on_actions = without_sources(capacity, sources)
    limits = None if on_actions is None else Capacity.read(on_actions, rows.actions, counts=False)
    warn_of_order(listed_order(cost_matrix), None, priors)
    weights = weights_under(priors, rows.y, rows.weights, rows.classes)
    data = _features(X, rows, columns)
    copies = None if data is None else copies_in(data)
    splits = folds.from_cv(cv, X, rows.y, groups, seed, copies)
    groups = None if groups is None else np.asarray(groups)
    fit_weights = None if sample_weight is None else rows.weights
    shared = ComparisonData(X, rows, matrix, fit_weights, groups, weights, sources)

    given = {
        "cost_matrix": matrix,
        "priors": priors,
        "capacity": capacity,
        "action_capacity": on_actions,
        "sources": offered,
        "columns": columns,
        "encoder": encoder,
        "encoder_params": encoder_params,
        "time_limit": time_limit,
        "random_state": seed,
        "cv": cv if isinstance(cv, TimeSeriesSplit) else None,  # time order holds inside auto too
    }
    if methods is None and sources:
        methods = ways_to_ask(sources, columns, settings)
    methods = usual_methods(rows, data, capacity, settings) if methods is None else methods
    models = models_to_compare(methods, given, settings)
    trials = list(product(models.values(), splits))
    with _each_warning_once():
        results = iter(Workers(shared, n_jobs, verbose).map(_run, trials, "Comparing"))

    held = np.concatenate([test for _, test in splits])
    tested, n_rows = rows.take(held, weights[held]), len(np.unique(held))
    together = copies if groups is None else groups
    units = together[held] if together is not None else held if n_rows < len(held) else None
    decided: dict[str, DecidedRows] = {}
    seconds: dict[str, float] = {}
    for name in models:
        parts, spent, times = zip(*(next(results) for _ in splits), strict=True)
        decisions, seconds[name] = positions(repr(name), np.concatenate(parts), rows), sum(times)
        decided[name] = DecidedRows(
            **vars(tested),
            decisions=decisions,
            n_rows=n_rows,
            capacity=limits,
            groups=group_numbers(units),
            purchases=np.concatenate(spent) if any(map(np.any, spent)) else None,
            order=order,
        )
    facts = {
        "split": _split_name(cv, splits, grouped=groups is not None),
        "methods": list(models),
        "settings": {name: _setting(value) for name, value in settings.items()},
        "priors": by_class(priors, rows.classes),
        "capacity": capacity and dict(capacity),
        "prices": {source.name: source.price for source in sources},
        "weights": None if sample_weight is None else "given for each row",
        "time_limit": time_limit,
        "seed": str(seed),
    }
    facts = {name: fact for name, fact in facts.items() if fact}
    result = Comparison(decided, seconds, facts, grouped=groups is not None)
    warn_of(result.warnings)
    return result


def _split_name(cv: object, splits: Sequence[folds.Fold], *, grouped: bool) -> str:
    """How the rows were split, for the report."""
    if all(train.max() < test.min() for train, test in splits):
        return f"{len(splits)} splits in time order, each on rows later than its training rows"
    source = "" if isinstance(cv, int | Iterable) else f" from {type(cv).__name__}"
    return f"{len(splits)} folds{source}{', with groups' if grouped else ''}"


def _setting(value: object) -> object:
    """A setting in a form that JSON can hold: an object, such as a backend, as its text."""
    if isinstance(value, Mapping):
        return {str(key): _setting(item) for key, item in value.items()}
    return value if isinstance(value, str | int | float | None) else str(value)


def _features(X: TableLike, rows: RowCosts, columns: Mapping[Any, Any] | None) -> Data | None:
    """X as csframe reads it, to find text and duplicate rows; None if csframe cannot read it."""
    table, outcomes = as_table(X), rows.table.outcomes if rows.table else []
    with suppress(InputError), warnings.catch_warnings(action="ignore"):  # each fit warns again
        schema = Schema.fit(table, outcomes, columns=columns)
        return schema.data(schema.transform(table))
    return None


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Give each warning once, though every fold's fit raises it.

    The warning that a model is no cheaper than a constant is dropped, since the result says that.
    """
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", "on held-out rows the model is no cheaper")
        yield
    for category, message in dict.fromkeys((one.category, str(one.message)) for one in caught):
        warnings.warn(message, category, stacklevel=4)


def _run(
    workers: Workers[ComparisonData], trial: tuple[BaseEstimator, folds.Fold]
) -> tuple[NDArray[Any], Floats, float]:
    """One model's decisions on one fold, their purchases, and the seconds that they took."""
    started = time.perf_counter()
    decisions, spent = held_out_decisions(trial[0], workers.shared, trial[1], workers.cores)
    return decisions, spent, time.perf_counter() - started
