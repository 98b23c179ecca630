"""A labeling run in progress: the pool, its ledger, and the model that the labels give."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.active.ledger import Ledger, Status
from csframe.active.pool import Pool
from csframe.backends.estimator import ConfiguredEstimator
from csframe.backends.models import PluginModel
from csframe.checks.errors import InputError
from csframe.core.decisions import expected_cost
from csframe.core.jit import Floats, Ints
from csframe.costs.table import CostTable
from csframe.inputs.table import Table
from csframe.parallel.blocks import in_blocks
from csframe.parallel.workers import Workers
from csframe.protocols import Market, ProbabilityModel, Situation, Task
from csframe.trees.flat import Matrix

CANDIDATES = 10_000
"""A query appraises every open row, or a sample of this many from a larger pool."""

SAMPLE = 1_000
"""The rows of the pool that stand for future decisions."""


@dataclass(frozen=True)
class EvenOdds:
    """The model before there is anything to learn: every class is as likely as any other."""

    n_classes: int

    def predict_proba(self, X: Matrix) -> Floats:
        return np.ones((X.shape[0], self.n_classes)) / self.n_classes


@dataclass
class Campaign:
    """Every draw follows from `seed` and the ledger, so a run resumes exactly where it was."""

    classes: NDArray[Any]
    pool: Pool
    ledger: Ledger
    seed: int
    holdout: tuple[Matrix, Ints, Floats] | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    fitted: PluginModel | None = None

    def check(self) -> None:
        """Raise unless the parts fit together, as those read from a file might not."""
        [size], ledger, pool = self.classes.shape, self.ledger, self.pool
        columns = [*vars(ledger).values(), pool.amounts, pool.prices]
        row = np.full((1, len(pool.encoder.features)), np.nan)
        if (
            any(len(column) != len(pool) for column in columns if column is not None)
            or pool.X.shape[1] != row.size
            or pool.tariff.constant.shape != (size, size)
            or not np.array_equal(ledger.y >= 0, ledger.status == Status.LABELED)
            or ledger.y.max() >= size
            or (self.fitted and self.fitted.predict_proba(row).shape != (1, size))
        ):
            raise ValueError("its pool, labels and model disagree")

    def book(
        self, classes: NDArray[Any], rows: Ints, y: Ints, money: Floats, reported: bool
    ) -> None:
        """Enter labels, as numbers among `classes`, which may have grown."""
        ledger = self.ledger
        if len(classes) > len(self.classes):
            moved = np.array([*map(classes.tolist().index, self.classes.tolist()), -1])
            ledger.y = moved[ledger.y]
            self.classes = classes
            self.pool = replace(self.pool, tariff=CostTable.of(None, classes))
            if self.holdout:
                self.holdout = self.holdout[0], moved[self.holdout[1]], self.pool.regrets(rows)
        ledger.y[rows] = y
        ledger.mark(rows, Status.LABELED, money)
        ledger.reported[rows] |= reported
        self.fitted = None

    def record(self, estimator: ConfiguredEstimator, threads: int) -> None:
        """Learn from the labels as they stand, and add a step to the history."""
        estimate, sample, risk = self.refit(estimator, threads), self._sample(), 0.0
        if len(self.classes):
            matrices = self.pool.tariff.matrices(self.pool.amounts[sample])
            expected = expected_cost(estimate.predict_proba(self.pool.X[sample]), matrices)
            risk = float(expected.min(axis=1).mean())
        labeled, spent = len(self.ledger.rows(Status.LABELED)), self.ledger.total(Status.LABELED)
        self.history.append({"labeled": labeled, "spent": spent, "risk": risk})

    def refit(self, estimator: ConfiguredEstimator, threads: int) -> PluginModel:
        labeled = self.ledger.rows(Status.LABELED)
        task = self._task(labeled, self.ledger.y[labeled])
        if len(labeled) == 0 or task.n_classes < 2:
            self.fitted = PluginModel("estimator", estimator.name, EvenOdds(task.n_classes))
        else:
            # Threads pay only on many rows, and then start from a pool thread: see Workers.
            workers = Workers(task, threads if len(labeled) > 100 else 1)
            [self.fitted] = workers.map(
                lambda w, _: estimator.fit(replace(task, threads=w.cores)), [0]
            )
        return self.fitted

    def market(self, estimator: ConfiguredEstimator, table: Table | None) -> Market:
        def column(name: Any) -> Floats:
            if table is None:
                raise InputError("an adaptive labeling cost sees the features, not named columns")
            table.require(name, "the labeling cost reads")
            return table.numbers(name)

        def probabilities() -> Floats:
            if len(self.classes) < 2:
                return np.full((len(self.pool), 2), 0.5)
            estimate, X = self.fitted or self.refit(estimator, 1), self.pool.X
            return in_blocks(
                lambda at: estimate.predict_proba(X[at]), len(self.pool), len(self.classes), None
            )

        paid = np.flatnonzero(self.ledger.reported)
        return Market(
            self.pool.data, column, probabilities, paid, self.ledger.money[paid], self.seed
        )

    def situation(
        self,
        estimator: ConfiguredEstimator,
        rows: Ints,
        prices: Floats,
        size: int,
        horizon: float | None,
        threads: int,
    ) -> Situation:
        """What a rule needs to choose `size` of the affordable `rows`."""
        labeled = self.ledger.rows(Status.LABELED)
        y = self.ledger.y[labeled]
        rng = np.random.default_rng([self.seed, len(labeled), len(rows)])
        if len(rows) > (count := max(CANDIDATES, 4 * size)):
            drawn = rng.choice(rows, count, replace=False)
            # Chance alone would miss the few bargains of a large pool.
            bargains = rows[prices[rows] < np.quantile(prices[drawn], 0.01)]
            cheapest = bargains[np.argsort(prices[bargains], kind="stable")[: count // 10]]
            rows = np.union1d(drawn, cheapest)

        def refit(row: int, k: int) -> ProbabilityModel:
            at = np.searchsorted(labeled, row)
            task = self._task(np.insert(labeled, at, row), np.insert(y, at, k))
            model: ProbabilityModel = estimator.fit(task).model
            return model

        return Situation(
            data=self.pool.data,
            model=(self.fitted or self.refit(estimator, threads)).model,
            labeled=labeled,
            y=y,
            candidates=rows,
            prices=prices[rows],
            sample=self._sample(),
            matrices=self.pool.regrets,
            refit=refit,
            holdout=self.holdout,
            horizon=horizon,
            rng=rng,
            threads=threads,
        )

    def _task(self, rows: Ints, y: Ints) -> Task:
        weights = np.ones(len(rows))
        return Task("multiclass", self.pool.data, rows, y, weights, len(self.classes), self.seed)

    def _sample(self) -> Ints:
        if len(self.pool) <= SAMPLE:
            return np.arange(len(self.pool))
        return np.sort(
            np.random.default_rng(self.seed).choice(len(self.pool), SAMPLE, replace=False)
        )
