"""What has changed in a drifted column, in a few words that point to the cause."""

import numpy as np

from csframe.core.jit import Floats
from csframe.data.columns.cells import Cells
from csframe.data.columns.column import Column
from csframe.studies.drift.marginals import EMPTY, UNKNOWN, ColumnSample, Marginal
from csframe.utils.errors import listing

_MAIN_PART_OF_THE_DRIFT = 0.5  # of the rows that moved, for gaps to be named as the cause
_MIN_FACTOR_FOR_A_UNIT = 1.5
_MAX_SPREAD_OF_FACTORS = 1.25  # between the factors by which the quantiles moved
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


def describe(reader: Column, marginal: Marginal, period: ColumnSample, cells: Cells | None) -> str:
    """Say what has changed in a column.

    `cells` is the period's column as the user gave it, if it can be found by name.
    """
    if reader.kind in ("text", "date", "vector"):
        if cells is not None and 2 * cells.count < len(cells):
            return f"empty in {1 - cells.count / len(cells):.0%} of the rows"
        return f"its {reader.kind}s lead to other decisions or costs than the reference's"
    before, after = marginal.shares(marginal.reference), marginal.shares(period)
    gaps = after - before
    main = _MAIN_PART_OF_THE_DRIFT * gaps.clip(0).sum()
    if gaps[UNKNOWN] >= main:
        unread: list[object] = []
        if cells is not None:
            unread = cells.values.filter(period.unknown).unique(maintain_order=True)[:3].to_list()
        kind = "values that are not numbers" if marginal.numeric else "new categories"
        examples = f", such as {listing(unread)}" if unread else ""
        return f"{kind} in {after[UNKNOWN]:.0%} of the rows{examples}"
    if abs(gaps[EMPTY]) >= main:
        return f"empty in {after[EMPTY]:.0%} of the rows, against {before[EMPTY]:.0%}"
    if marginal.numeric:
        return _numbers(marginal.reference.values, period.values)
    top = int(np.abs(gaps[UNKNOWN + 1 :]).argmax())
    levels: list[str] = getattr(reader, "levels", [])
    known = top < len(marginal.edges) and 0 <= marginal.edges[top] < len(levels)
    name = repr(levels[int(marginal.edges[top])]) if known else "rare categories"
    at = UNKNOWN + 1 + top
    return f"{name} in {after[at]:.0%} of the rows, against {before[at]:.0%}"


def _numbers(reference: Floats, period: Floats) -> str:
    """How the values moved. If all moved by one factor, that suggests a change of unit."""
    reference, period = reference[~np.isnan(reference)], period[~np.isnan(period)]
    if not len(reference) or not len(period):
        return f"it has no number in the {'period' if len(reference) else 'reference'}"
    before, after = (np.quantile(values, _QUANTILES) for values in (reference, period))
    large = np.abs(before) > 0.25 * np.abs(before).max()  # a ratio to a value near 0 is noise
    factors = after[large] / before[large]
    if len(factors) > 1 and 0 < factors.max() < _MAX_SPREAD_OF_FACTORS * factors.min():
        factor = float(np.median(factors))
        if max(factor, 1 / factor) > _MIN_FACTOR_FOR_A_UNIT:
            return (
                f"values about {float(f'{factor:.2g}'):,g} times the reference's: a changed unit?"
            )
    digits = next((n for n in (3, 4, 5) if _spread(after, n) != _spread(before, n)), 6)
    return f"median {_spread(after, digits)}, against {_spread(before, digits)}"


def _spread(quantiles: Floats, digits: int) -> str:
    """The median, and the range of the middle 80% of the rows."""
    low, _, median, _, high = (f"{float(f'{value:.{digits}g}'):,.12g}" for value in quantiles)
    return f"{median} (mostly {low} to {high})"
