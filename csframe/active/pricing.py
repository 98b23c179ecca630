"""The forms of `labeling_cost`."""

from numbers import Real
from typing import Any

import numpy as np

from csframe.checks.errors import InputError, amount
from csframe.core.jit import Floats
from csframe.protocols import LabelingCost
from csframe.registry import registry


def model_for(labeling_cost: Any, settings: Any) -> LabelingCost | None:
    """The model that a name or a number stands for; None for an array or a function."""
    if isinstance(labeling_cost, str):
        model: LabelingCost = registry.create("labeling cost", labeling_cost, settings)
        return model
    if settings:
        raise InputError("labeling_cost_params needs the name of a model in labeling_cost")
    if labeling_cost is None or isinstance(labeling_cost, Real):
        price = 1.0 if labeling_cost is None else amount("the price, labeling_cost,", labeling_cost)
        return model_for("uniform", {"price": price})
    return None


def checked(prices: Any, n_rows: int, what: str = "price", needed: Any = True) -> Floats:
    """One finite price, zero or more, for each row that is `needed`. One number serves for all."""
    try:
        values = np.array(np.asarray(prices), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"each {what} must be a number") from None
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise InputError(
            f"there must be one {what} for each of {n_rows:,} rows, not {values.shape}"
        )
    bad = ~np.isfinite(values) | (values < 0)
    if (bad & needed).any():
        at = (bad & needed).argmax()
        raise InputError(
            f"the {what} at row {at} is {values[at]}; it must be a finite number, not negative"
            " and not NaN"
        )
    return np.where(bad, 0.0, values)
