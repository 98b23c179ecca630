"""The stopping rule: a label is bought only if its saving over the horizon covers its price."""

from typing import TypedDict

import numpy as np

from csframe.active.curve import LearningCurve
from csframe.active.ledger import Labeler
from csframe.active.pool_horizon import OwnSavings, taught_rows
from csframe.active.rules import per_price
from csframe.active.run import LabelingRun
from csframe.active.situation import situation_of
from csframe.core.jit import Bools, Floats, Ints


class Forecast(TypedDict):
    """How many more `labels` look worth buying, with their `price` and `saving` in all."""

    labels: int
    price: float
    saving: float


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
    curve = LearningCurve.of(situation_of(run, rows, prices))
    if run.settings.decides_pool:
        return _pool_forecast(run, labeler, rows, prices, curve, funds)
    ahead = curve.outlook(price, horizon, available)
    return {"labels": ahead.labels, "price": ahead.cost, "saving": ahead.saving}


def _pool_forecast(
    run: LabelingRun,
    labeler: Labeler,
    rows: Ints,
    prices: Floats,
    curve: LearningCurve,
    funds: float,
) -> Forecast:
    """The rows that pay for themselves, if they are taken best first as the model learns."""
    own = OwnSavings.of(run, rows, labeler).savings
    order = np.argsort(-per_price(own, prices[rows]), kind="stable")
    prices = prices[rows[order]]
    savings = own[order] + taught_rows(run) * curve.gains(len(rows))
    bought = (savings >= prices) & (prices.cumsum() <= funds)
    return {
        "labels": int(bought.sum()),
        "price": float(prices[bought].sum()),
        "saving": float(savings[bought].sum()),
    }
