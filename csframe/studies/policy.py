"""How a study has a fitted model decide: under which costs, priors and capacity."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.costs.table import same_costs
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import by_class
from csframe.decisions.step import Decisions
from csframe.models.fitted import Asking, FittedModel
from csframe.models.inputs import Inputs, as_table
from csframe.models.sources import missing_answers
from csframe.utils.aliases import CapacityLike, LabelsLike, TableLike
from csframe.utils.errors import InputError, listing

_SHARE_TOLERANCE = 1e-9


class Predictor(Protocol):
    """A fitted classifier of any library."""

    def predict(self, X: TableLike) -> LabelsLike: ...


@dataclass(frozen=True)
class Policy:
    """A fitted model, with the arguments that a study passes to its `run`.

    `matrices` holds a cost matrix for each row, in the model's `action_order`. If `batch` is true,
    `capacity` is met exactly on the rows, and not by the surcharges (shadow prices) from training.

    `as_fitted` says that the costs, priors and capacity are those that the model was fitted for.
    `costs_known` says that its expected costs are in the costs by which it is evaluated. `ask`
    says which answers a cascade buys.
    """

    model: FittedModel
    matrices: Floats | None = None
    priors: Mapping[Any, float] | None = None
    capacity: CapacityLike = None
    batch: bool = False
    as_fitted: bool = True
    costs_known: bool = True
    ask: Asking = "policy"

    @classmethod
    def of(
        cls,
        model: FittedModel,
        rows: RowCosts,
        matrix: CostMatrix | None,
        priors: Mapping[Any, float] | None,
        capacity: CapacityLike,
    ) -> "Policy":
        """The policy for evaluating `model` on `rows`, under any new costs, priors or capacity.

        A model without probabilities cannot use new costs or priors, so its decisions stay.
        """
        own_costs = same_costs(rows.table, model.costs)
        as_fitted = own_costs and priors is None and not capacity
        flexible = model.takes_new_costs
        matrices = rows.matrices if flexible and model.typical is None else None
        if new_table := flexible and not own_costs and rows.table is not None:
            model = model.with_costs(matrix)
        if model.actions.tolist() != rows.actions.tolist():
            raise InputError(
                f"these costs have the actions {listing(rows.actions.tolist())}, and the model"
                f" decides among {listing(model.actions.tolist())}; fit it again on these costs"
            )
        known = model.costs is None or matrices is not None or same_costs(rows.table, model.costs)
        if matrices is not None:
            matrices = matrices[:, :, [*map(model.actions.tolist().index, model.action_order)]]
        limits, priors = model.limits(capacity), priors if flexible else None
        new_rows = matrices is not None and not model.replayed_on_row_costs
        surcharges_void = new_table or new_rows or priors is not None
        batch = bool(capacity or (limits and surcharges_void))
        return cls(model, matrices, priors, limits, batch, as_fitted, known)

    @property
    def action_capacity(self) -> dict[Any, float]:
        """The `capacity` without the limits on a cascade's sources."""
        actions = self.model.actions.tolist()
        return {name: limit for name, limit in (self.capacity or {}).items() if name in actions}

    def run(self, inputs: Inputs, weights: Floats, n_jobs: int | None) -> Decisions:
        """Decide the rows. A cascade is followed on their recorded answers, to an action."""
        return self.model.follow(
            inputs,
            ask=self.ask,
            costs=self.matrices,
            priors=self.priors,
            capacity=self.capacity if self.batch else None,
            weights=weights,
            n_jobs=n_jobs,
        )

    def run_within_capacity(self, X: TableLike, weights: Floats, n_jobs: int | None) -> "ModelRun":
        """`within_capacity`, on the user's X."""
        return self.within_capacity(self.model.inputs(X), weights, n_jobs)

    def within_capacity(
        self, inputs: Inputs, weights: Floats, n_jobs: int | None = None
    ) -> "ModelRun":
        """Decide the rows, as one batch if the surcharges let an action exceed its limit.

        A surcharge keeps to a share only on rows like the training rows. A saving that takes more
        reviews than there are cannot be had, so no study reports one.
        """
        made = self.run(inputs, weights, n_jobs)
        if self.batch or not self._exceeded_by(made, weights):
            return ModelRun(made, self, inputs, n_jobs)
        batch = replace(self, batch=True)
        return ModelRun(batch.run(inputs, weights, n_jobs), batch, inputs, n_jobs, unlimited=made)

    def on(self, rows: Ints, n_rows: float) -> "Policy":
        """The policy for a sample of the `n_rows` rows. A limit that is a count becomes a share."""
        capacity = self.capacity
        if capacity and len(rows) < n_rows:
            shares = Capacity.read(capacity, self.model.choices).shares(n_rows).clip(max=1)
            limits = dict(zip(self.model.choices.tolist(), shares.tolist(), strict=True))
            capacity = {action: limits[action] for action in capacity}
        matrices = None if self.matrices is None else self.matrices[rows]
        return replace(self, matrices=matrices, capacity=capacity)

    def facts(self) -> dict[str, Any]:
        """The model's method, backend and settings, for the report."""
        model, chosen = self.model, self.model.chosen
        settings = chosen.get("settings") or {}
        facts = {
            "method": chosen.get("method"),
            "backend": chosen.get("backend"),
            "settings": None if "blend" in settings else settings,
            "decides_by": "expected cost" if model.has_expected_cost else "scores",
            "training_rows": model.training and model.training.n_rows,
            "priors": by_class(model.priors, model.classes),
            "capacity": self.capacity,
        }
        return {name: fact for name, fact in facts.items() if fact}

    def _exceeded_by(self, made: Decisions, weights: Floats) -> bool:
        if not self.capacity:
            return False
        limits = Capacity.read(self.capacity, self.model.choices).share
        used = made.shares(weights, len(self.model.actions))
        return bool((used > limits + _SHARE_TOLERANCE).any())


@dataclass(frozen=True)
class ModelRun:
    """A model's decisions on some rows, with how they were made.

    Of another library's model only `made.actions` is known. If the rows had to be fitted into the
    capacity, `unlimited` holds the decisions that the surcharges alone gave.
    """

    made: Decisions
    policy: Policy | None = None
    inputs: Inputs | None = None
    n_jobs: int | None = None
    unlimited: Decisions | None = None

    @property
    def surcharges(self) -> Floats | None:
        """Each action's surcharge, or its shadow price in a batch; None without a capacity."""
        if self.policy is None:
            return None
        if self.policy.batch:
            return self.made.shadow_prices
        model = self.policy.model
        return None if model.surcharges is None else model.surcharges[: len(model.actions)]

    @property
    def with_guarantee_surcharges(self) -> Decisions:
        """The decisions, with the guarantees' surcharges in their costs and expected costs."""
        made, cells = self.made, self.policy.model.cell_surcharges if self.policy else None
        if cells is None or made.matrices is None:
            return made
        return replace(made, expected_cost=made.charged(cells), matrices=made.matrices + cells)

    def missing_answers(self) -> list[str]:
        """A warning for each of a cascade's sources whose answer some of these rows lack."""
        if self.policy is None or self.inputs is None:
            return []
        return missing_answers(self.policy.model.sources, self.inputs, self.made)

    def on(self, rows: Ints) -> "ModelRun":
        """The part of the run that is about some of its rows."""
        if self.policy is None or self.inputs is None:
            return ModelRun(_decisions_on(self.made, rows))
        return ModelRun(
            _decisions_on(self.made, rows),
            self.policy.on(rows, len(self.inputs)),
            self.inputs[rows],
            self.n_jobs,
            self.unlimited and _decisions_on(self.unlimited, rows),
        )


def last_step(model: object, X: TableLike) -> tuple[FittedModel | None, TableLike]:
    """The csframe model that decides, inside any Pipeline or search, and X as it gets it."""
    if isinstance(model, FittedModel):
        return model, X
    inner: Any = model
    if hasattr(type(model), "_fitted_model"):
        return inner._fitted_model, X
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return last_step(inner[-1], inner[:-1].transform(X) if len(inner) > 1 else X)
    return None, X


def features_of(model: FittedModel, inputs: Inputs, X: TableLike) -> Matrix:
    """X as csframe encodes it, even if the model's backend reads X for itself."""
    if inputs.features is not None:
        return inputs.features
    with warnings.catch_warnings(action="ignore"):  # they are about features that go unused
        return model.schema.transform(as_table(X))


def _decisions_on(made: Decisions, rows: Ints) -> Decisions:
    """Some rows' decisions. What all the rows share is kept as it is."""
    shared = {"shadow_prices"}
    if made.matrices is not None and len(made.matrices) == 1:
        shared.add("matrices")
    parts = vars(made).items()
    return replace(
        made, **{name: own[rows] for name, own in parts if own is not None and name not in shared}
    )
