"""The state of one active learning run, shared by `ActiveLearner`, projects and `simulate`.

What reads a run is in the modules above this one: `query` chooses rows, `audit` measures the cost,
`status` reports, and `export` fits the final model.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from csframe.active import pricing, training
from csframe.active.labelers.aggregation import Aggregation
from csframe.active.labelers.votes import Answers
from csframe.active.ledger import Event, Label, Labeler, LabelEvent, Ledger
from csframe.active.pool import Pool, cost_table
from csframe.active.settings import LabelingSettings
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.data.columns.schema import Schema
from csframe.data.labels import as_labels, encode
from csframe.data.rows import same_length
from csframe.data.table import Table
from csframe.decisions.step import by_probabilities
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.models.fitted import FittedModel, Training
from csframe.models.inputs import Inputs
from csframe.protocols import Market, Task
from csframe.protocols.adapters import LabelingCostAdapter
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.aliases import LabelsLike, NumbersLike, TableLike
from csframe.utils.copies import fingerprints
from csframe.utils.errors import InputError, listing
from csframe.utils.seeds import seed_from

SAMPLE_ROWS = 1_000
"""The size of the fixed sample of the pool that stands for the rows to be decided in future."""

_SUMMARY_ROWS = 64


class Step(TypedDict):
    """One step of a run's history. `risk` is the model's own expected cost of a decision."""

    labeled: int
    spent: float
    risk: float


@dataclass
class _Cache:
    """What follows from one revision of the ledger and one list of trusted labelers."""

    key: tuple[int, list[str]]
    answers: Answers
    aggregation: Aggregation | None = None
    informed: Aggregation | None = None


@dataclass
class LabelingRun:
    """One active learning run: a pool of rows, a log of what happened to them, and a model.

    The model is refitted on first use after the answers change: `fitted` has learned them as of the
    ledger's revision `learned`, with the labelers in `learned_trusted` taken as right.
    Every random draw follows from `seed` and the ledger, so a saved
    run resumes exactly where it was. `default_estimator` is chosen once, so that a pool that grows
    keeps its kind of model. `holdout` is (X, y, regret matrices) for the rule `retrain`.

    `settings` is not saved with the run. Its owner stores it, and may replace it between calls.
    """

    pool: Pool
    ledger: Ledger
    seed: int
    default_estimator: str
    holdout: tuple[Matrix, Ints, Floats] | None = None
    history: list[Step] = field(default_factory=list)
    fitted: PluginModel | None = None
    learned: int = -1
    learned_trusted: list[str] = field(default_factory=list)
    settings: LabelingSettings = field(default_factory=LabelingSettings, metadata={"saved": False})

    def __post_init__(self) -> None:
        self._cache: _Cache | None = None
        self._earlier: tuple[object, PluginModel] | None = None

    @classmethod
    def start(
        cls,
        X: TableLike,
        settings: LabelingSettings,
        y: LabelsLike = None,
        holdout: tuple[TableLike, LabelsLike] | None = None,
    ) -> Self:
        """Encode and price the pool X. The labels in `y` are free."""
        table = Table(X)
        labels = as_labels([None] * table.n_rows if y is None else y)
        same_length(X=table.n_rows, y=len(labels))
        costs = cost_table(forms.as_matrix(settings.cost_matrix, None, settings.actions), labels)
        settings.check(table.n_rows)

        price_columns = LabelingCostAdapter.of(pricing.model_for(settings)).columns
        for column in price_columns:
            table.require(column, "the labeling cost reads")
        seed = seed_from(settings.random_state)
        schema = Schema.fit(
            table,
            price_columns,
            columns=settings.columns,
            encoder=settings.encoder,
            encoder_params=settings.encoder_params,
            seed=seed,
        )
        pool = Pool.of(table, schema, costs)
        codes, names = encode(labels, costs.classes, partial=True), costs.classes.tolist()
        given = np.flatnonzero(codes >= 0).tolist()
        ledger = Ledger([LabelEvent(row, Event.ANSWERED, names[codes[row]]) for row in given])
        run = cls(pool, ledger, seed, training.default_estimator(pool.data), settings=settings)
        run.pool = replace(pool, prices=run._fixed_prices(X, codes < 0))
        if holdout is not None:
            held = Pool.of(Table(holdout[0]), pool.schema, costs)
            held_y = encode(as_labels(holdout[1]), costs.classes)
            same_length(holdout_X=len(held), holdout_y=len(held_y))
            run.holdout = held.X, held_y, held.regrets(np.arange(len(held)))
        return run

    @classmethod
    def on(cls, pool: Pool, settings: LabelingSettings) -> Self:
        """Start with no labels on a pool that is encoded and priced already."""
        seed, estimator = seed_from(settings.random_state), training.default_estimator(pool.data)
        return cls(pool, Ledger(), seed, estimator, settings=settings)

    def check(self) -> None:
        """Raise unless the parts fit together, as those read from a file might not."""
        [n_classes], pool = self.classes.shape, self.pool
        row = pool.schema.blank()
        if (
            any(len(own) != len(pool) for own in (pool.amounts, pool.prices) if own is not None)
            or pool.X.shape[1] != row.shape[1]
            or not all(0 <= entry.row < len(pool) for entry in self.ledger.entries)
            or self.answers.votes.label.max(initial=-1) >= n_classes
            or (self.fitted and self.fitted.predict_proba(row).shape != (1, n_classes))
        ):
            raise ValueError("its pool, labels and model disagree")

    @property
    def classes(self) -> NDArray[np.generic]:
        return self.pool.costs.classes

    @property
    def trusted(self) -> list[str]:
        return self.settings.trusted_names()

    @property
    def answers(self) -> Answers:
        """The answers as they stand. Unlike `aggregation`, this never fits a model."""
        return self._current().answers

    @property
    def aggregation(self) -> Aggregation:
        """The labels to train on. They weigh the rows' features once a labeler is seen to err."""
        cache = self._current()
        if cache.aggregation is None:
            aggregation = Aggregation.of(cache.answers)
            if aggregation.is_soft:
                few = len(aggregation.rows) <= training.MAX_LEAVE_ONE_OUT_ROWS
                aggregation = self._with_features(aggregation, rounds=2 if few else 1)
            cache.aggregation = aggregation
        return cache.aggregation

    def informed_aggregation(self) -> Aggregation:
        """The same, but with the features weighed from the start, to rank checks or break ties."""
        cache, plain = self._current(), self.aggregation
        if plain.is_soft or plain.trusted.all() or len(self.classes) < 2:
            return plain
        if not self.trusted and not plain.has_ties:
            return plain
        cache.informed = cache.informed or self._with_features(plain, rounds=1)
        return cache.informed

    def posterior(self, rows: Ints) -> Floats:
        """The class probabilities of rows of the pool, given their answers if they have any."""
        aggregation, posterior = (
            self.informed_aggregation(),
            np.empty((len(rows), len(self.classes))),
        )
        answered = np.isin(rows, aggregation.rows)
        posterior[answered] = aggregation.posterior[aggregation.rows.searchsorted(rows[answered])]
        if not answered.all():
            posterior[~answered] = self.probabilities(rows[~answered])
        return posterior

    def label_codes(self) -> Ints:
        """The class number of each answered row's label: the cheapest one to act upon."""
        labels = self.informed_aggregation() if self.aggregation.has_ties else self.aggregation
        return labels.cheapest(self.pool.matrices)

    def labels(self) -> NDArray[np.object_]:
        """The label of each row of the pool, or None where it has no answer."""
        labels = np.full(len(self.pool), None)
        labels[self.answers.rows] = self.classes.astype(object)[self.label_codes()]
        return labels

    def by_class(self) -> dict[Label, int]:
        """How many rows have each class for their label."""
        counts = np.bincount(self.label_codes(), minlength=len(self.classes))
        return dict(zip(self.classes.tolist(), counts.tolist(), strict=True))

    def sample(self, size: int = SAMPLE_ROWS) -> Ints:
        """A uniform sample of the pool's rows, which is the same at every call."""
        if len(self.pool) <= size:
            return np.arange(len(self.pool))
        return np.sort(np.random.default_rng(self.seed).choice(len(self.pool), size, replace=False))

    def check_order(self) -> Ints:
        """The answered rows, by position, in the fixed random order of the pool's random checks."""
        keys = np.random.default_rng(self.seed).random(len(self.pool))
        return np.argsort(keys[self.answers.rows])

    def open_rows(self, labeler: Labeler = None) -> Ints:
        """The rows that could be put to that labeler for a first answer."""
        return np.delete(np.arange(len(self.pool)), np.array(self.ledger.closed(labeler), np.int64))

    def limits(self) -> tuple[float, float]:
        """The budget and the horizon in force."""
        return self.settings.limits(len(self.pool))

    def replay(self, events: Iterable[LabelEvent]) -> None:
        """Add events to the ledger, without refitting."""
        self.ledger.extend(events)

    def add(self, X: TableLike, prices: NumbersLike = None) -> None:
        """Grow the pool with unlabeled rows."""
        settings, table = self.settings, Table(X)
        more = Pool.of(table, self.pool.schema.extended(table), self.pool.costs)
        if prices is not None:
            if self.pool.prices is None:
                raise InputError(
                    f"the model {settings.labeling_cost!r} sets the prices; leave them out"
                )
            prices = pricing.checked(prices, len(more))
        elif pricing.model_for(settings) is None and not callable(settings.labeling_cost):
            raise InputError("the pool was priced row by row, so call add(X, prices=...)")
        else:
            prices = replace(self, pool=more, ledger=Ledger(), fitted=None)._fixed_prices(X)
        self.pool, self._cache = self.pool.joined(replace(more, prices=prices)), None

    def set_costs(self, matrix: CostMatrix, X: TableLike = None) -> None:
        """Go on under other costs, which may name new classes. X has the pool's cost columns."""
        costs = cost_table(matrix, as_labels([]))
        answered = (self.ledger.answers(row).values() for row in self.ledger.labeled())
        if lost := {label for labels in answered for label in labels} - set(costs.classes.tolist()):
            raise InputError(f"rows are labeled {listing(sorted(lost))}, which the new costs lack")
        amounts: Floats = np.empty((len(self.pool), 0))
        if costs.terms:
            amounts = costs.amounts(X if X is None else Table(X))
        self.change_costs(costs, amounts)
        self.settings.cost_matrix = matrix

    def estimator(self) -> ConfiguredEstimator:
        return self.settings.make_estimator(self.default_estimator)

    def task(self, rows: Ints, y: Ints) -> Task:
        """The learning problem of those rows of the pool, with the class numbers `y`."""
        weights = np.ones(len(rows))
        return Task("multiclass", self.pool.data, rows, y, weights, len(self.classes), self.seed)

    def fit(self, rows: Ints, y: Ints) -> PluginModel:
        """A new model of those labels alone. The run's own model does not change."""
        return training.fit(self.estimator(), self.task(rows, y), self.settings.n_jobs)

    def earlier_model(self, rows: Ints, y: Ints) -> PluginModel:
        """The same as `fit`, but kept until it is called with other labels."""
        key = rows.tobytes(), y.tobytes(), self.pool.data
        if self._earlier is None or self._earlier[0] != key:
            self._earlier = key, self.fit(rows, y)
        return self._earlier[1]

    def training_task(self, aggregation: Aggregation | None = None) -> Task:
        """The learning problem of all the labels, which may be soft."""
        labels = aggregation or self.aggregation
        task = self.task(labels.rows, labels.y)
        if labels.is_soft:
            return replace(task, weights=labels.weights, targets=labels.targets)
        return task

    def without(self, rows: Ints) -> "LabelingRun":
        """A copy of the run in which nothing has happened to those rows."""
        dropped = set(rows.tolist())
        ledger = Ledger([event for event in self.ledger.entries if event.row not in dropped])
        return replace(self, ledger=ledger, fitted=None, learned=-1)

    def model(self) -> PluginModel:
        """The model of all the labels, which is kept until an answer or `trusted` changes."""
        now = self.ledger.revision, self.trusted
        if self.fitted is None or (self.learned, self.learned_trusted) != now:
            task = self.training_task()
            order = task.rows.searchsorted(self.ledger.arrived())
            self.fitted = training.refit(
                self.estimator(), task, self.settings.n_jobs, self.fitted, order
            )
            self.learned, self.learned_trusted = now
        return self.fitted

    def fitted_model(self, *, summary: bool = True) -> FittedModel:
        """The last fitted model without the pool and the ledger, as a classifier holds one.

        The `summary` of the training rows is for explanations and reports; predicting needs none.
        """
        if len(self.classes) == 0:
            raise InputError("no class is known yet: teach a label, or give a labelled cost matrix")
        if self.fitted is None:
            raise InputError("it holds labels but no model; load it, predict, and save it again")
        pool, training_summary = self.pool, None
        if summary:
            # Labeled rows are a biased sample, so the class shares are the model's for the pool.
            sample, labeled = self.sample(), self.answers.rows
            shares = self.fitted.predict_proba(pool.X[sample]).mean(axis=0)
            few = np.random.default_rng(self.seed).choice(sample, _SUMMARY_ROWS)
            seen = np.sort(fingerprints(pool.X[labeled]))
            training_summary = Training(
                len(labeled), shares, Inputs(pool.X[few], pool.amounts[few]), seen
            )
        costs = pool.costs
        return FittedModel(
            costs.classes, costs.actions, pool.schema, costs, self.fitted, training=training_summary
        )

    def probabilities(self, rows: Ints) -> Floats:
        """The model's class probabilities for those rows of the pool."""
        return training.probabilities(self.model(), self.pool.data, rows, len(self.classes))

    def learn(self) -> Step:
        """Bring the model up to date, and give a step for the history."""
        self.model()
        sample, risk = self.sample(), 0.0
        if len(self.classes):
            made = by_probabilities(self.probabilities(sample), self.pool.matrices(sample))
            assert made.expected_cost is not None
            risk = float(np.mean(made.expected_cost.min(axis=1)))
        return {"labeled": len(self.answers.rows), "spent": self.ledger.spent, "risk": risk}

    def prices(self, labeler: Labeler = None) -> Floats:
        """What each row of the pool would cost now, from that labeler."""
        return pricing.current(self.settings, self.pool, labeler, lambda: self._market(None))

    def _current(self) -> _Cache:
        key = self.ledger.revision, self.trusted
        if self._cache is None or self._cache.key != key:
            self._cache = _Cache(key, Answers.of(self.ledger, self.classes, self.trusted))
        return self._cache

    def _with_features(self, aggregation: Aggregation, rounds: int) -> Aggregation:
        def held_out(labels: Aggregation) -> Floats:
            task = self.training_task(labels)
            return training.held_out(self.estimator(), task, self.settings.n_jobs)

        return aggregation.with_features(held_out, rounds, self.check_order())

    def _fixed_prices(self, X: TableLike, needed: Bools | bool = True) -> Floats | None:
        return pricing.fixed(self.settings, self.pool, X, lambda: self._market(Table(X)), needed)

    def _market(self, table: Table | None) -> Market:
        def probabilities() -> Floats:
            if len(self.classes) < 2:
                return np.full((len(self.pool), 2), 0.5)
            return self.probabilities(np.arange(len(self.pool)))

        return pricing.market(self.pool, self.ledger, table, probabilities, self.seed)

    def change_costs(self, costs: CostTable, amounts: Floats) -> None:
        """Take other costs, which may have more classes, and forget what was fitted."""
        pool = replace(self.pool, costs=costs, amounts=amounts)
        if self.holdout:
            X, y, _ = self.holdout
            moved = np.array([*map(costs.classes.tolist().index, self.classes.tolist())], np.int64)
            self.holdout = X, moved[y], pool.regrets(np.arange(1))
        self.pool, self.fitted, self.learned, self._cache = pool, None, -1, None
