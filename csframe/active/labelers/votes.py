"""The current answers of a ledger, as arrays."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from csframe.active.ledger import Labeler, Ledger, is_trusted
from csframe.core.jit import Bools, Floats, Ints
from csframe.data.labels import encode

CONFIDENCE_BINS = 4


@dataclass(frozen=True)
class Votes:
    """One entry for each labeler's current answer to a row, in the order of the rows.

    `row` counts among the answered rows, `labeler` among the labelers, and `label` among the
    classes. `confidence` is the quantile of the stated confidence among all that the labeler
    stated, so that its scale plays no part, or NaN. `place` is the answer's position in the log.
    """

    row: Ints
    labeler: Ints
    label: Ints
    confidence: Floats
    place: Ints

    def __len__(self) -> int:
        return len(self.row)

    def where(self, kept: Bools) -> "Votes":
        return Votes(*(column[kept] for column in vars(self).values()))

    def on(self, rows: Bools) -> "Votes":
        """The votes on the marked rows, which are numbered anew."""
        own = self.where(rows[self.row])
        return replace(own, row=(np.cumsum(rows) - 1)[own.row])

    def confidence_bins(self) -> Ints:
        """Each vote's quartile of confidence, or `CONFIDENCE_BINS` if none was stated."""
        return (np.nan_to_num(self.confidence, nan=1.0) * CONFIDENCE_BINS).astype(np.int64)

    def counts(self, shape: tuple[int, int]) -> Floats:
        """(rows, K): how many votes each class has on each row."""
        cells = np.bincount(self.row * shape[1] + self.label, minlength=shape[0] * shape[1])
        return cells.reshape(shape).astype(float)


@dataclass(frozen=True)
class Answers:
    """All that was answered on the pool's `rows`.

    `is_trusted` and `pay`, the mean price of an answer, stand beside `labelers`. `known` marks the
    rows with a trusted answer, and `truth` has the class probabilities of those rows: one class,
    unless trusted labelers are tied.
    """

    rows: Ints
    votes: Votes
    labelers: list[Labeler]
    is_trusted: Bools
    pay: Floats
    known: Bools
    truth: Floats

    @classmethod
    def of(cls, ledger: Ledger, classes: NDArray[np.generic], trusted: Collection[str]) -> Self:
        places = ledger.current()
        events = [ledger.entries[place] for place in places]
        numbers: dict[Labeler, int] = {}
        labeler = np.array([numbers.setdefault(e.labeler, len(numbers)) for e in events], np.int64)
        rows, row = np.unique(np.array([e.row for e in events], np.int64), return_inverse=True)
        label = encode(np.array([e.label for e in events], object), classes)
        stated = np.array([e.confidence for e in events], float)
        votes = Votes(row, labeler, label, _quantiles(stated, labeler), np.array(places, np.int64))
        pay = np.array([*map(ledger.paid_to, numbers)]) / np.bincount(labeler)

        reliable = np.array([is_trusted(name, trusted) for name in numbers], bool)
        final = votes.where(reliable[labeler])
        # A ruling, which is an answer without a name that follows others, overrules them all.
        shared = np.flatnonzero(np.bincount(final.row) > 1)
        ruled = [at for at in shared.tolist() if ledger.is_settled(int(rows[at]))]
        final = final.where(~np.isin(final.row, ruled) | (final.labeler == numbers.get(None)))
        known = np.bincount(final.row, minlength=len(rows)) > 0
        counts = final.on(known).counts((int(known.sum()), len(classes)))
        leading = counts == counts.max(axis=1, keepdims=True, initial=0)
        truth = leading / leading.sum(axis=1, keepdims=True)
        return cls(rows, votes, list(numbers), reliable, pay, known, truth)

    @property
    def n_classes(self) -> int:
        return int(self.truth.shape[1])

    @property
    def untrusted(self) -> Votes:
        """The votes that may be wrong."""
        return self.votes.where(~self.is_trusted[self.votes.labeler])

    @property
    def compared(self) -> Bools:
        """The rows that have more than one answer."""
        return np.bincount(self.votes.row) > 1


def sum_by(groups: Ints, values: Floats, n_groups: int) -> Floats:
    """The sum of the rows of `values` in each group."""
    from scipy import sparse

    size = len(groups)
    members = sparse.csc_matrix((np.ones(size), groups, np.arange(size + 1)), (n_groups, size))
    return np.asarray(members @ values)


def _quantiles(stated: Floats, labeler: Ints) -> Floats:
    """Each number's mid-rank among those of its labeler, strictly between 0 and 1."""
    quantiles = np.full(len(stated), np.nan)
    given = ~np.isnan(stated)
    for number in np.unique(labeler[given]):
        own = given & (labeler == number)
        _, value, counts = np.unique(stated[own], return_inverse=True, return_counts=True)
        quantiles[own] = ((np.cumsum(counts) - counts / 2) / counts.sum())[value]
    return quantiles
