"""The process that holds the model, so that a refit never competes with a request for the GIL."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csframe.projects.opening import open_project

if TYPE_CHECKING:
    from csframe.projects.learner import ProjectLearner

_state = threading.local()  # a worker's learner, whose project stays open while the worker lives


class Worker:
    """A child process that runs a `ProjectLearner`'s methods, one call at a time."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path.resolve(), threading.Lock()
        self._child_end, self._server_end = multiprocessing.Pipe(duplex=False)
        self._pool = self._new_pool()

    def submit(self, method: str, *arguments: object) -> Future[Any]:
        """Call a method by name, starting the process if none is alive."""
        with self._lock:
            try:
                return self._pool.submit(_call, self._path, method, *arguments)
            except BrokenExecutor:
                self._pool = self._new_pool()
                return self._pool.submit(_call, self._path, method, *arguments)

    def close(self) -> None:
        """Stop the process at once. That is safe, since each of its writes is one transaction."""
        with self._lock:
            self._server_end.close()
            self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _initialize, (self._child_end,))


def _initialize(pipe: Connection) -> None:
    """Lower the child's priority, and make it exit when the server does."""

    def end_with_server() -> None:
        wait([pipe])  # returns when the server closes the pipe, or is killed
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl-C
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=end_with_server, daemon=True).start()


def _learner(path: Path) -> "ProjectLearner":
    """Return this worker's learner, opening the project on first use."""
    from csframe.projects.learner import ProjectLearner

    if not hasattr(_state, "learner"):
        _state.files = ExitStack()
        _state.learner = ProjectLearner(_state.files.enter_context(open_project(path)))
    learner: ProjectLearner = _state.learner
    return learner


def _call(path: Path, method: str, *arguments: object) -> Any:
    run: Callable[..., Any] = getattr(_learner(path), method)
    return run(*arguments)
