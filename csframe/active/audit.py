"""Measure what a decision really costs, on rows drawn with known chances.

Rows are drawn one after another from those still open, so an audit can be of any size, be taken up
again, and run between ordinary queries. docs/audit-and-consensus.md has the formulas.
"""

from dataclasses import dataclass

import numpy as np

from csframe.active import training
from csframe.active.campaign import Campaign
from csframe.active.ledger import Entry, Event
from csframe.active.settings import Settings
from csframe.backends.models import PluginModel
from csframe.checks.errors import InputError
from csframe.core.jit import Floats, Ints
from csframe.methods.expected import BayesRule
from csframe.metrics import Interval
from csframe.parallel.blocks import in_blocks

LEAST_LABELS = 30
"""The audit labels below which no figure is given."""

_LOOKED_AT = 10_000  # rows that the model is run on, to draw from and for its mean belief
_UNIFORM = 0.5  # the share of the chances that does not trust the model
_Z = 1.959964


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
        chances, costs = _outcomes(campaign, training.model(campaign, settings), rows)
        doubt = np.sqrt(_variance(chances, costs))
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
    needed = max(LEAST_LABELS - answered, 0)
    return {"drawn": len(campaign.ledger.draws()), "answered": answered, "needed": needed}


def estimate(campaign: Campaign, settings: Settings) -> Interval:
    """The mean cost of a future decision, with its 95% interval."""
    if (counts := progress(campaign))["needed"]:
        raise InputError(
            f"the cost cannot be measured on {counts['answered']} audit labels; it takes at least"
            f" {LEAST_LABELS}. Call audit(100), and teach the rows that it gives"
        )
    return interval(evidence(campaign, settings))


@dataclass(frozen=True)
class Evidence:
    """For each labeled row: its `weights` in the pool's mean, and the model's `chances` of the
    `costs` that its decision could have, of which `y` came true. `belief` is the pool's mean
    expected cost."""

    belief: float
    weights: Floats
    chances: Floats
    costs: Floats
    y: Ints
    n_rows: int


def evidence(campaign: Campaign, settings: Settings) -> Evidence:
    """Judge the rows fold by fold, each by a model that was fitted without its fold's labels."""
    labeled, y = campaign.consensus.rows, campaign.consensus.y
    sample = campaign.sample(_LOOKED_AT)
    rows = np.union1d(sample, labeled)
    count = 20 if len(labeled) <= 500 else 10 if len(labeled) <= 2_000 else 5
    own = rows.searchsorted(labeled)
    fold = np.arange(len(rows)) % count
    fold[own] = np.random.default_rng(campaign.seed).permutation(len(own)) % count
    chances, costs = np.empty((2, len(rows), len(campaign.classes)))
    for k in range(count):
        kept = fold[own] != k
        fitted = training.fit(campaign, settings, labeled[kept], y[kept])
        chances[fold == k], costs[fold == k] = _outcomes(campaign, fitted, rows[fold == k])
    belief = float((chances * costs)[rows.searchsorted(sample)].sum(axis=1).mean())
    return Evidence(belief, _weights(campaign), chances[own], costs[own], y, len(campaign.pool))


def interval(seen: Evidence) -> Interval:
    believed = (seen.chances * seen.costs).sum(axis=1)
    surprise = seen.costs[np.arange(len(seen.y)), seen.y] - believed
    cost = seen.belief + float(seen.weights @ surprise)
    variance = seen.weights**2 @ np.maximum(surprise**2, _variance(seen.chances, seen.costs))
    half = _Z * float(np.sqrt(variance))
    return Interval(cost, cost - half, cost + half)


def _weights(campaign: Campaign) -> Floats:
    """Each draw estimates the pool's mean from the rows taken before it, and itself for the rest.

    A labeled row's weight is its mean weight in those estimates.
    """
    ledger, labeled = campaign.ledger, campaign.consensus.rows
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
    return weights


def _answered(campaign: Campaign) -> list[int]:
    ledger = campaign.ledger
    return [place for place in ledger.draws() if ledger.answers(ledger.entries[place].row)]


def _outcomes(campaign: Campaign, fitted: PluginModel, rows: Ints) -> tuple[Floats, Floats]:
    """(rows, K) twice: the chance of each class, and what the model's decision would then cost."""
    pool, size = campaign.pool, len(campaign.classes)

    def block(at: slice) -> Floats:
        X, matrices = pool.X[rows[at]], pool.matrices(rows[at])
        actions = BayesRule(fitted).decide(X, matrices)
        costs = matrices[np.arange(len(actions)) % len(matrices), :, actions]
        return np.stack([fitted.predict_proba(X), costs], axis=1)

    both = in_blocks(block, len(rows), size**2, None)
    return both[:, 0], both[:, 1]


def _variance(chances: Floats, costs: Floats) -> Floats:
    mean = (chances * costs).sum(axis=1, keepdims=True)
    variance: Floats = (chances * (costs - mean) ** 2).sum(axis=1)
    return variance
