"""The stopping rule: a label is bought only if its saving over the horizon covers its price."""

from typing import TypedDict

import numpy as np

from csframe.active.curve import LearningCurve, rare_regrets
from csframe.active.ledger import Label, Labeler
from csframe.active.pool_horizon import OwnSavings, taught_rows
from csframe.active.rules import per_price
from csframe.active.run import LabelingRun
from csframe.active.situation import situation_of
from csframe.core.jit import Bools, Floats
from csframe.protocols import Situation
from csframe.protocols.labeling import Backtest

_MAX_LABELS_OF_A_RARE_CLASS = 4


class Forecast(TypedDict):
    """How many more `labels` look worth buying, with their `price` and `saving` in all."""

    labels: int
    price: float
    saving: float


class Evidence(TypedDict):
    """Why to go on or to stop: what the best next label would save, beside its `price`.

    The latest `labels` have `saved` that much each; there are none if they could not be tested.
    `rare` has the number of labels of the costly class that is least known, if it has only a few.
    """

    saving: float
    price: float
    labels: int
    saved: float
    rare: dict[Label, int]


def evidence(run: LabelingRun, situation: Situation, gains: Floats, prices: Floats) -> Evidence:
    """The grounds for a query, in which the rows on offer had those `gains` and `prices`."""
    horizon, tested = run.limits()[1], situation.backtest()
    if run.trusted and len(run.answers.untrusted):  # the latest labels may be another labeler's
        tested = Backtest()
    best, saved = per_price(gains, prices).argmax(), horizon * tested.improvement
    if run.settings.decides_pool:
        saved = tested.regret + taught_rows(run) * tested.improvement
    regrets = rare_regrets(situation)
    count = int(np.sum(situation.y == regrets.argmax()))
    is_rare = regrets.any() and count <= _MAX_LABELS_OF_A_RARE_CLASS
    return {
        "saving": float(horizon * gains[best]),
        "price": float(prices[best]),
        "labels": tested.labels,
        "saved": saved / max(tested.labels, 1),
        "rare": {run.classes.tolist()[regrets.argmax()]: count} if is_rare else {},
    }


def worth_buying(gains: Floats, prices: Floats, horizon: float) -> Bools:
    """Whether each label is free or pays for itself. `gains` is its saving on each decision."""
    if horizon == np.inf:
        return np.ones(len(prices), bool)
    worth: Bools = (prices == 0) | ~(horizon * gains < prices)
    return worth


def forecast(run: LabelingRun, labeler: Labeler) -> Forecast | None:
    """What the learning curve expects of that labeler's further labels, at their median price."""
    budget, horizon = run.limits()
    rows = run.open_rows(labeler)
    if horizon == np.inf or len(rows) == 0 or len(np.unique(run.aggregation.y)) < 2:
        return None
    prices, funds = run.prices(labeler), run.ledger.funds(budget)
    price = float(np.median(prices[rows]))
    available = len(rows) if price * len(rows) <= funds else int(funds / price)
    situation = situation_of(run, rows, prices)
    curve = LearningCurve.of(situation)
    if run.settings.decides_pool:
        own = OwnSavings.of(run, rows, labeler).savings * situation.backtest().regret_ratio
        return _pool_forecast(own, taught_rows(run) * curve.gains(len(rows)), prices[rows], funds)
    ahead = curve.outlook(price, horizon, available)
    return {"labels": ahead.labels, "price": ahead.cost, "saving": ahead.saving}


def _pool_forecast(own: Floats, teaching: Floats, prices: Floats, funds: float) -> Forecast:
    """The rows that pay for themselves, if they are taken best first and each teaches less."""
    order = np.argsort(-per_price(own, prices), kind="stable")
    savings, prices = own[order] + teaching, prices[order]
    bought = (savings >= prices) & (prices.cumsum() <= funds)
    return {
        "labels": int(bought.sum()),
        "price": float(prices[bought].sum()),
        "saving": float(savings[bought].sum()),
    }
