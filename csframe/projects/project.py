"""What can be done with a labeling project. The file is the truth: the learner is made from it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from csframe.active.batch import Query
from csframe.active.learner import ActiveLearner
from csframe.active.ledger import Ledger, Status
from csframe.costs.matrix import CostMatrix
from csframe.inputs.labels import UNLABELED
from csframe.projects.store import Store

_ORDER = "ORDER BY position"


class Answer(NamedTuple):
    """A row's line in the books. `money` is what it reserves or cost."""

    status: str
    label: str | None = None
    money: float = 0.0


class Project:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.settings = store.settings()
        self.matrix = CostMatrix(self.settings["costs"], known=self.settings["known"])
        self.classes: list[str] = list(self.matrix.labels or ())
        self._learner: ActiveLearner | None = None

    @property
    def header(self) -> list[str]:
        """The columns that a person sees: the id, then the features."""
        return [self.settings["id"] or "row", *self.settings["kinds"]]

    def ids(self) -> list[str]:
        return [row_id for (row_id,) in self.store.run(f"SELECT id FROM rows {_ORDER}")]

    def shown(self, position: int) -> list[str]:
        """A row as it was written, under `header`."""
        [(row_id, cells)] = self.store.run(
            "SELECT id, cells FROM rows WHERE position = ?", position
        )
        return [row_id, *json.loads(cells)]

    def answers(self) -> dict[int, Answer]:
        return {
            at: Answer(*rest) for at, *rest in self.store.run(f"SELECT * FROM answers {_ORDER}")
        }

    def learner(self) -> ActiveLearner:
        """The learner as the file now stands. Call it inside a transaction."""
        [(count,)] = self.store.run("SELECT count(*) FROM rows")
        if self._learner is None or len(self._learner._campaign.pool) != count:
            self._learner = self._new_learner()
        learner, campaign = self._learner, self._learner._campaign
        self.settings = self.store.settings()
        learner.budget, learner.horizon = self.settings["budget"], self.settings["horizon"]

        ledger = Ledger.of(np.full(count, UNLABELED))
        number = {label: k for k, label in enumerate(self.classes)}
        for at, (status, label, money) in self.answers().items():
            ledger.status[at], ledger.money[at] = Status[status.upper()], money
            ledger.y[at] = UNLABELED if label is None else number[label]
        if not np.array_equal(ledger.y, campaign.ledger.y):
            campaign.fitted = None
        campaign.ledger = ledger
        steps = self.store.run("SELECT labeled, spent, risk FROM history ORDER BY rowid")
        campaign.history = [dict(zip(("labeled", "spent", "risk"), s, strict=True)) for s in steps]
        return learner

    @contextmanager
    def asking(self, n: int) -> Iterator[Query]:
        """Hand out rows. They stay pending only if the block ends well."""
        with self.store.transaction():
            query = self.learner().query(n)
            prices = dict(zip(query.rows.tolist(), query.prices.tolist(), strict=True))
            self._write({at: Answer("pending", money=price) for at, price in prices.items()})
            yield query

    def tell(self, told: Mapping[int, tuple[str | None, float | None]]) -> dict[str, int]:
        """Book (label, paid) for each position, where no label skips the row. All or nothing."""
        with self.store.transaction():
            before, changes = self.answers(), {}
            counts = dict.fromkeys(("new", "corrected", "skipped", "unchanged"), 0)
            for at, (label, paid) in told.items():
                old = before.get(at)
                labeled = old is not None and old.status == "labeled"
                if paid is None:
                    [(price,)] = self.store.run("SELECT price FROM rows WHERE position = ?", at)
                    paid = old.money if old and labeled else price
                new = Answer("skipped") if label is None else Answer("labeled", label, paid)
                if new == old or (labeled and label is None):
                    counts["unchanged"] += 1
                else:
                    changes[at] = new
                    counts["skipped" if label is None else "corrected" if labeled else "new"] += 1
            self._write(changes)
            if counts["new"] or counts["corrected"]:
                self.record()
        return counts

    def take_back(self, position: int) -> float:
        """Undo a row's answer, leaving it pending, and give its price."""
        with self.store.transaction():
            [(price,)] = self.store.run("SELECT price FROM rows WHERE position = ?", position)
            self._write({position: Answer("pending", money=price)})
            self.record()
        return float(price)

    def release(self, positions: Sequence[int] | None = None) -> int:
        """Return pending rows, by default all of them, to the pool, and count them."""
        with self.store.transaction():
            pending = {at for at, answer in self.answers().items() if answer.status == "pending"}
            released = pending if positions is None else pending & set(positions)
            self.store.run_each(
                "DELETE FROM answers WHERE position = ?", ((at,) for at in released)
            )
        return len(released)

    def status(self) -> dict[str, Any]:
        with self.store.transaction(write=False):
            learner = self.learner()
        ledger, query = learner._campaign.ledger, learner._next(1)
        labels, history = learner.labels_.tolist(), learner.history_
        reserved = ledger.total(Status.PENDING)
        return {
            "rows": len(labels),
            "labeled": len(ledger.rows(Status.LABELED)),
            "pending": len(learner.pending_),
            "skipped": len(ledger.rows(Status.SKIPPED)),
            "spent": learner.spent_,
            "budget": learner.budget,
            "left": None if learner.budget is None else learner.budget - learner.spent_ - reserved,
            "horizon": query.horizon,
            "stop_reason": query.stop_reason,
            "risk": history[-1]["risk"],
            "by_class": {label: labels.count(label) for label in self.classes},
            "history": history,
        }

    def append(
        self, ids: Sequence[str], cells: pl.DataFrame, X: pl.DataFrame, prices: Any, y: Any
    ) -> None:
        """Add rows, whose labels, if they have any, are free. Call it inside a transaction."""
        [(first,)] = self.store.run("SELECT count(*) FROM rows")
        texts, features = (map(json.dumps, frame.iter_rows()) for frame in (cells, X))
        positions = range(first, first + len(X))
        rows = zip(positions, ids or map(str, positions), texts, features, prices, strict=True)
        self.store.run_each("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", rows)
        given = zip(positions, y, strict=True)
        self._write({at: Answer("labeled", label) for at, label in given if label is not None})
        self.record()

    def record(self) -> None:
        learner = self.learner()
        learner._campaign.record(learner._estimator(), threads=1)
        self.store.run("INSERT INTO history VALUES (?, ?, ?)", *learner.history_[-1].values())

    def _write(self, answers: Mapping[int, Answer]) -> None:
        rows = ((at, *answer) for at, answer in answers.items())
        self.store.run_each("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)

    def _new_learner(self) -> ActiveLearner:
        rows = self.store.run(f"SELECT features, price FROM rows {_ORDER}")
        features, prices = zip(*rows, strict=True)
        kinds = self.settings["kinds"]
        schema = {name: pl.String if kinds[name] == "category" else pl.Float64 for name in kinds}
        X = pl.DataFrame(json.loads(f"[{','.join(features)}]"), schema, orient="row")
        seed = self.settings["seed"]
        learner = ActiveLearner(cost_matrix=self.matrix, labeling_cost=prices, random_state=seed)
        return learner.fit(X)
