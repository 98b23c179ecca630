"""Turn a rule's appraisal into the rows of one query."""

import numpy as np

from csframe.active import geometry
from csframe.core.jit import Ints
from csframe.protocols import Appraisal, Situation

_LEAST_NOVELTY = 1e-6  # a copy is asked last, but can be asked


def select(
    situation: Situation,
    appraisal: Appraisal,
    pending: Ints,
    size: int,
    funds: float,
    horizon: float | None,
) -> Ints:
    """Up to `size` places among the candidates: by merit, within `funds`.

    With a `horizon`, free rows come first, and no row is asked whose gain would not cover its price.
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
        points = geometry.embed(situation.data, np.concatenate([situation.candidates, pending]))
        points, asked = points[: len(prices)], points[len(prices) :]
        reach = geometry.typical_reach(points)
        novelty = geometry.novelty(points, asked, reach)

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
            novelty = np.minimum(novelty, geometry.novelty(points, points[[best]], reach))
    return np.array(chosen, np.int64)
