"""The status that the owner's page shows. It takes refits, so the page waits little for it."""

import threading
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from csframe.projects.web.worker import Worker

_PATIENCE = 1.5  # seconds that the page waits for fresh figures, before it shows the last
_REST = 3  # times as long as a status took, before a poll may start another


class Latest(NamedTuple):
    """The last `status` worked out, the `version` of the project then, and any `failure` since."""

    status: dict[str, Any] | None = None
    version: Any = None
    failure: str | None = None


class Figures:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._latest = worker, Latest()
        self._changed = threading.Condition()
        self._busy, self._rested = False, 0.0

    def get(self, version: Any, *, polling: bool) -> Latest:
        with self._changed:
            resting = polling and time.monotonic() < self._rested
            if not (self._busy or resting or version == self._latest.version):
                self._start(version)
            self._changed.wait_for(lambda: not self._busy, _PATIENCE)
            return self._latest

    def _start(self, version: Any) -> None:
        def finish(work: Future[Any]) -> None:
            with self._changed:
                try:
                    self._latest = Latest(work.result(), version)
                except Exception as error:
                    self._latest = self._latest._replace(failure=str(error) or repr(error))
                now = time.monotonic()
                self._busy, self._rested = False, now + _REST * (now - began)
                self._changed.notify_all()

        began, work = time.monotonic(), self._worker.submit("review")
        self._busy = True
        work.add_done_callback(finish)
