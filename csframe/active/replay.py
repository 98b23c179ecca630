"""One run of a learner on rows whose labels are known, scored on held-out rows at each step."""

import math
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from csframe.active import training
from csframe.active.buyer import Buyer
from csframe.active.campaign import Campaign
from csframe.active.ledger import Entry, Event, Labeler, Ledger
from csframe.active.settings import Settings
from csframe.core.jit import Floats, Ints
from csframe.decisions.step import by_model

TEAM = ("first", "second", "third")
"""Noisy labelers come in threes, so that an opinion can be checked and a tie broken."""


@dataclass(frozen=True)
class Split:
    """A repeat's rows: the pool, those of it whose labels are free, and those held out."""

    pool: Ints
    initial: Ints
    test: Ints
    seed: int


@dataclass(frozen=True)
class Noisy:
    """A kind of labeler. A wrong answer is any other class, with equal chance."""

    price: float
    accuracy: float


@dataclass(frozen=True)
class Run:
    """Spending and test loss after each query, and the step at which the learner stopped, and why.

    After "not-worth-it" it is made to go on, so that its whole curve is seen.
    """

    spent: Floats
    loss: Floats
    stop: int
    stop_reason: str | None


def replay(
    whole: Campaign, y: Ints, settings: Settings, split: Split, size: int, noisy: Noisy | None
) -> Run:
    """`whole` holds all the rows, encoded and priced, and `y` their classes. Queries are of
    `size` rows."""
    labels, truth = whole.classes.tolist(), y[split.pool]
    free = split.pool.searchsorted(np.sort(split.initial)).tolist()
    ledger = Ledger([Entry(row, Event.ANSWERED, labels[truth[row]]) for row in free])
    campaign = Campaign(whole.pool.take(split.pool), ledger, split.seed, whole.default_estimator)
    buyer = Buyer(campaign, replace(settings))
    answers: dict[Labeler, Ints] = {None: truth}
    if noisy is not None:
        answers = _answers(truth, len(labels), noisy.accuracy, split.seed)
        buyer.settings.labeler_prices = dict.fromkeys(TEAM, noisy.price)

    held = whole.pool.take(split.test)
    matrices = whole.pool.matrices(split.test)
    costs = matrices[np.arange(len(held)) % len(matrices), y[split.test]]

    def test_loss() -> float:
        actions = by_model(training.model(campaign, settings).model, held.X, matrices).actions
        return float(costs[np.arange(len(held)), actions].mean())

    spent, loss, stop, turns = [0.0], [test_loss()], None, cycle(answers)
    while True:
        for labeler in islice(turns, len(answers)):
            if query := buyer.query(size, labeler):
                break
        if not query:
            stop = stop or (len(spent) - 1, query.stop_reason)
            if query.stop_reason != "not-worth-it" or buyer.settings.horizon == math.inf:
                return Run(np.array(spent), np.array(loss), *stop)
            buyer.settings.horizon = math.inf
            continue
        for row, price in zip(query.rows.tolist(), query.prices.tolist(), strict=True):
            buyer.replay(ledger.answer(row, labels[answers[labeler][row]], labeler, price))
        spent.append(ledger.spent)
        loss.append(test_loss())


def _answers(truth: Ints, n_classes: int, accuracy: float, seed: int) -> dict[Labeler, Ints]:
    rng, shape = np.random.default_rng(seed), (len(TEAM), len(truth))
    slips = (rng.random(shape) >= accuracy) * rng.integers(1, max(n_classes, 2), shape)
    return dict(zip(TEAM, (truth + slips) % n_classes, strict=True))
