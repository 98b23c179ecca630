"""The fitted model: all that a fit leaves behind, and the path from new rows to decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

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
from csframe.decisions.guarantees import Guarantee, cell_surcharges
from csframe.decisions.policy import Batch
from csframe.decisions.step import Decisions, Surcharges, by_model, by_probabilities, joined
from csframe.models.inputs import InputForm, Inputs, as_table
from csframe.models.outcomes import Outcome, estimates
from csframe.models.sources import PricedSource
from csframe.protocols.output_kind import OutputKind
from csframe.protocols.tasks import State
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike, TableLike
from csframe.utils.blocks import in_blocks, over_blocks
from csframe.utils.errors import InputError

Asking: TypeAlias = Literal["policy", "never", "always"]


@dataclass(frozen=True)
class Training:
    """What a model keeps of its training rows.

    - `shares`: the classes' shares, from which a label shift correction starts.
    - `sample`: a few random rows, which are the background of `explain`. If the backend reads the
      user's own X, `source_cells` holds those rows in a form that can be saved.
    - `fingerprints`: the lowest of the rows' hashes, sorted and with their repeats, by which
      `evaluate` recognises training rows.
    """

    n_rows: int
    shares: Floats
    sample: Inputs
    fingerprints: Ints
    source_cells: State | None = None


@dataclass(frozen=True)
class FittedModel:
    """A fitted classifier. It is immutable and made in one step, so a failed fit changes nothing.

    The field names are those of the file format.

    - `decider`: the predictor. `gives` is the value of its `OutputKind`.
    - `reserve`: a fallback model, as (gives, predictor). It serves a predictor that gives only
      scores wherever expected costs are needed.
    - `costs`: the cost matrix, or None after a fit on per-row costs. The Bayes rule may then use
      their mean cost matrix, `typical`.
    - `surcharges`: the shadow prices that keep decisions within `capacity`.
    - `outcomes`: regressions of the cost columns that are not known when deciding.
    - `source`: the form of X, if the backend reads the user's own.
    - `notes`: the leaderboard, and the order in which the user listed classes and actions.
    - `guarantees`: the certified rates, each with its surcharge.
    - `sources`: what a cascade can buy, the cheapest first. Other models have none.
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
    source: InputForm | None = None
    reserve: tuple[str, Any] | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    guarantees: Sequence[Guarantee] = ()
    sources: Sequence[PricedSource] = ()

    @cached_property
    def choices(self) -> NDArray[Any]:
        """What `predict` can give: the actions, then a cascade's "ask NAME" for each source."""
        return self.actions

    @property
    def column_kinds(self) -> dict[Any, str]:
        return self.schema.kinds

    @cached_property
    def cell_surcharges(self) -> Floats | None:
        """What the guarantees add to the (K, A) costs when a row is decided."""
        return cell_surcharges(self.guarantees, self.classes, self.actions)

    @property  # not cached, since skops cannot restore an Enum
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
    def takes_new_costs(self) -> bool:
        """Whether it, or else its fallback model, can decide under new costs and priors."""
        return any(kind.has_probabilities for kind, _ in self._predictors)

    @property
    def replayed_on_row_costs(self) -> bool:
        """Whether it is a cascade, or has guarantees, and was fitted on per-row costs.

        Its surcharges were then found under per-row costs, so they hold under those of new rows.
        """
        return self.costs is None and self.typical is None and bool(self.guarantees or self.sources)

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
        closed = [limits.get(action) == 0 for action in self.choices.tolist()]
        if not any(closed):
            return self.surcharges
        return np.where(closed, np.inf, 0.0 if self.surcharges is None else self.surcharges)

    def limits(self, capacity: CapacityLike = None) -> dict[Any, float]:
        """A batch's `capacity`, and the model's own share for each action that it leaves out."""
        if capacity is not None:
            Capacity.read(capacity, self.choices)
        actions = self.choices.tolist()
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
            (self.surcharges, self.choices.shape),
        ]
        for kind, model in self._predictors:
            if kind.needs_calibration:
                raise ValueError("its scores are not calibrated")
            if not self.reads_source:
                output = kind.predict(model, self.schema.blank())
                parts.append((output, (1, kind.width(shape[0], shape[1]))))
        if len(shape) != 2 or any(a is not None and a.shape != wanted for a, wanted in parts):
            raise ValueError("its parts disagree on the number of classes")

    def matrix_of(self, cost_matrix: CostsLike) -> CostMatrix | None:
        """Read a cost matrix that is given after the fit.

        The columns of a bare array are the `actions` that `build` was given. But if those were not
        the classes, a square array is taken to be for the classes.
        """
        named = isinstance(cost_matrix, CostMatrix | Mapping) or hasattr(cost_matrix, "columns")
        if named or (cells := np.array(cost_matrix, object)).ndim != 2:
            return forms.as_matrix(cost_matrix)
        self.check_order(cells[None])
        order = self.notes.get("action_order") or []
        square, of_classes = len(cells) == cells.shape[1], set(order) == set(self.classes.tolist())
        fits = len(order) == cells.shape[1] and (of_classes or not square)
        return CostMatrix(cost_matrix, actions=order if fits else None)

    def with_costs(self, cost_matrix: CostsLike) -> "FittedModel":
        """A copy of the model that decides under other costs, which may have other actions."""
        model = self._with_probabilities("take new costs")
        table = CostTable.of(self.matrix_of(cost_matrix), self.classes)
        if lacking := set(table.unknowns) - {(one.column, one.actual) for one in self.outcomes}:
            raise InputError(
                f"the Bayes rule needs its costs when it decides, and {min(lacking)[0]!r} is an"
                " outcome that this model has not learned. If it is there by then, list it as"
                " known; if not, fit again on these costs"
            )
        return replace(model, actions=table.actions, costs=table, surcharges=None)

    def under(self, costs: CostsLike, priors: PriorsLike = None) -> tuple["FittedModel", Any]:
        """Apply the `costs` of a call, and return the model and any per-row costs.

        A cost matrix gives a new model and None. Per-row costs give this model and themselves.
        """
        if costs is None or forms.is_per_row(costs):
            self.check_order(costs, priors)
            return self, costs
        self.check_order(None, priors)
        return self.with_costs(costs), None

    def check_order(self, costs: CostsLike, priors: PriorsLike = None) -> None:
        """Warn of bare per-row costs or priors that may follow the cost matrix's listed order."""
        if listed := self.notes.get("listed_order"):
            warn_of_order(listed, costs, priors)

    def for_call(
        self, costs: CostsLike, priors: PriorsLike, capacity: CapacityLike
    ) -> "FittedModel":
        """The model that `run` decides with under these arguments: this one, or its fallback.

        A batch with its own `capacity` is allocated exactly, so the model loses its surcharges.
        """
        model, new = self, costs is not None or priors is not None
        if new:
            purpose = f"take new {'priors' if costs is None else 'costs'}"
            model = self._with_probabilities(purpose)
        elif capacity:
            model = self._with_expected_cost("keep to a capacity")
        if capacity:
            return model.uncapped()
        if priors is None and self.replayed_on_row_costs:
            return model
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
        """A copy of the model without its capacity."""
        return replace(self, capacity=None, surcharges=None)

    def unguaranteed(self) -> "FittedModel":
        """A copy of the model without its guarantees."""
        return replace(self, guarantees=()) if self.guarantees else self

    def inputs(self, X: TableLike, owner: str = "the model") -> Inputs:
        """Encode the rows of X, with any cost columns. `owner` is the model's name in errors."""
        inputs = self.features_of(X, owner)
        if self.costs is None or not self.costs.terms or not self.takes_new_costs:
            return inputs
        return replace(inputs, amounts=self.costs.amounts(as_table(X)))

    def features_of(self, X: TableLike, owner: str = "the model") -> Inputs:
        """The inputs without the cost columns, which probabilities do not need."""
        table = as_table(X) if self.reads_source else Table(X)
        source = None if self.source is None else self.source.rows(X)
        features = (
            self.schema.transform(table, owner) if source is None or self._reads_features else None
        )
        return Inputs(features, np.empty((table.n_rows, 0)), source)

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
        """Decide the rows. `costs` is a matrix for each of them, in `action_order`.

        A `capacity` is met exactly over all these rows, along with the model's own shares for the
        other actions. The shares are those of the rows' `weights`, if they have any.
        """
        limits = None if capacity is None else self.limits(capacity)
        model = self.for_call(costs, priors, capacity)
        matrices = None
        if costs is not None:
            matrices = forms.per_row(costs, self.classes, len(inputs), self.action_order)
        prior_ratio = model._ratio_under(priors)

        def block(rows: slice) -> Decisions:
            own = inputs if rows.stop - rows.start == len(inputs) else inputs[rows]
            return model._decide(own, None if matrices is None else matrices[rows], prior_ratio)

        decisions = joined(over_blocks(block, len(inputs), model._width, n_jobs))
        if not limits or model.capacity:
            return decisions
        preferred = None if hasattr(model.decider, "decide") else decisions.actions
        room = Capacity.read(limits, self.actions)
        actions, prices = allocate(
            decisions.charged(self.cell_surcharges), room, weights, preferred
        )
        return replace(decisions, actions=actions, shadow_prices=prices)

    def choose(
        self,
        inputs: Inputs,
        costs: CostsLike,
        priors: PriorsLike,
        capacity: CapacityLike,
        n_jobs: int | None,
    ) -> Ints:
        """Just the `actions` of `run`."""
        return self.run(
            inputs, costs=costs, priors=priors, capacity=capacity, n_jobs=n_jobs
        ).actions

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
        """The rows' final actions, which is what to score. For all but a cascade it is `run`.

        A cascade starts with the recorded answers hidden, and pays for each that it reveals: those
        that its policy wants, or none, or all.
        """
        return self.run(
            inputs, costs=costs, priors=priors, capacity=capacity, weights=weights, n_jobs=n_jobs
        )

    def batch(
        self,
        inputs: Inputs,
        costs: CostsLike = None,
        priors: PriorsLike = None,
        n_jobs: int | None = None,
    ) -> Batch:
        """The rows' probabilities and cost matrices, from which `replay` decides them quickly."""
        if costs is None:
            matrices = self._matrices(inputs)
        else:
            matrices = forms.per_row(costs, self.classes, len(inputs), self.action_order)
        ratio = self._ratio_under(priors)
        recorded = np.empty((len(inputs), 0), bool)
        return Batch(self._uncorrected(inputs, n_jobs), [], recorded, matrices, ratio)

    def replay(self, batch: Batch, surcharges: Surcharges) -> Decisions:
        """What `follow` would give for the rows of a `batch`, under these surcharges."""
        terms = batch.prior_ratio, surcharges.actions, surcharges.cells
        return by_probabilities(batch.first, batch.matrices, *terms)

    def scores(
        self,
        inputs: Inputs,
        *,
        costs: CostsLike = None,
        priors: PriorsLike = None,
        n_jobs: int | None = None,
    ) -> Floats:
        """A score for each action, (n, A), highest for the action that a row would get alone."""
        if not self.has_expected_cost and costs is None and priors is None:
            X = inputs.X
            return in_blocks(
                lambda at: self.decider.predict(X[at]), len(inputs), self._width, n_jobs
            )
        decisions = self.run(inputs, costs=costs, priors=priors, n_jobs=n_jobs)
        expected = decisions.charged(self.cell_surcharges)
        return -expected if self.charges is None else -expected - self.charges

    def probabilities(
        self, inputs: Inputs, *, priors: PriorsLike = None, n_jobs: int | None = None
    ) -> Floats:
        """The class probabilities, (n, K), under `priors` or else those that it was built with."""
        model = self._with_probabilities("give them")
        ratio = model._ratio_under(priors)
        return shares.with_priors(model._uncorrected(inputs, n_jobs), ratio)

    def prior_ratio_for(self, priors: PriorsLike) -> Floats:
        """The label shift correction: the factors that move the probabilities to `priors`."""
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

    def _ratio_under(self, priors: PriorsLike) -> Floats | None:
        """The label shift correction for a call's `priors`, or else for the model's own."""
        return self._prior_ratio if priors is None else self.prior_ratio_for(priors)

    @property
    def _width(self) -> int:
        """The most array cells that a row needs, which sets the size of a block of rows.

        That is a cost matrix, or for a model without expected costs a score for each pair of
        actions.
        """
        count = len(self.actions)
        return count * len(self.classes) if self.has_expected_cost else count**2 // 2

    @property
    def _reads_features(self) -> bool:
        """Whether a part other than the predictor reads the schema's features."""
        return bool(self.outcomes)

    def _uncorrected(self, inputs: Inputs, n_jobs: int | None) -> Floats:
        """The predictor's own probabilities, before any label shift correction."""
        X = inputs.X

        def block(rows: slice) -> Floats:
            own = X if rows.stop - rows.start == len(inputs) else X[rows]
            return np.asarray(self.decider.predict_proba(own))

        return in_blocks(block, len(inputs), self._width, n_jobs)

    @property
    def _predictors(self) -> list[tuple[OutputKind, Any]]:
        """The predictor, then any fallback, each after its kind."""
        fallback = [(OutputKind(self.reserve[0]), self.reserve[1])] if self.reserve else []
        return [(self.output_kind, self.decider), *fallback]

    def _with_probabilities(self, purpose: str) -> "FittedModel":
        """This model or its fallback, whichever has probabilities. `purpose` is for the error."""
        if not self.takes_new_costs:
            raise _lacking("probabilities", purpose, "'bayes'")
        return self if self.has_probabilities else self._fallback()

    def _with_expected_cost(self, purpose: str) -> "FittedModel":
        if not any(kind.has_expected_cost for kind, _ in self._predictors):
            raise _lacking("expected costs", purpose, "'auto', 'bayes' or 'regression'")
        return self if self.has_expected_cost else self._fallback()

    def _fallback(self) -> "FittedModel":
        assert self.reserve is not None
        return replace(self, gives=self.reserve[0], decider=self.reserve[1], reserve=None)

    def _decide(
        self, inputs: Inputs, matrices: Floats | None, prior_ratio: Floats | None
    ) -> Decisions:
        if self.has_probabilities:
            matrices = self._matrices(inputs) if matrices is None else matrices
            terms = prior_ratio, self.charges, self.cell_surcharges
            return by_model(self.decider, inputs.X, matrices, *terms)
        if self.has_expected_cost:
            expected = self.decider.predict(inputs.X)
            charged = expected if self.charges is None else expected + self.charges
            return Decisions(charged.argmin(axis=1), expected)
        if hasattr(self.decider, "decide"):
            return Decisions(np.asarray(self.decider.decide(inputs.X)))
        return Decisions(self.decider.predict(inputs.X).argmax(axis=1))

    def _matrices(self, inputs: Inputs) -> Floats:
        """The cost matrices of rows that came without any."""
        if self.costs is not None:
            return self.costs.matrices(inputs.amounts, estimates(self.outcomes, inputs.features))
        if self.typical is None:
            raise InputError(
                "this model was fitted on a matrix for each row, so it decides by those of the new"
                " rows: call predict(X, costs=...)"
            )
        return self.typical


def _lacking(output: str, purpose: str, methods: str) -> InputError:
    return InputError(
        f"this model does not decide by {output}, so it cannot {purpose}; fit it again, or use the"
        f" method {methods}"
    )
