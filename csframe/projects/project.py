"""A project's books: the ledger as the file holds it. Nothing here needs a model."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from csframe.active.ledger import Entry, Event, Labeler, Ledger
from csframe.projects.store import FORMAT_VERSION, Store
from csframe.utils.errors import InputError

NAME_LENGTH = 60
_ENTRY = len(Entry._fields)


class Stamp(NamedTuple):
    """When an entry was made, how long its row had been out, and when its lease ends."""

    time: float | None
    seconds: float | None = None
    expires: float | None = None


class Answer(NamedTuple):
    """What someone says of a row. No label skips it, and `paid` is what it really cost."""

    row: int
    label: str | None
    labeler: Labeler = None
    paid: float | None = None


class Project:
    """`settings`, `ledger` and `stamps` are as the file stood at the last `refresh` or `writing`.

    `stamps` lies beside `ledger.entries`. Threads that share a project use it only while `writing`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._forget()
        self.refresh()

    @classmethod
    @contextmanager
    def open(cls, path: Path, patience: float = 300) -> Iterator[Self]:
        """An older project is brought up to date, in memory if its file cannot be written."""
        with closing(Store(path, patience=patience)) as store:
            if store.version < FORMAT_VERSION:
                from csframe.projects.migration import migrate

                if read_only := not all(os.access(one, os.W_OK) for one in (path, path.parent)):
                    store.detach()
                migrate(store)
                store.run(f"PRAGMA query_only = {read_only}")
            yield cls(store)

    def refresh(self) -> None:
        with self.store.transaction(write=False):
            self._catch_up()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction, which starts by taking back the rows whose leases have ended."""
        with self.store.lock:
            changes = self.store.changes
            try:
                with self.store.transaction():
                    self._catch_up()
                    for hold in self.overdue():
                        self.book(self.ledger.release(hold.row, hold.labeler))
                    yield
            except BaseException:
                if self.store.changes > changes:  # what was booked never reached the file
                    self._forget()
                raise

    def book(self, entries: Iterable[Entry], lease: float | None = None) -> None:
        """Add to the log, while `writing`. Rows that go out come back after `lease` seconds."""
        now = time.time()
        for entry in entries:
            expires = now + lease if lease is not None and entry.event == Event.ASKED else None
            stamp = Stamp(now, self._time_out(entry, now), expires)
            self.store.log([(len(self.stamps), *entry, *stamp)])
            self._enter(entry, stamp)

    def change(self, **settings: Any) -> None:
        """Set the budget, the horizon and so on, while `writing`."""
        self.store.set(settings)
        self._catch_up()

    @property
    def header(self) -> list[str]:
        """The columns that a person sees: the id, then the features and those only shown."""
        return [self.settings["id"] or "row", *self.settings["columns"]]

    @property
    def classes(self) -> list[str]:
        return list(self.settings["classes"])

    def ids(self) -> list[str]:
        return [row_id for (row_id,) in self.store.run("SELECT id FROM rows ORDER BY position")]

    def shown(self, row: int) -> list[str]:
        """A row as it was written, under `header`."""
        [(row_id, cells)] = self.store.run("SELECT id, cells FROM rows WHERE position = ?", row)
        return [row_id, *json.loads(cells)]

    def price(self, row: int, labeler: Labeler) -> float:
        """The labeler's own price, or else the row's."""
        if labeler in self.settings["prices"]:
            return float(self.settings["prices"][labeler])
        return float(self.store.one("SELECT price FROM rows WHERE position = ?", row))

    def trail(self, row: int) -> list[tuple[int, Entry]]:
        """Everything that happened to a row, with its place in the log."""
        return [(place, self.ledger.entries[place]) for place in self._trails.get(row, ())]

    def answered_since(self, row: int, place: int) -> bool:
        """Whether the row has an answer, not withdrawn, from that place in the log or after it."""
        answers = self.ledger.answers(row)
        return any(
            at >= place and entry.event == Event.ANSWERED and entry.labeler in answers
            for at, entry in self.trail(row)
        )

    def work(self, labeler: Labeler) -> Sequence[int]:
        """The places in the log of a labeler's entries."""
        return self._work.get(labeler, ())

    def lease(self, labeler: Labeler) -> int | None:
        """The place in the log of the question that is on this labeler's page."""
        entries = self.ledger.entries
        return next((at for at in self._leases.values() if entries[at].labeler == labeler), None)

    def overdue(self) -> list[Entry]:
        """The questions whose leases have ended."""
        now, places = time.time(), self._leases.values()
        return [self.ledger.entries[at] for at in places if (self.stamps[at].expires or 0) < now]

    def tell(self, answers: Iterable[Answer], sheet: str | None = None) -> dict[str, int]:
        """Book all the answers or none, and count them by what they changed.

        `sheet` tells a saved file from all others. One that was told before changes nothing, so an
        old sheet cannot undo a later correction.
        """
        counts = dict.fromkeys(("new", "corrected", "skipped", "unchanged"), 0)
        with self.writing():
            old = self.store.one("SELECT 1 FROM sheets WHERE digest = ?", sheet)
            for answer in answers:
                counts["unchanged" if old else self.answer(answer)] += 1
            if sheet and counts["unchanged"] < sum(counts.values()):
                self.store.run("INSERT INTO sheets VALUES (?)", sheet)
        return counts

    def answer(self, answer: Answer) -> str:
        """Book one answer, while `writing`, and say what it changed."""
        ledger, (row, label, labeler, paid) = self.ledger, answer
        if label is None:
            self.book(skips := ledger.skip(row, labeler))
            return "skipped" if skips else "unchanged"
        if ledger.repeats(row, label, labeler, paid):
            return "unchanged"
        before = ledger.answers(row)
        self.book(ledger.answer(row, label, labeler, self.price(row, labeler), paid))
        return "corrected" if labeler in before or (labeler is None and before) else "new"

    def release(self, rows: Iterable[int], labeler: Labeler = None) -> int:
        """End holds and skips, a labeler's or everyone's, while `writing`, and count the rows."""
        entries = [entry for row in rows for entry in self.ledger.release(row, labeler)]
        self.book(entries)
        return len(entries)

    def _forget(self) -> None:
        self.settings: dict[str, Any] = {}
        self.ledger = Ledger()
        self.stamps: list[Stamp] = []
        self._trails: dict[int, list[int]] = defaultdict(list)
        self._work: dict[Labeler, list[int]] = defaultdict(list)
        self._leases: dict[int, int] = {}

    def _catch_up(self) -> None:
        if self.store.revision() != self.settings.get("revision"):
            self.settings = self.store.settings()
        news = "SELECT * FROM log WHERE number >= ? ORDER BY number"
        for _, *line in self.store.run(news, len(self.stamps)):
            self._enter(Entry(*line[:_ENTRY]), Stamp(*line[_ENTRY:]))

    def _enter(self, entry: Entry, stamp: Stamp) -> None:
        place, row = len(self.stamps), entry.row
        held = self.ledger.holder(row)
        self.ledger.extend([entry])
        self.stamps.append(stamp)
        self._trails[row].append(place)
        self._work[entry.labeler].append(place)
        if stamp.expires is not None:
            self._leases[row] = place
        elif self.ledger.holder(row) is not held:
            self._leases.pop(row, None)

    def _time_out(self, entry: Entry, now: float) -> float | None:
        """For an answer or a skip, the seconds since its row was handed out."""
        if entry.event in (Event.ANSWERED, Event.SKIPPED):
            for place, earlier in reversed(self.trail(entry.row)):
                if earlier.labeler in (entry.labeler, None) and earlier.event != Event.RELEASED:
                    then = self.stamps[place].time
                    return max(0.0, now - then) if then and earlier.event == Event.ASKED else None
        return None


def labeler_name(name: str) -> str:
    """A labeler's name, checked."""
    name = name.strip()
    if not 0 < len(name) <= NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"a labeler's name is 1 to {NAME_LENGTH} printable characters, not {name[:80]!r}"
        )
    return name
