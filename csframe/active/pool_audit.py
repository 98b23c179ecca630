"""What an audit says of the pool's own rows: the classes that are left, and the decisions' cost.

Rows with a true label are counted exactly, and the audit's rows stand for the rest.
docs/labeling-mathematics.md has the formulas.
"""

from dataclasses import asdict, astuple, dataclass, replace
from typing import Self, TypedDict

import numpy as np

from csframe.active.audit_sample import AuditSample
from csframe.active.ledger import Label, Ledger, is_trusted
from csframe.active.run import LabelingRun
from csframe.active.table import decisions
from csframe.core.jit import Floats, Ints
from csframe.metrics.interval import Interval

_FOLDS = 5


class Found(TypedDict):
    """A class's rows: those `found` by a true label, and those probably `left` among the others.

    `left` has an `estimate` and its 95% interval, `low` to `high`. It is None until an audit.
    """

    found: int
    left: dict[str, float] | None


@dataclass(frozen=True)
class _Remainder:
    """The `rows` without a true label, their `posterior`, and the labeled rows that tell of them.

    Each of the `judged` rows, of class `truth`, stands for `weights` of the remainder, and has the
    posterior `held_out` without its label. A row that was labeled after a draw has left the rows
    that the draw stood for, so its weight is negative. `missing` has the positions in `rows` of the
    audit's rows without an answer, which stand for `missing_weights` rows.
    """

    rows: Ints
    posterior: Floats
    judged: Ints
    truth: Ints
    held_out: Floats
    weights: Floats
    missing: Ints
    missing_weights: Floats

    @classmethod
    def of(cls, run: LabelingRun, sample: AuditSample) -> Self:
        rows = np.delete(np.arange(len(run.pool)), sample.rows)
        weights = sample.weights / sample.row_weight - 1
        used = np.abs(weights) > 1e-9
        judged, truth, weights = sample.rows[used], sample.truth(run)[used], weights[used]
        missing = rows.searchsorted(sample.missing), sample.missing_weights / sample.row_weight
        if not (weights > 0).any():  # all that is left was skipped, so nothing stands for it
            missing = np.arange(len(rows)), np.ones(len(rows))
        held_out = _held_out(run, judged, sample.references)
        return cls(rows, run.posterior(rows), judged, truth, held_out, weights, *missing)

    def total(self, values: Floats, unseen: float, highs: Floats) -> Interval:
        """The remainder's total of a quantity of 0 or more, from its `values` on the judged rows.

        The bounds are Fay and Feuer's for a weighted count, whose upper one allows for one more
        row of the value `unseen`. `highs` has the most that each of `rows` could be, and a missing
        row may be anything up to that.
        """
        from scipy.special import gammaincinv

        drawn = self.weights > 0
        gone = -float(self.weights[~drawn] @ values[~drawn])
        size = len(self.rows) - self.weights[~drawn].sum()
        scale = size / ((self.weights[drawn].sum() + self.missing_weights.sum()) or 1.0)
        unknown = float(scale * self.missing_weights @ highs[self.missing])
        if not drawn.any():
            return Interval(unknown / 2, 0.0, unknown)
        weights, values = scale * self.weights[drawn], values[drawn]
        seen, mean = float(weights @ values), np.average(values, weights=weights)
        variance = (weights * (weights + 1)) @ (values - mean) ** 2
        one_more = unseen * (weights @ (weights + 1)) / weights.sum()

        def quantile(mean: float, variance: float, level: float) -> float:
            if variance <= 1e-12 * mean**2:
                return mean
            return float(gammaincinv(mean**2 / variance, level) * variance / mean)

        low = quantile(seen, variance, 0.025) - unseen / 2  # rows are whole, so it may be none
        high = quantile(seen + one_more, variance + one_more**2, 0.975) + unknown
        ends = np.array([size * mean, low, high]) - gone
        return Interval(*ends.clip(0, highs.sum()).tolist())


def is_measured(run: LabelingRun, sample: AuditSample) -> bool:
    """Whether the audit is large enough, or else every row has a trusted label."""
    return not sample.needed or int(run.answers.known.sum()) == len(run.pool)


def found(run: LabelingRun) -> dict[Label, Found]:
    """How many rows of each class have a true label, and how many more there probably are."""
    sample = AuditSample.of(run)
    counts = np.bincount(sample.truth(run), minlength=len(run.classes)).tolist()
    remainder = _Remainder.of(run, sample) if is_measured(run, sample) else None
    return {
        name: Found(found=counts[k], left=asdict(_left(remainder, k)) if remainder else None)
        for k, name in enumerate(run.classes.tolist())
    }


def mean_cost(run: LabelingRun, sample: AuditSample) -> Interval:
    """The mean cost of the decisions in `table`, with its 95% interval."""
    remainder = _Remainder.of(run, sample)
    known = _costs(run, sample.rows, run.posterior(sample.rows))
    costs = _costs(run, remainder.rows, remainder.posterior)
    certain = known[np.arange(len(known)), sample.truth(run)].sum() + costs.min(axis=1).sum()
    # What remains to be estimated is each decision's cost over the least that it could cost.
    excess = costs - costs.min(axis=1, keepdims=True)
    judged = _costs(run, remainder.judged, remainder.held_out)
    paid = judged[np.arange(len(judged)), remainder.truth] - judged.min(axis=1)
    expected = (remainder.posterior + 1e-12) * excess
    unseen = float((expected * excess).sum() / (expected.sum() or 1.0))
    rest = remainder.total(paid, unseen, excess.max(axis=1))
    return Interval(*(float(certain + total) / len(run.pool) for total in astuple(rest)))


def _left(remainder: _Remainder, k: int) -> Interval:
    """The rows of class k in the remainder: those that look it, plus the missed, less the false."""
    looks = remainder.posterior.argmax(axis=1) == k
    looked, is_k = remainder.held_out.argmax(axis=1) == k, remainder.truth == k
    missed = remainder.total(1.0 * (is_k & ~looked), 1.0, 1.0 * ~looks)
    false = remainder.total(1.0 * (looked & ~is_k), 1.0, 1.0 * looks)
    estimate = looks.sum() + missed.estimate - false.estimate
    # Independent errors add in squares, but the bounds for missing rows hold outright.
    add = np.add if len(remainder.missing) else np.hypot
    low = estimate - add(missed.estimate - missed.low, false.high - false.estimate)
    high = estimate + add(missed.high - missed.estimate, false.estimate - false.low)
    return Interval(float(estimate), float(low), float(high))


def _costs(run: LabelingRun, rows: Ints, posterior: Floats) -> Floats:
    """(rows, K): what the decision on each row would cost in each class."""
    if len(rows) == 0:
        return posterior
    actions, _ = decisions(run, rows, posterior)
    matrices = run.pool.matrices(rows)
    return matrices[np.arange(len(rows)) % len(matrices), :, actions]


def _held_out(run: LabelingRun, rows: Ints, references: list[str] | None) -> Floats:
    """The posterior that each row would have without its true label. Its other answers count."""
    posterior = np.empty((len(rows), len(run.classes)))
    fold = np.random.default_rng(run.seed).permutation(len(rows)) % _FOLDS
    for held in (fold == k for k in np.unique(fold)):
        hidden = set(rows[held].tolist())
        events = [
            event
            for event in run.ledger.entries
            if event.row not in hidden
            or not (references is None or is_trusted(event.labeler, references))
        ]
        without = replace(run, ledger=Ledger(events), fitted=None, learned=-1)
        posterior[held] = without.posterior(rows[held])
    return posterior
