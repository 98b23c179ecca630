"""Batch selection: turn a query strategy's acquisition scores into the rows of one query."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from csframe.active.similarity import Points
from csframe.active.stopping import worth_buying
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, Rule, Situation

_MIN_NOVELTY = 1e-6  # above zero, so that a duplicate row is asked last but can be asked


def appraise(rule: Rule, situation: Situation, name: str) -> Appraisal:
    """The rule's acquisition scores, validated, since the rule may come from any plugin."""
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
    """Pick up to `size` candidates greedily by merit, within `funds`, and give their positions.

    Merits are revised after each pick, and for the `pending` rows, to keep the batch diverse.
    With a `horizon`, free rows come first, and a row is asked only if its gain covers its price.
    """
    prices, merit = situation.prices, appraisal.merit
    open_ = np.ones(len(prices), bool)
    free = np.zeros(len(prices), bool)
    if horizon is not None and appraisal.gains is not None:
        free, open_ = prices == 0, worth_buying(appraisal.gains, prices, horizon)

    revise = appraisal.revise
    if revise is None and appraisal.spread and (size > 1 or len(pending) > 0):
        revise = _by_novelty(situation, merit)

    chosen: list[int] = []
    out = pending
    while len(chosen) < size and (open_ := open_ & (prices <= funds)).any():
        if revise and len(out):
            merit = revise(out)
        among = np.flatnonzero(open_ & free if (open_ & free).any() else open_)
        tied = among[merit[among] == merit[among].max()]
        best = int(tied[prices[tied].argmin()])
        chosen.append(best)
        open_[best] = False
        funds -= prices[best]
        out = situation.candidates[[best]]
    return np.array(chosen, np.int64)


def _by_novelty(situation: Situation, merit: Floats) -> Callable[[Ints], Floats]:
    """A function that lowers each candidate's merit as it resembles the rows asked so far."""
    points = Points.of(situation.data, situation.candidates)
    reach, novelty = points.neighbor_distance(), np.ones(len(merit))
    merit = np.maximum(merit, 1e-100)  # novelty ranks those without merit too

    def revise(rows: Ints) -> Floats:
        nearest = points.nearest(Points.of(situation.data, rows))
        np.minimum(novelty, -np.expm1(-nearest / reach), out=novelty)
        revised: Floats = merit * np.maximum(novelty, _MIN_NOVELTY)
        return revised

    return revise
