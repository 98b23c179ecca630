"""Today's objects from the records of a learner in format version 1."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.active.ledger import Event, LabelEvent, Ledger
from csframe.active.pool import Pool
from csframe.active.run import LabelingRun
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs.table import CostTable
from csframe.data.columns.schema import Schema

_RowState = tuple[int, int, float, bool]  # class number, status, money, reported
_EVENTS = {1: Event.ASKED, 2: Event.ANSWERED, 3: Event.SKIPPED}  # by status; 0 was an open row


def pool(
    encoder: Schema, X: Matrix, tariff: CostTable, amounts: Floats, prices: Floats | None
) -> Pool:
    """The pool, two of whose fields had other names."""
    return Pool(encoder, X, tariff, amounts, prices)


def ledger(y: Ints, status: Ints, money: Floats, reported: Bools) -> list[_RowState]:
    """The state of each row, which `campaign` turns into an event log."""
    if not np.array_equal(y >= 0, status == 2):
        raise ValueError("its labels and their states disagree")
    columns = (column.tolist() for column in (y, status, money, reported))
    return list(zip(*columns, strict=True))


def campaign(
    classes: NDArray[np.generic], pool: Pool, ledger: list[_RowState], **rest: Any
) -> LabelingRun:
    """The run, with one event for each row that was asked, answered or skipped."""
    if len(ledger) != len(pool):
        raise ValueError("its pool and labels disagree")
    labels = [*classes.tolist(), None]
    log = Ledger(
        [
            LabelEvent(row, _EVENTS[status], labels[y], None, money, reported)
            for row, (y, status, money, reported) in enumerate(ledger)
            if status
        ]
    )
    learned = log.revision if rest["fitted"] else -1
    pool = replace(pool, costs=replace(pool.costs, classes=classes, actions=classes))
    return LabelingRun(pool, log, default_estimator="random-forest", learned=learned, **rest)
