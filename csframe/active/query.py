"""Choose the rows to label next, or say why there are none."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from csframe.active import batch, pool_horizon
from csframe.active.checks import checks_for, quality
from csframe.active.ledger import Labeler
from csframe.active.pool_horizon import OwnSavings
from csframe.active.rules import Explore, per_price
from csframe.active.run import LabelingRun
from csframe.active.situation import situation_of
from csframe.active.stopping import Evidence, evidence
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal
from csframe.protocols.adapters import RuleAdapter

StopReason = Literal["budget", "not-worth-it", "exhausted"]
_LEAST_GAIN = np.finfo(float).tiny  # above zero, so that checks keep their order


@dataclass(frozen=True, eq=False)
class Query:
    """The rows to label next. It is false when there are none, and `stop_reason` then says why.

    `rows` are positions in the pool. Beside them, `gains` is the money that each label is expected
    to save on each future decision (NaN under a rule that does not estimate it), and `prices` what
    it should cost. `horizon` is the number of decisions that was assumed. `second` lists those of
    the rows that have a label already, and are asked for a second opinion or a check.

    Where the pool is the horizon, a gain includes what the label saves on its own row, spread over
    the pool. So a gain times the horizon is always all that the label is expected to save.

    `evidence` says why to go on or stop, if the rule can stop and the horizon is finite.
    """

    horizon: float
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    gains: Floats = field(default_factory=lambda: np.empty(0))
    prices: Floats = field(default_factory=lambda: np.empty(0))
    stop_reason: StopReason | None = None
    second: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    evidence: Evidence | None = None

    def __len__(self) -> int:
        return len(self.rows)


def plan(run: LabelingRun, size: int, labeler: Labeler = None, *, may_stop: bool = True) -> Query:
    """The `size` rows, fresh or labeled, that save the most for that labeler's price.

    Nothing is added to the ledger. Unless it `may_stop`, rows are asked even if they do not pay.
    """
    budget, horizon = run.limits()
    fresh, checks = run.open_rows(labeler), checks_for(run, labeler, size)
    if len(fresh) == 0:  # rows that were drawn for an audit and put back come last
        fresh = np.sort(np.array(run.ledger.awaited(labeler, run.trusted), np.int64))
    if len(fresh) + len(checks) == 0:
        return Query(horizon, stop_reason="exhausted")
    prices, funds = run.prices(labeler), run.ledger.funds(budget)
    fresh, checks = fresh[prices[fresh] <= funds], checks.where(prices[checks.rows] <= funds)
    if len(fresh) + len(checks) == 0:
        return Query(horizon, stop_reason="budget")

    rule = run.settings.make_rule()
    shortlist = None
    if run.settings.decides_pool and RuleAdapter.of(rule).stops:
        shortlist = OwnSavings.shortlist(run, fresh, prices, labeler, size)
        fresh = shortlist.rows
    # With no fresh row left, the rule still says what a label is worth.
    situation = situation_of(run, fresh if len(fresh) else checks.rows, prices, size)
    starts = RuleAdapter.of(rule).starts and len(run.classes) > 1
    if len(np.unique(situation.y)) < 2 and not (starts or RuleAdapter.of(rule).blind):
        rule = Explore()
    stop_horizon = (horizon if may_stop else np.inf) if RuleAdapter.of(rule).stops else None
    pending = np.array(run.ledger.pending(), np.int64)

    def select(rows: Ints, appraisal: Appraisal) -> Ints:
        among = replace(situation, candidates=rows, prices=prices[rows])
        return batch.select(among, appraisal, pending, size, funds, stop_horizon)

    appraisal = batch.appraise(rule, situation, run.settings.rule)
    best_gain = np.nan if appraisal.gains is None else appraisal.gains.max().clip(_LEAST_GAIN)
    answer_quality = quality(run, labeler)
    check_gains = best_gain * checks.teaching + checks.measuring
    if appraisal.gains is not None:
        appraisal = replace(appraisal, gains=answer_quality * appraisal.gains)
        if shortlist is not None:
            check_gains = pool_horizon.gains(run, checks.saving, check_gains)
        if shortlist is not None and len(fresh):
            appraisal = pool_horizon.with_own_savings(run, situation, appraisal, shortlist.savings)
    at = select(situation.candidates, appraisal) if len(fresh) else np.empty(0, np.int64)
    rows = situation.candidates[at]
    gains = np.full(len(at), np.nan) if appraisal.gains is None else appraisal.gains[at]
    if len(checks):  # they compete with the fresh rows, by gain, or without one by what they teach
        teaching = np.append(np.full(len(rows), answer_quality), checks.teaching)
        rows, gains = np.append(rows, checks.rows), np.append(gains, check_gains)
        merit = per_price(teaching if np.isnan(best_gain) else gains.clip(0), prices[rows])
        at = select(rows, Appraisal(merit, None if np.isnan(best_gain) else gains, spread=False))
        rows, gains = rows[at], gains[at]
    why = None
    if appraisal.gains is not None and stop_horizon is not None and stop_horizon < np.inf:
        offered = np.append(situation.candidates[: len(fresh)], checks.rows)
        offers = np.append(appraisal.gains[: len(fresh)], check_gains)
        why = evidence(run, situation, offers, prices[offered])
    if len(rows) == 0:
        return Query(horizon, stop_reason="not-worth-it", evidence=why)
    second = rows[np.isin(rows, run.answers.rows)]
    return Query(horizon, rows, gains, prices[rows], second=second, evidence=why)
