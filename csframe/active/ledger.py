"""The event log of a labeling run, which only grows, and the state that follows from it.

The methods that return events, such as `ask` and `answer`, only propose them. Nothing changes until
`extend` is called, so a project can first write the events to the disk.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

Labeler = str | None
"""A labeler's name, or None for whoever runs the labeling."""

Label: TypeAlias = Any
"""A class as the user wrote it: text, a number or a boolean."""

ANYONE = ...


class Event(StrEnum):
    """The kinds of event. These values are saved in model and project files.

    DRAWN puts a row in the audit, and CANCELLED takes it out. UNUSABLE is an answer that is no
    class, such as an LLM's refusal: it is paid for, and otherwise acts as that labeler's skip.
    """

    ASKED = "asked"
    ANSWERED = "answered"
    SKIPPED = "skipped"
    RELEASED = "released"
    UNDONE = "undone"
    DRAWN = "drawn"
    CANCELLED = "cancelled"
    UNUSABLE = "unusable"


class LabelEvent(NamedTuple):
    """One thing that happened to a row.

    `money` is what a question reserves or an answer costs. `reported` is true if the user said that
    it was really paid, and false for a quoted price. A row that is drawn for the audit had that
    `probability` of being drawn, from a `population` of so many rows. `confidence` is the number
    that a labeler gave with an answer, on a scale of their own.
    """

    row: int
    event: str
    label: Label = None
    labeler: Labeler = None
    money: float = 0.0
    reported: bool = False
    probability: float | None = None
    population: int | None = None
    confidence: float | None = None


@dataclass(eq=False)
class Ledger:
    """The events of a run, with indexes of each row's answers, open question and skips.

    A place is a position in `entries`. `revision` counts the changes to the answers, so a model
    that was fitted at one revision is current until it changes.
    """

    entries: list[LabelEvent] = field(default_factory=list)

    def __post_init__(self) -> None:
        log, self.entries = self.entries, []
        self.revision = 0
        self._answers: dict[int, dict[Labeler, list[int]]] = {}  # places in the log, oldest first
        self._holds: dict[int, LabelEvent] = {}
        self._skips: dict[int, dict[Labeler, int]] = {}  # the place of each skip
        self._draws: dict[int, int] = {}
        self._cancelled: list[tuple[int, int]] = []
        self._taken: dict[int, int] = {}
        self._spent: defaultdict[Labeler, Decimal] = defaultdict(Decimal)
        self.extend(log)

    def __reduce__(self) -> tuple[object, ...]:
        """Only the log is kept, since skops cannot load a dict with the key None."""
        return Ledger, (self.entries,)

    def extend(self, entries: Iterable[LabelEvent]) -> None:
        """Append events to the log, and update the indexes."""
        for fields in entries:
            entry, place = LabelEvent(*fields), len(self.entries)
            self._apply(entry, place)
            self.entries.append(entry)
            states = self._answers, self._holds, self._skips, self._draws
            if any(entry.row in rows for rows in states):
                self._taken.setdefault(entry.row, place)
            else:
                self._taken.pop(entry.row, None)

    def ask(
        self,
        rows: Iterable[int],
        prices: Iterable[float],
        labeler: Labeler = None,
        budget: float | None = None,
        second: Collection[int] = (),
    ) -> list[LabelEvent]:
        """Hand out those rows that are still free and fit the budget.

        A row that has a label goes out only if it is among the `second` opinions wanted.
        """
        funds, entries = self.funds(budget), []
        for row, price in zip(map(int, rows), map(float, prices), strict=True):
            wanted = row not in self._answers or row in second
            if wanted and price <= funds and self.is_free(row, labeler):
                entries.append(LabelEvent(row, Event.ASKED, None, labeler, price))
                funds -= price
        return entries

    def answer(
        self,
        row: int,
        label: Label,
        labeler: Labeler = None,
        price: float = 0.0,
        paid: float | None = None,
        confidence: float | None = None,
    ) -> list[LabelEvent]:
        """An answer costs what was `paid`, or else what it reserved, or else its `price`.

        A labeler's second answer corrects their first, and an answer without a name settles a row
        that others have answered. Those two cost only what was paid for them.
        """
        hold = self._holds.get(row)
        if paid is not None:
            price = paid
        elif self.corrects(row, labeler):
            price = 0.0
        elif hold and labeler in (hold.labeler, None):
            price = hold.money
        answer = LabelEvent(row, Event.ANSWERED, label, labeler, float(price), paid is not None)
        return [answer if confidence is None else answer._replace(confidence=confidence)]

    def unusable(
        self, row: int, text: str | None, labeler: str, price: float, paid: float | None = None
    ) -> list[LabelEvent]:
        """An answer that is no class. It costs what an answer would, and is not asked for again."""
        [answer] = self.answer(row, text, labeler, price, paid)
        return [answer._replace(event=Event.UNUSABLE)]

    def cancel_audit(self, trusted: Collection[str] = ()) -> list[LabelEvent]:
        """Take back the audit's rows that are neither answered nor skipped."""
        left = (row for row in self._draws if not self.is_audited(row, trusted))
        return [
            LabelEvent(row, Event.CANCELLED)
            for row in left
            if not any(is_trusted(who, trusted) or not trusted for who in self._skips.get(row, ()))
        ]

    def skip(self, row: int, labeler: Labeler = None) -> list[LabelEvent]:
        """Never ask that labeler about the row again; without a name, nobody."""
        needless = self.corrects(row, labeler) or labeler in self._skips.get(row, ())
        return [] if needless else [LabelEvent(row, Event.SKIPPED, None, labeler)]

    def release(self, row: int, labeler: Labeler = None) -> list[LabelEvent]:
        """End that labeler's hold on the row, or their skip; without a name, everyone's."""
        involved = set(self._skips.get(row, ()))
        if hold := self._holds.get(row):
            involved.add(hold.labeler)
        needed = involved if labeler is None else labeler in involved
        return [LabelEvent(row, Event.RELEASED, None, labeler)] if needed else []

    def undo(self, row: int, labeler: Labeler = None, price: float = 0.0) -> list[LabelEvent]:
        """Withdraw and refund that labeler's last answer to the row, or else their skip.

        If no answer of theirs is left, the row is theirs again: at what it cost, or after a skip
        at `price`.
        """
        places = self._answers.get(row, {}).get(labeler, [])
        if not places and labeler not in self._skips.get(row, ()):
            return []
        entries = [LabelEvent(row, Event.UNDONE, None, labeler)]
        if len(places) <= 1 and row not in self._holds and not self.is_settled(row):
            price = self.entries[places[0]].money if places else price
            entries.append(LabelEvent(row, Event.ASKED, None, labeler, float(price)))
        return entries

    def corrects(self, row: int, labeler: Labeler) -> bool:
        """Whether that labeler's answer would correct or settle the row, and so be free."""
        stacks = self._answers.get(row, {})
        if labeler is not None or None in stacks:
            return labeler in stacks
        hold = self._holds.get(row)  # an audit may have asked for it, at a price
        return bool(stacks) and not (hold and hold.labeler is None)

    def repeats(
        self,
        row: int,
        label: Label,
        labeler: Labeler,
        paid: float | None = None,
        confidence: float | None = None,
    ) -> bool:
        """Whether this is the labeler's current answer again, with no new payment or confidence."""
        places = self._answers.get(row, {}).get(labeler)
        if not places:
            return False
        last = self.entries[places[-1]]
        nothing_new = paid in (None, last.money) and confidence in (None, last.confidence)
        return bool(last.label == label) and nothing_new

    def answers(self, row: int) -> dict[Labeler, Label]:
        """Each labeler's label for the row, in the order in which they first answered."""
        stacks = self._answers.get(row, {})
        return {labeler: self.entries[places[-1]].label for labeler, places in stacks.items()}

    def reply(self, row: int, labeler: Labeler) -> int | None:
        """The place of that labeler's current answer to the row, or else of their skip."""
        places = self._answers.get(row, {}).get(labeler)
        return places[-1] if places else self._skips.get(row, {}).get(labeler)

    def holder(self, row: int) -> LabelEvent | None:
        """The open question on the row. A row is with one labeler at a time."""
        return self._holds.get(row)

    def is_settled(self, row: int) -> bool:
        """Whether an answer without a name came after a labeler's, and so overrules them all."""
        stacks = self._answers.get(row, {})
        return None in stacks and any(
            labeler is not None and places[0] < stacks[None][-1]
            for labeler, places in stacks.items()
        )

    def is_free(self, row: int, labeler: Labeler = None) -> bool:
        """Whether the row could be put to that labeler now."""
        skips = self._skips.get(row, ())
        skipped = bool(skips) and (labeler is None or labeler in skips or None in skips)
        answered = self.corrects(row, labeler) or self.is_settled(row)
        if labeler is None and row in self._draws:  # the audit wants it, whoever else has answered
            answered = None in self._answers.get(row, ())
            skipped = skipped and (None in skips or row not in self._answers)
        return not (skipped or answered or row in self._holds)

    def is_audited(self, row: int, trusted: Collection[str] = ()) -> bool:
        """Whether a drawn row has its answer: a trusted one, or if nobody is trusted a new one."""
        stacks = self._answers.get(row, {})
        if trusted:
            return any(is_trusted(labeler, trusted) for labeler in stacks)
        return any(places[-1] > self._draws[row] for places in stacks.values())

    def current(self) -> list[int]:
        """The place of each labeler's current answer to each row, by ascending row."""
        return [places[-1] for row in self.labeled() for places in self._answers[row].values()]

    def labeled(self) -> list[int]:
        """The rows that have an answer, in ascending order."""
        return sorted(self._answers)

    def arrived(self) -> list[int]:
        """The labeled rows, in the order in which they got a label."""
        return list(self._answers)

    def pending(self, labeler: Labeler | EllipsisType = ANYONE) -> list[int]:
        """The rows that were asked for and are not yet answered."""
        return sorted(row for row, hold in self._holds.items() if labeler in (ANYONE, hold.labeler))

    def skipped(self) -> list[int]:
        """The rows that someone skipped, and that have neither an answer nor an open question."""
        return sorted(self._skips.keys() - self._answers.keys() - self._holds.keys())

    def disputed(self, trusted: Collection[str] = ()) -> list[int]:
        """The rows whose answers differ, and that no ruling or trusted answer has settled."""

        def differ(answers: dict[Labeler, Label]) -> bool:
            final = {label for who, label in answers.items() if is_trusted(who, trusted)}
            return len(final or set(answers.values())) > 1

        shared = (row for row, stacks in self._answers.items() if len(stacks) > 1)
        return sorted(
            row for row in shared if differ(self.answers(row)) and not self.is_settled(row)
        )

    def closed(self, labeler: Labeler = None) -> list[int]:
        """The rows that a query cannot put to that labeler for a first answer."""
        reopened = {row for row in self._skips if self.is_free(row, labeler)}
        return list(self._taken.keys() - (reopened - self._answers.keys() - self._draws.keys()))

    def awaited(self, labeler: Labeler = None, trusted: Collection[str] = ()) -> list[int]:
        """The audit's unanswered rows that could go to that labeler, in the order of drawing."""
        if trusted and not is_trusted(labeler, trusted):
            return []
        unanswered = (row for row in self._draws if not self.is_audited(row, trusted))
        return [row for row in unanswered if self.is_free(row, labeler)]

    def cancelled(self) -> list[tuple[int, int]]:
        """For each cancelled draw, its place in the log and that of its cancellation."""
        return list(self._cancelled)

    def draws(self) -> list[int]:
        """The places in the log of the audit's draws."""
        return list(self._draws.values())

    def standing(self) -> list[int]:
        """The places in the log of the answers that were not undone, corrected ones too."""
        stacks = (places for own in self._answers.values() for places in own.values())
        return sorted(place for places in stacks for place in places)

    def taken_since(self, row: int) -> int:
        """The place in the log since which the row has been out, answered, skipped or drawn."""
        return self._taken[row]

    @property
    def spent(self) -> float:
        return float(sum(self._spent.values()))

    @property
    def reserved(self) -> float:
        """The money that open questions will cost."""
        return float(sum(_decimal(hold.money) for hold in self._holds.values()))

    def paid_to(self, labeler: Labeler) -> float:
        return float(self._spent.get(labeler, 0))

    def funds(self, budget: float | None) -> float:
        """What a query may still reserve, with slack for the rounding of a sum of prices."""
        if budget is None:
            return math.inf
        return max(budget * (1 + 1e-13) - self.spent - self.reserved, 0.0)

    def _apply(self, entry: LabelEvent, place: int) -> None:
        row, labeler = entry.row, entry.labeler
        match entry.event:
            case Event.ASKED:
                self._holds[row] = entry
            case Event.ANSWERED:
                if not self.corrects(row, labeler):
                    self._end_hold(row, labeler)
                self._end_skips(row, {labeler, None})
                self._answers.setdefault(row, {}).setdefault(labeler, []).append(place)
                self._spent[labeler] += _decimal(entry.money)
                self.revision += 1
            case Event.SKIPPED:
                self._end_hold(row, labeler)
                self._skips.setdefault(row, {})[labeler] = place
            case Event.UNUSABLE:
                self._apply(entry._replace(event=Event.SKIPPED), place)
                self._spent[labeler] += _decimal(entry.money)
            case Event.CANCELLED:
                if row in self._draws:
                    self._end_hold(row, None)
                    self._cancelled.append((self._draws.pop(row), place))
            case Event.RELEASED:
                self._end_hold(row, labeler)
                self._end_skips(row, self._skips.get(row, ()) if labeler is None else {labeler})
            case Event.UNDONE if labeler in self._answers.get(row, ()):
                self._withdraw(row, labeler)
            case Event.UNDONE:
                self._end_skips(row, {labeler})
            case Event.DRAWN:
                self._draws.setdefault(row, place)
            case _:
                raise ValueError(f"its log has the unknown event {entry.event!r}")

    def _end_hold(self, row: int, labeler: Labeler) -> None:
        """Close the open question on the row, unless it is with another named labeler."""
        hold = self._holds.get(row)
        if hold and (labeler is None or hold.labeler in (labeler, None)):
            del self._holds[row]

    def _end_skips(self, row: int, labelers: Collection[Labeler]) -> None:
        skips = self._skips.pop(row, {})
        if left := {who: place for who, place in skips.items() if who not in labelers}:
            self._skips[row] = left

    def _withdraw(self, row: int, labeler: Labeler) -> None:
        stacks = self._answers[row]
        self._spent[labeler] -= _decimal(self.entries[stacks[labeler].pop()].money)
        if not stacks[labeler]:
            del stacks[labeler]
        if not stacks:
            del self._answers[row]
        self.revision += 1


def is_trusted(labeler: Labeler, trusted: Collection[str]) -> bool:
    """Whether that labeler's answers are taken as true. Those without a name always are."""
    return labeler is None or labeler in trusted


def _decimal(money: float) -> Decimal:
    """Money is added up as it is written, so that three labels at 0.1 cost 0.3."""
    return Decimal(str(money))
