"""`simulate`: replay labeling rules on rows whose labels are known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from csframe.active.learner import ActiveLearner
from csframe.checks.errors import InputError, amount, whole_number
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.inputs.labels import as_labels, encode
from csframe.inputs.rows import same_length
from csframe.inputs.table import Table
from csframe.parallel.workers import Workers
from csframe.registry import registry
from csframe.sampling import folds
from csframe.sampling.seeds import child_seed, seed_from
from csframe.studies.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RULES = ("value", "margin")
_POINTS = 121  # on a curve
_DEFAULT_LABELS = 120
_MOST_TEST_ROWS = 5_000
_WORTH_PROCESSES = 2_000  # queries in all; they hold the GIL too much for threads


class Simulation(Result):
    """The rules, best first. `best` names that one.

    A row has `rule`; `mean_loss`, a decision's test cost averaged along the curve; its `gain` over
    random with a 95% interval over the repeats, `gain_low` to `gain_high`; `final_loss`; the
    `best_spending` in hindsight with its `best_total`; and for a rule that stops by itself, the
    mean `stop_spending` and `stop_total`. A total is spending plus `horizon` times the loss.

    `curves[rule]` holds `labeling_cost`, `decision_loss` and `total`, each with a row for each
    repeat and a column for each level of `spending`.
    """

    def __init__(self, runs: dict[str, list["_Run"]], budget: float, horizon: float) -> None:
        self.horizon = horizon
        self.spending = np.linspace(0, budget, _POINTS)
        self.curves = {rule: _curves(own, self.spending, horizon) for rule, own in runs.items()}
        self.rows = sorted(map(self._row, runs, runs.values()), key=lambda row: row["mean_loss"])
        self.best: str = self.rows[0]["rule"]

    def plot(self) -> "Figure":
        """Decision loss, labeling cost and their total against spending."""
        from csframe.studies import plots

        return plots.spending(self.spending, self.curves, self.horizon)

    def _row(self, rule: str, runs: list["_Run"]) -> dict[str, Any]:
        loss, total = self.curves[rule]["decision_loss"], self.curves[rule]["total"].mean(axis=0)
        gains = (self.curves["random"]["decision_loss"] - loss).mean(axis=1)
        count = len(gains)
        half = stdtrit(count - 1, 0.975) * gains.std(ddof=1) / count**0.5 if count > 1 else math.nan
        stops = [(run.spent[run.stop], run.loss[run.stop]) for run in runs if run.stop is not None]
        spent, left = np.mean(stops, axis=0) if stops else (math.nan, math.nan)
        numbers = {
            "mean_loss": loss.mean(),
            "gain": gains.mean(),
            "gain_low": gains.mean() - half,
            "gain_high": gains.mean() + half,
            "final_loss": loss[:, -1].mean(),
            "best_spending": self.spending[total.argmin()],
            "best_total": total.min(),
            "stop_spending": spent,
            "stop_total": spent + self.horizon * left,
        }
        return {"rule": rule} | {key: float(value) for key, value in numbers.items()}

    def _content(self) -> dict[str, Any]:
        means = {
            rule: {name: curve.mean(axis=0) for name, curve in own.items()}
            for rule, own in self.curves.items()
        }
        about = {"best": self.best, "horizon": self.horizon, "rules": self.rows}
        return about | {"spending": self.spending, "curves": means}


@dataclass(frozen=True)
class _Run:
    """Spending and test loss after each query, and the step at which the rule would stop."""

    spent: Floats
    loss: Floats
    stop: int | None


@dataclass(frozen=True)
class _Stage:
    X: Any
    y: Ints
    classes: Any
    prices: Floats
    settings: dict[str, Any]
    horizon: float
    batch_size: int


def simulate(
    X: Any,
    y: Any,
    rules: Sequence[str] | None = None,
    *,
    cost_matrix: Any = None,
    budget: float | None = None,
    horizon: float | None = None,
    n_repeats: int = 10,
    test_size: float = 0.4,
    n_initial: int = 3,
    batch_size: int = 1,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
    **settings: Any,
) -> Simulation:
    """Hide the labels, let each rule buy them back, and score its model on held-out rows.

    Each repeat holds out `test_size` of the rows and starts with `n_initial` free labels of each
    class. `rules` defaults to `value` and `margin`, and `random` is always added. Each spends the
    whole `budget`, by default the mean price of 120 labels. `horizon` defaults to the number of
    rows. `settings` go to the learner, such as `labeling_cost` and `estimator`. Prices are the same
    for every rule: a model that looks at the probabilities gets them from a reference model, fitted
    on all the labels.
    """
    table, labels = Table(X), as_labels(y)
    same_length(X=table.n_rows, y=len(labels))
    matrix = forms.as_matrix(cost_matrix)
    classes = forms.settle_classes(labels, matrix)
    codes, seed = encode(labels, classes), seed_from(random_state)
    if not 0 < test_size < 1:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size!r}")
    rules = [rules] if isinstance(rules, str) else _RULES if rules is None else rules
    rules = list(dict.fromkeys([*rules, "random"]))
    for rule in rules:
        registry.installed().factory("rule", rule)

    CostTable.of(matrix, classes)
    settings["cost_matrix"] = CostMatrix(
        1 - np.eye(len(classes)) if matrix is None else matrix, classes
    )
    reference = registry.build("active-csl", random_state=seed, n_jobs=n_jobs, **settings).fit(X)
    price_model = reference._price_model()
    if getattr(price_model, "adaptive", False):
        reference.fit(X, labels)
    prices = reference._prices()
    if not getattr(price_model, "columns", ()):  # a price column must go on being withheld
        settings |= {"labeling_cost": prices, "labeling_cost_params": None}

    budget = _DEFAULT_LABELS * float(prices.mean()) if budget is None else budget
    settings["budget"] = amount("budget (by default 120 mean prices)", budget, zero=False)
    horizon = table.n_rows if horizon is None else amount("horizon", horizon, zero=False)
    stage = _Stage(
        X, codes, classes, prices, settings, horizon, whole_number("batch_size", batch_size)
    )
    starts = [
        _start(codes, test_size, whole_number("n_initial", n_initial, 0), child_seed(seed, r))
        for r in range(whole_number("n_repeats", n_repeats))
    ]
    trials = list(product(rules, starts))
    queries = len(trials) * min(len(codes), budget / (prices.mean() or math.ulp(1))) / batch_size
    workers = Workers(
        stage, n_jobs, verbose, "processes" if queries > _WORTH_PROCESSES else "threads"
    )
    results = iter(workers.map(_replay, trials, "Simulating"))
    return Simulation({rule: [next(results) for _ in starts] for rule in rules}, budget, horizon)


def _start(y: Ints, test_size: float, n_initial: int, seed: int) -> tuple[Ints, Ints, Ints, int]:
    """A repeat's pool, test rows, free labels and seed, which all the rules share."""
    rng = np.random.default_rng(seed)
    test, initial = [], []
    for k in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == k))
        count = min(round(test_size * len(rows)), len(rows) - 1)
        test.append(rows[:count])
        initial.append(rows[count : count + n_initial])
    held = np.sort(np.concatenate(test))
    if len(held) == 0:
        raise InputError("there are too few rows to hold any out for testing")
    pool = np.setdiff1d(np.arange(len(y)), held)
    return pool, folds.at_most(_MOST_TEST_ROWS, held, y, seed), np.concatenate(initial), seed


def _replay(workers: Workers[_Stage], trial: tuple[str, tuple[Ints, Ints, Ints, int]]) -> _Run:
    stage, (rule, (pool, test, initial, seed)) = workers.shared, trial
    table, labels, settings = Table(stage.X), stage.classes[stage.y[pool]], dict(stage.settings)
    if isinstance(settings["labeling_cost"], np.ndarray):
        settings["labeling_cost"] = stage.prices[pool]
    # A rule that would stop is given no end of decisions, so that its whole curve is seen.
    stops = getattr(registry.create("rule", rule, settings.get("rule_params")), "stops", False)
    horizon = math.inf if stops else stage.horizon
    learner = ActiveLearner(
        rule=rule, horizon=horizon, random_state=seed, n_jobs=workers.cores, **settings
    )
    learner.fit(table.take(pool), np.where(np.isin(pool, initial), labels.astype(object), None))

    held, tariff = Table(table.take(test)), learner._campaign.pool.tariff
    features, matrices = learner._features(held), tariff.matrices(tariff.amounts(held))
    row_costs = tariff.row_costs(held, stage.y[test])
    spent, loss, stop = [], [], None
    while True:
        decisions = learner._rule().decide(features, matrices)
        spent.append(learner.spent_)
        loss.append(row_costs[np.arange(len(test)), decisions].mean())
        query = learner.query(stage.batch_size)
        if stops and stop is None and (stage.horizon * query.gains < query.prices).all():
            stop = len(spent) - 1
        if not query:
            return _Run(np.array(spent), np.array(loss), stop)
        learner.teach(query.rows, labels[query.rows])


def _curves(runs: list[_Run], spending: Floats, horizon: float) -> dict[str, Floats]:
    """Each run as it stood when it could no longer afford to go on, at each level of spending."""
    steps = [np.searchsorted(run.spent, spending * (1 + 1e-12), side="right") - 1 for run in runs]
    spent = np.array([run.spent[at] for run, at in zip(runs, steps, strict=True)])
    loss = np.array([run.loss[at] for run, at in zip(runs, steps, strict=True)])
    return {"labeling_cost": spent, "decision_loss": loss, "total": spent + horizon * loss}
