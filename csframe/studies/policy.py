"""A fitted model, with the costs, priors and capacity under which `evaluate` has it decide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.checks.errors import InputError, listing
from csframe.core.jit import Floats, Ints
from csframe.costs.priced import PricedRows
from csframe.costs.table import CostTable
from csframe.decisions.capacity import Capacity
from csframe.decisions.step import Decisions
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs
from csframe.studies.decided import within


@dataclass(frozen=True)
class Policy:
    """`matrices` has one for each row. With `batch`, `capacity` is met exactly, not by surcharge.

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
        cls, model: FittedModel, rows: PricedRows, matrix: Any, priors: Any, capacity: Any
    ) -> "Policy":
        """A model without probabilities cannot take new costs or priors, and decides as ever."""
        own_costs = _same(rows.table, model.costs)
        as_fitted = own_costs and priors is None and capacity is None
        flexible = model.weighs_costs
        matrices = rows.matrices if flexible and model.typical is None else None
        if flexible and not own_costs and rows.table is not None:
            model = model.with_costs(matrix)
        if model.actions.tolist() != rows.actions.tolist():
            raise InputError(
                f"these costs have the actions {listing(rows.actions.tolist())}, and the model"
                f" decides among {listing(model.actions.tolist())}; fit it again on these costs"
            )
        known = model.costs is None or matrices is not None or _same(rows.table, model.costs)
        limits = {**(model.capacity or {}), **(capacity or {})}
        batch = bool(capacity or (limits and flexible and not as_fitted))
        return cls(model, matrices, priors if flexible else None, limits, batch, as_fitted, known)

    def run(self, inputs: Inputs, weights: Floats, n_jobs: Any) -> tuple[Decisions, Floats]:
        """The decisions, and the surcharges in force."""
        model = self.model
        terms = {"costs": self.matrices, "priors": self.priors, "n_jobs": n_jobs}
        if not self.batch:
            charged = np.zeros(len(model.actions)) if model.surcharges is None else model.surcharges
            return model.run(inputs, **terms), charged
        made = model.run(inputs, capacity={}, **terms)
        assert made.expected_cost is not None
        limits = Capacity.read(self.capacity, model.actions)
        actions, surcharges = within(limits, made.expected_cost, weights)
        return replace(made, actions=actions), surcharges

    def on(self, rows: Ints, n_rows: int) -> "Policy":
        """The same for some of `n_rows` rows, with a count turned into a share."""
        shares = Capacity.read(self.capacity, self.model.actions).shares(n_rows).tolist()
        limits = zip(self.model.actions.tolist(), shares, strict=True)
        return replace(
            self,
            matrices=None if self.matrices is None else self.matrices[rows],
            capacity={action: share for action, share in limits if share < 1},
        )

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
