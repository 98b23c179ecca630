"""`compare`: methods on the same folds."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from csframe.classifiers.training import copies_in, price
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix, listed_order
from csframe.costs.order import warn_of_order
from csframe.costs.rows import RowCosts
from csframe.data.columns.schema import Schema
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import weights_under
from csframe.models.inputs import as_table
from csframe.protocols import Data
from csframe.studies.contenders import Contest, contenders, held_out_decisions, usual_methods
from csframe.studies.decided import DecidedRows, positions
from csframe.studies.reports import comparison as report
from csframe.studies.reports.page import Page
from csframe.studies.result import MisleadingResult, Result
from csframe.utils import folds
from csframe.utils.errors import InputError, unknown
from csframe.utils.seeds import seed_from
from csframe.utils.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(Result):
    """The methods, cheapest first. `best` names that one.

    A row has `method`, `mean_cost` with its interval `low` to `high`, `savings`, the paired
    `difference` from the best with `difference_low` and `difference_high`, a `verdict` ("best",
    "tied" or "worse"), and the `seconds` that all its folds took.
    """

    def __init__(
        self, decided: dict[str, DecidedRows], seconds: dict[str, float], *, grouped: bool = False
    ) -> None:
        ranking = sorted(decided, key=lambda name: decided[name].cost.estimate)
        self.best: str = ranking[0]
        self.decided = decided
        self.rows = [self._row(name) | {"seconds": seconds[name]} for name in ranking]
        self.warnings = [text for name in ranking for text in decided[name].overruns(name)]
        self.warnings += decided[self.best].few_groups() if grouped else []

    def plot(self) -> "Figure":
        """Each method's mean cost and interval."""
        from csframe.studies.reports import plots

        return plots.costs(
            [row["method"] for row in self.rows],
            np.array([(row["mean_cost"], row["low"], row["high"]) for row in self.rows]),
            [row["verdict"] != "worse" for row in self.rows],
        )

    def plot_confusion(self, method: str | None = None) -> "Figure":
        """Where the cost of a method, by default the best, falls in the confusion matrix."""
        from csframe.studies.reports import plots

        if method is not None and method not in self.decided:
            raise InputError(unknown("method", method, self.decided, "Compared"))
        return plots.confusion(self.decided[method or self.best])

    def _row(self, name: str) -> dict[str, Any]:
        own, best = self.decided[name], self.decided[self.best]
        gap = own.interval(own.paid(own.decisions) - best.paid(best.decisions))
        return {
            "method": name,
            "mean_cost": own.cost.estimate,
            "low": own.cost.low,
            "high": own.cost.high,
            "savings": own.savings,
            "difference": gap.estimate,
            "difference_low": gap.low,
            "difference_high": gap.high,
            "verdict": "best" if own is best else "worse" if gap.low > 0 else "tied",
        }

    def _content(self) -> dict[str, Any]:
        detail = {"best_in_detail": self.decided[self.best].content(), "warnings": self.warnings}
        return {"best": self.best, "methods": self.rows} | detail

    def _page(self) -> Page:
        return report.page(self)


def compare(
    X: Any,
    y: Any,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    actions: Sequence[Any] | None = None,
    sample_weight: Any = None,
    priors: Mapping[Any, float] | None = None,
    capacity: Mapping[Any, float] | None = None,
    columns: Mapping[Any, Any] | None = None,
    encoder: str | None = None,
    encoder_params: Mapping[str, Any] | None = None,
    cv: Any = 5,
    groups: Any = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
    **settings: Any,
) -> Comparison:
    """Cross-validate methods on the same folds, and judge each against the cheapest.

    `methods` lists names for `build`, which gets `settings` too (such as `backend`), or maps names
    of your choice to classifiers or Pipelines. By default it is cost-blind `ovo`, the main methods
    and `auto`, less those that do not suit the problem. `cv` and `groups` are as in scikit-learn.

    Every model gets the costs, and those of the other arguments that it takes. Under `priors` the
    held-out rows are weighted to those shares, and the baseline keeps to `capacity` too.
    `time_limit` is for each fit of `auto`.
    """
    rows, seed = price(X, y, cost_matrix, costs, actions, sample_weight), seed_from(random_state)
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    if rows.table is not None:  # labelled, so that a fold that lacks a class keeps it
        matrix = CostMatrix(rows.table.constant if matrix is None else matrix, rows.classes)
    limits = None if capacity is None else Capacity.read(capacity, rows.actions, counts=False)
    warn_of_order(listed_order(cost_matrix), None, priors)
    weights = weights_under(priors, rows.y, rows.weights, rows.classes)
    data = _features(X, rows, columns)
    copies = None if data is None else copies_in(data)
    splits = folds.from_cv(cv, X, rows.y, groups, seed, copies)
    groups = None if groups is None else np.asarray(groups)
    contest = Contest(X, rows, matrix, None if sample_weight is None else rows.weights, groups)

    given = {
        "cost_matrix": matrix,
        "priors": priors,
        "capacity": capacity,
        "columns": columns,
        "encoder": encoder,
        "encoder_params": encoder_params,
        "time_limit": time_limit,
        "random_state": seed,
        "cv": cv if isinstance(cv, TimeSeriesSplit) else None,  # time order holds inside auto too
    }
    methods = usual_methods(rows, data, capacity, settings) if methods is None else methods
    models = contenders(methods, given, settings)
    trials = list(product(models.values(), splits))
    with _each_warning_once():
        results = iter(Workers(contest, n_jobs, verbose).map(_run, trials, "Comparing"))

    held = np.concatenate([test for _, test in splits])
    tested, n_rows = rows.take(held, weights[held]), len(np.unique(held))
    together = copies if groups is None else groups
    units = together[held] if together is not None else held if n_rows < len(held) else None
    decided: dict[str, DecidedRows] = {}
    seconds: dict[str, float] = {}
    for name in models:
        parts, times = zip(*(next(results) for _ in splits), strict=True)
        decisions, seconds[name] = positions(repr(name), np.concatenate(parts), rows), sum(times)
        decided[name] = DecidedRows(
            **vars(tested), decisions=decisions, n_rows=n_rows, capacity=limits, groups=units
        )
    result = Comparison(decided, seconds, grouped=groups is not None)
    for message in result.warnings:
        warnings.warn(message, MisleadingResult, stacklevel=2)
    return result


def _features(X: Any, rows: RowCosts, columns: Any) -> Data | None:
    """X as csframe reads it, to find text and copies; None if only the user's own models can."""
    table, outcomes = as_table(X), rows.table.outcomes if rows.table else []
    with suppress(InputError), warnings.catch_warnings(action="ignore"):  # each fit says it all
        schema = Schema.fit(table, outcomes, columns=columns)
        return schema.data(schema.transform(table))
    return None


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Every fold's fit has the same to say, and whether a model is of use is for the result."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", "on held-out rows the model is no cheaper")
        yield
    for category, message in dict.fromkeys((one.category, str(one.message)) for one in caught):
        warnings.warn(message, category, stacklevel=4)


def _run(workers: Workers[Contest], trial: tuple[Any, folds.Fold]) -> tuple[Any, float]:
    started = time.perf_counter()
    decisions = held_out_decisions(trial[0], workers.shared, trial[1], workers.cores)
    return decisions, time.perf_counter() - started
