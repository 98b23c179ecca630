"""One run of a learner on rows whose labels are known, scored on held-out rows at each step."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from csframe.active.ledger import Event, Labeler, LabelEvent, Ledger
from csframe.active.query import plan
from csframe.active.run import LabelingRun
from csframe.active.settings import LabelingSettings
from csframe.active.table import decisions
from csframe.core.decisions import paid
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
    """A simulated labeler. A wrong answer is any other class, with equal probability."""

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
    whole: LabelingRun,
    y: Ints,
    settings: LabelingSettings,
    split: Split,
    size: int,
    noisy: Noisy | None,
) -> Run:
    """Run a learner on one split, in queries of `size` rows, until it has nothing left to ask.

    `whole` holds all the rows, encoded and priced, and `y` their true class numbers. If the pool is
    the horizon, the loss is that of its own decisions, and no row is held out.
    """
    labels, truth = whole.classes.tolist(), y[split.pool]
    free = split.pool.searchsorted(np.sort(split.initial)).tolist()
    ledger = Ledger([LabelEvent(row, Event.ANSWERED, labels[truth[row]]) for row in free])
    pool = whole.pool.take(split.pool)
    run = LabelingRun(pool, ledger, split.seed, whole.default_estimator, settings=replace(settings))
    answers: dict[Labeler, Ints] = {None: truth}
    if noisy is not None:
        answers = _answers(truth, len(labels), noisy.accuracy, split.seed)
        run.settings.labeler_prices = dict.fromkeys(TEAM, noisy.price)

    held = whole.pool.take(split.test)
    matrices = whole.pool.matrices(split.test)

    def test_loss() -> float:
        if settings.decides_pool:
            rows = np.arange(len(pool))
            actions, _ = decisions(run, rows, run.posterior(rows))
            return float(paid(pool.matrices(rows), actions, truth).mean())
        actions = by_model(run.model().model, held.X, matrices).actions
        return float(paid(matrices, actions, y[split.test]).mean())

    spent, loss, stop, turns = [0.0], [test_loss()], None, cycle(answers)
    while True:
        for labeler in islice(turns, len(answers)):
            if query := plan(run, size, labeler, may_stop=stop is None):
                break
        if not query:
            stop = stop or (len(spent) - 1, query.stop_reason)
            if query.stop_reason != "not-worth-it":
                return Run(np.array(spent), np.array(loss), *stop)
            continue
        for row, price in zip(query.rows.tolist(), query.prices.tolist(), strict=True):
            run.replay(ledger.answer(row, labels[answers[labeler][row]], labeler, price))
        spent.append(ledger.spent)
        loss.append(test_loss())


def _answers(truth: Ints, n_classes: int, accuracy: float, seed: int) -> dict[Labeler, Ints]:
    """What each noisy labeler of the team would answer on every row."""
    rng, shape = np.random.default_rng(seed), (len(TEAM), len(truth))
    slips = (rng.random(shape) >= accuracy) * rng.integers(1, max(n_classes, 2), shape)
    return dict(zip(TEAM, (truth + slips) % n_classes, strict=True))
