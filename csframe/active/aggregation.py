"""Label aggregation by one-coin Dawid-Skene: one label for each row, and each labeler's accuracy.

A labeler is right with one probability, and otherwise picks any wrong class. EM fits those to the
rows that more than one has answered. docs/audit-and-consensus.md has the formulas.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.active.ledger import Labeler, Ledger
from csframe.core.jit import Floats, Ints
from csframe.data.labels import encode
from csframe.methods.stacking import softmax

_PRIOR_ANSWERS = 4.0  # answers at the prior accuracy, which each labeler starts with
_PAY_WEIGHT = 0.5  # the most that pay can take off the prior rate of errors, or add to it
_MAX_ITERATIONS = 200
_CONVERGED = 1e-6


@dataclass(frozen=True)
class Votes:
    """For each answer: the place of its row, the number of its labeler, and its class."""

    row: Ints
    labeler: Ints
    label: Ints

    def tally(self, accuracy: Floats, shape: tuple[int, int]) -> Floats:
        """The log-odds that the votes add to each class. No vote counts against its own class."""
        odds = np.log(max(shape[1] - 1, 1) * accuracy / (1 - accuracy))
        cells = self.row * shape[1] + self.label
        weights = np.maximum(odds, 1e-6)[self.labeler]
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

    def on(self, rows: Ints) -> "Votes":
        """Those on the sorted `rows`, which are numbered anew."""
        kept = np.isin(self.row, rows)
        return Votes(rows.searchsorted(self.row[kept]), self.labeler[kept], self.label[kept])


@dataclass(frozen=True)
class Aggregation:
    """The labeled `rows` and their classes `y`. The rest is in the order of `labelers`.

    `compared` counts the answers of each that stand beside another's.
    """

    rows: Ints
    y: Ints
    votes: Votes
    labelers: list[Labeler]
    accuracy: Floats
    compared: Ints
    n_classes: int

    @classmethod
    def of(cls, ledger: Ledger, classes: NDArray[Any]) -> "Aggregation":
        rows, size = ledger.labeled(), len(classes)
        numbers: dict[Labeler, int] = {}
        places, labelers, labels = [], [], []
        for place, row in enumerate(rows):
            for labeler, label in ledger.answers(row).items():
                places.append(place)
                labelers.append(numbers.setdefault(labeler, len(numbers)))
                labels.append(label)
        codes = encode(np.array(labels, object), classes)
        votes = Votes(np.array(places, np.int64), np.array(labelers, np.int64), codes)

        y = np.empty(len(rows), np.int64)
        y[votes.row] = votes.label
        shared = np.flatnonzero(np.bincount(votes.row) > 1)
        ruling = np.array([_ruling(ledger, rows[place]) for place in shared], object)
        settled, contest = encode(ruling, classes, partial=True), votes.on(shared)
        pay = np.array([*map(ledger.paid_to, numbers)]) / np.bincount(votes.labeler)
        accuracy = _prior_accuracy(size, pay)
        if len(shared):
            accuracy = _expectation_maximisation(contest, settled, accuracy, size)
            winners = contest.tally(accuracy, (len(shared), size)).round(9).argmax(axis=1)
            y[shared] = np.where(settled < 0, winners, settled)
        compared = np.bincount(contest.labeler, minlength=len(numbers))
        return cls(np.array(rows, np.int64), y, votes, list(numbers), accuracy, compared, size)

    def beliefs(self) -> Floats:
        """(rows, K): the probability of each class, by the votes alone."""
        return softmax(self.votes.tally(self.accuracy, (len(self.rows), self.n_classes)))

    def measured(self, labeler: Labeler) -> float | None:
        """A labeler's accuracy, if any answer of theirs can be compared with another."""
        if labeler not in self.labelers or not self.compared[at := self.labelers.index(labeler)]:
            return None
        return float(self.accuracy[at])


def _prior_accuracy(n_classes: int, pay: Floats) -> Floats:
    """Halfway between guessing and never erring, and somewhat more for those who are paid more.

    Between two labelers who meet only each other, the votes cannot say who errs, and pay decides.
    """
    logs = np.log(pay[pay > 0])
    lean = np.zeros(len(pay))
    lean[pay > 0] = np.tanh((logs - logs.sum() / max(len(logs), 1)) / 2)
    prior: Floats = 1 - (1 - 1 / max(n_classes, 2)) / 2 * (1 - _PAY_WEIGHT * lean)
    return prior


def _ruling(ledger: Ledger, row: int) -> Any:
    return ledger.answers(row)[None] if ledger.is_settled(row) else None


def _expectation_maximisation(votes: Votes, settled: Ints, prior: Floats, size: int) -> Floats:
    accuracy, shares = prior, np.ones(size)
    counts = np.bincount(votes.labeler, minlength=len(prior))
    for _ in range(_MAX_ITERATIONS):
        beliefs = softmax(votes.tally(accuracy, (len(settled), size)) + np.log(shares))
        beliefs[settled >= 0] = np.eye(size)[settled[settled >= 0]]
        right = np.bincount(votes.labeler, beliefs[votes.row, votes.label], len(prior))
        before, accuracy = accuracy, (right + _PRIOR_ANSWERS * prior) / (counts + _PRIOR_ANSWERS)
        shares = beliefs.sum(axis=0) + _PRIOR_ANSWERS
        if np.abs(accuracy - before).max() < _CONVERGED:
            break
    return accuracy
