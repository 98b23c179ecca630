"""A project's settings and event log, read from its file. Nothing here needs a model."""

import json
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from csframe.active.ledger import Event, Labeler, LabelEvent, Ledger
from csframe.projects.store import ProjectSettings, Store
from csframe.utils.errors import InputError

OWNER = "owner"
"""The name under which the owner's answers on the labeler's page are recorded."""

MAX_NAME_CHARACTERS = 60
_EVENT_FIELDS = len(LabelEvent._fields)


class Timing(NamedTuple):
    """When an event happened, in seconds since 1970.

    For an answer or a skip, `seconds` is how long the row had been handed out. For a row that is
    handed out on the web page, `expires` is when its lease ends.
    """

    time: float | None
    seconds: float | None = None
    expires: float | None = None


class Answer(NamedTuple):
    """A labeler's answer for a row. A `label` of None skips it; `paid` overrides the price."""

    row: int
    label: str | None
    labeler: Labeler = None
    paid: float | None = None
    confidence: float | None = None


class Project:
    """An open project file, with its settings and event log cached in memory.

    `settings`, `ledger` and `timings` are as the file stood at the last `refresh` or `writing`. An
    event's index is its position in `ledger.entries`, and in `timings`. Threads that share a
    project must use it only inside `writing`.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._clear_cache()
        self.refresh()

    def refresh(self) -> None:
        """Read what other processes have written since the last look."""
        with self.store.transaction(write=False):
            self._read_new_events()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the write lock for one transaction, which first releases the expired leases."""
        with self.store.lock:
            changes = self.store.changes
            try:
                with self.store.transaction():
                    self._read_new_events()
                    for hold in self.overdue():
                        self.record(self.ledger.release(hold.row, hold.labeler))
                    yield
            except BaseException:
                if self.store.changes > changes:  # the cache has events that were rolled back
                    self._clear_cache()
                raise

    def record(self, entries: Iterable[LabelEvent], lease: float | None = None) -> None:
        """Append events, inside `writing`. Rows handed out return after `lease` seconds."""
        now = time.time()
        for entry in entries:
            expires = now + lease if lease is not None and entry.event == Event.ASKED else None
            timing = Timing(now, self._seconds_taken(entry, now), expires)
            self.store.log([(len(self.timings), *entry, *timing)])
            self._cache_event(entry, timing)

    def change(self, **settings: object) -> None:
        """Change settings, such as the budget or the horizon, inside `writing`."""
        self.store.set(settings)
        self._read_new_events()

    def set_member(self, setting: str, name: str, member: bool) -> None:
        """Add a name to a setting that lists labelers, or take it out, inside `writing`."""
        names = set(self.settings[setting])
        if (name in names) != member:
            self.change(**{setting: sorted(names ^ {name})})

    @property
    def header(self) -> list[str]:
        """The columns that a person sees: the id, then the features and those only shown."""
        return [self.settings["id"] or "row", *self.settings["columns"]]

    @property
    def pool_horizon(self) -> bool:
        """Whether the decisions to be made are those of the pool's own rows."""
        return bool(self.settings["horizon"] == "pool")

    @property
    def classes(self) -> list[str]:
        return list(self.settings["classes"])

    def ids(self) -> list[str]:
        """Return every row's id, in the order of the pool."""
        return [row_id for (row_id,) in self.store.run("SELECT id FROM rows ORDER BY position")]

    def cells(self, row: int) -> list[str]:
        """Return a row's cells as the data file spelled them, in the order of `header`."""
        [(row_id, cells)] = self.store.run("SELECT id, cells FROM rows WHERE position = ?", row)
        return [row_id, *json.loads(cells)]

    def cells_of(self, rows: Sequence[int]) -> list[list[str]]:
        """Return the `cells` of many rows, in one query."""
        lines = self.store.run(
            "SELECT rows.id, cells FROM json_each(?) AS wanted JOIN rows ON position = wanted.value"
            " ORDER BY wanted.key",
            json.dumps(list(rows)),
        )
        return [[row_id, *json.loads(cells)] for row_id, cells in lines]

    def names(self) -> list[str]:
        """Return every labeler who has a link, a price, the owner's trust or an event."""
        linked = (name for (name,) in self.store.run("SELECT labeler FROM links"))
        known = {*linked, *self.settings["prices"], *self.settings["trusted"], *self._by_labeler}
        return sorted((name for name in known if name is not None), key=lambda n: (n.casefold(), n))

    def known_name(self, name: str) -> str:
        """Return a labeler's name as the project spells it, so that "Ann" and "ann" are one."""
        return self.known_names([name])[name]

    def known_names(self, names: Iterable[str]) -> dict[str, str]:
        """Map each name to the project's spelling of it. A new one is spelled as it first comes."""
        known, found = self.names(), {}
        spellings = {_name_key(name): name for name in reversed(known)}
        for given in dict.fromkeys(names):
            name = labeler_name(given)
            found[given] = name if name in known else spellings.setdefault(_name_key(name), name)
        return found

    def price(self, row: int, labeler: Labeler) -> float:
        """Return the labeler's own price if they have one, or else the row's."""
        if labeler in self.settings["prices"]:
            return float(self.settings["prices"][labeler])
        return float(self.store.one("SELECT price FROM rows WHERE position = ?", row))

    def row_events(self, row: int) -> list[tuple[int, LabelEvent]]:
        """Return every event of a row with its index, oldest first."""
        return [(index, self.ledger.entries[index]) for index in self._by_row.get(row, ())]

    def answered_since(self, row: int, index: int) -> bool:
        """Whether the row got an answer at or after that event, which is not withdrawn."""
        answers = self.ledger.answers(row)
        return any(
            at >= index and entry.event == Event.ANSWERED and entry.labeler in answers
            for at, entry in self.row_events(row)
        )

    def labeler_events(self, labeler: Labeler) -> Sequence[int]:
        """Return the indices of a labeler's events, oldest first."""
        return self._by_labeler.get(labeler, ())

    def first_answers(self, labeler: Labeler) -> dict[int, int]:
        """Map each row that a labeler has answered to their first answer's index, oldest first."""
        return self._first_answers.get(labeler, {})

    def lease(self, labeler: Labeler) -> int | None:
        """Return the index of the event that leased the row now on this labeler's page."""
        entries = self.ledger.entries
        return next((at for at in self._leases.values() if entries[at].labeler == labeler), None)

    def overdue(self) -> list[LabelEvent]:
        """Return the events that handed out rows whose leases have now expired."""
        now = time.time()
        late = [at for at in self._leases.values() if (self.timings[at].expires or 0) < now]
        if late:
            renewed = self.store.run("SELECT number FROM renewals WHERE expires >= ?", now)
            late = [at for at in late if (at,) not in renewed]
        return [self.ledger.entries[at] for at in late]

    def renew(self, index: int, seconds: float) -> None:
        """Let the lease made at `index` last for `seconds` from now, inside `writing`."""
        labeler, expires = self.ledger.entries[index].labeler, time.time() + seconds
        self.store.run("INSERT OR REPLACE INTO renewals VALUES (?, ?, ?)", labeler, index, expires)

    def record_answers(self, answers: Iterable[Answer]) -> Counter[str]:
        """Record all the answers or none, and count them by what they changed."""
        with self.writing():
            return Counter(map(self.record_answer, answers))

    def record_answer(self, answer: Answer) -> str:
        """Record one answer, inside `writing`: it is new, corrected, skipped or unchanged."""
        ledger, (row, label, labeler, paid, confidence) = self.ledger, answer
        if label is None:
            self.record(skips := ledger.skip(row, labeler))
            return "skipped" if skips else "unchanged"
        if ledger.repeats(row, label, labeler, paid, confidence):
            return "unchanged"
        corrects = ledger.corrects(row, labeler)
        self.record(ledger.answer(row, label, labeler, self.price(row, labeler), paid, confidence))
        return "corrected" if corrects else "new"

    def release(self, rows: Iterable[int], labeler: Labeler = None) -> int:
        """Return reserved or skipped rows to the pool, inside `writing`, and count them.

        With a `labeler`, only that labeler's reservations and skips end.
        """
        entries = [entry for row in rows for entry in self.ledger.release(row, labeler)]
        self.record(entries)
        return len(entries)

    def _clear_cache(self) -> None:
        self.settings: ProjectSettings = {}
        self.ledger = Ledger()
        self.timings: list[Timing] = []
        self._by_row: dict[int, list[int]] = defaultdict(list)
        self._by_labeler: dict[Labeler, list[int]] = defaultdict(list)
        self._first_answers: dict[Labeler, dict[int, int]] = defaultdict(dict)
        self._leases: dict[int, int] = {}

    def _read_new_events(self) -> None:
        if self.store.revision() != self.settings.get("revision"):
            self.settings = self.store.settings()
        for line in self.store.events(len(self.timings)):
            self._cache_event(LabelEvent(*line[:_EVENT_FIELDS]), Timing(*line[_EVENT_FIELDS:]))

    def _cache_event(self, entry: LabelEvent, timing: Timing) -> None:
        index, row = len(self.timings), entry.row
        held = self.ledger.holder(row)
        self.ledger.extend([entry])
        self.timings.append(timing)
        self._by_row[row].append(index)
        self._by_labeler[entry.labeler].append(index)
        if entry.event == Event.ANSWERED:
            self._first_answers[entry.labeler].setdefault(row, index)
        elif entry.event == Event.UNDONE and entry.labeler not in self.ledger.answers(row):
            self._first_answers[entry.labeler].pop(row, None)
        if timing.expires is not None:
            self._leases[row] = index
        elif self.ledger.holder(row) is not held:
            self._leases.pop(row, None)

    def _seconds_taken(self, entry: LabelEvent, now: float) -> float | None:
        """For an answer or a skip, return the seconds since its row was handed out."""
        if entry.event in (Event.ANSWERED, Event.SKIPPED):
            for index, earlier in reversed(self.row_events(entry.row)):
                if earlier.labeler in (entry.labeler, None) and earlier.event != Event.RELEASED:
                    then = self.timings[index].time
                    return max(0.0, now - then) if then and earlier.event == Event.ASKED else None
        return None


def labeler_name(name: str) -> str:
    """Return a labeler's name without surrounding spaces, or raise if it is not valid."""
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_CHARACTERS or not name.isprintable():
        raise InputError(
            f"a labeler's name is 1 to {MAX_NAME_CHARACTERS} printable characters,"
            f" not {name[:80]!r}"
        )
    return name


def _name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
