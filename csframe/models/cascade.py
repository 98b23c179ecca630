"""A fitted cascade: a first model on the free columns, and the policy that buys more."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.data.table import Table
from csframe.decisions.capacity import Capacity
from csframe.decisions.policy import Batch, CascadePolicy, Limits
from csframe.decisions.step import Decisions, Surcharges
from csframe.models.fitted import Asking, FittedModel
from csframe.models.inputs import Answers, Inputs, as_table
from csframe.models.sources import AnswerReader, Relevance, answered
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike, TableLike
from csframe.utils.blocks import in_blocks


@dataclass(frozen=True, kw_only=True)
class CascadeModel(FittedModel):
    """A fitted model that may buy answers from its `sources` before it decides.

    The inherited `schema` and `decider` cover the free columns, and `readers` the answers. `run`
    gives each row's next move, which may be to ask a source, and `follow` its final action.
    `relevance` has a model for each source whose worth varies with the free columns.
    """

    readers: list[AnswerReader]
    policy: CascadePolicy
    relevance: dict[int, Relevance]

    @cached_property
    def choices(self) -> NDArray[Any]:
        names = [*self.actions.tolist(), *(source.request for source in self.sources)]
        return np.array(names, str if self.actions.dtype.kind == "U" else object)

    @property
    def column_kinds(self) -> dict[Any, str]:
        read = (entry for reader in self.readers for entry in reader.schema.inputs)
        return self.schema.kinds | {key: column.kind for key, column, _ in read}

    def check(self) -> None:
        super().check()
        scores: list[Floats | None] = [one.scores(one.schema.blank()) for one in self.readers]
        beliefs = np.full((1, len(self.classes)), 1 / len(self.classes))
        everything = np.ones((1, len(self.sources)), bool)
        batch = Batch(beliefs, scores, everything, np.zeros((1, len(self.classes), 2)))
        for known in {0, *self.policy.stages}:
            self.policy.assess(
                batch, (known >> np.arange(len(self.sources)))[None] % 2 > 0, Surcharges()
            )

    def features_of(self, X: TableLike, owner: str = "the model") -> Inputs:
        table = as_table(X)
        inputs = super().features_of(X if self.reads_source else table, owner)
        return Inputs(inputs.features, inputs.amounts, inputs.source, self.answers_in(table))

    def answers_in(self, table: Table) -> Answers:
        """Which sources have answered for each row, and the readers' features."""
        recorded = np.zeros((len(table), len(self.sources)), bool)
        for at, source in enumerate(self.sources):
            if keys := [key for key in self.keys_in(table, source.columns) if key in table.keys]:
                recorded[:, at] = answered(table, keys)
        some = np.asarray(recorded.any(axis=0)).tolist()
        features = [
            one.schema.transform(table) if all(some[at] for at in one.sources) else None
            for one in self.readers
        ]
        return Answers(recorded, features)

    def columns_for(self, is_present: Callable[[Hashable], bool]) -> list[Hashable]:
        """The columns that the readers need, given which of the sources' columns are present."""
        present = [any(map(is_present, source.columns)) for source in self.sources]
        readers = [one for one in self.readers if all(present[at] for at in one.sources)]
        return [key for reader in readers for key, _, _ in reader.schema.inputs]

    def keys_in(self, table: Table, columns: list[Hashable]) -> list[Hashable]:
        """The keys of a source's columns in `table`; none for an array of only the free columns."""
        names = self.schema.names
        if names is not None and table.names is not None:
            return columns
        if table.n_columns != self.schema.n_columns:
            return []
        every = names or range(table.n_columns)
        return [table.keys[every.index(column)] for column in columns]  # type: ignore[arg-type]

    def scores_of(self, answers: Answers, n_jobs: int | None = None) -> list[Floats | None]:
        """Each reader's scores, for `Batch.scores`."""

        def scores(reader: AnswerReader, features: Floats) -> Floats:
            rows = np.flatnonzero(answers.recorded[:, reader.sources].all(axis=1))
            own = features if len(rows) == features.shape[0] else features[rows]
            found = in_blocks(lambda at: reader.scores(own[at]), len(rows), self._width, n_jobs)
            every = np.zeros((features.shape[0], *found.shape[1:]))
            every[rows] = found
            return every

        return [
            None if features is None else scores(reader, features)
            for reader, features in zip(self.readers, answers.features, strict=True)
        ]

    def batch(
        self,
        inputs: Inputs,
        costs: CostsLike = None,
        priors: PriorsLike = None,
        n_jobs: int | None = None,
    ) -> Batch:
        batch = super().batch(inputs, costs, priors, n_jobs)
        assert inputs.answers is not None
        batch.scores, batch.recorded = (
            self.scores_of(inputs.answers, n_jobs),
            inputs.answers.recorded,
        )
        batch.relevance = self.relevance_of(inputs)
        return batch

    def relevance_of(self, inputs: Inputs) -> Floats | None:
        """The factor on each source's value for each row, or None if they are all 1."""
        if not self.relevance:
            return None
        factors = np.ones((len(inputs), len(self.sources)))
        for source, relevance in self.relevance.items():
            factors[:, source] = relevance.predict(inputs.features)
        return factors

    def replay(self, batch: Batch, surcharges: Surcharges) -> Decisions:
        return self.policy.follow(batch, np.zeros_like(batch.recorded), surcharges)

    def choose(
        self,
        inputs: Inputs,
        costs: CostsLike,
        priors: PriorsLike,
        capacity: CapacityLike,
        n_jobs: int | None,
    ) -> Ints:
        terms = self._surcharges_and_limits(costs, priors, capacity)
        return self.policy.step(self.batch(inputs, costs, priors, n_jobs), *terms)[0].actions

    def run(
        self,
        inputs: Inputs,
        *,
        costs: CostsLike = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        weights: Floats | None = None,
        n_jobs: int | None = None,
    ) -> Decisions:
        """Each row's next move, as a position in `choices`, given the answers that it has.

        The expected cost of asking is the price plus that of what follows. It is infinite for a
        source that the row cannot go to.
        """
        surcharges, limits = self._surcharges_and_limits(costs, priors, capacity, weights)
        batch = self.batch(inputs, costs, priors, n_jobs)
        decided, savings = self.policy.step(batch, surcharges, limits)
        if surcharges.actions is not None or surcharges.cells is not None:
            savings = self.policy.assess(batch, batch.recorded, Surcharges())[1]
        return replace(decided, expected_cost=_with_asking(decided.charged(None), savings))

    def scores(
        self,
        inputs: Inputs,
        *,
        costs: CostsLike = None,
        priors: PriorsLike = None,
        n_jobs: int | None = None,
    ) -> Floats:
        surcharges, _ = self._surcharges_and_limits(costs, priors, None)
        decided, savings = self.policy.step(self.batch(inputs, costs, priors, n_jobs), surcharges)
        charges = 0.0 if surcharges.actions is None else surcharges.actions
        return -_with_asking(decided.charged(surcharges.cells) + charges, savings)

    def probabilities(
        self, inputs: Inputs, *, priors: PriorsLike = None, n_jobs: int | None = None
    ) -> Floats:
        """The class probabilities, (n, K), given the answers that each row has."""
        assert inputs.answers is not None
        ratio = self._ratio_under(priors)
        first, scores = self._uncorrected(inputs, n_jobs), self.scores_of(inputs.answers, n_jobs)
        batch = Batch(first, scores, inputs.answers.recorded, np.empty((1, 0, 1)), ratio)
        return self.policy.probabilities(batch, batch.recorded)

    def follow(
        self,
        inputs: Inputs,
        *,
        ask: Asking = "policy",
        costs: CostsLike = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        weights: Floats | None = None,
        n_jobs: int | None = None,
    ) -> Decisions:
        surcharges, limits = self._surcharges_and_limits(costs, priors, capacity, weights)
        batch = self.batch(inputs, costs, priors, n_jobs)
        asked = np.full(batch.recorded.shape, ask == "always")
        if ask == "policy":
            return self.policy.follow(batch, asked, surcharges, limits)
        return self.policy.ask_all(batch, asked, surcharges, limits)

    def follow_live(
        self,
        batch: Batch,
        buy: Callable[[int, Ints], None],
        available: Collection[str],
        costs: CostsLike,
        priors: PriorsLike,
        capacity: CapacityLike,
    ) -> Decisions:
        """Follow the policy on from the recorded answers, buying from the `available` sources."""
        surcharges, limits = self._surcharges_and_limits(costs, priors, capacity)
        closed = np.array([0.0 if one.name in available else np.inf for one in self.sources])
        charges = closed if surcharges.sources is None else closed + surcharges.sources
        surcharges = replace(surcharges, sources=charges)
        return self.policy.follow(batch, batch.recorded, surcharges, limits, buy)

    @property
    def _reads_features(self) -> bool:
        """The models of `relevance` read them too, and so does their fit, before any policy."""
        return bool(self.outcomes or self.relevance or not self.policy.stages)

    def _surcharges_and_limits(
        self,
        costs: CostsLike,
        priors: PriorsLike,
        capacity: CapacityLike,
        weights: Floats | None = None,
    ) -> tuple[Surcharges, Limits | None]:
        """The surcharges and the batch's limits under these arguments of `run`."""
        shares = None if capacity is None else self.limits(capacity)
        model, actions = self.for_call(costs, priors, capacity), self.actions
        if not shares or model.capacity:
            return Surcharges.of(model.charges, len(actions), self.cell_surcharges), None
        own = {name: share for name, share in shares.items() if name in actions.tolist()}
        sources = {
            at: Capacity.read({True: shares[source.request]}, np.array([False, True]))
            for at, source in enumerate(self.sources)
            if source.request in shares
        }
        closed = [np.inf if shares.get(one.request) == 0 else 0.0 for one in self.sources]
        surcharges = Surcharges(None, np.array(closed), self.cell_surcharges)
        return surcharges, Limits(Capacity.read(own, actions), sources, weights)


def _with_asking(expected: Floats, savings: Floats) -> Floats:
    """The actions' expected costs, and then those of asking each source."""
    return np.hstack([expected, expected.min(axis=1, keepdims=True) - savings])
