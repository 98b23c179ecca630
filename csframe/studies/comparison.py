"""`compare`: methods on the same folds."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.validation import has_fit_parameter

from csframe import metrics
from csframe.checks.errors import InputError, unknown
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.inputs.labels import as_labels, encode
from csframe.inputs.rows import row_weights, same_length
from csframe.inputs.table import Table
from csframe.methods.base import CostClassifier
from csframe.parallel.workers import Workers
from csframe.registry import registry
from csframe.sampling import folds
from csframe.sampling.seeds import seed_from
from csframe.studies.evaluation import Evaluation
from csframe.studies.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Result):
    """The methods, cheapest first. `best` names that one.

    A row has `method`, `mean_cost` with its interval `low` to `high`, `savings`, the paired
    `difference` from the best with `difference_low` and `difference_high`, a `verdict` ("best",
    "tied" or "worse"), and the `seconds` that all its folds took.
    """

    def __init__(self, rows: list[dict[str, Any]], evaluations: dict[str, Evaluation]) -> None:
        self.rows = rows
        self.best: str = rows[0]["method"]
        self._evaluations = evaluations

    def plot(self) -> "Figure":
        """Each method's mean cost and interval."""
        from csframe.studies import plots

        return plots.costs(self.rows)

    def plot_confusion(self, method: str | None = None) -> "Figure":
        """Where the cost of a method, by default the best, falls in the confusion matrix."""
        from csframe.studies import plots

        if method is not None and method not in self._evaluations:
            raise InputError(unknown("method", method, self._evaluations, "Compared"))
        return plots.confusion(self._evaluations[method or self.best])

    def _content(self) -> dict[str, Any]:
        detail = self._evaluations[self.best].content()
        return {"best": self.best, "methods": self.rows, "best_in_detail": detail}


@dataclass(frozen=True)
class _Rows:
    """The user's inputs, which each task cuts to its own fold."""

    X: Any
    y: Any
    extras: dict[str, Any]


def compare(
    X: Any,
    y: Any,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    sample_weight: Any = None,
    cv: Any = 5,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
    **settings: Any,
) -> Comparison:
    """Cross-validate methods on the same folds, and judge each against the cheapest.

    `methods` lists names for `build`, which gets `settings` too (such as `backend`), or maps names
    of your choice to classifiers. By default it is cost-blind `ovo`, the main methods and `auto`.
    `cv` and `groups` are as in scikit-learn.
    """
    table, labels = Table(X), as_labels(y)
    same_length(X=table.n_rows, y=len(labels))
    matrix = forms.as_matrix(cost_matrix, costs)
    classes = forms.settle_classes(labels, matrix, costs)
    codes = encode(labels, classes)
    if costs is None:  # labelled, so that a fold that lacks a class keeps it
        CostTable.of(matrix, classes).row_costs(table, codes)
        matrix = CostMatrix(1 - np.eye(len(classes)) if matrix is None else matrix, classes)
    weights = row_weights(sample_weight, len(codes))
    extras = {
        "costs": None if costs is None else forms.per_row(costs, classes, len(codes)),
        "sample_weight": None if sample_weight is None else weights,
        "groups": None if groups is None else np.asarray(groups),
    }
    seed = seed_from(random_state)
    splits = folds.from_cv(cv, X, codes, groups, seed)
    if methods is None:
        methods = _usual_methods(len(classes), matrix, extras["costs"], settings.get("backend"))
    models = _models(methods, matrix, seed, cv, settings)

    workers = Workers(_Rows(X, classes[codes], extras), n_jobs, verbose)
    results = iter(workers.map(_run, list(product(models.values(), splits)), "Comparing"))
    held = np.concatenate([test for _, test in splits])
    scoring = _cut(extras, held, "costs", "sample_weight")
    scoring |= {"cost_matrix": matrix, "X": table.take(held), "labels": classes}
    predicted, seconds, evaluations = {}, {}, {}
    for name in models:
        parts, times = zip(*(next(results) for _ in splits), strict=True)
        predicted[name], seconds[name] = np.concatenate(parts), sum(times)
        evaluations[name] = Evaluation.of(labels[held], predicted[name], **scoring)

    ranking = sorted(models, key=lambda name: evaluations[name].cost.estimate)
    rows = []
    for name in ranking:
        cost = evaluations[name].cost
        gap = metrics.cost_difference(
            labels[held], predicted[name], predicted[ranking[0]], **scoring
        )
        rows.append(
            {
                "method": name,
                "mean_cost": cost.estimate,
                "low": cost.low,
                "high": cost.high,
                "savings": evaluations[name].savings,
                "difference": gap.estimate,
                "difference_low": gap.low,
                "difference_high": gap.high,
                "verdict": "best" if name == ranking[0] else "worse" if gap.low > 0 else "tied",
                "seconds": seconds[name],
            }
        )
    return Comparison(rows, evaluations)


def _usual_methods(
    n_classes: int, matrix: CostMatrix | None, costs: Any, backend: Any
) -> list[str]:
    from csframe.backends.guard import GuardedBackend

    learner = GuardedBackend.of(backend)
    wanted = {
        "ovo": learner.serves("binary"),
        "csovo": learner.serves("binary"),
        "csova": learner.serves("binary") and n_classes > 2,  # with two, both are csovo
        "filter-tree": learner.serves("binary") and n_classes > 2,
        "regression": learner.serves("regression"),
        "bayes": learner.serves("multiclass", n_classes)
        and (np.ndim(costs) == 3 if matrix is None else not matrix.outcomes),
        "auto": True,
    }
    return [name for name, fits in wanted.items() if fits]


def _models(
    methods: Any, matrix: Any, seed: int, cv: Any, settings: dict[str, Any]
) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        methods = {name: name for name in ([methods] if isinstance(methods, str) else methods)}
    if not methods:
        raise InputError("there are no methods to compare")
    if "active-csl" in methods.values():
        raise InputError("active-csl buys labels; judge it with simulate")
    models = {}
    for name, method in methods.items():
        model = registry.build(method, **settings) if isinstance(method, str) else clone(method)
        # Rows in time order must stay so inside auto too.
        given = {
            "cost_matrix": matrix,
            "random_state": seed,
            "cv": cv if isinstance(cv, TimeSeriesSplit) else None,
        }
        unset = {key for key, value in model.get_params(deep=False).items() if value is None}
        models[name] = model.set_params(**{key: given[key] for key in given.keys() & unset})
    return models


def _cut(extras: dict[str, Any], rows: Any, *names: str) -> dict[str, Any]:
    return {name: extras[name][rows] for name in names if extras[name] is not None}


def _run(workers: Workers[_Rows], trial: tuple[Any, folds.Fold]) -> tuple[Any, float]:
    shared, (template, (train, test)) = workers.shared, trial
    model, table, started = clone(template), Table(shared.X), time.perf_counter()
    taken = (name for name in shared.extras if has_fit_parameter(model, name))
    ours = isinstance(model, CostClassifier)
    if ours:
        model.set_params(n_jobs=workers.cores)
    model.fit(table.take(train), shared.y[train], **_cut(shared.extras, train, *taken))
    rows, costs = table.take(test), _cut(shared.extras, test, "costs").get("costs")
    predicted = model._predict_given(rows, costs) if ours else model.predict(rows)
    return np.ravel(predicted), time.perf_counter() - started
