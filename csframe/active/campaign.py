"""A labeling run as it is saved: the pool, its ledger, and the model that the labels give."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.active.consensus import Consensus
from csframe.active.ledger import Ledger
from csframe.active.pool import Pool
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs.table import CostTable
from csframe.models.fitted import FittedModel, Training
from csframe.models.inputs import Inputs
from csframe.protocols import Task
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.copies import fingerprints
from csframe.utils.errors import InputError

SAMPLE = 1_000
"""The rows of the pool that stand for future decisions."""

_SUMMARY_ROWS = 64


@dataclass(frozen=True)
class UniformModel:
    """The model before there is anything to learn: every class is as likely as any other."""

    n_classes: int

    def predict_proba(self, X: Matrix) -> Floats:
        return np.ones((X.shape[0], self.n_classes)) / self.n_classes


@dataclass
class Campaign:
    """Every draw follows from `seed` and the ledger, so a run resumes exactly where it was.

    `fitted` has learned the ledger's answers as of the revision `learned`. `default_estimator` is
    chosen once, so that a pool that grows keeps its kind of model.
    """

    pool: Pool
    ledger: Ledger
    seed: int
    default_estimator: str
    holdout: tuple[Matrix, Ints, Floats] | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    fitted: PluginModel | None = None
    learned: int = -1

    def __post_init__(self) -> None:
        self._consensus: tuple[int, Consensus] | None = None

    def check(self) -> None:
        """Raise unless the parts fit together, as those read from a file might not."""
        [size], pool = self.classes.shape, self.pool
        row = pool.schema.blank()
        if (
            any(len(own) != len(pool) for own in (pool.amounts, pool.prices) if own is not None)
            or pool.X.shape[1] != row.shape[1]
            or not all(0 <= entry.row < len(pool) for entry in self.ledger.entries)
            or self.consensus.y.max(initial=-1) >= size
            or (self.fitted and self.fitted.predict_proba(row).shape != (1, size))
        ):
            raise ValueError("its pool, labels and model disagree")

    @property
    def classes(self) -> NDArray[Any]:
        return self.pool.costs.classes

    @property
    def consensus(self) -> Consensus:
        if self._consensus is None or self._consensus[0] != self.ledger.revision:
            self._consensus = self.ledger.revision, Consensus.of(self.ledger, self.classes)
        return self._consensus[1]

    def fitted_model(self, *, summary: bool = True) -> FittedModel:
        """The model alone, as a classifier has it. Predicting needs no `summary` of the rows."""
        if len(self.classes) == 0:
            raise InputError("no class is known yet: teach a label, or give a labelled cost matrix")
        if self.fitted is None:
            raise InputError("it holds labels but no model; load it, predict, and save it again")
        pool, training = self.pool, None
        if summary:
            # The labels were chosen, so the shares are those that the model gives the pool.
            sample, labeled = self.sample(), self.consensus.rows
            shares = self.fitted.predict_proba(pool.X[sample]).mean(axis=0)
            few = np.random.default_rng(self.seed).choice(sample, _SUMMARY_ROWS)
            seen = np.sort(fingerprints(pool.X[labeled]))
            training = Training(len(labeled), shares, Inputs(pool.X[few], pool.amounts[few]), seen)
        costs = pool.costs
        return FittedModel(
            costs.classes, costs.actions, pool.schema, costs, self.fitted, training=training
        )

    def with_costs(self, costs: CostTable, amounts: Floats) -> "Campaign":
        """The same run under other costs, whose classes may be more."""
        pool, holdout = replace(self.pool, costs=costs, amounts=amounts), self.holdout
        if holdout:
            moved = np.array([*map(costs.classes.tolist().index, self.classes.tolist())], np.int64)
            holdout = holdout[0], moved[holdout[1]], pool.regrets(np.arange(1))
        return replace(self, pool=pool, holdout=holdout, fitted=None, learned=-1)

    def task(self, rows: Ints, y: Ints) -> Task:
        weights = np.ones(len(rows))
        return Task("multiclass", self.pool.data, rows, y, weights, len(self.classes), self.seed)

    def sample(self, size: int = SAMPLE) -> Ints:
        if len(self.pool) <= size:
            return np.arange(len(self.pool))
        return np.sort(np.random.default_rng(self.seed).choice(len(self.pool), size, replace=False))

    def open_rows(self, labeler: str | None = None) -> Ints:
        """The rows that could be put to that labeler for a first answer."""
        return np.delete(np.arange(len(self.pool)), np.array(self.ledger.closed(labeler), np.int64))
