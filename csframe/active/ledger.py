"""The state of every row of the pool: its label, whether it is out, and what it has cost."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np

from csframe.checks.errors import InputError
from csframe.core.jit import Floats, Ints
from csframe.inputs.labels import UNLABELED


class Status(IntEnum):
    OPEN = 0
    PENDING = 1
    LABELED = 2
    SKIPPED = 3


@dataclass
class Ledger:
    """`money` is what a pending row reserves, or what a labeled row cost.

    `reported` is True where that cost was really paid, as against quoted.
    """

    y: Ints
    status: Ints
    money: Floats
    reported: Any

    @classmethod
    def of(cls, y: Ints) -> "Ledger":
        status = np.where(y == UNLABELED, Status.OPEN, Status.LABELED).astype(np.int8)
        return cls(y, status, np.zeros(len(y)), np.zeros(len(y), bool))

    def grown(self, n_rows: int) -> "Ledger":
        more = Ledger.of(np.full(n_rows, UNLABELED))
        names = [field.name for field in fields(self)]
        return Ledger(*(np.concatenate([getattr(self, n), getattr(more, n)]) for n in names))

    def rows(self, status: Status) -> Ints:
        return np.flatnonzero(self.status == status)

    def total(self, status: Status) -> float:
        """Rounded, so that three labels at 0.1 fit a budget of 0.3."""
        return float(f"{self.money[self.status == status].sum():.13g}")

    def mark(self, rows: Ints, status: Status, money: Floats | float = 0.0) -> None:
        self.status[rows], self.money[rows] = status, money

    def positions(self, rows: Any) -> Ints:
        """The user's `rows`, checked."""
        positions = np.atleast_1d(np.asarray(rows))
        if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
            raise InputError(f"rows must be whole numbers, as in query.rows, not {rows!r}")
        outside = (positions < 0) | (positions >= len(self.y))
        if outside.any():
            raise InputError(
                f"row {positions[outside][0]} is out of range: rows are positions in the pool,"
                f" from 0 to {len(self.y) - 1}, whatever a frame's index says"
            )
        distinct, counts = np.unique(positions, return_counts=True)
        if (counts > 1).any():
            raise InputError(f"row {distinct[counts > 1][0]} is listed more than once")
        return positions.astype(np.int64)
