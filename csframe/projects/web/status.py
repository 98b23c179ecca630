"""The status on the owner's page. It takes several refits, so it is computed in the background."""

import threading
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from csframe.projects.web.worker import Worker

_WAIT_SECONDS = 1.5  # for a fresh status; then the page shows the previous one
_IDLE_RATIO = 3  # polling starts no new status for this many times as long as the last one took


Version = tuple[int, int]
"""The settings' revision and the length of the event log."""


class Latest(NamedTuple):
    """The last `status` computed, the project's `version` then, and any `failure` since."""

    status: dict[str, Any] | None = None
    version: Version | None = None
    failure: str | None = None


class StatusCache:
    """Keeps the last status, and has a worker recompute it when the project has changed."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._latest = worker, Latest()
        self._changed = threading.Condition()
        self._busy, self._idle_until = False, 0.0

    def get(self, version: Version | None, *, polling: bool) -> Latest:
        """Return the newest status that is ready within a short wait."""
        with self._changed:
            idle = polling and time.monotonic() < self._idle_until
            if not (self._busy or idle or version == self._latest.version):
                self._start(version)
            self._changed.wait_for(lambda: not self._busy, _WAIT_SECONDS)
            return self._latest

    def _start(self, version: Version | None) -> None:
        def finish(work: Future[Any]) -> None:
            with self._changed:
                try:
                    self._latest = Latest(work.result(), version)
                except Exception as error:
                    self._latest = self._latest._replace(failure=str(error) or repr(error))
                now = time.monotonic()
                self._busy, self._idle_until = False, now + _IDLE_RATIO * (now - began)
                self._changed.notify_all()

        began, work = time.monotonic(), self._worker.submit("measured_status")
        self._busy = True
        work.add_done_callback(finish)
