"""The active learner: it keeps the books, and leaves judgement to its plugins."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from csframe import metrics
from csframe.active import batch, pricing
from csframe.active.batch import Query
from csframe.active.campaign import Campaign
from csframe.active.ledger import Ledger, Status
from csframe.active.pool import Pool
from csframe.active.rules import Explore
from csframe.backends.estimator import ConfiguredEstimator
from csframe.checks.errors import InputError, amount, listing, whole_number
from csframe.columns.schema import Schema
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.inputs.labels import UNLABELED, as_labels, encode, sorted_classes, unlabeled
from csframe.inputs.rows import same_length
from csframe.inputs.table import Table
from csframe.methods.bayes import refuse_outcomes
from csframe.methods.expected import BayesRule
from csframe.parallel.blocks import in_blocks
from csframe.parallel.cores import cores_for
from csframe.registry import registry
from csframe.sampling.seeds import seed_from

DEFAULT_ESTIMATOR = "random-forest"


class ActiveLearner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Minimise the cost of labeling plus the cost of mistakes.

    - `cost_matrix`: a `CostMatrix`, with `known` columns or without, or anything that it takes.
    - `labeling_cost`: a number (1 by default), a price for each row, a function of X, or the name
      of a model, whose settings go in `labeling_cost_params`.
    - `horizon`: how many decisions the model will make. By default, the rows in the pool.
    - `budget`: the most to spend on labels. Those given to `fit` are free.
    - `rule`, `rule_params`: how rows are chosen.
    - `estimator`, `estimator_params`: the probability estimator. By default `random-forest`, or
      `bagged` if a `backend` is given, with its `backend_params`.

    `budget` and `horizon` may be changed between queries. One learner serves one thread.
    """

    _name = "active-csl"

    def __init__(
        self,
        *,
        cost_matrix: Any = None,
        labeling_cost: Any = None,
        labeling_cost_params: dict[str, Any] | None = None,
        horizon: float | None = None,
        budget: float | None = None,
        rule: str = "value",
        rule_params: dict[str, Any] | None = None,
        estimator: str | None = None,
        estimator_params: dict[str, Any] | None = None,
        backend: Any = None,
        backend_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.cost_matrix = cost_matrix
        self.labeling_cost = labeling_cost
        self.labeling_cost_params = labeling_cost_params
        self.horizon = horizon
        self.budget = budget
        self.rule = rule
        self.rule_params = rule_params
        self.estimator = estimator
        self.estimator_params = estimator_params
        self.backend = backend
        self.backend_params = backend_params
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, costs: None = None, *, holdout: Any = None) -> Self:
        """Start afresh on the pool X. None or NaN in y marks an unlabeled row; y=None, all of them.

        `holdout` is a labeled (X, y) on which the rule `retrain` scores its look-ahead.
        """
        if costs is not None:
            raise InputError(
                "an unlabeled row has no per-row costs; give cost_matrix, whose cells may name"
                " known columns"
            )
        table = Table(X)
        labels = as_labels([None] * table.n_rows if y is None else y)
        same_length(X=table.n_rows, y=len(labels))
        matrix = forms.as_matrix(self.cost_matrix)
        classes = _classes(labels, matrix)
        tariff = CostTable.of(matrix, classes)
        refuse_outcomes(tariff)
        self._limits(table.n_rows)
        registry.create("rule", self.rule, self.rule_params)

        withhold = getattr(self._price_model(), "columns", ())
        for column in withhold:
            table.require(column, "the labeling cost reads")
        pool = Pool.of(table, Schema.fit(table, withhold), tariff)
        ledger = Ledger.of(encode(labels, classes, partial=True))
        campaign = Campaign(classes, pool, ledger, seed_from(self.random_state))
        prices = self._fixed_prices(campaign, X, needed=ledger.status == Status.OPEN)
        campaign.pool = replace(pool, prices=prices)
        if holdout is not None:
            held = Pool.of(Table(holdout[0]), pool.encoder, tariff)
            held_y = encode(as_labels(holdout[1]), classes)
            same_length(holdout_X=len(held), holdout_y=len(held_y))
            campaign.holdout = held.X, held_y, held.regrets(np.arange(len(held)))
        campaign.record(self._estimator(), cores_for(self.n_jobs))
        self._state = campaign
        return self

    def query(self, n: int = 1) -> Query:
        """Up to `n` rows to label. They are pending until taught, skipped or released."""
        query = self._next(whole_number("n", n))
        self._campaign.ledger.mark(query.rows, Status.PENDING, query.prices)
        return query

    def teach(self, rows: Any, labels: Any, paid: Any = None) -> Self:
        """Give the labels of `rows`, asked for or not, and learn from them.

        Each costs its price, or what was `paid` for it, even past the budget. Teaching a labeled
        row corrects it, for nothing unless `paid` says otherwise. A bad call changes nothing.
        """
        campaign, ledger = self._campaign, self._campaign.ledger
        at = ledger.positions(rows)
        given = as_labels([labels] if np.isscalar(labels) or labels is None else labels, "labels")
        same_length(rows=len(at), labels=len(given))
        if unlabeled(given).any():
            row = at[unlabeled(given).argmax()]
            raise InputError(
                f"the label for row {row} is missing; skip or release that row instead"
            )
        classes = campaign.classes
        if self.cost_matrix is None:  # under the 0/1 cost any new label is a new class
            classes = sorted_classes([*classes.tolist(), *given.tolist()])
        codes = encode(given, classes)

        status, money = ledger.status[at], ledger.money[at]
        if paid is not None:
            earlier = money * (status == Status.LABELED)
            money = earlier + pricing.checked(paid, len(at), "amount paid")
        elif (unquoted := np.isin(status, (Status.OPEN, Status.SKIPPED))).any():
            money[unquoted] = self._prices()[at[unquoted]]
        if len(at):
            campaign.book(classes, at, codes, money, reported=paid is not None)
            campaign.record(self._estimator(), cores_for(self.n_jobs))
        return self

    def skip(self, rows: Any) -> Self:
        """Never ask for these rows again. They cost nothing, and are not trained on."""
        return self._set_aside(rows, Status.SKIPPED)

    def release(self, rows: Any = None) -> Self:
        """Take back pending or skipped rows (by default, all the pending), to be asked again."""
        return self._set_aside(self.pending_ if rows is None else rows, Status.OPEN)

    def run(self, oracle: Callable[[int], Any], batch_size: int = 1) -> Query:
        """Query and teach until there is nothing to ask, and give the query that says why.

        `oracle(row)` returns a label, or None to skip the row. If it raises, the labels so far are
        kept and the rest of the batch is released.
        """
        while query := self.query(batch_size):
            try:
                for row in query.rows.tolist():
                    label = oracle(row)
                    if unlabeled(as_labels([label]))[0]:
                        self.skip(row)
                    else:
                        self.teach(row, label)
            except BaseException as error:
                self.release(np.intersect1d(query.rows, self.pending_))
                error.add_note(
                    f"csframe: raised while asking the oracle about row {row}. Every label taught"
                    " before it is kept; call run again to go on."
                )
                raise
            if self.verbose:
                _report(self.history_[-1])
        return query

    def add(self, X: Any, prices: Any = None) -> Self:
        """Grow the pool with unlabeled rows, whose positions follow the old ones.

        `prices` is needed if `labeling_cost` was an array, or a function in a loaded learner.
        """
        campaign, table = self._campaign, Table(X)
        more = Pool.of(table, campaign.pool.encoder.extended(table), campaign.pool.tariff)
        unlabeled_rows = Ledger.of(np.full(len(more), UNLABELED))
        fresh = Campaign(campaign.classes, more, unlabeled_rows, campaign.seed)
        if prices is not None:
            if campaign.pool.prices is None:
                raise InputError(
                    f"the model {self.labeling_cost!r} sets the prices; leave them out"
                )
            prices = pricing.checked(prices, len(more))
        elif self._price_model() is None and not callable(self.labeling_cost):
            raise InputError("the pool was priced row by row, so call add(X, prices=...)")
        else:
            prices = self._fixed_prices(fresh, X)
        campaign.pool = campaign.pool.joined(replace(more, prices=prices))
        campaign.ledger = campaign.ledger.grown(len(more))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, seen yet or not."""
        features, estimate = self._features(Table(X)), self._rule().estimate
        width = len(self.classes_)
        return in_blocks(
            lambda at: estimate.predict_proba(features[at]), features.shape[0], width, self.n_jobs
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """The decision of least expected cost for each row."""
        table, tariff, rule = Table(X), self._campaign.pool.tariff, self._rule()
        features, amounts = self._features(table), tariff.amounts(table)

        def decide(at: slice) -> Ints:
            return rule.decide(features[at], tariff.matrices(amounts[at]))

        return self.classes_[in_blocks(decide, table.n_rows, len(self.classes_) ** 2, self.n_jobs)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean cost."""
        tariff = None if self.cost_matrix is None else self._campaign.pool.tariff
        labels = None if tariff is None else self.classes_
        return -metrics.mean_cost(
            y, self.predict(X), cost_matrix=tariff, X=X, labels=labels, sample_weight=sample_weight
        )

    @property
    def classes_(self) -> NDArray[Any]:
        return self._campaign.classes

    @property
    def labels_(self) -> NDArray[Any]:
        """The label of each row of the pool, or None."""
        return np.array([*self.classes_.tolist(), None], object).take(self._campaign.ledger.y)

    @property
    def pending_(self) -> Ints:
        """The rows that were asked for and are not yet answered."""
        return self._campaign.ledger.rows(Status.PENDING)

    @property
    def spent_(self) -> float:
        """What the labels have cost so far."""
        return self._campaign.ledger.total(Status.LABELED)

    @property
    def history_(self) -> list[dict[str, Any]]:
        """After `fit` and each `teach`: rows `labeled`, money `spent`, and a decision's `risk`."""
        return [dict(step) for step in self._campaign.history]

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    @property
    def _campaign(self) -> Campaign:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this learner has no pool yet; call fit(X, y) first")
        return self._state

    def _next(self, size: int) -> Query:
        """What `query` would ask, without booking it."""
        campaign, ledger = self._campaign, self._campaign.ledger
        budget, horizon = self._limits(len(campaign.pool))
        open_rows = ledger.rows(Status.OPEN)
        if len(open_rows) == 0:
            return Query(horizon, stop_reason="exhausted")
        prices = self._prices()
        funds = budget * (1 + 1e-13) - self.spent_ - ledger.total(Status.PENDING)
        affordable = open_rows[prices[open_rows] <= max(funds, 0)]
        if len(affordable) == 0:
            return Query(horizon, stop_reason="budget")

        situation = campaign.situation(
            self._estimator(), affordable, prices, size, self.horizon, cores_for(self.n_jobs)
        )
        rule = registry.create("rule", self.rule, self.rule_params)
        if len(np.unique(situation.y)) < 2 and not getattr(rule, "blind", False):
            rule = Explore()
        appraisal = batch.appraise(rule, situation, self.rule)
        stopping = horizon if getattr(rule, "stops", False) else None
        at = batch.select(situation, appraisal, self.pending_, size, max(funds, 0), stopping)
        if len(at) == 0:
            return Query(horizon, stop_reason="not-worth-it")
        gains = np.full(len(at), np.nan) if appraisal.gains is None else appraisal.gains[at]
        return Query(horizon, situation.candidates[at], gains, situation.prices[at])

    def _limits(self, n_rows: int) -> tuple[float, float]:
        """The budget and the horizon in force."""
        budget = math.inf if self.budget is None else amount("budget", self.budget, infinite=True)
        if self.horizon is None:
            return budget, n_rows
        horizon = amount("horizon", self.horizon, zero=False, infinite=True)
        if self.rule == "retrain" and horizon == math.inf:
            raise InputError("the rule 'retrain' adds price to loss, so it needs a finite horizon")
        return budget, horizon

    def _estimator(self) -> ConfiguredEstimator:
        on_backend = self.backend is not None or self.backend_params
        name = self.estimator or ("bagged" if on_backend else DEFAULT_ESTIMATOR)
        return ConfiguredEstimator.of(
            name, self.estimator_params, self.backend, self.backend_params
        )

    def _rule(self) -> BayesRule:
        if len(self.classes_) == 0:
            raise InputError("no class is known yet: teach a label, or give a labelled cost matrix")
        campaign = self._campaign
        return BayesRule(
            campaign.fitted or campaign.refit(self._estimator(), cores_for(self.n_jobs))
        )

    def _features(self, table: Table) -> Any:
        return self._campaign.pool.encoder.transform(table, type(self).__name__)

    def _price_model(self) -> Any:
        return pricing.model_for(self.labeling_cost, self.labeling_cost_params)

    def _fixed_prices(self, campaign: Campaign, X: Any, needed: Any = True) -> Floats | None:
        """The prices of the campaign's rows, X, unless a model sets them anew at each query."""
        model = self._price_model()
        if getattr(model, "adaptive", False):
            return None
        if model is not None:
            prices = model.prices(campaign.market(self._estimator(), Table(X)))
        else:
            prices = self.labeling_cost(X) if callable(self.labeling_cost) else self.labeling_cost
        return pricing.checked(prices, len(campaign.pool), needed=needed)

    def _prices(self) -> Floats:
        campaign = self._campaign
        if campaign.pool.prices is not None:
            return campaign.pool.prices
        prices = self._price_model().prices(campaign.market(self._estimator(), None))
        return pricing.checked(prices, len(campaign.pool))

    def _set_aside(self, rows: Any, status: Status) -> Self:
        ledger = self._campaign.ledger
        at = ledger.positions(rows)
        if (labeled := at[ledger.status[at] == Status.LABELED]).size:
            raise InputError(f"row {labeled[0]} is labeled already; teach it again to correct it")
        ledger.mark(at, status)
        return self


def _classes(labels: NDArray[Any], matrix: CostMatrix | None) -> NDArray[Any]:
    """As for a classifier, but the first labels need not show every class of a bare matrix."""
    classes = forms.settle_classes(labels, matrix)
    if matrix is None or len(classes) >= len(matrix) or not set(classes) <= set(range(len(matrix))):
        return classes
    numbers = np.arange(len(matrix))
    warnings.warn(
        f"y does not show all {len(matrix)} classes of the cost matrix, so they are taken to be"
        f" {listing(numbers.tolist())}; name them with CostMatrix(costs, labels=[...])",
        stacklevel=3,
    )
    return numbers


def _report(step: dict[str, Any]) -> None:
    from rich.console import Console

    Console(stderr=True).print("{labeled} labels, {spent:g} spent, risk {risk:.4g}".format(**step))
