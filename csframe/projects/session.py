"""What one labeler can do on the web page: lease a row, answer or skip it, correct, and undo.

Each request names the event that it responds to, by its index in the log. It takes effect only if
the labeler has not responded to that event yet, so a double click, a second tab or a retry counts
once.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from csframe.active.ledger import Event, LabelEvent
from csframe.projects.project import Answer, Project
from csframe.utils.errors import InputError, unknown

LEASE_SECONDS = 600
"""Seconds after which a row that is not answered goes back to the pool."""

Outcome = Literal["saved", "skipped", "undone", "repeated", "overtaken", "too-late"]

_REPLIES = (Event.ANSWERED, Event.SKIPPED)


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

    def answer(self, index: int, label: str | None) -> Outcome:
        """Answer the row leased at `index`, or correct the reply there. None skips the row."""
        project, entry = self.project, self.entry(index)
        row = entry.row
        if label is not None and label not in project.classes:
            raise InputError(unknown("class", label, project.classes, "Classes"))
        if not self._is_open(index):
            given = project.ledger.answers(row).get(self.labeler)
            return "repeated" if given == label else "overtaken"
        if label is not None and entry.event != Event.ANSWERED and not self._hold(index):
            return "too-late"
        change = project.record_answer(Answer(row, label, self.labeler))
        return "repeated" if change == "unchanged" else "skipped" if label is None else "saved"

    def undo(self, index: int) -> Outcome:
        """Withdraw the answer or skip at `index`, and lease its row to the labeler again."""
        project, entry = self.project, self.entry(index)
        if self.reply(entry.row) != index:
            return "repeated"
        project.record(project.ledger.undo(entry.row, self.labeler)[:1])
        if self.reply(entry.row) is None:  # after a correction, the first answer remains
            self.leave()
            self._hold(index)
        return "undone"

    def leave(self) -> None:
        """Return this labeler's leased rows to the pool."""
        while (index := self.project.lease(self.labeler)) is not None:
            self.project.release([self.project.ledger.entries[index].row], self.labeler)

    def entry(self, index: int) -> LabelEvent:
        """Return the event at `index`, which must be this labeler's lease, answer or skip."""
        entries = self.project.ledger.entries
        entry = entries[index] if 0 <= index < len(entries) else None
        if (
            not entry
            or entry.labeler != self.labeler
            or entry.event not in (Event.ASKED, *_REPLIES)
        ):
            raise InputError("that row was not handed to you")
        return entry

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
