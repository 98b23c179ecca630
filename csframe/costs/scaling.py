"""Detect a cost column that a scaler has transformed, so that it is no longer money."""

import warnings
from contextlib import suppress

import numpy as np

from csframe.core.jit import Floats
from csframe.costs.table import CostTable
from csframe.data.columns import read
from csframe.data.table import Table
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError

_FLOAT32_TOLERANCE = 1e-6
_WRITTEN_DECIMALS = 4  # amounts and rates, as people record them, have at most this many
_MIN_VALUES = 3

REMEDY = (
    "Let the column pass the Pipeline's steps unchanged, as ColumnTransformer's 'passthrough' does,"
    " or give per-row costs="
)


def warn_if_scaled(costs: CostTable | None, X: Table) -> None:
    """Warn of each cost column of X that has the exact statistics that a scaler leaves behind."""
    for name in costs.terms if costs else ():
        if sign := _sign_of_scaling(read.numbers(X, name)):
            warnings.warn(
                f"the cost column {name!r} has {sign}, as after a scaler, yet its values are taken"
                f" as money. {REMEDY}",
                stacklevel=3,
            )


def altered_columns(costs: CostTable | None, before: TableLike, after: TableLike) -> list[str]:
    """The cost columns whose values differ between two forms of the same rows.

    A missing value that was filled in does not count.
    """
    if costs is None or not costs.terms or not hasattr(before, "columns"):
        return []
    old, new, altered = Table(before), Table(after), []
    for name in costs.terms:
        if name in old.keys and name in new.keys:
            with suppress(InputError):  # it may be text until a step converts it
                was, now = read.numbers(old, name), read.numbers(new, name)
                if (np.abs(now - was) > _FLOAT32_TOLERANCE * np.abs(was)).any():
                    altered.append(name)
    return altered


def _sign_of_scaling(values: Floats) -> str | None:
    """Words for the statistic that shows a standard, min-max or robust scaler, or None."""
    values = values[np.isfinite(values)]
    if len(values) < _MIN_VALUES:
        return None
    spread = values.std()
    if min(abs(spread - 1), abs(spread / np.sqrt(1 - 1 / len(values)) - 1)) < _FLOAT32_TOLERANCE:
        return "a standard deviation of exactly 1"
    # A rate may well reach 1, but it is then a round number.
    if np.abs(values - values.round(_WRITTEN_DECIMALS)).max() < _FLOAT32_TOLERANCE:
        return None
    if abs(np.abs(values).max() - 1) < _FLOAT32_TOLERANCE:
        return "a largest value of exactly 1"
    if values.min() < 0 and abs(np.ptp(np.quantile(values, [0.25, 0.75])) - 1) < _FLOAT32_TOLERANCE:
        return "an interquartile range of exactly 1"
    return None
