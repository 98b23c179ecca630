"""Choose the rows to label next, or say why there are none."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from csframe.active import batch, relabeling
from csframe.active.ledger import Labeler
from csframe.active.rules import Explore, per_price
from csframe.active.run import LabelingRun
from csframe.active.situation import situation_of
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal
from csframe.protocols.adapters import RuleAdapter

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


def plan(run: LabelingRun, size: int, labeler: Labeler = None) -> Query:
    """The `size` rows that are best to ask of that labeler. Nothing is added to the ledger."""
    budget, horizon = run.limits()
    fresh = run.open_rows(labeler)
    if len(fresh) == 0:  # rows that were drawn for an audit and put back come last
        fresh = np.sort(np.array(run.ledger.awaited(labeler), np.int64))
    second, worth = relabeling.wanted(run.aggregation, run.ledger, labeler)
    if len(fresh) + len(second) == 0:
        return Query(horizon, stop_reason="exhausted")
    prices, funds = run.prices(labeler), run.ledger.funds(budget)
    fresh, affordable = fresh[prices[fresh] <= funds], prices[second] <= funds
    second, worth = second[affordable], worth[affordable]
    if len(fresh) + len(second) == 0:
        return Query(horizon, stop_reason="budget")

    # With no fresh row left, the rule still says what a label is worth.
    seen = situation_of(run, fresh if len(fresh) else second, prices, size)
    rule = run.settings.make_rule()
    starts = RuleAdapter.of(rule).starts and len(run.classes) > 1
    if len(np.unique(seen.y)) < 2 and not (starts or RuleAdapter.of(rule).blind):
        rule = Explore()
    stopping = horizon if RuleAdapter.of(rule).stops else None
    pending = np.array(run.ledger.pending(), np.int64)

    def select(rows: Ints, appraisal: Appraisal) -> Ints:
        among = replace(seen, candidates=rows, prices=prices[rows])
        return batch.select(among, appraisal, pending, size, funds, stopping)

    appraisal = batch.appraise(rule, seen, run.settings.rule)
    best = np.nan if appraisal.gains is None else max(appraisal.gains.max(), np.finfo(float).tiny)
    quality = relabeling.quality(run.aggregation, labeler)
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
