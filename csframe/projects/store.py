"""The project file. docs/formats.md describes it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from csframe.checks.errors import InputError
from csframe.storage.atomic import replacing

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"csfr")
_PATIENCE = 300  # seconds to wait for another process

_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE rows (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    cells TEXT NOT NULL,
    features TEXT NOT NULL,
    price REAL NOT NULL
);
CREATE TABLE answers (
    position INTEGER PRIMARY KEY REFERENCES rows,
    status TEXT NOT NULL CHECK (status IN ('pending', 'labeled', 'skipped')),
    label TEXT CHECK ((label IS NOT NULL) = (status = 'labeled')),
    money REAL NOT NULL
);
CREATE TABLE history (labeled INTEGER NOT NULL, spent REAL NOT NULL, risk REAL NOT NULL);
"""


class Store:
    """Every change is one transaction, on the disk before the call returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"there is no project {path}; start one with `csframe label init`")
        with self._explained():
            self._db = sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)
            self._db.execute("PRAGMA synchronous = EXTRA")
            [(application,)] = self.run("PRAGMA application_id")
            [(version,)] = self.run("PRAGMA user_version")
        if application != _APPLICATION_ID:
            raise InputError(f"{path} is not a csframe labeling project")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this"
                " csframe reads; upgrade csframe"
            )

    @classmethod
    @contextmanager
    def creating(cls, path: Path) -> Iterator["Store"]:
        """An empty project, which appears at `path` only if the block ends well."""
        if path.exists():
            raise InputError(f"{path} exists already; choose another name, so as to lose no labels")
        with replacing(path, overwrite=False) as temporary:
            with closing(sqlite3.connect(temporary)) as db:
                db.executescript(_SCHEMA)
            with closing(cls(temporary)) as store:
                yield store

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """A writer takes the lock at once, so what it reads still holds when it commits."""
        with self._explained():
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self._db.commit()
            finally:
                self._db.rollback()

    def run(self, sql: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, values).fetchall()

    def run_each(self, sql: str, rows: Iterable[Any]) -> None:
        self._db.executemany(sql, rows)

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(value) for name, value in self.run("SELECT * FROM settings")}

    def set(self, settings: dict[str, Any]) -> None:
        pairs = ((name, json.dumps(value)) for name, value in settings.items())
        self.run_each("INSERT OR REPLACE INTO settings VALUES (?, ?)", pairs)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise InputError(f"cannot use {self.path}: {error}") from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise InputError(
                f"{self.path} is damaged, or not a labeling project ({error})"
            ) from None
