"""Open a project file of any released format."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from csframe.projects.migration import migrate
from csframe.projects.project import Project
from csframe.projects.store import FORMAT_VERSION, Store


@contextmanager
def open_project(path: Path, timeout: float = 300) -> Iterator[Project]:
    """Open the project at `path`, waiting up to `timeout` seconds whenever it is locked.

    A file of an older format is upgraded. If it is read-only, a copy in memory is upgraded instead,
    and that copy refuses changes.
    """
    with closing(Store(path, timeout=timeout)) as store:
        if store.version < FORMAT_VERSION:
            if read_only := not all(os.access(one, os.W_OK) for one in (path, path.parent)):
                store.detach()
            migrate(store)
            store.run(f"PRAGMA query_only = {read_only}")
        yield Project(store)
