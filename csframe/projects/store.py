"""The project file: its tables, its transactions, and waiting for other writers.

docs/formats.md describes the format.
"""

import json
import sqlite3
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from csframe.utils.atomic import PROJECT_ID, replacing
from csframe.utils.errors import InputError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(PROJECT_ID)
_NAP = 0.2  # seconds that SQLite sleeps at a time, during which it is deaf to Ctrl-C
_QUIET = 1.0  # seconds of waiting before we say so

TABLES = (
    "settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """rows (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    cells TEXT NOT NULL,
    price REAL NOT NULL
)""",
    "pool (name TEXT, start INTEGER, content BLOB NOT NULL, PRIMARY KEY (name, start))",
    """log (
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
    expires REAL
)""",
    "links (labeler TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE)",
    "sheets (digest TEXT PRIMARY KEY)",
    """history (
    labeled INTEGER NOT NULL,
    spent REAL NOT NULL,
    risk REAL NOT NULL,
    cost REAL,
    low REAL,
    high REAL
)""",
)


class Unusable(InputError):
    """The file cannot be used just now: it is locked or read-only, or its disk is full."""


class Store:
    """Every change is one transaction, on the disk before the call returns. Threads may share it.

    `patience` is how many seconds to wait for another process. Messages call the file `name`.
    """

    def __init__(self, path: Path, *, patience: float = 300, name: Path | None = None) -> None:
        self.path, self._name, self._patience = path, name or path, patience
        self.lock = threading.RLock()
        if not path.is_file():
            raise InputError(f"there is no project {path}; start one with `csframe label init`")
        with self._explained():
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
        """An empty project, which appears at `path` only if the block ends well."""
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
        for table in TABLES:
            self.run(f"CREATE TABLE {table}")

    @property
    def version(self) -> int:
        return int(self.one("PRAGMA user_version"))

    @property
    def changes(self) -> int:
        """How many rows this store has written, in transactions that failed too."""
        return self._db.total_changes

    def detach(self) -> None:
        """Go on with a copy in memory, and leave the file as it is."""
        with self._explained(), closing(self._db) as file:
            self._db = _connect(":memory:")
            file.backup(self._db)

    def close(self) -> None:
        with self.lock:
            self._db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """A writer takes the lock at once, so what it reads still holds when it commits."""
        with self.lock, self._explained():
            self.run("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self.run("COMMIT")
            finally:
                self._db.rollback()

    def run(self, sql: str, *values: Any) -> list[Any]:
        with self.lock, self._explained():
            start, said = time.monotonic(), False
            while True:
                try:
                    return self._db.execute(sql, values).fetchall()
                except sqlite3.OperationalError as error:
                    waited = time.monotonic() - start
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or waited > self._patience:
                        raise
                if waited > _QUIET and not said:
                    message = f"waiting for another process to finish with {self._name}"
                    warnings.warn(f"{message}; Ctrl-C stops", stacklevel=1)
                    said = True

    def one(self, sql: str, *values: Any) -> Any:
        """The first cell of the first row, or None if there is no row."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def run_each(self, sql: str, rows: Iterable[Any]) -> None:
        """Call it inside a transaction that writes."""
        self._db.executemany(sql, rows)

    def log(self, lines: Iterable[Any]) -> None:
        """Add to the log. A line is its number, an entry's fields and a stamp's."""
        self.run_each(f"INSERT INTO log VALUES ({', '.join('?' * 12)})", lines)

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self.run("SELECT * FROM settings")}

    def revision(self) -> int:
        """How many times the settings have been set."""
        return int(self.one("SELECT value FROM settings WHERE name = 'revision'") or 0)

    def set(self, settings: dict[str, Any]) -> None:
        settings = settings | {"revision": self.revision() + 1}
        pairs = ((name, json.dumps(value)) for name, value in settings.items())
        self.run_each("INSERT OR REPLACE INTO settings VALUES (?, ?)", pairs)

    def _check(self) -> None:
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
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            failed = error.sqlite_errorname.startswith("SQLITE_IOERR")
            raise Unusable(
                f"cannot use {self._name}: {error}" + "; is the disk full?" * failed
            ) from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise InputError(
                f"{self._name} is damaged or cut short, or not a labeling project ({error})"
            ) from None


def check_free(path: Path) -> None:
    """Refuse a name that is taken, or whose journal SQLite would play into a new project."""
    if path.exists():
        raise InputError(f"{path} exists already; choose another name, so as to lose no labels")
    for ending in ("-journal", "-wal"):
        if (stray := Path(f"{path.resolve()}{ending}")).exists():
            raise InputError(
                f"{stray} is left from an earlier project of this name. If that project was moved,"
                " move this file with it; if it is gone, delete this file. Or choose another name"
            )


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_NAP, isolation_level=None, check_same_thread=False)
