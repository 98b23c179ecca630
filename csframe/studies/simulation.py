"""`simulate`: replay active learning on rows whose labels are known."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.active.ledger import Event, LabelEvent, Ledger
from csframe.active.replay import Noisy, Run, Split, replay
from csframe.active.run import LabelingRun
from csframe.active.settings import LabelingSettings
from csframe.classifiers.building import build
from csframe.core.jit import Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.data.labels import as_labels, encode
from csframe.data.rows import same_length, warn_if_reordered
from csframe.data.table import Table
from csframe.protocols.adapters import RuleAdapter
from csframe.registry import registry
from csframe.studies.reports.simulation import Simulation, SimulationSetup
from csframe.utils import folds
from csframe.utils.aliases import CostsLike, LabelsLike, TableLike
from csframe.utils.errors import InputError, amount, whole_number
from csframe.utils.seeds import child_seed, seed_from
from csframe.utils.workers import Workers

_DEFAULT_RULES = ("value", "margin")
_DEFAULT_BUDGET_IN_LABELS = 120
_MAX_TEST_ROWS = 5_000
_MIN_QUERIES_FOR_PROCESSES = 2_000  # queries hold the GIL too much for threads


@dataclass(frozen=True)
class _SharedData:
    """What all the runs share: the encoded and priced rows, their classes, and the settings."""

    whole: LabelingRun
    y: Ints
    settings: LabelingSettings
    batch_size: int


def simulate(
    X: TableLike,
    y: LabelsLike,
    rules: Sequence[str] | None = None,
    *,
    cost_matrix: CostsLike | None = None,
    budget: float | None = None,
    horizon: float | str | None = None,
    labelers: Mapping[str, Mapping[str, float]] | None = None,
    n_repeats: int = 10,
    test_size: float = 0.4,
    n_initial: int = 3,
    batch_size: int = 1,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Simulation:
    """Hide the labels, let each rule (query strategy) buy them back, and test its model.

    Each repeat holds out `test_size` of the rows and starts with `n_initial` free labels of each
    class. `rules` defaults to `value` and `margin`, and `random` is always added. Each spends the
    whole `budget`, by default the mean price of 120 labels. `horizon` defaults to the number of
    rows. `settings` go to the learner, such as `labeling_cost`, `estimator`, `columns` and
    `encoder`; X is encoded once, without its labels. Prices are the same for every rule: a model
    that looks at the probabilities gets them from a reference model, fitted on all the labels.

    With `horizon="pool"` no row is held out: the loss is that of deciding all the rows themselves,
    labeled or not.

    `labelers` maps names to a `price` and an `accuracy`. For each, the first rule is run again with
    three such labelers, who err at random, and may be asked about the same row.
    """
    labels, seed = as_labels(y), seed_from(random_state)
    same_length(X=Table(X).n_rows, y=len(labels))
    warn_if_reordered(X, {"y": y})
    matrix = forms.as_matrix(cost_matrix, None, settings.pop("actions", None))
    classes = forms.settle_classes(labels, matrix)
    codes = encode(labels, classes)
    if not 0 < test_size < 1:
        raise InputError(f"test_size must lie between 0 and 1, not {test_size!r}")
    rules = [rules] if isinstance(rules, str) else _DEFAULT_RULES if rules is None else rules
    rules = list(dict.fromkeys([*rules, "random"]))
    for rule in rules:
        registry.installed().factory("rule", rule)
    kinds = _noisy_labelers(labelers)
    decides_pool = LabelingSettings(horizon=horizon).decides_pool
    test_size = 0.0 if decides_pool else test_size
    splits = [
        _split(codes, test_size, whole_number("n_initial", n_initial, 0), child_seed(seed, r))
        for r in range(whole_number("n_repeats", n_repeats))
    ]

    table = CostTable.of(matrix, classes)
    if matrix is None or matrix.labels is None:  # a repeat's first labels may lack a class
        matrix = CostMatrix(1 - np.eye(len(classes)) if matrix is None else matrix, classes)
    learner = build("active-csl", cost_matrix=matrix, random_state=seed, **settings)
    chosen = LabelingSettings(
        **learner.get_params(deep=False) | {"n_jobs": n_jobs, "verbose": verbose}
    )
    if chosen.labeler_prices:
        raise InputError("give each labeler's price and accuracy in labelers=, not labeling_cost")
    whole, price = _with_fixed_prices(LabelingRun.start(X, chosen), codes)
    budget = _DEFAULT_BUDGET_IN_LABELS * price if budget is None else budget
    chosen.budget = amount("budget (by default 120 mean prices)", budget, zero=False)
    decisions = amount("horizon", replace(chosen, horizon=horizon).limits(len(codes))[1])
    chosen.horizon = "pool" if decides_pool else decisions
    chosen.labeling_cost = chosen.labeling_cost_params = None  # the pool holds the prices now

    shared = _SharedData(whole, codes, chosen, whole_number("batch_size", batch_size))
    plans: list[tuple[str, Noisy | None]] = [(rule, None) for rule in rules]
    plans += [(rules[0], noisy) for noisy in kinds.values()]
    trials = [(rule, noisy, split) for rule, noisy in plans for split in splits]
    queries = len(trials) * min(len(codes), budget / (price or math.ulp(1))) / batch_size
    workers = Workers(
        shared, n_jobs, verbose, "processes" if queries > _MIN_QUERIES_FOR_PROCESSES else "threads"
    )
    results = iter(workers.map(_replay, trials, "Simulating"))
    runs = {rule: [next(results) for _ in splits] for rule in rules}
    noisy_runs = {name: (noisy, [next(results) for _ in splits]) for name, noisy in kinds.items()}
    facts = {
        "rules": rules,
        "budget": budget,
        "mean_price": price,
        "horizon": chosen.horizon,
        "repeats": len(splits),
        "test_size": test_size,
        "free_labels_of_each_class": n_initial,
        "batch_size": batch_size,
        "settings": {name: value for name, value in settings.items() if isinstance(value, str)},
        "seed": str(seed),
    }
    setup = SimulationSetup(budget, decisions, len(codes), table, facts)
    return Simulation(runs, noisy_runs, setup)


def _noisy_labelers(labelers: Mapping[str, Mapping[str, float]] | None) -> dict[str, Noisy]:
    """Validate the kinds of labeler."""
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


def _with_fixed_prices(run: LabelingRun, y: Ints) -> tuple[LabelingRun, float]:
    """All the rows at prices that are the same for every rule, and their mean price."""
    unlabeled = replace(run, ledger=Ledger())
    if run.pool.prices is None:
        labels = run.classes[y].tolist()
        run.replay(LabelEvent(row, Event.ANSWERED, label) for row, label in enumerate(labels))
    prices = run.prices()
    return replace(unlabeled, pool=replace(run.pool, prices=prices)), float(prices.mean())


def _split(y: Ints, test_size: float, n_initial: int, seed: int) -> Split:
    """A stratified split into a pool, its free first labels, and test rows."""
    rng = np.random.default_rng(seed)
    test, initial = [], []
    for k in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == k))
        count = min(round(test_size * len(rows)), len(rows) - 1)
        test.append(rows[:count])
        initial.append(rows[count : count + n_initial])
    held = np.sort(np.concatenate(test))
    if test_size and len(held) == 0:
        raise InputError("there are too few rows to hold any out for testing")
    pool = np.setdiff1d(np.arange(len(y)), held)
    return Split(pool, np.concatenate(initial), folds.at_most(_MAX_TEST_ROWS, held, y, seed), seed)


def _replay(workers: Workers[_SharedData], trial: tuple[str, Noisy | None, Split]) -> Run:
    """One run of one rule. A rule that cannot stop by itself gets no stop reason."""
    shared, (rule, noisy, split) = workers.shared, trial
    settings = replace(shared.settings, rule=rule, n_jobs=workers.cores, verbose=False)
    run = replay(shared.whole, shared.y, settings, split, shared.batch_size, noisy)
    return run if RuleAdapter.of(settings.make_rule()).stops else replace(run, stop_reason=None)
