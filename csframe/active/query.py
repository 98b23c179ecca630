"""What to ask next, or why there is nothing to ask."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from csframe.active import batch, opinions, pricing, training, value
from csframe.active.campaign import Campaign
from csframe.active.ledger import Labeler
from csframe.active.rules import Explore, per_price
from csframe.active.settings import Settings
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, ProbabilityModel, Situation
from csframe.utils.cores import cores_for

CANDIDATES = 10_000
"""A query appraises every open row, or a sample of this many from a larger pool."""

StopReason = Literal["budget", "not-worth-it", "exhausted"]


@dataclass(frozen=True, eq=False)
class Query:
    """The rows to label next. It is false when there are none, and `stop_reason` then says why.

    `rows` are positions in the pool. Beside them, `gains` is the money that each label is expected
    to save on each future decision (NaN under a rule that does not estimate it), and `prices` what
    it should cost. `horizon` is the number of decisions that was assumed. `second` lists those of
    the rows that have a label already, and are asked for a second opinion.
    """

    horizon: float
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    gains: Floats = field(default_factory=lambda: np.empty(0))
    prices: Floats = field(default_factory=lambda: np.empty(0))
    stop_reason: StopReason | None = None
    second: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.rows)


def plan(campaign: Campaign, settings: Settings, size: int, labeler: Labeler = None) -> Query:
    """The best buys from that labeler. Nothing is booked."""
    budget, horizon = settings.limits(len(campaign.pool))
    fresh = campaign.open_rows(labeler)
    if len(fresh) == 0:  # rows that were drawn for an audit and put back come last
        fresh = np.sort(np.array(campaign.ledger.awaited(labeler), np.int64))
    second, worth = opinions.wanted(campaign.consensus, campaign.ledger, labeler)
    if len(fresh) + len(second) == 0:
        return Query(horizon, stop_reason="exhausted")
    prices, funds = pricing.current(campaign, settings, labeler), campaign.ledger.funds(budget)
    fresh, affordable = fresh[prices[fresh] <= funds], prices[second] <= funds
    second, worth = second[affordable], worth[affordable]
    if len(fresh) + len(second) == 0:
        return Query(horizon, stop_reason="budget")

    # With no fresh row left, the rule still says what a label is worth.
    seen = _situation(campaign, settings, fresh if len(fresh) else second, prices, size)
    rule = settings.make_rule()
    starts = getattr(rule, "starts", False) and len(campaign.classes) > 1
    if len(np.unique(seen.y)) < 2 and not (starts or getattr(rule, "blind", False)):
        rule = Explore()
    stopping = horizon if getattr(rule, "stops", False) else None
    pending = np.array(campaign.ledger.pending(), np.int64)

    def select(rows: Ints, appraisal: Appraisal) -> Ints:
        among = replace(seen, candidates=rows, prices=prices[rows])
        return batch.select(among, appraisal, pending, size, funds, stopping)

    appraisal = batch.appraise(rule, seen, settings.rule)
    best = np.nan if appraisal.gains is None else max(appraisal.gains.max(), np.finfo(float).tiny)
    quality = opinions.quality(campaign.consensus, labeler)
    if appraisal.gains is not None:
        appraisal = replace(appraisal, gains=quality * appraisal.gains)
    at = select(seen.candidates, appraisal) if len(fresh) else np.empty(0, np.int64)
    rows = seen.candidates[at]
    gains = np.full(len(at), np.nan) if appraisal.gains is None else appraisal.gains[at]
    if len(second):  # they compete with the fresh rows, in units of the best label's gain
        shares = np.concatenate([np.nan_to_num(gains / best, nan=quality).clip(0), worth])
        rows, gains = np.concatenate([rows, second]), np.concatenate([gains, best * worth])
        merit = per_price(shares, prices[rows])
        at = select(rows, Appraisal(merit, None if np.isnan(best) else gains, spread=False))
        rows, gains = rows[at], gains[at]
    if len(rows) == 0:
        return Query(horizon, stop_reason="not-worth-it")
    return Query(horizon, rows, gains, prices[rows], second=rows[np.isin(rows, second)])


def forecast(campaign: Campaign, settings: Settings, labeler: Labeler) -> dict[str, float] | None:
    """About how many more `labels` look worth buying, with their `price` and `saving` in all."""
    budget, horizon = settings.limits(len(campaign.pool))
    rows = campaign.open_rows(labeler)
    if horizon == np.inf or len(rows) == 0 or len(np.unique(campaign.consensus.y)) < 2:
        return None
    prices, funds = pricing.current(campaign, settings, labeler), campaign.ledger.funds(budget)
    price = float(np.median(prices[rows]))
    available = len(rows) if price * len(rows) <= funds else int(funds / price)
    ahead = value.outlook(_situation(campaign, settings, rows, prices), price, horizon, available)
    return {"labels": ahead.labels, "price": ahead.cost, "saving": ahead.saving}


def _situation(
    campaign: Campaign, settings: Settings, rows: Ints, prices: Floats, size: int = 1
) -> Situation:
    """What a rule needs to choose `size` of the affordable `rows`."""
    labeled, y = campaign.consensus.rows, campaign.consensus.y
    rng = np.random.default_rng([campaign.seed, len(labeled), len(rows)])
    if len(rows) > (count := max(CANDIDATES, 4 * size)):
        drawn = rng.choice(rows, count, replace=False)
        # Chance alone would miss the few bargains of a large pool.
        bargains = rows[prices[rows] < np.quantile(prices[drawn], 0.01)]
        cheapest = bargains[np.argsort(prices[bargains], kind="stable")[: count // 10]]
        rows = np.union1d(drawn, cheapest)
    estimator = settings.make_estimator(campaign.default_estimator)

    def refit(row: int, k: int) -> ProbabilityModel:
        at = np.searchsorted(labeled, row)
        task = campaign.task(np.insert(labeled, at, row), np.insert(y, at, k))
        model: ProbabilityModel = estimator.fit(task).model
        return model

    return Situation(
        data=campaign.pool.data,
        model=training.model(campaign, settings).model,
        labeled=labeled,
        y=y,
        candidates=rows,
        prices=prices[rows],
        sample=campaign.sample(),
        matrices=campaign.pool.regrets,
        refit=refit,
        holdout=campaign.holdout,
        horizon=settings.horizon,
        rng=rng,
        threads=cores_for(settings.n_jobs),
        actions_are_classes=campaign.pool.costs.actions.tolist() == campaign.classes.tolist(),
    )
