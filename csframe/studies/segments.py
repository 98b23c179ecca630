"""Costs, actions and mistakes by segment, and which segments differ beyond chance.

Among many segments some differ by luck. So one is pointed out only after a Bonferroni correction
for every test that is made: its cost, its difference from each rival, and its rate of each kind of
mistake.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.metrics.means import Means, wilson_bounds
from csframe.studies.cutting import Cut
from csframe.studies.decided import DecidedRows
from csframe.studies.population import Choices, Population
from csframe.studies.rivals import Rival

MIN_ROWS = 30
"""A segment with fewer labeled rows or groups is called small, and is never pointed out."""

_FALSE_ALARM_RATE = 0.05  # for all the segments together
_MAX_MISTAKE_KINDS = 6


@dataclass(frozen=True)
class Measure:
    """One figure for one segment, with its 95% interval. NaN where the segment has no rows for it.

    `rival` names whose decisions it is of, and is None for the model's. `measure` is "cost";
    "difference", the model's cost less the rival's; "share", of the rows that get `action`; or
    "mistake", the share of the rows of the class `actual` that get `action`. `stands_out` is
    "higher" or "lower" if the model's cost or mistake rate differs from the other segments', or a
    difference from 0, beyond chance.
    """

    column: str
    value: str
    rival: str | None
    measure: str
    actual: Hashable | None
    action: Hashable | None
    estimate: float
    low: float
    high: float
    stands_out: str | None


@dataclass(frozen=True)
class Segment:
    """The rows that have `value` in `column`. `weight` is their share of all the rows."""

    column: str
    value: str
    rows: int
    labeled: int
    weight: float
    small: bool
    measures: list[Measure]

    def of(self, measure: str, rival: str | None = None) -> list[Measure]:
        """The figures of one kind, for the model or a rival."""
        return [one for one in self.measures if (one.measure, one.rival) == (measure, rival)]

    @property
    def cost(self) -> Measure:
        return self.of("cost")[0]

    @property
    def verdict(self) -> str:
        """Its cost beside the other segments': "higher", "lower", "within chance" or "small"."""
        return "small" if self.small else self.cost.stands_out or "within chance"


@dataclass(frozen=True)
class _Series:
    """One figure for every segment of a cut. `sign` is 1 or -1 where it stands out."""

    name: tuple[str | None, str, Hashable | None, Hashable | None]
    estimate: Floats
    bounds: tuple[Floats, Floats]
    sign: Floats | None = None

    def measure(self, cut: Cut, at: int, small: bool) -> Measure:
        sign = 0 if self.sign is None or small else int(self.sign[at])
        numbers = (float(values[at]) for values in (self.estimate, *self.bounds))
        direction = {1: "higher", -1: "lower"}.get(sign)
        return Measure(cut.column, cut.values[at], *self.name, *numbers, direction)  # type: ignore[arg-type, call-arg]


@dataclass(frozen=True)
class SegmentAnalysis:
    """The model's decisions on the labeled `rows`, its `own` choices on all, and its rivals'."""

    rows: DecidedRows
    own: Choices
    rivals: Sequence[Rival]
    everyone: Population

    def segments(self, cuts: Sequence[Cut]) -> list[Segment]:
        """Every segment of every cut."""
        kinds = self._mistake_kinds() if cuts else []
        n_tests = sum(len(cut.values) for cut in cuts) * (1 + len(self.rivals) + len(kinds))
        confidence = 1 - _FALSE_ALARM_RATE / max(n_tests, 1)
        return [segment for cut in cuts for segment in self._segments(cut, kinds, confidence)]

    def _segments(
        self, cut: Cut, kinds: Sequence[tuple[int, int]], confidence: float
    ) -> Iterator[Segment]:
        size, weights = len(cut.values), self.everyone.weights
        codes = self.everyone.of_labeled(cut.codes)
        cost = Means.of(self.rows.row_cost, self.rows.weights, self.rows.groups, codes, size)
        series = [
            *self._costs(cost, codes, confidence),
            *self._shares(cut),
            *self._mistakes(codes, size, kinds, confidence),
        ]
        n_rows, n_labeled = (
            np.bincount(own, minlength=size).tolist() for own in (cut.codes, codes)
        )
        shares = np.bincount(cut.codes, weights, size) / weights.sum()
        for at, value in enumerate(cut.values):
            small = bool(round(cost.size[at]) < MIN_ROWS)
            measures = [one.measure(cut, at, small) for one in series]
            yield Segment(
                cut.column, value, n_rows[at], n_labeled[at], float(shares[at]), small, measures
            )

    def _costs(self, cost: Means, codes: Ints, confidence: float) -> Iterator[_Series]:
        rows, size = self.rows, len(cost.estimate)
        sign = _differs_from_the_rest(cost, rows.row_cost, rows.weights, confidence)
        yield _Series((None, "cost", None, None), cost.estimate, _cost_bounds(cost, rows), sign)
        for rival in self.rivals:
            paid, name = rival.decided.row_cost, rival.name
            theirs = Means.of(paid, rows.weights, rows.groups, codes, size)
            bounds = _cost_bounds(theirs, rival.decided)
            yield _Series((name, "cost", None, None), theirs.estimate, bounds)
            gap = Means.of(rows.row_cost - paid, rows.weights, rows.groups, codes, size)
            low, high = gap.bounds(confidence)
            sign = 1.0 * (low > 0) - (high < 0)
            yield _Series((name, "difference", None, None), gap.estimate, gap.bounds(), sign)

    def _shares(self, cut: Cut) -> Iterator[_Series]:
        """Each action's share. It needs no outcome, so it is of all the rows."""
        actions, everyone = self.rows.actions.tolist(), self.everyone
        deciders = [(None, self.own), *((rival.name, rival.choices) for rival in self.rivals)]
        rates = _Rates(cut.codes, len(cut.values), everyone.weights, everyone.groups)
        for name, choices in deciders:
            found = rates.of(choices.actions, self.rows.action_order)
            for a, (share, size) in zip(self.rows.action_order, found, strict=True):
                yield _Series((name, "share", None, actions[a]), share, wilson_bounds(share, size))

    def _mistakes(
        self, codes: Ints, size: int, kinds: Sequence[tuple[int, int]], confidence: float
    ) -> Iterator[_Series]:
        rows = self.rows
        deciders = [(None, rows), *((rival.name, rival.decided) for rival in self.rivals)]
        for k, a in kinds:
            own = np.flatnonzero(rows.y == k)
            groups = None if rows.groups is None else rows.groups[own]
            rates = _Rates(codes[own], size, rows.weights[own], groups)
            for name, decided in deciders:
                [(rate, count)] = rates.of(decided.decisions[own], [a])
                sign = _rate_differs(rate, count, confidence) if name is None else None
                label = (name, "mistake", rows.classes.tolist()[k], rows.actions.tolist()[a])
                yield _Series(label, rate, wilson_bounds(rate, count), sign)

    def _mistake_kinds(self) -> list[tuple[int, int]]:
        """The (class, action) mistakes on which the model and its rivals lose the most."""
        rows = self.rows
        made = sum((rival.decided.counts for rival in self.rivals), rows.counts)
        lost = made * (rows.mean_matrix - rows.mean_matrix.min(axis=1, keepdims=True))
        cells = [(k, a) for k, a in np.argwhere(lost > 0).tolist()]
        return sorted(cells, key=lambda cell: -lost[cell])[:_MAX_MISTAKE_KINDS]


@dataclass(frozen=True)
class _Rates:
    """Some rows by segment, for the shares of them that get each action."""

    codes: Ints
    n_segments: int
    weights: Floats
    groups: Ints | None

    def of(self, decisions: Ints, actions: Sequence[int]) -> Iterator[tuple[Floats, Floats]]:
        """Each action's share in each segment, and how many independent rows that is worth."""
        width, count = max(*actions, decisions.max()) + 1, self.n_segments
        table = np.bincount(self.codes * width + decisions, self.weights, count * width)
        weight = table.reshape(count, width).sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = table.reshape(count, width) / weight[:, None]
            size = weight**2 / np.bincount(self.codes, self.weights**2, count)
        for a in actions:
            share = shares[:, a]
            yield share, size if self.groups is None else self._size(decisions == a, share, size)

    def _size(self, hits: Bools, share: Floats, n_rows: Floats) -> Floats:
        """The number of independent rows that would give the groups' standard error."""
        means = Means.of(hits.astype(float), self.weights, self.groups, self.codes, self.n_segments)
        with np.errstate(invalid="ignore", divide="ignore"):
            size = share * (1 - share) / means.error**2
        return np.minimum(np.where(np.isnan(size), means.size, size), n_rows)


def _cost_bounds(cost: Means, rows: DecidedRows) -> tuple[Floats, Floats]:
    """The intervals of the segments' costs.

    A segment whose rows all cost the same shows no spread. By the rule of three, up to three of
    its rows might still have been typical mistakes.
    """
    low, high = cost.bounds()
    most = rows.costs.max() if rows.purchases is None else np.inf
    regrets = rows.paid(rows.decisions) - rows.costs.min(axis=1) if (low == high).any() else None
    if regrets is not None and regrets.any():
        allowance = np.minimum(3 / np.maximum(cost.size, 1), 1) * regrets[regrets > 0].mean()
        high = np.where(low == high, high + allowance, high)
    return np.maximum(low, rows.costs.min()), np.minimum(high, most)


def _differs_from_the_rest(
    means: Means, values: Floats, weights: Floats, confidence: float
) -> Floats:
    """1 or -1 for each segment whose mean is above or below the other segments' beyond chance.

    It must be so both by its own variance (Welch's test) and by that of all the rows. Skewed costs
    mislead the first where a segment lacks a large cost, and the second where it has one.
    """
    from scipy.special import stdtrit

    totals, squared_errors = (
        np.nan_to_num(own)
        for own in (means.estimate * means.weight, (means.error * means.weight) ** 2)
    )
    rest = means.weight.sum() - means.weight
    variance = np.average((values - totals.sum() / weights.sum()) ** 2, weights=weights)
    sizes = (means.ungrouped or means).size
    with np.errstate(invalid="ignore", divide="ignore"):
        gap = means.estimate - (totals.sum() - totals) / rest
        welch = means.error**2 + (squared_errors.sum() - squared_errors) / rest**2
        pooled = variance * (1 / sizes + 1 / (sizes.sum() - sizes))
        quantile = stdtrit(np.maximum(means.size - 1, 1), (1 + confidence) / 2)
        beyond = np.abs(gap) > quantile * np.sqrt(np.maximum(welch, pooled))
    return np.where(beyond & (variance > 0), np.sign(gap), 0.0)


def _rate_differs(rate: Floats, size: Floats, confidence: float) -> Floats:
    """1 or -1 for each segment whose rate differs from the others' by Fisher's exact test."""
    from scipy.stats import hypergeom

    counts, hits = (np.nan_to_num(own).round() for own in (size, rate * size))
    law = hypergeom(counts.sum(), hits.sum(), counts)
    level = (1 - confidence) / 2
    sign: Floats = 1.0 * (law.sf(hits - 1) < level) - (law.cdf(hits) < level)
    return sign
