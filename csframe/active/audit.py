"""Measure what a decision really costs, on rows drawn with known chances.

Rows are drawn one after another from those still open, so an audit can be of any size, be taken up
again, and run between ordinary queries. docs/audit-and-consensus.md has the formulas.
"""

import numpy as np

from csframe.active import training
from csframe.active.campaign import Campaign
from csframe.active.ledger import Entry, Event
from csframe.active.settings import Settings
from csframe.classifiers.training import copies_in
from csframe.core.jit import Floats, Ints
from csframe.decisions.step import by_model
from csframe.metrics.bootstrap import Interval
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.blocks import in_blocks
from csframe.utils.errors import InputError

LEAST_LABELS = 30
"""The audit labels below which no figure is given."""

_LOOKED_AT = 10_000  # of a larger pool, a uniform sample of this many is drawn from
_UNIFORM = 0.5  # the share of the chances that does not trust the model
_IMAGINED = 0.2  # of a surprise
_MANY_LABELS = 2_000  # past which fewer folds are fitted


def draw(campaign: Campaign, settings: Settings, size: int, prices: Floats) -> list[Entry]:
    """Up to `size` open rows, the likelier the more their cost is in doubt and the cheaper."""
    ledger, rows = campaign.ledger, campaign.open_rows()
    among = len(rows)
    if among == 0 or size == 0:
        return []
    rng = np.random.default_rng([campaign.seed, len(ledger.draws()), among])
    rows = rng.permutation(rows)[: max(_LOOKED_AT, 4 * size)]
    doubt = np.ones(len(rows))
    if len(campaign.classes) > 1:
        chances, costs, _ = _outcomes(campaign, training.model(campaign, settings), rows)
        believed = (chances * costs).sum(axis=1, keepdims=True)
        doubt = np.sqrt((chances * (costs - believed) ** 2).sum(axis=1))
    doubt /= np.sqrt(np.maximum(prices[rows], 0.1 * prices[rows].mean()) + np.finfo(float).tiny)
    weights = _UNIFORM + (1 - _UNIFORM) * (doubt / doubt.mean() if doubt.any() else doubt)

    # Rows that race at their own rates finish in the order of draws without replacement.
    order = np.argsort(rng.exponential(size=len(rows)) / weights)
    left = np.cumsum(weights[order][::-1])[::-1]
    return [
        Entry(
            int(rows[at]),
            Event.DRAWN,
            chance=float(weights[at] / left[k] * (len(rows) - k) / (among - k)),
            among=among - k,
        )
        for k, at in enumerate(order[:size])
    ]


def progress(campaign: Campaign) -> dict[str, int]:
    """How many rows were drawn and answered, and how many more answers a figure needs."""
    answered = len(_answered(campaign))
    known = len(campaign.consensus.rows) if _is_census(campaign) else answered
    needed = max(LEAST_LABELS - known, 0)
    return {"drawn": len(campaign.ledger.draws()), "answered": answered, "needed": needed}


def estimate(campaign: Campaign, settings: Settings) -> Interval:
    """The mean cost of a future decision, with its 95% interval."""
    if (counts := progress(campaign))["needed"]:
        remedy = "Call audit(100), and teach the rows that it gives"
        if _is_done(campaign):
            remedy = "No row is left to draw: add some, or cross-validate with csframe.compare"
        raise InputError(
            f"the cost cannot be measured on {counts['answered']} audit labels; it takes at least"
            f" {LEAST_LABELS}. {remedy}"
        )
    labeled, y = campaign.consensus.rows, campaign.consensus.y
    n_folds = 10 if len(labeled) <= _MANY_LABELS else 5
    fold = np.random.default_rng(campaign.seed).permutation(len(labeled)) % n_folds
    if (first := copies_in(campaign.pool.take(labeled).data)) is not None:
        fold = fold[first]
    chances, costs, least = np.empty((3, len(labeled), len(campaign.classes)))
    for held in (fold == k for k in np.unique(fold)):  # no row is judged by a model that saw it
        fitted = training.fit(campaign, settings, labeled[~held], y[~held])
        chances[held], costs[held], least[held] = _outcomes(campaign, fitted, labeled[held])

    weights, true = _weights(campaign), (np.arange(len(y)), y)
    interval = _interval(weights, costs[true], chances, costs)
    # The model itself has more labels than a fold's, and may be better by as much as their root.
    avoidable = max(interval.low - float(weights @ least[true]), 0.0)
    low = interval.low - avoidable * (1 - (1 - 1 / n_folds) ** 0.5)
    return Interval(interval.estimate, max(low, float(least.min())), interval.high)


def _interval(weights: Floats, paid: Floats, chances: Floats, costs: Floats) -> Interval:
    """A weighted mean of `paid`, with bounds as skewed as a count of rare, dear mistakes is.

    A mistake that did not happen to occur still counts: each bound allows for a fraction of one
    more surprise on its side, as large as the model thinks that the next one would be.
    """
    from scipy.special import gammaincinv

    mean = float(weights @ paid)
    seen = weights * (paid - mean)
    possible = weights[:, None] * (costs - (chances * costs).sum(axis=1, keepdims=True))
    mass = chances * possible**2
    mass *= _IMAGINED / max(mass.sum(), np.finfo(float).tiny)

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


def _weights(campaign: Campaign) -> Floats:
    """Each draw estimates the pool's mean from the rows taken before it, and itself for the rest.

    A labeled row's weight is its mean weight in those estimates.
    """
    ledger, labeled = campaign.ledger, campaign.consensus.rows
    if _is_census(campaign):
        return np.full(len(labeled), 1 / len(labeled))
    places = np.array(_answered(campaign))
    rows, chance, among = np.array(
        [
            (entry.row, entry.chance, entry.among)
            for entry in map(ledger.entries.__getitem__, places)
        ]
    ).T
    since = np.array([ledger.taken_since(row) for row in labeled.tolist()])
    share = 1 / (np.sort(since).searchsorted(places) + among) / len(places)
    later = np.append(np.cumsum(share[::-1])[::-1], 0.0)
    weights: Floats = later[places.searchsorted(since, side="right")]
    weights[labeled.searchsorted(rows)] += share / chance
    weights /= weights.sum()
    return weights


def _is_done(campaign: Campaign) -> bool:
    return len(campaign.consensus.rows) + len(campaign.ledger.skipped()) == len(campaign.pool)


def _is_census(campaign: Campaign) -> bool:
    """Whether the audit took all the rows that were left, so that chances play no part."""
    return bool(campaign.ledger.draws()) and _is_done(campaign)


def _answered(campaign: Campaign) -> list[int]:
    ledger = campaign.ledger
    return [place for place in ledger.draws() if ledger.answers(ledger.entries[place].row)]


def _outcomes(campaign: Campaign, fitted: PluginModel, rows: Ints) -> Floats:
    """(3, rows, K): a class's chance, what the decision would cost, and the least cost."""
    pool = campaign.pool

    def block(at: slice) -> Floats:
        X, matrices = pool.X[rows[at]], pool.matrices(rows[at])
        made, own = by_model(fitted.model, X, matrices), np.arange(X.shape[0]) % len(matrices)
        assert made.probabilities is not None
        parts = made.probabilities, matrices[own, :, made.actions], matrices.min(axis=2)[own]
        return np.stack(parts, axis=1)

    return in_blocks(block, len(rows), pool.costs.constant.size, None).swapaxes(0, 1)
