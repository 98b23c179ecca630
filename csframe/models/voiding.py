"""What voids a model's guarantees: deciding under other terms than those that were certified."""

import warnings

import numpy as np

from csframe.costs.table import same_costs
from csframe.models.fitted import FittedModel
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike


def voided_by(
    fitted: FittedModel,
    used: FittedModel,
    costs: CostsLike,
    priors: PriorsLike,
    capacity: CapacityLike,
) -> str | None:
    """The argument of a call that voids the guarantees, in words; None if none does.

    `used` and `costs` are the model and the per-row costs that `fitted.under` gave.
    """
    if not fitted.guarantees:
        return None
    same_table = used.costs is fitted.costs or same_costs(used.costs, fitted.costs)
    if not same_table or (costs is not None and not fitted.replayed_on_row_costs):
        return "new costs"
    if priors is not None:
        own = 1 if fitted.priors is None else fitted.prior_ratio_for(fitted.priors)
        if not np.allclose(fitted.prior_ratio_for(priors), own):
            return "new priors"
    return "the capacity of a batch" if capacity else None


def void_message(model: FittedModel, cause: str) -> str:
    promises = " and that ".join(one.description for one in model.guarantees)
    return (
        f"with {cause}, it is no longer guaranteed that {promises}. That was certified for the"
        " costs, priors, capacity and sources of the fit; to keep it, fit again with the new ones"
    )


def warn_if_void(model: FittedModel, cause: str | None, stacklevel: int = 1) -> None:
    """Warn that `cause` voids the guarantees. `stacklevel` counts from the caller."""
    if cause is not None and model.guarantees:
        warnings.warn(void_message(model, cause), stacklevel=stacklevel + 1)
