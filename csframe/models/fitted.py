"""All that a fit leaves behind, and the way from new rows to decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.order import warn_of_order
from csframe.costs.table import CostTable
from csframe.data.columns.schema import Schema
from csframe.data.table import Table
from csframe.decisions import priors as shares
from csframe.decisions.capacity import Capacity, allocate
from csframe.decisions.step import Decisions, by_model, joined
from csframe.models.inputs import Inputs, Source, as_table
from csframe.models.outcomes import Outcome, estimates
from csframe.protocols.output_kind import OutputKind
from csframe.utils.blocks import in_blocks, over_blocks
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class Training:
    """What is kept of the training rows: the classes' `shares`, and a random `sample`.

    `fingerprints` are the lowest of the rows' hashes, sorted and with their repeats.
    """

    n_rows: int
    shares: Floats
    sample: Inputs
    fingerprints: Ints


@dataclass(frozen=True)
class FittedModel:
    """It is made in one step, so a failed fit changes nothing.

    The `decider` `gives` "scores", "costs" or "probabilities", as a `Trainer`'s model does. A
    `reserve`, as (gives, model), stands in for one of scores where expected costs are needed.
    `costs` is None after a fit on per-row costs, and the Bayes rule may then have their `typical`
    matrix. `notes` holds what the search found.
    """

    classes: NDArray[Any]
    actions: NDArray[Any]
    schema: Schema
    costs: CostTable | None
    decider: Any
    gives: str = "probabilities"
    training: Training | None = None
    priors: Floats | None = None
    capacity: dict[Any, float] | None = None
    surcharges: Floats | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    typical: Floats | None = None
    source: Source | None = None
    reserve: tuple[str, Any] | None = None
    notes: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def output_kind(self) -> OutputKind:
        return OutputKind(self.gives)

    @property
    def has_probabilities(self) -> bool:
        return self.output_kind.has_probabilities

    @property
    def has_expected_cost(self) -> bool:
        return self.output_kind.has_expected_cost

    @property
    def reads_source(self) -> bool:
        return self.source is not None

    @property
    def weighs_costs(self) -> bool:
        """Whether it, or else its reserve, can decide under new costs and priors."""
        return "probabilities" in (self.gives, self.reserve and self.reserve[0])

    @property
    def action_order(self) -> list[Any]:
        """The actions as the user listed them, which is the order of bare per-row costs."""
        listed, actions = self.notes.get("action_order"), self.actions.tolist()
        return list(listed) if listed and set(listed) == set(actions) else list(actions)

    @cached_property
    def charges(self) -> Floats | None:
        """What is added to each action's expected cost when a row is decided alone.

        That is its surcharge, or infinity if its capacity is 0, which no finite price would keep.
        """
        if not self.capacity:
            return self.surcharges
        limits = self.limits()
        closed = [limits.get(action) == 0 for action in self.actions.tolist()]
        if not any(closed):
            return self.surcharges
        return np.where(closed, np.inf, 0.0 if self.surcharges is None else self.surcharges)

    def limits(self, capacity: Any = None) -> dict[Any, float]:
        """A batch's `capacity`, and the model's own share for each action that it leaves out."""
        if capacity is not None:
            Capacity.read(capacity, self.actions)
        actions = self.actions.tolist()
        own = {name: share for name, share in (self.capacity or {}).items() if name in actions}
        return own | dict(capacity or {})

    @property
    def chosen(self) -> dict[str, Any]:
        """The winner's line of the leaderboard; empty for an active learner's model."""
        return dict((self.notes.get("leaderboard") or [{}])[0])

    def check(self) -> None:
        """Raise unless the parts fit together, as those read from a file might not."""
        shape = self.classes.shape + self.actions.shape
        parts = [
            (None if self.costs is None else self.costs.constant, shape),
            (self.typical, (1, *shape)),
            (self.priors, shape[:1]),
            (None if self.training is None else self.training.shares, shape[:1]),
            (self.surcharges, shape[1:]),
        ]
        for gives, model in filter(None, [(self.gives, self.decider), self.reserve]):
            width = {"scores": shape[1], "costs": shape[1], "probabilities": shape[0]}[gives]
            if not self.reads_source:
                predict = model.predict_proba if gives == "probabilities" else model.predict
                parts.append((predict(self.schema.blank()), (1, width)))
        if len(shape) != 2 or any(a is not None and a.shape != wanted for a, wanted in parts):
            raise ValueError("its parts disagree on the number of classes")

    def matrix_of(self, cost_matrix: Any) -> CostMatrix | None:
        """A new cost matrix. A bare one has the columns that `build` was given as `actions`.

        But a square one is for the classes, even if those `actions` were others.
        """
        named = isinstance(cost_matrix, CostMatrix | Mapping) or hasattr(cost_matrix, "columns")
        if named or (cells := np.array(cost_matrix, object)).ndim != 2:
            return forms.as_matrix(cost_matrix)
        self.check_order(cells[None])
        order = self.notes.get("action_order") or []
        square, of_classes = len(cells) == cells.shape[1], set(order) == set(self.classes.tolist())
        fits = len(order) == cells.shape[1] and (of_classes or not square)
        return CostMatrix(cost_matrix, actions=order if fits else None)

    def with_costs(self, cost_matrix: Any) -> "FittedModel":
        """The same probabilities under other costs, which may have other actions."""
        model = self._able("take new costs", "probabilities")
        table = CostTable.of(self.matrix_of(cost_matrix), self.classes)
        if lacking := set(table.unknowns) - {(one.column, one.actual) for one in self.outcomes}:
            raise InputError(
                f"the Bayes rule needs its costs when it decides, and {min(lacking)[0]!r} is an"
                " outcome that this model has not learned. If it is there by then, list it as"
                " known; if not, fit again on these costs"
            )
        return replace(model, actions=table.actions, costs=table, surcharges=None)

    def under(self, costs: Any, priors: Any = None) -> tuple["FittedModel", Any]:
        """The model under a new cost matrix, and None; or as it is, and the per-row costs."""
        if costs is None or forms.is_per_row(costs):
            self.check_order(costs, priors)
            return self, costs
        self.check_order(None, priors)
        return self.with_costs(costs), None

    def check_order(self, costs: Any, priors: Any = None) -> None:
        """Warn of bare per-row costs or priors that may follow the cost matrix's listed order."""
        if listed := self.notes.get("listed_order"):
            warn_of_order(listed, costs, priors)

    def deciding(self, costs: Any, priors: Any, capacity: Any) -> "FittedModel":
        """The model that decides under these terms of `run`: this one, or its reserve.

        If the rows are one batch that must fit into a capacity, it is without its surcharges.
        """
        model, new = self, costs is not None or priors is not None
        if new:
            purpose = f"take new {'priors' if costs is None else 'costs'}"
            model = self._able(purpose, "probabilities")
        elif capacity:
            model = self._able("keep to a capacity", "costs", "probabilities")
        if capacity:
            return model.uncapped()
        if not self.capacity or not (new or self.surcharges is None):
            return model
        if not any(self.limits().values()):
            return model
        if capacity is None:
            raise InputError(
                "this model keeps to its capacity by a surcharge, which holds only for the costs"
                " and priors that it was fitted on; with others, pass capacity= too"
            )
        return model.uncapped()

    def uncapped(self) -> "FittedModel":
        """The same without its capacity."""
        return replace(self, capacity=None, surcharges=None)

    def inputs(self, X: Any, owner: str = "the model") -> Inputs:
        inputs = self.features_of(X, owner)
        if self.costs is None or not self.costs.terms or not self.weighs_costs:
            return inputs
        return replace(inputs, amounts=self.costs.amounts(as_table(X)))

    def features_of(self, X: Any, owner: str = "the model") -> Inputs:
        """The inputs without the cost columns, which probabilities do not need."""
        table = as_table(X) if self.reads_source else Table(X)
        source = None if self.source is None else self.source.rows(X)
        features = self.schema.transform(table, owner) if source is None or self.outcomes else None
        return Inputs(features, np.empty((table.n_rows, 0)), source)

    def run(
        self,
        inputs: Inputs,
        *,
        costs: Any = None,
        priors: Any = None,
        capacity: Any = None,
        weights: Floats | None = None,
        n_jobs: Any = None,
    ) -> Decisions:
        """Decide the rows. `costs` is a matrix for each of them, in `action_order`.

        A `capacity` is met exactly over all these rows, along with the model's own shares for the
        other actions. The shares are those of the rows' `weights`, if they have any.
        """
        limits = None if capacity is None else self.limits(capacity)
        model = self.deciding(costs, priors, capacity)
        matrices = None
        if costs is not None:
            matrices = forms.per_row(costs, self.classes, len(inputs), self.action_order)
        prior_ratio = model._prior_ratio if priors is None else model.prior_ratio_for(priors)

        def block(rows: slice) -> Decisions:
            own = inputs if rows.stop - rows.start == len(inputs) else inputs[rows]
            return model._decide(own, None if matrices is None else matrices[rows], prior_ratio)

        decisions = joined(over_blocks(block, len(inputs), model._width, n_jobs))
        if not limits or model.capacity:
            return decisions
        assert decisions.expected_cost is not None
        preferred = None if hasattr(model.decider, "decide") else decisions.actions
        room = Capacity.read(limits, self.actions)
        actions, prices = allocate(decisions.expected_cost, room, weights, preferred)
        return replace(decisions, actions=actions, shadow_prices=prices)

    def scores(self, inputs: Inputs, *, n_jobs: Any = None, **terms: Any) -> Floats:
        """(n, A), highest for the action that a row would get alone. `terms` are those of `run`."""
        if self.gives == "scores" and all(term is None for term in terms.values()):
            X = inputs.X
            return in_blocks(
                lambda at: self.decider.predict(X[at]), len(inputs), self._width, n_jobs
            )
        expected = self.run(inputs, n_jobs=n_jobs, **terms).expected_cost
        assert expected is not None
        return -expected if self.charges is None else -expected - self.charges

    def probabilities(self, inputs: Inputs, *, priors: Any = None, n_jobs: Any = None) -> Floats:
        """(n, K), under `priors`, or else those that it was built with."""
        model, X = self._able("give them", "probabilities"), inputs.X
        raw = in_blocks(
            lambda at: model.decider.predict_proba(X[at]), len(inputs), model._width, n_jobs
        )
        return shares.with_priors(
            raw, model._prior_ratio if priors is None else model.prior_ratio_for(priors)
        )

    def prior_ratio_for(self, priors: Any) -> Floats:
        """The factors that move the decider's probabilities to `priors`."""
        return shares.prior_ratio(
            shares.read_priors(priors, self.classes), self.trained_shares, self.classes
        )

    @property
    def trained_shares(self) -> Floats:
        if self.training is None:
            raise InputError(
                "this model has not kept the class shares that it was trained at; fit it again, or"
                " pass its probabilities to csframe.decide with trained_priors="
            )
        return self.training.shares

    @cached_property
    def _prior_ratio(self) -> Floats | None:
        return None if self.priors is None else self.prior_ratio_for(self.priors)

    @property
    def _width(self) -> int:
        """The cells that a row may take: a score for each pair, or else a cost matrix."""
        count = len(self.actions)
        return count**2 // 2 if self.gives == "scores" else count * len(self.classes)

    def _able(self, purpose: str, *gives: str) -> "FittedModel":
        if self.gives in gives:
            return self
        if self.reserve is not None and self.reserve[0] in gives:
            return replace(self, gives=self.reserve[0], decider=self.reserve[1], reserve=None)
        lacks, others = "expected costs", "'auto', 'bayes' or 'regression'"
        if "costs" not in gives:
            lacks, others = "probabilities", "'bayes'"
        raise InputError(
            f"this model does not decide by {lacks}, so it cannot {purpose}; fit it again, or use"
            f" the method {others}"
        )

    def _decide(
        self, inputs: Inputs, matrices: Floats | None, prior_ratio: Floats | None
    ) -> Decisions:
        if self.gives == "probabilities":
            matrices = self._matrices(inputs) if matrices is None else matrices
            return by_model(self.decider, inputs.X, matrices, prior_ratio, self.charges)
        if self.gives == "costs":
            expected = self.decider.predict(inputs.X)
            charged = expected if self.charges is None else expected + self.charges
            return Decisions(charged.argmin(axis=1), expected)
        if hasattr(self.decider, "decide"):
            return Decisions(np.asarray(self.decider.decide(inputs.X)))
        return Decisions(self.decider.predict(inputs.X).argmax(axis=1))

    def _matrices(self, inputs: Inputs) -> Floats:
        if self.costs is not None:
            return self.costs.matrices(inputs.amounts, estimates(self.outcomes, inputs.features))
        if self.typical is None:
            raise InputError(
                "this model was fitted on a matrix for each row, so it decides by those of the new"
                " rows: call predict(X, costs=...)"
            )
        return self.typical
