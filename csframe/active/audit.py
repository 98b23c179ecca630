"""Measure what a decision really costs, on rows drawn with known probabilities.

Rows are drawn one after another from those without a true label, so an audit can be of any size, be
taken up again, and run between ordinary queries. docs/audit-and-consensus.md has the formulas.
"""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from csframe.active import export, pool_audit, training
from csframe.active.audit_sample import (
    MIN_COVERAGE,
    MIN_LABELS,
    AuditSample,
    reference_log,
    references,
)
from csframe.active.ledger import Event, Labeler, LabelEvent, is_trusted
from csframe.active.query import Query
from csframe.active.run import LabelingRun
from csframe.classifiers.training import copies_in
from csframe.core.jit import Bools, Floats, Ints
from csframe.decisions.step import by_model
from csframe.metrics import Interval
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.blocks import in_blocks
from csframe.utils.errors import InputError, listing

_MAX_CANDIDATES = 10_000  # of a larger pool, a uniform sample of this many rows is drawn from
_UNIFORM_SHARE = 0.5  # of each row's probability; the rest follows the model's uncertainty
# Pseudo-count of unseen errors added to the interval, so that an audit that found no expensive
# mistake still allows for one. A half is Jeffreys' prior for a count.
_UNSEEN_ERRORS = 0.5
_MAX_LABELS_FOR_TEN_FOLDS = 2_000


class Progress(TypedDict):
    """The audit's rows: `drawn`, `answered`, and `skipped` or passed over.

    `needed` is how many more answers a figure takes. `warnings` say what has spoilt the figure.
    """

    drawn: int
    answered: int
    needed: int
    skipped: int
    warnings: list[str]


class Quote(TypedDict):
    """How many `rows` an audit would have, and their `price` in all."""

    rows: int
    price: float


def draw(run: LabelingRun, size: int, labeler: Labeler = None) -> list[LabelEvent]:
    """Draw up to `size` rows without a true label. Cheap rows of uncertain cost are likelier."""
    if run.trusted and not is_trusted(labeler, run.trusted):
        raise InputError(
            f"an audit takes its answers for the truth, and {labeler!r} is not trusted; give it to"
            f" {listing(run.trusted)}"
        )
    ledger, taken = run.ledger, reference_log(run, references(run, labeler)).closed()
    rows = np.delete(np.arange(len(run.pool)), np.array(taken, np.int64))
    among = len(rows)
    if among == 0 or size == 0:
        return []
    prices = run.prices(labeler)
    rng = np.random.default_rng([run.seed, len(ledger.draws()), among])
    rows = rng.permutation(rows)[: max(_MAX_CANDIDATES, 4 * size)]
    uncertainty = np.ones(len(rows))
    if len(run.classes) > 1:
        probabilities, costs, _ = _outcomes(run, run.model(), rows)
        believed = (probabilities * costs).sum(axis=1, keepdims=True)
        uncertainty = np.sqrt((probabilities * (costs - believed) ** 2).sum(axis=1))
    uncertainty /= np.sqrt(
        np.maximum(prices[rows], 0.1 * prices[rows].mean()) + np.finfo(float).tiny
    )
    weights = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * (
        uncertainty / uncertainty.mean() if uncertainty.any() else uncertainty
    )

    # Sorting by exponential keys gives a weighted sample without replacement (Efraimidis-Spirakis).
    order = np.argsort(rng.exponential(size=len(rows)) / weights)
    left = np.cumsum(weights[order][::-1])[::-1]
    return [
        LabelEvent(
            int(rows[at]),
            Event.DRAWN,
            probability=float(weights[at] / left[k] * (len(rows) - k) / (among - k)),
            population=among - k,
        )
        for k, at in enumerate(order[:size])
    ]


def plan(run: LabelingRun, size: int, labeler: Labeler = None) -> tuple[list[LabelEvent], Query]:
    """The draws to record, and a query of the audit's rows: first those that were waiting."""
    budget, horizon = run.limits()
    prices, waiting = run.prices(labeler), run.ledger.awaited(labeler, run.trusted)[:size]
    drawn = draw(run, size - len(waiting), labeler)
    rows = np.array([*waiting, *(entry.row for entry in drawn)], np.int64)
    if len(rows) == 0:
        return [], Query(horizon, stop_reason="exhausted")
    # It ends at the first row that does not fit: to pass over expensive rows would bias it.
    rows = rows[prices[rows].cumsum() <= run.ledger.funds(budget)]
    if len(rows) == 0:
        return [], Query(horizon, stop_reason="budget")
    drawn, second = drawn[: max(len(rows) - len(waiting), 0)], rows[np.isin(rows, run.answers.rows)]
    return drawn, Query(horizon, rows, np.full(len(rows), np.nan), prices[rows], second=second)


def quote(run: LabelingRun, size: int, labeler: Labeler = None) -> Quote:
    """What `size` more audit rows would cost, or all that are left if those are fewer."""
    rows = [event.row for event in draw(run, size, labeler)]
    return {"rows": len(rows), "price": float(run.prices(labeler)[rows].sum())}


def progress(run: LabelingRun) -> Progress:
    """How far the audit is, and whether its figure can be believed."""
    sample, warnings = AuditSample.of(run), []
    if skipped := len(sample.missing):
        warnings.append(
            f"{skipped:,} of the audit's {skipped + sample.answered:,} rows went unanswered. The"
            " estimate leaves them out, which flatters the model if they are the hard ones, so the"
            " interval is widened to allow for any label on them. Answer them to narrow it."
        )
    if sample.coverage < MIN_COVERAGE:
        warnings.append(
            f"The audit was drawn from {sample.coverage:.0%} of the pool, and says nothing of the"
            " other rows, which were added, put back or no longer trusted after it. Audit again."
        )
    if sample.references is None and not sample.needed and run.aggregation.is_soft:
        warnings.append(
            "The audit takes every label for the truth, but some labelers have been seen to err."
            " Name those whom you trust, and audit again."
        )
    return {
        "drawn": len(run.ledger.draws()),
        "answered": sample.answered,
        "needed": sample.needed,
        "skipped": skipped,
        "warnings": warnings,
    }


def estimate(run: LabelingRun) -> Interval:
    """The mean cost of a future decision by the model that is exported, with its 95% interval.

    If the pool is the horizon, it is the mean cost of the pool's own decisions.
    """
    sample = AuditSample.of(run)
    if run.settings.decides_pool and pool_audit.is_measured(run, sample):
        return pool_audit.mean_cost(run, sample)
    if sample.needed:
        remedy = "Call audit(100), and teach the rows that it gives"
        if sample.exhausted:
            remedy = "No row is left to draw: add some, or cross-validate with csframe.compare"
        raise InputError(
            f"the cost cannot be measured on {sample.answered} audit labels; it takes at least"
            f" {MIN_LABELS}. {remedy}"
        )
    few = len(run.answers.rows) <= _MAX_LABELS_FOR_TEN_FOLDS and not run.aggregation.is_soft
    n_folds, rows = 10 if few else 5, sample.rows
    probabilities, costs, least = np.empty((3, len(rows), len(run.classes)))
    for held, fitted in _fold_models(run, rows, n_folds):
        probabilities[held], costs[held], least[held] = _outcomes(run, fitted, rows[held])

    weights, true = sample.weights / sample.weights.sum(), (np.arange(len(rows)), sample.truth(run))
    interval = _interval(weights, costs[true], probabilities, costs)
    # The model itself has more labels than a fold's, and may be better by as much as their root.
    avoidable = max(interval.low - float(weights @ least[true]), 0.0)
    low = max(interval.low - avoidable * (1 - (1 - 1 / n_folds) ** 0.5), float(least.min()))
    high = interval.high
    if len(sample.missing):  # any class is possible there (Manski's bounds)
        _, possible, _ = _outcomes(run, run.model(), sample.missing)
        share = sample.weights.sum()
        low = min(low, share * low + sample.missing_weights @ possible.min(axis=1))
        high = max(high, share * high + sample.missing_weights @ possible.max(axis=1))
    return Interval(interval.estimate, float(low), float(high))


def _fold_models(run: LabelingRun, rows: Ints, n_folds: int) -> Iterator[tuple[Bools, PluginModel]]:
    """For each fold of the `rows`, the exported model as it would be without their answers.

    Copies of a row are left out with it, and so is all that soft labels learned from it.
    """
    labeled, stacking = run.answers.rows, export.stacking_of(run)
    fold = np.random.default_rng(run.seed).permutation(len(labeled)) % n_folds
    if (first := copies_in(run.pool.take(labeled).data)) is not None:
        fold = fold[first]
    judged = labeled.searchsorted(rows)
    group = np.arange(len(labeled)) if first is None else first
    fold[~np.isin(group, group[judged])] = -1
    for k in np.unique(fold[judged]):
        if run.aggregation.is_soft:
            task = run.without(labeled[fold == k]).training_task()
        else:
            task = training.subset(run.training_task(), np.flatnonzero(fold != k))
        fitted = training.fit(run.estimator(), task, run.settings.n_jobs)
        yield fold[judged] == k, stacking.around(fitted, task) if stacking else fitted


def _interval(weights: Floats, paid: Floats, probabilities: Floats, costs: Floats) -> Interval:
    """A weighted mean of `paid`, with bounds as skewed as a count of rare, costly mistakes is.

    A mistake that did not happen to occur still counts: each bound allows for a fraction of one
    more error on its side, as large as the model thinks that the next one would be.
    """
    from scipy.special import gammaincinv

    mean = float(weights @ paid)
    seen = weights * (paid - mean)
    possible = weights[:, None] * (costs - (probabilities * costs).sum(axis=1, keepdims=True))
    mass = probabilities * possible**2
    mass *= _UNSEEN_ERRORS / max(mass.sum(), np.finfo(float).tiny)

    def bound(level: float, side: int) -> float:
        own = mass * (side * possible > 0)
        centre = mean + float((own * possible).sum())
        variance = (seen**2).sum() + (mass * possible**2).sum()
        if variance < np.finfo(float).tiny ** 0.5:
            return centre
        skew = 2 * ((seen**3).sum() + (own * possible**3).sum()) / variance**1.5
        shape = 4 / max(skew**2, 1e-6)
        quantile = gammaincinv(shape, level if skew >= 0 else 1 - level)
        return float(centre + np.copysign((variance / shape) ** 0.5, skew) * (quantile - shape))

    return Interval(mean, min(bound(0.025, -1), mean), max(bound(0.975, 1), mean))


def _outcomes(run: LabelingRun, fitted: PluginModel, rows: Ints) -> Floats:
    """(3, rows, K): for each class, its probability, the decision's cost, and the least cost."""
    pool = run.pool

    def block(at: slice) -> Floats:
        X, matrices = pool.X[rows[at]], pool.matrices(rows[at])
        made, own = by_model(fitted.model, X, matrices), np.arange(X.shape[0]) % len(matrices)
        assert made.probabilities is not None
        parts = made.probabilities, matrices[own, :, made.actions], matrices.min(axis=2)[own]
        return np.stack(parts, axis=1)

    return in_blocks(block, len(rows), pool.costs.constant.size, None).swapaxes(0, 1)
