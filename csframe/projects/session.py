"""What one labeler can do on the web page: lease a row, answer or skip it, correct, and undo.

Each request names the event that it responds to, by its index in the log. It takes effect only if
the labeler has not responded to that event yet, so a double click, a second tab or a retry counts
once.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from csframe.active.ledger import Event, LabelEvent
from csframe.projects.project import Answer, Project
from csframe.utils.errors import InputError, unknown

LEASE_SECONDS = 600
"""A row returns to the pool this long after it was leased, or after its lease was last renewed."""

_REPLIES = (Event.ANSWERED, Event.SKIPPED)


class Outcome(NamedTuple):
    """What became of a request about `row`. `label` is the answer concerned, or None for a skip.

    An answer is "saved", even if it was before. It is refused if the labeler has since "replied"
    otherwise or "withdrawn" their reply, if the row was "taken" from them, or if it is now
    "unaffordable". An undo is "undone", or refused as "outdated" if there is a later reply.
    """

    kind: Literal[
        "saved", "replied", "withdrawn", "taken", "unaffordable", "undone", "outdated", "flagged"
    ]
    row: int
    label: str | None = None


class LabelerSession:
    """One labeler's operations on a project. Use it inside `project.writing()`."""

    def __init__(self, project: Project, labeler: str) -> None:
        self.project, self.labeler = project, labeler

    def take(self, rows: Iterable[int], second: Collection[int] = ()) -> int | None:
        """Lease the first of `rows` that is free and affordable, and return the event's index.

        A row that has a label is taken only if it is in `second`, the rows that need another
        answer.
        """
        project, ledger = self.project, self.project.ledger
        for row in rows:
            if ledger.is_free(row, self.labeler):
                price, budget = project.price(row, self.labeler), project.settings["budget"]
                if asked := ledger.ask([row], [price], self.labeler, budget, second):
                    project.record(asked, LEASE_SECONDS)
                    return len(ledger.entries) - 1
        return None

    def renew(self, index: int) -> None:
        """Extend the lease made at `index`, if the labeler still has it."""
        if self.project.lease(self.labeler) == index:
            self.project.renew(index, LEASE_SECONDS)

    def answer(self, index: int, label: str | None) -> Outcome:
        """Answer the row leased at `index`, or correct the reply there. None skips the row."""
        project, ledger, entry = self.project, self.project.ledger, self.entry(index)
        row = entry.row
        if label is not None and label not in project.classes:
            raise InputError(unknown("class", label, project.classes, "Classes"))
        if label is None and entry.event == Event.ANSWERED:
            raise InputError("a row that you have answered cannot be skipped")
        if not self._is_open(index):
            if (reply := self.reply(row)) is None:
                return Outcome("withdrawn", row, label)
            same = ledger.entries[reply].label == label
            return Outcome("saved" if same else "replied", row, label)
        if label is not None and entry.event != Event.ANSWERED and not self._hold(index):
            free = ledger.is_free(row, self.labeler) and not project.answered_since(row, index)
            return Outcome("unaffordable" if free else "taken", row, label)
        project.record_answer(Answer(row, label, self.labeler))
        return Outcome("saved", row, label)

    def undo(self, index: int) -> Outcome:
        """Withdraw the labeler's latest reply, which must be at `index`, and lease its row."""
        project, entry = self.project, self.entry(index)
        reply = self.reply(entry.row)
        if reply is None or reply < index:  # this very undo has arrived before
            return Outcome("undone", entry.row, entry.label)
        if next(self.replies()) != index:
            return Outcome("outdated", entry.row, entry.label)
        project.record(project.ledger.undo(entry.row, self.labeler)[:1])
        if self.reply(entry.row) is None:  # after a correction, the first answer remains
            self.leave()
            self._hold(index)
        return Outcome("undone", entry.row, entry.label)

    def leave(self) -> None:
        """Return this labeler's leased rows to the pool."""
        while (index := self.project.lease(self.labeler)) is not None:
            self.project.release([self.project.ledger.entries[index].row], self.labeler)

    def entry(self, index: int) -> LabelEvent:
        """Return the event at `index`, which must be this labeler's lease, answer or skip."""
        entries = self.project.ledger.entries
        if 0 <= index < len(entries):
            entry = entries[index]
            if entry.labeler == self.labeler and entry.event in (Event.ASKED, *_REPLIES):
                return entry
        raise InputError("that row was not handed to you")

    def reply(self, row: int) -> int | None:
        """Return the index of this labeler's current answer or skip for a row, if any."""
        return self.project.ledger.reply(row, self.labeler)

    def replies(self) -> Iterator[int]:
        """Yield the indices of this labeler's current answers and skips, the latest first."""
        for index in reversed(self.project.labeler_events(self.labeler)):
            entry = self.project.ledger.entries[index]
            if entry.event in _REPLIES and self.reply(entry.row) == index:
                yield index

    def _is_open(self, index: int) -> bool:
        """Whether the labeler has neither answered nor skipped the row since that event."""
        entry = self.project.ledger.entries[index]
        if entry.event != Event.ASKED:
            return self.reply(entry.row) == index
        return not any(
            at > index and later.labeler == self.labeler and later.event in _REPLIES
            for at, later in self.project.row_events(entry.row)
        )

    def _hold(self, index: int) -> bool:
        """Make sure that the labeler holds the row. Fails if someone else has since taken it."""
        project, row = self.project, self.project.ledger.entries[index].row
        if holder := project.ledger.holder(row):
            return holder.labeler == self.labeler
        if project.answered_since(row, index):
            return False
        project.release([row], self.labeler)  # ends the labeler's own skip
        return self.take([row], second=[row]) is not None
