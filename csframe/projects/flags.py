"""Labelers' flags: notes to the owner that a row is unclear or broken. They change no label."""

import time
from typing import NamedTuple

from csframe.projects.project import Project
from csframe.utils.errors import InputError, unknown

KINDS = {"unsure": "I am unsure", "broken": "This row is broken"}
MAX_COMMENT_CHARACTERS = 2_000


class Flag(NamedTuple):
    """One labeler's flag on a row. `number` identifies it, and `kind` is one of `KINDS`."""

    number: int
    row: int
    labeler: str
    kind: str
    comment: str


def add(project: Project, row: int, labeler: str, kind: str, comment: str) -> None:
    """Flag a row, inside `writing`. The same flag sent twice is kept once."""
    comment = comment.replace("\r\n", "\n").strip()
    if kind not in KINDS:
        raise InputError(unknown("kind of flag", kind, KINDS))
    if len(comment) > MAX_COMMENT_CHARACTERS:
        raise InputError(f"a comment has at most {MAX_COMMENT_CHARACTERS:,} characters")
    project.store.run(
        "INSERT INTO flags (position, labeler, kind, comment, time) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (position, labeler, kind, comment) DO UPDATE SET resolved = NULL",
        *(row, labeler, kind, comment, time.time()),
    )


def unresolved(project: Project) -> list[Flag]:
    """Return the flags that the owner has not dealt with, oldest first."""
    lines = project.store.run(
        "SELECT number, position, labeler, kind, comment FROM flags WHERE resolved IS NULL"
        " ORDER BY number"
    )
    return [Flag(*line) for line in lines]


def flagged_rows(project: Project) -> set[int]:
    """Return every row that was ever flagged."""
    return {row for (row,) in project.store.run("SELECT position FROM flags")}


def resolve(project: Project, row: int, latest: int) -> None:
    """Close a row's flags, inside `writing`, up to the `latest` that the owner has seen."""
    project.store.run(
        "UPDATE flags SET resolved = ? WHERE position = ? AND number <= ? AND resolved IS NULL",
        *(time.time(), row, latest),
    )
