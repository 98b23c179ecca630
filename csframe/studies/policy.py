"""A fitted model, with the costs, priors and capacity under which `evaluate` has it decide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.costs.table import CostTable
from csframe.decisions.capacity import Capacity
from csframe.decisions.step import Decisions
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs
from csframe.utils.errors import InputError, listing


@dataclass(frozen=True)
class Policy:
    """The terms under which `evaluate` calls the model's `run`.

    `matrices` has one for each row, in the model's `action_order`. With `batch`, `capacity` is met
    exactly, not by surcharge.

    A model that is `as_fitted` is judged by the very costs and shares that it was fitted for. With
    `costs_known`, what it expects is at least in the costs by which it is judged.
    """

    model: FittedModel
    matrices: Floats | None
    priors: Any
    capacity: dict[Any, float]
    batch: bool
    as_fitted: bool
    costs_known: bool

    @classmethod
    def of(
        cls, model: FittedModel, rows: RowCosts, matrix: Any, priors: Any, capacity: Any
    ) -> "Policy":
        """A model without probabilities cannot take new costs or priors, and decides as ever."""
        own_costs = _same(rows.table, model.costs)
        as_fitted = own_costs and priors is None and not capacity
        flexible = model.weighs_costs
        matrices = rows.matrices if flexible and model.typical is None else None
        if new_table := flexible and not own_costs and rows.table is not None:
            model = model.with_costs(matrix)
        if model.actions.tolist() != rows.actions.tolist():
            raise InputError(
                f"these costs have the actions {listing(rows.actions.tolist())}, and the model"
                f" decides among {listing(model.actions.tolist())}; fit it again on these costs"
            )
        known = model.costs is None or matrices is not None or _same(rows.table, model.costs)
        if matrices is not None:
            matrices = matrices[:, :, [*map(model.actions.tolist().index, model.action_order)]]
        limits, priors = model.limits(capacity), priors if flexible else None
        stale = new_table or matrices is not None or priors is not None  # for the surcharges
        batch = bool(capacity or (limits and stale))
        return cls(model, matrices, priors, limits, batch, as_fitted, known)

    def run(self, inputs: Inputs, weights: Floats, n_jobs: Any) -> tuple[Decisions, Floats]:
        """The decisions, and the surcharges in force."""
        model, capacity = self.model, self.capacity if self.batch else None
        terms = {"costs": self.matrices, "priors": self.priors, "capacity": capacity}
        made = model.run(inputs, weights=weights, n_jobs=n_jobs, **terms)
        charged = made.shadow_prices if self.batch else model.surcharges
        return made, np.zeros(len(model.actions)) if charged is None else charged

    def on(self, rows: Ints, n_rows: float) -> "Policy":
        """The same for some of `n_rows` rows, with a count turned into a share."""
        capacity = self.capacity
        if len(rows) < n_rows:
            shares = Capacity.read(capacity, self.model.actions).shares(n_rows).clip(max=1)
            limits = dict(zip(self.model.actions.tolist(), shares.tolist(), strict=True))
            capacity = {action: limits[action] for action in capacity}
        matrices = None if self.matrices is None else self.matrices[rows]
        return replace(self, matrices=matrices, capacity=capacity)

    def facts(self) -> dict[str, Any]:
        """What the model is, for whoever reads its report."""
        model, names = self.model, self.model.classes.tolist()
        chosen = model.chosen
        settings = chosen.get("settings") or {}
        own = None if model.priors is None else dict(zip(names, model.priors.tolist(), strict=True))
        facts = {
            "method": chosen.get("method"),
            "backend": chosen.get("backend"),
            "settings": None if "blend" in settings else settings,
            "decides_by": "expected cost" if model.has_expected_cost else "scores",
            "training_rows": model.training and model.training.n_rows,
            "priors": self.priors if isinstance(self.priors, dict) else own,
            "capacity": self.capacity,
        }
        return {name: fact for name, fact in facts.items() if fact}


def _same(one: CostTable | None, other: CostTable | None) -> bool:
    if one is None or other is None:
        return False
    plain = (
        (own.actions.tolist(), own.constant.tolist(), {k: v.tolist() for k, v in own.terms.items()})
        for own in (one, other)
    )
    return next(plain) == next(plain)
