"""What an audit's draws amount to: rows with true labels, weighted to stand for the whole pool.

Each draw estimates the pool's mean from the rows that had a true label before it, and from itself
for the rest (the Des Raj estimator). A row's weight is its mean weight in those estimates.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csframe.active.labelers.votes import Answers
from csframe.active.ledger import Labeler, Ledger, is_trusted
from csframe.active.run import LabelingRun
from csframe.core.jit import Bools, Floats, Ints

MIN_LABELS = 30
"""The audit labels below which no figure is given."""

MIN_COVERAGE = 0.97
"""The share of the pool that a draw must stand for, or else it is out of date."""


def references(run: LabelingRun, auditor: Labeler = None) -> list[str] | None:
    """The named labelers whose answers the audit takes for the truth. None stands for all.

    They are the trusted ones. If there are none, every label counts, unless the audit began with no
    unlabeled row left: then only the auditors' own answers do.
    """
    if run.trusted:
        return run.trusted
    ledger, names, rechecked = run.ledger, {auditor}, False
    for place in ledger.draws():
        row = ledger.entries[place].row
        for labeler in ledger.answers(row):
            if (ledger.reply(row, labeler) or 0) < place:
                rechecked = True
            else:
                names.add(labeler)
    if rechecked or (auditor and not ledger.draws() and len(run.answers.rows) == len(run.pool)):
        return sorted(filter(None, names))
    return None


def reference_log(run: LabelingRun, names: list[str] | None) -> Ledger:
    """The ledger without the events of labelers whom the audit does not take for the truth."""
    if names is None:
        return run.ledger
    return Ledger([event for event in run.ledger.entries if is_trusted(event.labeler, names)])


@dataclass(frozen=True)
class AuditSample:
    """The `rows` with a true label, and the audit's rows that lack one, which are `missing`.

    `weights` and `missing_weights` add up to 1 together. `answered` counts the draws that have an
    answer, and `coverage` is the share of the pool that those in use stand for. In a `census` the
    audit took all the rows that were left, so that every row weighs the same. `row_weight` is the
    weight of a row that stands only for itself.
    """

    references: list[str] | None
    rows: Ints
    weights: Floats
    missing: Ints
    missing_weights: Floats
    answered: int
    coverage: float
    census: bool
    exhausted: bool
    row_weight: float

    @classmethod
    def of(cls, run: LabelingRun) -> Self:
        names = references(run)
        log = reference_log(run, names)
        rows, skipped = np.array(log.labeled(), np.int64), log.skipped()
        places, missing = _answered_and_missing(log)
        answered = len(places) - int(missing.sum())
        drawn = np.array([log.entries[place].row for place in places], np.int64)
        exhausted = len(rows) + len(skipped) == len(run.pool)
        census, coverage = exhausted and bool(log.draws()), 1.0
        weights, own, row_weight = np.ones(len(rows)), np.ones(len(places)), 1.0
        if answered and not census:
            since = np.array([log.taken_since(row) for row in rows.tolist()])
            draws = [log.entries[place] for place in places]
            probability, population = np.array([(e.probability, e.population) for e in draws]).T
            reach = np.sort(since).searchsorted(places) + population + missing.cumsum() - missing
            covered = reach / (len(run.pool) - len(set(skipped) - set(drawn.tolist())))
            used = covered >= MIN_COVERAGE
            if np.sum(used & ~missing) < MIN_LABELS:
                used[:] = True
            share, coverage = used / reach, float(covered[used].mean())
            later = np.append(np.cumsum(share[::-1])[::-1], 0.0)
            weights, row_weight = later[places.searchsorted(since, side="right")], later[0]
            own = share / probability + later[1:] * missing
            weights[rows.searchsorted(drawn[~missing])] += own[~missing]
        missing &= own > 0
        total = (weights.sum() + own[missing].sum()) or 1.0
        return cls(
            names,
            rows,
            weights / total,
            drawn[missing],
            own[missing] / total,
            answered,
            coverage,
            census,
            exhausted,
            float(row_weight / total),
        )

    @property
    def needed(self) -> int:
        """How many more answers a figure takes."""
        return max(MIN_LABELS - (len(self.rows) if self.census else self.answered), 0)

    def truth(self, run: LabelingRun) -> Ints:
        """The class number of each of `rows`."""
        if self.references is None:
            return run.aggregation.y
        answers = Answers.of(reference_log(run, self.references), run.classes, self.references)
        classes: Ints = answers.truth.argmax(axis=1)
        return classes


def _answered_and_missing(log: Ledger) -> tuple[Ints, Bools]:
    """The places of the draws that count, and which of them lack an answer.

    A draw lacks its answer if it was skipped or passed over. Those after the last answered one are
    only waiting, and leave a smaller audit that is still fair.
    """
    answered = {place for place in log.draws() if log.answers(log.entries[place].row)}
    last, skipped = max(answered, default=-1), set(log.skipped())
    places = [place for place in log.draws() if place <= last or log.entries[place].row in skipped]
    redrawn = {log.entries[place].row for place in log.draws()}
    for place, cancelled in log.cancelled():
        row = log.entries[place].row
        if row not in redrawn and any(place < other < cancelled for other in answered):
            places.append(place)
            redrawn.add(row)
    places.sort()
    missing = [not log.answers(log.entries[place].row) for place in places]
    return np.array(places, np.int64), np.array(missing, bool)
