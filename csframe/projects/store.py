"""The project file: its tables, its transactions, and waiting for other writers.

docs/formats.md describes the format.
"""

import json
import secrets
import sqlite3
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from csframe.utils.atomic import PROJECT_ID, replacing
from csframe.utils.errors import InputError

FORMAT_VERSION = 3
_APPLICATION_ID = int.from_bytes(PROJECT_ID)
_BUSY_SECONDS = 0.2  # SQLite's wait for a lock; short, since Ctrl-C cannot interrupt it
_WARN_AFTER_SECONDS = 1.0

ProjectSettings = dict[str, Any]
"""The table `settings`, with each value decoded from JSON."""

SqlValue = str | float | bytes | memoryview | None

TABLES = {
    "settings": "(name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "rows": """(
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    cells TEXT NOT NULL,
    price REAL NOT NULL
)""",
    "pool": "(name TEXT, start INTEGER, content BLOB NOT NULL, PRIMARY KEY (name, start))",
    "log": """(
    number INTEGER PRIMARY KEY,
    position INTEGER NOT NULL REFERENCES rows,
    event TEXT NOT NULL,
    label TEXT,
    labeler TEXT,
    money REAL NOT NULL,
    reported INTEGER NOT NULL,
    chance REAL,
    among INTEGER,
    time REAL,
    seconds REAL,
    expires REAL,
    confidence REAL
)""",
    "links": "(labeler TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE)",
    "sheets": "(digest TEXT PRIMARY KEY)",
    "history": """(
    labeled INTEGER NOT NULL,
    spent REAL NOT NULL,
    risk REAL NOT NULL,
    cost REAL,
    low REAL,
    high REAL
)""",
    "flags": """(
    number INTEGER PRIMARY KEY,
    position INTEGER NOT NULL REFERENCES rows,
    labeler TEXT NOT NULL,
    kind TEXT NOT NULL,
    comment TEXT NOT NULL,
    time REAL NOT NULL,
    resolved REAL,
    UNIQUE (position, labeler, kind, comment)
)""",
    "renewals": "(labeler TEXT PRIMARY KEY, number INTEGER NOT NULL, expires REAL NOT NULL)",
}

# The columns of `log` in the order of a LabelEvent's fields, and then of a Timing's.
_LOG_COLUMNS = (
    "position, event, label, labeler, money, reported, chance, among, confidence,"
    " time, seconds, expires"
)


def default_settings() -> ProjectSettings:
    """Return the settings of a project with no guide and no team, and a new random identity."""
    return {
        "identity": secrets.token_hex(8),
        "guide": "",
        "descriptions": {},
        "trusted": [],
        "removed": [],
        "answer_columns": {},
    }


class ProjectUnavailable(InputError):
    """The file cannot be used just now: it is locked or read-only, or its disk is full."""


class Store:
    """A connection to a project's SQLite file, which threads may share.

    Every change is one transaction, and is on the disk before the call returns. `timeout` is how
    many seconds to wait for another process's lock. `name` is given for a file that is still being
    built under a temporary name, and is what messages call it.
    """

    def __init__(self, path: Path, *, timeout: float = 300, name: Path | None = None) -> None:
        self.path, self._name, self._timeout = path, name or path, timeout
        self.lock = threading.RLock()
        if not path.is_file():
            raise InputError(f"there is no project {path}; start one with `csframe label init`")
        with self._clear_errors():
            self._db = _connect(path)
        try:
            self.run("PRAGMA synchronous = EXTRA")
            self.run("PRAGMA fullfsync = ON")  # a plain sync does not reach the disk on macOS
            if name is None:
                self._check()
        except BaseException:
            self.close()
            raise

    @classmethod
    @contextmanager
    def creating(cls, path: Path) -> Iterator["Store"]:
        """Yield an empty project, which appears at `path` only if the block raises nothing."""
        check_free(path)
        with replacing(path, overwrite=False) as temporary:
            temporary.touch()
            with closing(cls(temporary, name=path)) as store:
                store.run("PRAGMA journal_mode = MEMORY")  # a failure discards the whole file
                with store.transaction():
                    store.create_tables()
                yield store

    def create_tables(self) -> None:
        self.run(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
        for table, columns in TABLES.items():
            self.run(f"CREATE TABLE {table} {columns}")

    @property
    def version(self) -> int:
        return int(self.one("PRAGMA user_version"))

    @property
    def changes(self) -> int:
        """The number of table rows that this connection has written, even if rolled back."""
        return self._db.total_changes

    def detach(self) -> None:
        """Switch to a copy of the database in memory, leaving the file as it is."""
        with self._clear_errors(), closing(self._db) as file:
            self._db = _connect(":memory:")
            file.backup(self._db)

    def close(self) -> None:
        with self.lock:
            self._db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Commit the block or roll it back. A writer locks first, so what it reads stays true."""
        with self.lock, self._clear_errors():
            self.run("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self.run("COMMIT")
            finally:
                self._db.rollback()

    def run(self, sql: str, *values: SqlValue) -> list[Any]:
        """Execute a statement and return its rows, retrying while the file is locked."""
        with self.lock, self._clear_errors():
            start, warned = time.monotonic(), False
            while True:
                try:
                    return self._db.execute(sql, values).fetchall()
                except sqlite3.OperationalError as error:
                    waited = time.monotonic() - start
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or waited > self._timeout:
                        raise
                if waited > _WARN_AFTER_SECONDS and not warned:
                    message = f"waiting for another process to finish with {self._name}"
                    warnings.warn(f"{message}; Ctrl-C stops", stacklevel=1)
                    warned = True

    def one(self, sql: str, *values: SqlValue) -> Any:
        """Return the first cell of a query's first row, or None if there is no row."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def run_each(self, sql: str, rows: Iterable[Sequence[SqlValue]]) -> None:
        """Execute a statement once for each of `rows`, inside a write transaction."""
        self._db.executemany(sql, rows)

    def log(self, lines: Iterable[Sequence[SqlValue]]) -> None:
        """Append to the event log. A line is the event's index, its fields and its timing's."""
        marks = ", ".join("?" for _ in _LOG_COLUMNS.split(","))
        self.run_each(f"INSERT INTO log (number, {_LOG_COLUMNS}) VALUES (?, {marks})", lines)

    def events(self, start: int) -> list[Any]:
        """Return the log from index `start` on. A line is an event's fields and its timing's."""
        return self.run(f"SELECT {_LOG_COLUMNS} FROM log WHERE number >= ? ORDER BY number", start)

    def settings(self) -> ProjectSettings:
        return {name: json.loads(value) for name, value in self.run("SELECT * FROM settings")}

    def revision(self) -> int:
        """Return how many times the settings have changed."""
        return int(self.one("SELECT value FROM settings WHERE name = 'revision'") or 0)

    def set(self, settings: Mapping[str, object]) -> None:
        """Write some settings and raise the revision, inside a write transaction."""
        settings = {**settings, "revision": self.revision() + 1}
        pairs = ((name, json.dumps(value)) for name, value in settings.items())
        self.run_each("INSERT OR REPLACE INTO settings VALUES (?, ?)", pairs)

    def _check(self) -> None:
        """Raise unless the file is a complete project, of a format that this version reads."""
        with self.transaction(write=False):
            if self.one("PRAGMA application_id") != _APPLICATION_ID:
                raise InputError(f"{self._name} is not a csframe labeling project")
            whole = self.one("PRAGMA page_count") * self.one("PRAGMA page_size")
            if (size := self.path.stat().st_size) < whole:
                raise InputError(
                    f"{self._name} is damaged: it is cut short, at {size:,} of {whole:,} bytes;"
                    " copy it again"
                )
            if self.version > FORMAT_VERSION:
                raise InputError(
                    f"{self._name} has format version {self.version}, newer than the"
                    f" {FORMAT_VERSION} that this csframe reads; upgrade csframe"
                )

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        """Turn SQLite's errors into InputErrors that name the file."""
        try:
            yield
        except sqlite3.OperationalError as error:
            hint = "; is the disk full?" if "SQLITE_IOERR" in error.sqlite_errorname else ""
            raise ProjectUnavailable(f"cannot use {self._name}: {error}{hint}") from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise InputError(
                f"{self._name} is damaged or cut short, or not a labeling project ({error})"
            ) from None


def check_free(path: Path) -> None:
    """Refuse a path that is taken, or has an old journal that would corrupt a new project."""
    if path.exists():
        raise InputError(f"{path} exists already; choose another name, so as to lose no labels")
    for ending in ("-journal", "-wal"):
        if (stray := Path(f"{path.resolve()}{ending}")).exists():
            raise InputError(
                f"{stray} is left from an earlier project of this name. If that project was moved,"
                " move this file with it; if it is gone, delete this file. Or choose another name"
            )


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
