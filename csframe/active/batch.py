"""Turn a rule's appraisal into the rows of one query."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from csframe.active import similarity
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, Rule, Situation

_LEAST_NOVELTY = 1e-6  # a copy is asked last, but can be asked


@dataclass(frozen=True, eq=False)
class Query:
    """The rows to label next. It is false when there are none, and `stop_reason` then says why.

    `rows` are positions in the pool. Beside them, `gains` is the money that each label is expected
    to save on each future decision (NaN under a rule that does not estimate it), and `prices` what
    it should cost. `horizon` is the number of decisions that was assumed.
    """

    horizon: float
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    gains: Floats = field(default_factory=lambda: np.empty(0))
    prices: Floats = field(default_factory=lambda: np.empty(0))
    stop_reason: Literal["budget", "not-worth-it", "exhausted"] | None = None

    def __len__(self) -> int:
        return len(self.rows)


def appraise(rule: Rule, situation: Situation, name: str) -> Appraisal:
    """The rule's verdict, checked, since the rule may be a stranger's."""
    appraisal, shape = rule.appraise(situation), situation.candidates.shape
    merit = np.asarray(appraisal.merit, float)
    gains = None if appraisal.gains is None else np.asarray(appraisal.gains, float)
    if (
        merit.shape != shape
        or not (merit >= 0).all()
        or (gains is not None and gains.shape != shape)
    ):
        raise RuntimeError(f"the rule {name!r} must give each candidate a merit of 0 or more")
    return replace(appraisal, merit=merit, gains=gains)


def select(
    situation: Situation,
    appraisal: Appraisal,
    pending: Ints,
    size: int,
    funds: float,
    horizon: float | None,
) -> Ints:
    """Up to `size` places among the candidates: by merit, within `funds`.

    With a `horizon`, free rows come first, and a row is asked only if its gain covers its price.
    """
    prices, merit = situation.prices, appraisal.merit
    open_ = np.ones(len(prices), bool)
    free = np.zeros(len(prices), bool)
    if horizon is not None and appraisal.gains is not None:
        free = prices == 0
        if horizon < np.inf:
            open_ = free | ~(horizon * appraisal.gains < prices)

    novelty = np.ones(len(prices))
    if spread := appraisal.spread and (size > 1 or len(pending) > 0):
        points = similarity.embed(situation.data, np.concatenate([situation.candidates, pending]))
        points, asked = points[: len(prices)], points[len(prices) :]
        reach = similarity.typical_reach(points)
        novelty = similarity.novelty(points, asked, reach)

    chosen: list[int] = []
    while len(chosen) < size and (open_ := open_ & (prices <= funds)).any():
        among = np.flatnonzero(open_ & free if (open_ & free).any() else open_)
        worth = merit[among] * np.maximum(novelty[among], _LEAST_NOVELTY)
        tied = among[worth == worth.max()]
        best = int(tied[np.lexsort((-novelty[tied], prices[tied]))[0]])
        chosen.append(best)
        open_[best] = False
        funds -= prices[best]
        if spread:
            novelty = np.minimum(novelty, similarity.novelty(points, points[[best]], reach))
    return np.array(chosen, np.int64)
