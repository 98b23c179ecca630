"""One labeler at work on the page: the row that is leased to them, and their own answers.

Each request names the entry of the log that it follows. It is carried out only if that entry is
still the last word, so a double click, a second tab or a retry counts once.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from csframe.active.ledger import Entry, Event
from csframe.projects.project import Answer, Project
from csframe.utils.errors import InputError, unknown

LEASE = 600
"""Seconds after which a row that is not answered goes back to the pool."""

Outcome = Literal["saved", "skipped", "undone", "repeated", "overtaken", "too-late"]

_REPLIES = (Event.ANSWERED, Event.SKIPPED)


class Desk:
    """Use it while the project is `writing`."""

    def __init__(self, project: Project, labeler: str) -> None:
        self.project, self.labeler = project, labeler

    def take(self, rows: Iterable[int], second: Collection[int] = ()) -> int | None:
        """Lease the first of `rows` that is free and affordable, and give its place in the log.

        A row that has a label is taken only if it is among the `second` opinions wanted.
        """
        project, ledger = self.project, self.project.ledger
        for row in rows:
            if ledger.is_free(row, self.labeler):
                price, budget = project.price(row, self.labeler), project.settings["budget"]
                if asked := ledger.ask([row], [price], self.labeler, budget, second):
                    project.book(asked, LEASE)
                    return len(ledger.entries) - 1
        return None

    def answer(self, place: int, label: str | None) -> Outcome:
        """Reply to the question at `place`, or correct the reply there. No label skips the row."""
        project, entry = self.project, self.entry(place)
        row = entry.row
        if label is not None and label not in project.classes:
            raise InputError(unknown("class", label, project.classes, "Classes"))
        if not self._is_open(place):
            given = project.ledger.answers(row).get(self.labeler)
            return "repeated" if given == label else "overtaken"
        if label is not None and entry.event != Event.ANSWERED and not self._hold(place):
            return "too-late"
        change = project.answer(Answer(row, label, self.labeler))
        return "repeated" if change == "unchanged" else "skipped" if label is None else "saved"

    def undo(self, place: int) -> Outcome:
        """Withdraw the reply at `place`, and put its row back on the desk."""
        project, entry = self.project, self.entry(place)
        if self.standing(entry.row) != place:
            return "repeated"
        project.book(project.ledger.undo(entry.row, self.labeler)[:1])
        if self.standing(entry.row) is None:  # else it was a correction, and the answer stands
            self.leave()
            self._hold(place)
        return "undone"

    def leave(self) -> None:
        """Give back the rows that are leased."""
        while (place := self.project.lease(self.labeler)) is not None:
            self.project.release([self.project.ledger.entries[place].row], self.labeler)

    def entry(self, place: int) -> Entry:
        """A question or a reply of this labeler's own."""
        entries = self.project.ledger.entries
        entry = entries[place] if 0 <= place < len(entries) else None
        if (
            not entry
            or entry.labeler != self.labeler
            or entry.event not in (Event.ASKED, *_REPLIES)
        ):
            raise InputError("that row was not handed to you")
        return entry

    def standing(self, row: int) -> int | None:
        """The place in the log of this labeler's reply to a row, unless it was withdrawn."""
        answers: list[int] = []
        skip = None
        for place, entry in self.project.trail(row):
            own = entry.labeler == self.labeler
            if own and entry.event == Event.ANSWERED:
                answers.append(place)
            elif own and entry.event == Event.UNDONE and answers:
                answers.pop()
            if own or (entry.labeler is None and entry.event == Event.RELEASED):
                skip = place if entry.event == Event.SKIPPED else None
        return answers[-1] if answers else skip

    def replies(self) -> Iterator[int]:
        """The places of the replies that stand, the latest first."""
        for place in reversed(self.project.work(self.labeler)):
            entry = self.project.ledger.entries[place]
            if entry.event in _REPLIES and self.standing(entry.row) == place:
                yield place

    def _is_open(self, place: int) -> bool:
        """Whether the labeler has said nothing about the row since the entry at `place`."""
        entry = self.project.ledger.entries[place]
        if entry.event != Event.ASKED:
            return self.standing(entry.row) == place
        return not any(
            at > place and later.labeler == self.labeler and later.event in _REPLIES
            for at, later in self.project.trail(entry.row)
        )

    def _hold(self, place: int) -> bool:
        """Have the row in hand: if it was let go, only while nobody else has taken it up."""
        project, row = self.project, self.project.ledger.entries[place].row
        if holder := project.ledger.holder(row):
            return holder.labeler == self.labeler
        if project.answered_since(row, place):
            return False
        project.release([row], self.labeler)  # their own skip
        return self.take([row], second=[row]) is not None
