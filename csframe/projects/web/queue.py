"""The rows to hand out next, planned in the background while people answer."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from csframe.projects.desk import Desk
from csframe.projects.plan import Plan

_PER_LABELER = 12  # rows planned for each labeler at work: enough to last through a refit
_LEAST, _MOST = 32, 400
_AT_WORK = 60.0  # seconds since their last request
_REST = 1.0  # seconds between plans, unless the rows are running out

_log = logging.getLogger(__name__)


class Turn(NamedTuple):
    """The place in the log of a labeler's question. With neither field, rows are being chosen."""

    place: int | None = None
    stop_reason: str | None = None


class _Wish(NamedTuple):
    price: float | None
    urgent: bool


class Queue:
    """Labelers of one price share their first opinions, so one plan serves them all.

    Second opinions depend on who gives them, so the plans are made for each labeler in turn.
    """

    def __init__(self, plan: Callable[[int, str | None], Plan]) -> None:
        self._plan = plan
        self._changed = threading.Condition()
        self._wishes: dict[str | None, _Wish] = {None: _Wish(None, urgent=True)}
        self._own: dict[str | None, Plan] = {}
        self._shared: dict[float | None, Plan] = {}
        self._last_seen: dict[str, float] = {}
        self._handed = 0
        self._closed = False
        threading.Thread(target=self._keep_planning, daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def turn(self, desk: Desk) -> Turn:
        """The labeler's question, leasing one if they have none. It never waits for a plan."""
        project, labeler = desk.project, desk.labeler
        revision, price = project.settings["revision"], project.settings["prices"].get(labeler)
        own, shared = (
            plan if plan and plan.revision == revision else None
            for plan in (self._own.get(labeler), self._shared.get(price))
        )
        place = project.lease(labeler)
        if place is None:
            place = _lease(desk, own, shared)
            self._handed += place is not None

        work = project.work(labeler)
        ended = place is None and own and own.seen > (work[-1] if work else -1)
        turn = Turn(place, own.stop_reason if own and ended else None)
        with self._changed:
            self._last_seen[labeler] = time.monotonic()
            if own is None or own.seen < len(project.stamps):
                self._wishes[labeler] = _Wish(price, turn == Turn() or self._handed > _LEAST / 4)
                self._changed.notify()
        return turn

    def _keep_planning(self) -> None:
        while wish := self._next_wish():
            labeler, price, size = wish
            try:
                self._own[labeler] = self._shared[price] = self._plan(size, labeler)
            except Exception:
                if not self._closed:
                    _log.exception("could not choose rows; trying again at the next request")
                    time.sleep(_REST)

    def _next_wish(self) -> tuple[str | None, float | None, int] | None:
        """Whom to plan for, at what price, and how many rows; None once the queue is closed."""

        def urgent() -> list[str | None]:
            return [labeler for labeler, wish in self._wishes.items() if wish.urgent]

        with self._changed:
            self._changed.wait_for(lambda: self._closed or urgent(), _REST)
            self._changed.wait_for(lambda: self._closed or self._wishes)
            if self._closed:
                return None
            labeler = [*urgent(), *self._wishes][0]
            since = time.monotonic() - _AT_WORK
            at_work = sum(seen > since for seen in self._last_seen.values())
            size = min(max(_LEAST, _PER_LABELER * at_work, 4 * self._handed), _MOST)
            self._handed = 0
            return labeler, self._wishes.pop(labeler).price, size


def _lease(desk: Desk, own: Plan | None, shared: Plan | None) -> int | None:
    """The audit's rows are mixed in at random, so that a labeler cannot tell them."""
    project, ranked, second = desk.project, [], set()
    if own:
        second = {row for row in own.second if not project.answered_since(row, own.seen)}
        ranked += [(rank, row) for rank, row in enumerate(own.rows) if row in second]
    if shared:
        ranked += [(rank, row) for rank, row in enumerate(shared.rows) if row not in shared.second]
    audit = project.ledger.awaited(desk.labeler)[:1]  # to pass over a dear one would bias it
    planned = [row for _, row in sorted(ranked)]
    return desk.take(audit + planned if random.random() < 0.5 else planned + audit, second)
