"""Measure what a decision really costs, on rows drawn with known probabilities.

Rows are drawn one after another from those still open, so an audit can be of any size, be taken up
again, and run between ordinary queries. docs/audit-and-consensus.md has the formulas.
"""

import numpy as np

from csframe.active.ledger import Event, Labeler, LabelEvent
from csframe.active.query import Query
from csframe.active.run import LabelingRun
from csframe.classifiers.training import copies_in
from csframe.core.jit import Floats, Ints
from csframe.decisions.step import by_model
from csframe.metrics.bootstrap import Interval
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.blocks import in_blocks
from csframe.utils.errors import InputError

MIN_LABELS = 30
"""The audit labels below which no figure is given."""

_MAX_CANDIDATES = 10_000  # of a larger pool, a uniform sample of this many is drawn from
_UNIFORM_SHARE = 0.5  # the share of the probabilities that does not trust the model
# Pseudo-count of unseen errors added to the interval, so that an audit that found no expensive
# mistake still allows for one.
_UNSEEN_ERRORS = 0.2
_MAX_LABELS_FOR_TEN_FOLDS = 2_000  # past which fewer folds are fitted


def draw(run: LabelingRun, size: int, labeler: Labeler = None) -> list[LabelEvent]:
    """Up to `size` open rows, the likelier the more their cost is in doubt and the cheaper."""
    ledger, rows = run.ledger, run.open_rows()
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

    # Rows that race at their own rates finish in the order of draws without replacement.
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
    prices, waiting = run.prices(labeler), run.ledger.awaited(labeler)[:size]
    drawn = draw(run, size - len(waiting), labeler)
    rows = np.array([*waiting, *(entry.row for entry in drawn)], np.int64)
    if len(rows) == 0:
        return [], Query(horizon, stop_reason="exhausted")
    # It ends at the first row that does not fit: to pass over expensive rows would bias it.
    rows = rows[prices[rows].cumsum() <= run.ledger.funds(budget)]
    if len(rows) == 0:
        return [], Query(horizon, stop_reason="budget")
    drawn = drawn[: max(len(rows) - len(waiting), 0)]
    return drawn, Query(horizon, rows, np.full(len(rows), np.nan), prices[rows])


def progress(run: LabelingRun) -> dict[str, int]:
    """How many rows were drawn and answered, and how many more answers a figure needs."""
    answered = len(_answered(run))
    known = len(run.aggregation.rows) if _is_census(run) else answered
    needed = max(MIN_LABELS - known, 0)
    return {"drawn": len(run.ledger.draws()), "answered": answered, "needed": needed}


def estimate(run: LabelingRun) -> Interval:
    """The mean cost of a future decision, with its 95% interval."""
    if (counts := progress(run))["needed"]:
        remedy = "Call audit(100), and teach the rows that it gives"
        if _is_done(run):
            remedy = "No row is left to draw: add some, or cross-validate with csframe.compare"
        raise InputError(
            f"the cost cannot be measured on {counts['answered']} audit labels; it takes at least"
            f" {MIN_LABELS}. {remedy}"
        )
    labeled, y = run.aggregation.rows, run.aggregation.y
    n_folds = 10 if len(labeled) <= _MAX_LABELS_FOR_TEN_FOLDS else 5
    fold = np.random.default_rng(run.seed).permutation(len(labeled)) % n_folds
    if (first := copies_in(run.pool.take(labeled).data)) is not None:
        fold = fold[first]
    probabilities, costs, least = np.empty((3, len(labeled), len(run.classes)))
    for held in (fold == k for k in np.unique(fold)):  # no row is judged by a model that saw it
        fitted = run.fit(labeled[~held], y[~held])
        probabilities[held], costs[held], least[held] = _outcomes(run, fitted, labeled[held])

    weights, true = _weights(run), (np.arange(len(y)), y)
    interval = _interval(weights, costs[true], probabilities, costs)
    # The model itself has more labels than a fold's, and may be better by as much as their root.
    avoidable = max(interval.low - float(weights @ least[true]), 0.0)
    low = interval.low - avoidable * (1 - (1 - 1 / n_folds) ** 0.5)
    return Interval(interval.estimate, max(low, float(least.min())), interval.high)


def _interval(weights: Floats, paid: Floats, probabilities: Floats, costs: Floats) -> Interval:
    """A weighted mean of `paid`, with bounds as skewed as a count of rare, costly mistakes is.

    A mistake that did not happen to occur still counts: each bound allows for a fraction of one
    more surprise on its side, as large as the model thinks that the next one would be.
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


def _weights(run: LabelingRun) -> Floats:
    """Each draw estimates the pool's mean from the rows taken before it, and itself for the rest.

    A labeled row's weight is its mean weight in those estimates.
    """
    ledger, labeled = run.ledger, run.aggregation.rows
    if _is_census(run):
        return np.full(len(labeled), 1 / len(labeled))
    places = np.array(_answered(run))
    rows, probability, among = np.array(
        [
            (entry.row, entry.probability, entry.population)
            for entry in map(ledger.entries.__getitem__, places)
        ]
    ).T
    since = np.array([ledger.taken_since(row) for row in labeled.tolist()])
    share = 1 / (np.sort(since).searchsorted(places) + among) / len(places)
    later = np.append(np.cumsum(share[::-1])[::-1], 0.0)
    weights: Floats = later[places.searchsorted(since, side="right")]
    weights[labeled.searchsorted(rows)] += share / probability
    weights /= weights.sum()
    return weights


def _is_done(run: LabelingRun) -> bool:
    return len(run.aggregation.rows) + len(run.ledger.skipped()) == len(run.pool)


def _is_census(run: LabelingRun) -> bool:
    """Whether the audit took all the rows that were left, so that probabilities play no part."""
    return bool(run.ledger.draws()) and _is_done(run)


def _answered(run: LabelingRun) -> list[int]:
    ledger = run.ledger
    return [place for place in ledger.draws() if ledger.answers(ledger.entries[place].row)]


def _outcomes(run: LabelingRun, fitted: PluginModel, rows: Ints) -> Floats:
    """(3, rows, K): a class's probability, what the decision would cost, and the least cost."""
    pool = run.pool

    def block(at: slice) -> Floats:
        X, matrices = pool.X[rows[at]], pool.matrices(rows[at])
        made, own = by_model(fitted.model, X, matrices), np.arange(X.shape[0]) % len(matrices)
        assert made.probabilities is not None
        parts = made.probabilities, matrices[own, :, made.actions], matrices.min(axis=2)[own]
        return np.stack(parts, axis=1)

    return in_blocks(block, len(rows), pool.costs.constant.size, None).swapaxes(0, 1)
