"""Record a labeler's answers in a run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from csframe.active.ledger import Event, Label, Labeler, Ledger, is_trusted
from csframe.active.run import LabelingRun
from csframe.core.jit import Floats
from csframe.costs.table import CostTable
from csframe.data.labels import encode, is_missing, sorted_classes
from csframe.utils.aliases import NumbersLike
from csframe.utils.errors import InputError, listing


@contextmanager
def transaction(run: LabelingRun) -> Iterator[None]:
    """If the block raises, put the run back as it was."""
    before, ledger = dict(vars(run)), run.ledger
    n_events = len(ledger.entries)
    try:
        yield
    except BaseException:
        vars(run).update(before, ledger=Ledger(ledger.entries[:n_events]))
        raise


def record(
    run: LabelingRun,
    rows: list[int],
    labels: NDArray[np.generic],
    labeler: Labeler,
    paid: Floats | None = None,
    confidence: Floats | None = None,
) -> list[Label]:
    """Add answers to the ledger, without refitting, and give those that were no class.

    Such an answer is an error, unless the run has trusted labelers and this is not one of them.
    """
    ledger = run.ledger
    if run.settings.cost_matrix is None:  # under the 0/1 cost any new label is a new class
        classes = sorted_classes([*run.classes.tolist(), *labels.tolist()])
        if len(classes) > len(run.classes):
            run.change_costs(CostTable.of(None, classes), run.pool.amounts)
    given, usable = labels.tolist(), np.ones(len(rows), bool)
    if may_err(run, labeler):
        known = run.classes.tolist()
        usable = np.array([label in known for label in given], bool)
    names = iter(run.classes[encode(labels[usable], run.classes)].tolist())
    prices = _quotes(run, rows, labeler) if paid is None else paid.tolist()
    stated = [np.nan] * len(rows) if confidence is None else confidence.tolist()
    for at, (row, price) in enumerate(zip(rows, prices, strict=True)):
        reported = None if paid is None else price
        if usable[at]:
            sure = None if is_missing(stated[at]) else stated[at]
            ledger.extend(ledger.answer(row, next(names), labeler, price, reported, sure))
        else:
            assert labeler is not None
            ledger.extend(ledger.unusable(row, str(given[at]), labeler, price, reported))
    return [given[at] for at in np.flatnonzero(~usable)]


def may_err(run: LabelingRun, labeler: Labeler) -> bool:
    """Whether the run names its trusted labelers, and this is not one of them."""
    return bool(run.trusted) and not is_trusted(labeler, run.trusted)


def warn_of_unusable(run: LabelingRun, answers: list[Label], labeler: Labeler) -> None:
    """Say that those answers were no class, if there are any."""
    if answers:
        examples = listing(list(dict.fromkeys(str(answer)[:40] for answer in answers)), 3)
        warnings.warn(
            f"{len(answers):,} of the answers by {labeler!r} named no class: {examples}. The"
            f" classes are {listing(run.classes.tolist())}. Those answers are paid for, and their"
            " rows are left to other labelers; to teach them again with a class costs nothing",
            stacklevel=3,
        )


def checked_confidence(confidence: NumbersLike, n_answers: int) -> Floats | None:
    """One number for each answer, with NaN where there is none. One number serves for all."""
    if confidence is None:
        return None
    try:
        values = np.array(np.asarray(confidence), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "each confidence must be a number, on any scale, or None; map words such as 'high' to"
            " numbers"
        ) from None
    if values.shape not in ((), (n_answers,)):
        raise InputError(
            f"there must be one confidence for each of {n_answers:,} answers, not {values.shape}"
        )
    return np.broadcast_to(np.clip(values, -np.finfo(float).max, np.finfo(float).max), n_answers)


def _quotes(run: LabelingRun, rows: list[int], labeler: Labeler) -> list[float]:
    """What that labeler's answers to the rows cost. A price that a query quoted still holds."""
    ledger, own_price = run.ledger, labeler in run.settings.labeler_prices
    quotes: dict[int, float] = {}
    for row in rows:
        hold, reply = ledger.holder(row), ledger.reply(row, labeler)
        paid_already = reply is not None and ledger.entries[reply].event == Event.UNUSABLE
        if paid_already or ledger.corrects(row, labeler):
            quotes[row] = 0.0
        elif hold and (hold.labeler == labeler or not own_price):
            quotes[row] = hold.money
    if missing := [row for row in rows if row not in quotes]:
        quotes |= zip(missing, run.prices(labeler)[missing].tolist(), strict=True)
    return [quotes[row] for row in rows]
