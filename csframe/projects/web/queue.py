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

_Terms = tuple[float | None, bool]
"""A labeler's own price, and whether they are trusted."""


class Assignment(NamedTuple):
    """The row that a labeler gets, as the index of the `event` that leased it, or why none.

    If both fields are None, the rows are still being chosen.

    Besides a query's reasons, `stop_reason` may be "reserved", if others hold the last rows or the
    last of the budget, or "failed", if the rows could not be chosen.
    """

    event: int | None = None
    stop_reason: str | None = None


class _PlanRequest(NamedTuple):
    """A labeler's need for a new plan. It is `urgent` if they are waiting, or soon will be."""

    terms: _Terms
    urgent: bool


class Queue:
    """Hands out planned rows, and has a background thread keep the plans fresh.

    Labelers on the same terms share the unlabeled rows of the latest plan. The worth of a second
    opinion depends on who gives it, so plans are made for each labeler in turn.
    """

    def __init__(self, plan: Callable[[int, str | None], Plan]) -> None:
        self._plan = plan
        self._changed = threading.Condition()
        self._requests: dict[str | None, _PlanRequest] = {None: _PlanRequest((None, False), True)}
        self._own: dict[str | None, Plan] = {}
        self._shared: dict[_Terms, Plan] = {}
        self._failed: set[str | None] = set()
        self._last_seen: dict[str, float] = {}
        self._handed = 0
        self._closed = False
        threading.Thread(target=self._keep_planning, daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def assign(self, session: LabelerSession) -> Assignment:
        """Return the labeler's leased row, leasing one if need be. It never waits for a plan."""
        project, labeler, settings = session.project, session.labeler, session.project.settings
        terms = settings["prices"].get(labeler), labeler in settings["trusted"]
        own, shared = (
            plan if plan and plan.revision == settings["revision"] else None
            for plan in (self._own.get(labeler), self._shared.get(terms))
        )
        index = project.lease(labeler)
        if index is None:
            index = _lease(session, own, shared)
            self._handed += index is not None

        reason = _stop_reason(session, own) if index is None else None
        waiting = index is None and reason is None
        with self._changed:
            self._last_seen[labeler] = time.monotonic()
            if waiting or own is None or own.seen < len(project.timings):
                running_out = self._handed > _MIN_PLAN_ROWS / 4
                self._requests[labeler] = _PlanRequest(terms, waiting or running_out)
                self._changed.notify()
        return Assignment(index, "failed" if waiting and labeler in self._failed else reason)

    def _keep_planning(self) -> None:
        while request := self._next_request():
            labeler, terms, size = request
            try:
                plan = self._plan(size, labeler)
            except Exception:
                if not self._closed:
                    _log.exception("could not choose rows; trying again at the next request")
                    self._failed.add(labeler)
                    time.sleep(_SECONDS_BETWEEN_PLANS)
            else:
                self._own[labeler] = self._shared[terms] = plan
                self._failed.discard(labeler)

    def _next_request(self) -> tuple[str | None, _Terms, int] | None:
        """Wait for the next (labeler, terms, number of rows) to plan; None once closed."""

        def urgent() -> list[str | None]:
            return [labeler for labeler, request in self._requests.items() if request.urgent]

        with self._changed:
            self._changed.wait_for(lambda: self._closed or urgent(), _SECONDS_BETWEEN_PLANS)
            self._changed.wait_for(lambda: self._closed or self._requests)
            if self._closed:
                return None
            labeler = [*urgent(), *self._requests][0]
            since = time.monotonic() - _ACTIVE_SECONDS
            active = sum(seen > since for seen in self._last_seen.values())
            wanted = max(_MIN_PLAN_ROWS, _ROWS_PER_LABELER * active, 4 * self._handed)
            self._handed = 0
            return labeler, self._requests.pop(labeler).terms, min(wanted, _MAX_PLAN_ROWS)


def _lease(session: LabelerSession, own: Plan | None, shared: Plan | None) -> int | None:
    """Lease the best free row. Audit rows are mixed in at random, so they cannot be spotted."""
    project, ranked, second = session.project, [], set()
    if own:
        second = {row for row in own.second if not project.answered_since(row, own.seen)}
        ranked += [(rank, row) for rank, row in enumerate(own.rows) if row in second]
    # The shared plan may be a colleague's who has nothing left, or whose answers are worth more.
    if own and (not shared or own.seen > shared.seen or not own.rows or _is_personal(shared)):
        shared = own
    if shared:
        ranked += [(rank, row) for rank, row in enumerate(shared.rows) if row not in shared.second]
    planned = [row for _, row in sorted(ranked)]
    # Only the next audit row is offered: passing over a costly one would bias the audit.
    audit = project.ledger.awaited(session.labeler, project.settings["trusted"])[:1]
    rows = audit + planned if random.random() < 0.5 else planned + audit
    return session.take(rows, {*second, *audit})


def _is_personal(plan: Plan) -> bool:
    """Whether a plan says nothing about which unlabeled rows another labeler should get."""
    return plan.stop_reason != "not-worth-it" and len(plan.rows) == len(plan.second)


def _stop_reason(session: LabelerSession, own: Plan | None) -> str | None:
    """Return why the labeler gets no row, if a plan made since their last action says so."""
    project, ledger, labeler = session.project, session.project.ledger, session.labeler
    events = project.labeler_events(labeler)
    if own is None or (events and own.seen <= events[-1]):
        return None
    others = list({*ledger.pending()} - {*ledger.pending(labeler)})
    if others and own.stop_reason == "exhausted":
        return "reserved"
    if others and own.stop_reason == "budget":
        cheapest = min(project.price(row, labeler) for row in others[:_MAX_PLAN_ROWS])
        if cheapest <= ledger.funds(project.settings["budget"]) + ledger.reserved:
            return "reserved"
    return own.stop_reason
