"""One column's distribution in the reference rows, and how a period's differs from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.studies.drift.limits import ShareLimits

EMPTY, UNKNOWN = 0, 1
"""The bins of an empty cell and of a value that the model cannot read, such as a new category."""

_FIRST_VALUE_BIN = 2
_QUANTILES = (0.01, 0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95, 0.99, 1)
_MAX_CATEGORIES = 30  # the rarer ones share a bin


@dataclass(frozen=True)
class ColumnSample:
    """A column in some rows: one number for each, and whether a NaN was a cell with a value."""

    values: Floats
    unknown: np.ndarray


@dataclass(frozen=True)
class Marginal:
    """A column's bins, with control limits on their shares.

    `edges` are the upper ends of a number's bins, or else the codes of the commonest categories.
    The shares that are tested are cumulative for a number, as in a Kolmogorov-Smirnov test.
    """

    reference: ColumnSample
    numeric: bool
    edges: Floats
    limits: ShareLimits

    @classmethod
    def of(cls, reference: ColumnSample, numeric: bool, blocks: Ints) -> "Marginal":
        present = reference.values[~np.isnan(reference.values)]
        if numeric and len(present):
            below = np.nextafter(present.min(), -np.inf)
            edges = np.unique([below, *np.quantile(present, _QUANTILES, method="lower")])
        else:
            codes, counts = np.unique(present, return_counts=True)
            edges = np.sort(codes[np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]])
        width, sizes = _FIRST_VALUE_BIN + len(edges) + 1, np.bincount(blocks)
        cells = blocks * width + _bins(reference, numeric, edges)
        by_block = np.bincount(cells, minlength=len(sizes) * width).reshape(-1, width)
        return cls(reference, numeric, edges, ShareLimits.of(_events(by_block, numeric), sizes))

    @property
    def n_tests(self) -> int:
        return len(self.limits.shares)

    def bins(self, sample: ColumnSample) -> Ints:
        return _bins(sample, self.numeric, self.edges)

    def shares(self, sample: ColumnSample) -> Floats:
        """The share of the rows in each bin."""
        return np.bincount(self.bins(sample), minlength=self.n_tests) / len(sample.values)

    def z_score(self, period: ColumnSample) -> float:
        """The largest distance of any of its shares from the reference's, in standard errors."""
        counts = _events(np.bincount(self.bins(period), minlength=self.n_tests), self.numeric)
        return float(np.abs(self.limits.z_scores(counts, len(period.values))).max())

    def donors(self, rows: Ints, period: ColumnSample, rng: np.random.Generator) -> Ints:
        """For each of the reference's `rows`, the period's row whose value it should take, or -1.

        The rows then have the period's distribution, with the least change to each (an optimal
        coupling). A number takes the period's value of the same rank. A category, or a missing
        value, changes in only as many rows as it must.
        """
        own, theirs = (self.bins(sample) for sample in (self.reference, period))
        if self.numeric:
            own, theirs = own.clip(max=_FIRST_VALUE_BIN), theirs.clip(max=_FIRST_VALUE_BIN)
        before, after = (np.bincount(b, minlength=self.n_tests) / len(b) for b in (own, theirs))
        moved = rng.random(len(rows)) * before[own[rows]] > after[own[rows]]
        donors = np.full(len(rows), -1)
        if moved.any():
            excess = (after - before).clip(0)[theirs] / after[theirs]
            donors[moved] = rng.choice(len(theirs), moved.sum(), p=excess / excess.sum())
        if self.numeric and (ranked := ~moved & (own[rows] == _FIRST_VALUE_BIN)).any():
            donors[ranked] = self._same_rank(self.reference.values[rows[ranked]], period, rng)
        return donors

    def _same_rank(self, values: Floats, period: ColumnSample, rng: np.random.Generator) -> Ints:
        """The period's rows at the quantiles that `values` have in the reference."""
        ordered = np.sort(self.reference.values[~np.isnan(self.reference.values)])
        sides: Sequence[Ints] = (
            np.searchsorted(ordered, values),
            ordered.searchsorted(values, "right"),
        )
        quantiles = rng.uniform(*sides) / len(ordered)
        n_present = np.count_nonzero(~np.isnan(period.values))
        places = (quantiles * n_present).astype(np.int64).clip(max=n_present - 1)
        rows: Ints = np.argsort(period.values, kind="stable")[places]
        return rows


def _bins(sample: ColumnSample, numeric: bool, edges: Floats) -> Ints:
    places = np.searchsorted(edges, sample.values)
    if not numeric:
        places[np.append(edges, np.nan)[places] != sample.values] = len(edges)
    gaps = np.where(sample.unknown, UNKNOWN, EMPTY)
    return np.where(np.isnan(sample.values), gaps, _FIRST_VALUE_BIN + places)


def _events(counts: Ints, numeric: bool) -> Ints:
    """The counts to test. A number's are of the rows up to each edge, and above them all."""
    if not numeric:
        return counts
    events = counts.copy()
    events[..., _FIRST_VALUE_BIN:-1] = counts[..., _FIRST_VALUE_BIN:-1].cumsum(axis=-1)
    return events
