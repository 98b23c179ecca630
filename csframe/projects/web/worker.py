"""The process that holds the model, so that a refit never competes with a request for the GIL."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csframe.projects.project import Project

if TYPE_CHECKING:
    from csframe.projects.planner import Planner

_held = threading.local()  # a worker's planner, whose project stays open while the worker lives


class Worker:
    """Runs a `Planner`'s methods, one at a time. A call starts its process, if none is alive."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path.resolve(), threading.Lock()
        self._far_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool = self._new_pool()

    def submit(self, method: str, *arguments: Any) -> Future[Any]:
        with self._lock:
            try:
                return self._pool.submit(_call, self._path, method, *arguments)
            except BrokenExecutor:
                self._pool = self._new_pool()
                return self._pool.submit(_call, self._path, method, *arguments)

    def close(self) -> None:
        """Stop at once. Whatever the process was writing is one transaction."""
        with self._lock:
            self._lifeline.close()
            self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _begin, (self._far_end,))


def _begin(lifeline: Any) -> None:
    def end_with_server() -> None:
        wait([lifeline])  # until it is closed, as it is by kill -9 too
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's business
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=end_with_server, daemon=True).start()


def _planner(path: Path) -> "Planner":
    from csframe.projects.planner import Planner

    if not hasattr(_held, "planner"):
        _held.files = ExitStack()
        _held.planner = Planner(_held.files.enter_context(Project.open(path)))
    planner: Planner = _held.planner
    return planner


def _call(path: Path, method: str, *arguments: Any) -> Any:
    run: Callable[..., Any] = getattr(_planner(path), method)
    return run(*arguments)
