"""`simulate`: replay labeling rules, and noisy labelers, on rows whose labels are known."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from csframe.active.buyer import Buyer
from csframe.active.campaign import Campaign
from csframe.active.ledger import Entry, Event, Ledger
from csframe.active.replay import Noisy, Run, Split, replay
from csframe.active.settings import Settings
from csframe.classifiers.building import build
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.data.labels import as_labels, encode
from csframe.data.rows import same_length
from csframe.data.table import Table
from csframe.registry import registry
from csframe.studies.result import Result
from csframe.utils import folds
from csframe.utils.errors import InputError, amount, whole_number
from csframe.utils.seeds import child_seed, seed_from
from csframe.utils.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from csframe.studies.reports.page import Page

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
    mean `stop_spending` and `stop_total`, the commonest `stop_reason`, and the share of repeats
    that `stopped` before the `budget` or the pool ran out. A total is spending plus `horizon` times
    the loss.

    `labelers` has such a row for each kind of labeler, the lowest `best_total` first, with its
    `labeler`, `price` and `accuracy`. Its `gain` is over the first rule on true labels.

    `curves[rule]` holds `labeling_cost`, `decision_loss` and `total`, each with a row for each
    repeat and a column for each level of `spending`.
    """

    def __init__(
        self,
        runs: dict[str, list[Run]],
        noisy_runs: dict[str, tuple[Noisy, list[Run]]],
        budget: float,
        horizon: float,
    ) -> None:
        self.budget, self.horizon = budget, horizon
        self.spending = np.linspace(0, budget, _POINTS)
        self.curves = {rule: _curves(own, self.spending, horizon) for rule, own in runs.items()}
        rows = [{"rule": rule} | self._row(own, "random") for rule, own in runs.items()]
        self.rows = sorted(rows, key=lambda row: row["mean_loss"])
        self.best: str = self.rows[0]["rule"]
        rows = [
            {"labeler": name} | asdict(noisy) | self._row(own, next(iter(runs)))
            for name, (noisy, own) in noisy_runs.items()
        ]
        self.labelers = sorted(rows, key=lambda row: row["best_total"])

    def plot(self) -> "Figure":
        """Decision loss, labeling cost and their total against spending."""
        from csframe.studies.reports import plots

        return plots.spending(self.spending, self.curves, self.horizon)

    def _row(self, runs: list[Run], baseline: str) -> dict[str, Any]:
        curves = _curves(runs, self.spending, self.horizon)
        loss, total = curves["decision_loss"], curves["total"].mean(axis=0)
        gains = (self.curves[baseline]["decision_loss"] - loss).mean(axis=1)
        count = len(gains)
        half = stdtrit(count - 1, 0.975) * gains.std(ddof=1) / count**0.5 if count > 1 else math.nan
        [(reason, _)] = Counter(run.stop_reason for run in runs).most_common(1)
        stops = [(run.spent[run.stop], run.loss[run.stop]) for run in runs]
        spent, left = np.mean(stops, axis=0) if reason else (math.nan, math.nan)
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
            "stopped": np.mean([run.stop_reason == "not-worth-it" for run in runs]),
        }
        return {key: float(value) for key, value in numbers.items()} | {"stop_reason": reason}

    def _page(self) -> "Page":
        from csframe.studies.reports import simulation

        return simulation.page(self)

    def _content(self) -> dict[str, Any]:
        means = {
            rule: {name: curve.mean(axis=0) for name, curve in own.items()}
            for rule, own in self.curves.items()
        }
        about = {"best": self.best, "horizon": self.horizon, "budget": self.budget}
        tables = {"rules": self.rows, "labelers": self.labelers}
        return about | tables | {"spending": self.spending, "curves": means}


@dataclass(frozen=True)
class _Stage:
    """What all the runs share."""

    campaign: Campaign
    y: Ints
    settings: Settings
    batch_size: int


def simulate(
    X: Any,
    y: Any,
    rules: Sequence[str] | None = None,
    *,
    cost_matrix: Any = None,
    budget: float | None = None,
    horizon: float | None = None,
    labelers: Mapping[str, Mapping[str, float]] | None = None,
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
    rows. `settings` go to the learner, such as `labeling_cost`, `estimator`, `columns` and
    `encoder`; X is encoded once, without its labels. Prices are the same for every rule: a model
    that looks at the probabilities gets them from a reference model, fitted on all the labels.

    `labelers` maps names to a `price` and an `accuracy`. For each, the first rule is run again with
    three such labelers, who err at random, and whom it may ask for second opinions.
    """
    labels, seed = as_labels(y), seed_from(random_state)
    same_length(X=Table(X).n_rows, y=len(labels))
    matrix = forms.as_matrix(cost_matrix, None, settings.pop("actions", None))
    classes = forms.settle_classes(labels, matrix)
    codes = encode(labels, classes)
    if not 0 < test_size < 1:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size!r}")
    rules = [rules] if isinstance(rules, str) else _RULES if rules is None else rules
    rules = list(dict.fromkeys([*rules, "random"]))
    for rule in rules:
        registry.installed().factory("rule", rule)
    kinds = _noisy(labelers)
    splits = [
        _split(codes, test_size, whole_number("n_initial", n_initial, 0), child_seed(seed, r))
        for r in range(whole_number("n_repeats", n_repeats))
    ]

    CostTable.of(matrix, classes)
    if matrix is None or matrix.labels is None:  # a repeat's first labels may lack a class
        matrix = CostMatrix(1 - np.eye(len(classes)) if matrix is None else matrix, classes)
    learner = build("active-csl", cost_matrix=matrix, random_state=seed, **settings)
    chosen = Settings(**learner.get_params(deep=False) | {"n_jobs": n_jobs, "verbose": verbose})
    if chosen.labeler_prices:
        raise InputError("give each labeler's price and accuracy in labelers=, not labeling_cost")
    campaign, price = _priced(Buyer.start(X, chosen), codes)
    budget = _DEFAULT_LABELS * price if budget is None else budget
    chosen.budget = amount("budget (by default 120 mean prices)", budget, zero=False)
    chosen.horizon = len(codes) if horizon is None else amount("horizon", horizon, zero=False)
    chosen.labeling_cost = chosen.labeling_cost_params = None  # the pool holds the prices now

    stage = _Stage(campaign, codes, chosen, whole_number("batch_size", batch_size))
    plans: list[tuple[str, Noisy | None]] = [(rule, None) for rule in rules]
    plans += [(rules[0], noisy) for noisy in kinds.values()]
    trials = [(rule, noisy, split) for rule, noisy in plans for split in splits]
    queries = len(trials) * min(len(codes), budget / (price or math.ulp(1))) / batch_size
    workers = Workers(
        stage, n_jobs, verbose, "processes" if queries > _WORTH_PROCESSES else "threads"
    )
    results = iter(workers.map(_replay, trials, "Simulating"))
    runs = {rule: [next(results) for _ in splits] for rule in rules}
    noisy_runs = {name: (noisy, [next(results) for _ in splits]) for name, noisy in kinds.items()}
    return Simulation(runs, noisy_runs, budget, chosen.horizon)


def _noisy(labelers: Any) -> dict[str, Noisy]:
    form = 'labelers must be like {"crowd": {"price": 0.2, "accuracy": 0.7}}'
    if not isinstance(labelers, Mapping | None):
        raise InputError(f"{form}, not {labelers!r}")
    kinds = {}
    for name, terms in (labelers or {}).items():
        if not isinstance(terms, Mapping) or set(terms) != {"price", "accuracy"}:
            raise InputError(f"{form}, but {name!r} has {terms!r}")
        accuracy = amount(f"the accuracy of {name!r}", terms["accuracy"])
        if accuracy > 1:
            raise InputError(f"the accuracy of {name!r} is a share, at most 1, not {accuracy:g}")
        kinds[name] = Noisy(amount(f"the price of {name!r}", terms["price"]), accuracy)
    return kinds


def _priced(buyer: Buyer, y: Ints) -> tuple[Campaign, float]:
    """All the rows at fixed prices, and their mean price."""
    campaign = replace(buyer.campaign, ledger=Ledger())
    if campaign.pool.prices is None:
        labels = campaign.classes[y].tolist()
        buyer.replay(Entry(row, Event.ANSWERED, label) for row, label in enumerate(labels))
    prices = buyer.prices()
    return replace(campaign, pool=replace(campaign.pool, prices=prices)), float(prices.mean())


def _split(y: Ints, test_size: float, n_initial: int, seed: int) -> Split:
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
    return Split(pool, np.concatenate(initial), folds.at_most(_MOST_TEST_ROWS, held, y, seed), seed)


def _replay(workers: Workers[_Stage], trial: tuple[str, Noisy | None, Split]) -> Run:
    stage, (rule, noisy, split) = workers.shared, trial
    settings = replace(stage.settings, rule=rule, n_jobs=workers.cores, verbose=False)
    run = replay(stage.campaign, stage.y, settings, split, stage.batch_size, noisy)
    return run if getattr(settings.make_rule(), "stops", False) else replace(run, stop_reason=None)


def _curves(runs: list[Run], spending: Floats, horizon: float) -> dict[str, Floats]:
    """Each run as it stood when it could no longer afford to go on, at each level of spending."""
    steps = [np.searchsorted(run.spent, spending * (1 + 1e-12), side="right") - 1 for run in runs]
    spent = np.array([run.spent[at] for run, at in zip(runs, steps, strict=True)])
    loss = np.array([run.loss[at] for run, at in zip(runs, steps, strict=True)])
    return {"labeling_cost": spent, "decision_loss": loss, "total": spent + horizon * loss}
