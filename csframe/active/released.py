"""Today's objects from the records of a learner in format version 1."""

from dataclasses import replace
from typing import Any

import numpy as np

from csframe.active.campaign import Campaign
from csframe.active.ledger import Entry, Event, Ledger
from csframe.active.pool import Pool

_EVENTS = {1: Event.ASKED, 2: Event.ANSWERED, 3: Event.SKIPPED}  # by status; 0 was an open row


def pool(encoder: Any, X: Any, tariff: Any, amounts: Any, prices: Any) -> Pool:
    return Pool(encoder, X, tariff, amounts, prices)


def ledger(y: Any, status: Any, money: Any, reported: Any) -> list[Any]:
    """It held the state of each row, with a label as its number. `campaign` makes the log."""
    if not np.array_equal(y >= 0, status == 2):
        raise ValueError("its labels and their states disagree")
    columns = (column.tolist() for column in (y, status, money, reported))
    return list(zip(*columns, strict=True))


def campaign(classes: Any, pool: Pool, ledger: list[Any], **rest: Any) -> Campaign:
    if len(ledger) != len(pool):
        raise ValueError("its pool and labels disagree")
    labels = [*classes.tolist(), None]
    log = Ledger(
        [
            Entry(row, _EVENTS[status], labels[y], None, money, reported)
            for row, (y, status, money, reported) in enumerate(ledger)
            if status
        ]
    )
    learned = log.revision if rest["fitted"] else -1
    pool = replace(pool, costs=replace(pool.costs, classes=classes, actions=classes))
    return Campaign(pool, log, default_estimator="random-forest", learned=learned, **rest)
