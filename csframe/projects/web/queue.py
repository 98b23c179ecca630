"""The rows to hand out next, planned in the background while people answer."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from csframe.projects.plan import Plan
from csframe.projects.session import LabelerSession

_ROWS_PER_LABELER = 12  # enough to last an active labeler through a refit
_MIN_PLAN_ROWS, _MAX_PLAN_ROWS = 32, 400
_ACTIVE_SECONDS = 60.0  # a labeler counts as active for this long after a request
_SECONDS_BETWEEN_PLANS = 1.0  # unless the planned rows are running out

_log = logging.getLogger(__name__)


class Assignment(NamedTuple):
    """The index of the event that leased a row, or why there is none. Both None: not yet known."""

    event: int | None = None
    stop_reason: str | None = None


class _PlanRequest(NamedTuple):
    """A labeler's need for a new plan. It is `urgent` if they are waiting, or soon will be."""

    price: float | None
    urgent: bool


class Queue:
    """Hands out planned rows, and has a background thread keep the plans fresh.

    Labelers with the same price share one plan's unlabeled rows. The worth of a second opinion
    depends on who gives it, so plans are made for each labeler in turn.
    """

    def __init__(self, plan: Callable[[int, str | None], Plan]) -> None:
        self._plan = plan
        self._changed = threading.Condition()
        self._requests: dict[str | None, _PlanRequest] = {None: _PlanRequest(None, urgent=True)}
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

    def turn(self, session: LabelerSession) -> Assignment:
        """Return the labeler's leased row, leasing one if need be. It never waits for a plan."""
        project, labeler = session.project, session.labeler
        revision, price = project.settings["revision"], project.settings["prices"].get(labeler)
        own, shared = (
            plan if plan and plan.revision == revision else None
            for plan in (self._own.get(labeler), self._shared.get(price))
        )
        index = project.lease(labeler)
        if index is None:
            index = _lease(session, own, shared)
            self._handed += index is not None

        work = project.labeler_events(labeler)
        ended = index is None and own and own.seen > (work[-1] if work else -1)
        turn = Assignment(index, own.stop_reason if own and ended else None)
        with self._changed:
            self._last_seen[labeler] = time.monotonic()
            if own is None or own.seen < len(project.timings):
                self._requests[labeler] = _PlanRequest(
                    price, turn == Assignment() or self._handed > _MIN_PLAN_ROWS / 4
                )
                self._changed.notify()
        return turn

    def _keep_planning(self) -> None:
        while request := self._next_request():
            labeler, price, size = request
            try:
                self._own[labeler] = self._shared[price] = self._plan(size, labeler)
            except Exception:
                if not self._closed:
                    _log.exception("could not choose rows; trying again at the next request")
                    time.sleep(_SECONDS_BETWEEN_PLANS)

    def _next_request(self) -> tuple[str | None, float | None, int] | None:
        """Wait for the next (labeler, price, number of rows) to plan; None once closed."""

        def urgent() -> list[str | None]:
            return [labeler for labeler, request in self._requests.items() if request.urgent]

        with self._changed:
            self._changed.wait_for(lambda: self._closed or urgent(), _SECONDS_BETWEEN_PLANS)
            self._changed.wait_for(lambda: self._closed or self._requests)
            if self._closed:
                return None
            labeler = [*urgent(), *self._requests][0]
            since = time.monotonic() - _ACTIVE_SECONDS
            at_work = sum(seen > since for seen in self._last_seen.values())
            size = min(
                max(_MIN_PLAN_ROWS, _ROWS_PER_LABELER * at_work, 4 * self._handed), _MAX_PLAN_ROWS
            )
            self._handed = 0
            return labeler, self._requests.pop(labeler).price, size


def _lease(session: LabelerSession, own: Plan | None, shared: Plan | None) -> int | None:
    """Lease the best free row. Audit rows are mixed in at random, so they cannot be spotted."""
    project, ranked, second = session.project, [], set()
    if own:
        second = {row for row in own.second if not project.answered_since(row, own.seen)}
        ranked += [(rank, row) for rank, row in enumerate(own.rows) if row in second]
    if shared:
        ranked += [(rank, row) for rank, row in enumerate(shared.rows) if row not in shared.second]
    audit = project.ledger.awaited(session.labeler)[
        :1
    ]  # skipping a costly one would bias the audit
    planned = [row for _, row in sorted(ranked)]
    return session.take(audit + planned if random.random() < 0.5 else planned + audit, second)
