"""Match each line of a filled-in sheet to a row of the project. An ambiguous line is refused."""

import hashlib
import json
import re
from collections import defaultdict
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from csframe.active.ledger import Event
from csframe.data.columns.spelling import loose
from csframe.projects.project import Project
from csframe.projects.reformatting import same_value
from csframe.utils.errors import unknown

KEY = re.compile(r"r([0-9]{1,12})-[a-z]{6}")

_KEY_LETTERS = "bcdfghjkmnpqrstv"
_CAUSES = "was a column sorted alone or renumbered, or is the sheet another project's?"


class Line(NamedTuple):
    """One line of a sheet.

    `key` and `id` are empty if the sheet lacks those columns. `cells` maps a position in the
    project's header to the line's cell.
    """

    key: str
    id: str
    cells: dict[int, str]


class Mismatch(Exception):
    """The line does not match exactly one row."""


def key_of(row: int, shown: list[str]) -> str:
    """Return a row's number with a checksum of its cells, as text that spreadsheets leave alone."""
    digest = hashlib.sha256(json.dumps([row, *shown]).encode()).digest()
    return f"r{row}-{''.join(_KEY_LETTERS[byte % 16] for byte in digest[:6])}"


class RowMatcher:
    """Finds the project's row for each of the `lines` of one sheet."""

    def __init__(self, project: Project, lines: list[Line]) -> None:
        self._project, self._shown = project, cache(project.cells)
        self._ids = project.ids()
        self._exact = {row_id: row for row, row_id in enumerate(self._ids)}
        self._by_loose_id = defaultdict(list)
        for row, row_id in enumerate(self._ids):
            self._by_loose_id[loose(row_id)].append(row)
        ledger = project.ledger
        self._handed = {entry.row for entry in ledger.entries if entry.event == Event.ASKED}
        self._awaited = self._handed - {*ledger.labeled(), *ledger.skipped()}
        self._named = self._awaited | {
            self._exact[one.id] for one in lines if one.id in self._exact
        }
        self._column = cache(lambda at: {loose(self._shown(row)[at]) for row in self._named})

    def row(self, line: Line) -> int:
        """Return the line's row, found by its key or id and checked by its other cells."""
        row = self._by_key(line) if line.key else self._by_id(line)
        if not self._fits(line, row):
            raise Mismatch(f"the other cells are not those of {self._ids[row]!r}; {_CAUSES}")
        whole = sum(map(bool, self._shown(row)[1:])) <= len(self._compared(line, row))
        if not (line.key or whole or row in self._handed) and self._awaited:
            raise Mismatch(
                f"{line.id!r} was never handed out; {_CAUSES} To label a row that was not asked"
                " for, give all its other columns too"
            )
        return row

    def _by_key(self, line: Line) -> int:
        found = KEY.fullmatch(line.key.lower())
        row = int(found[1]) if found else len(self._ids)
        if row >= len(self._ids) or key_of(row, self._shown(row)) != line.key.lower():
            raise Mismatch(
                f"the key {line.key!r} is not one of this project's; was it changed, or is the"
                " sheet another project's?"
            )
        own = self._ids[row]
        if line.id and (self._exact.get(line.id, row) != row or not same_value(own, line.id)):
            raise Mismatch(
                f"{'the' if line.id in self._exact else 'unknown'} id {line.id!r} stands beside the"
                f" key of {own!r}; was a column sorted alone or renumbered? If a spreadsheet has"
                " only rewritten the ids, delete their column: the key is enough"
            )
        return row

    def _by_id(self, line: Line) -> int:
        """Find the row by its id, allowing for a spreadsheet that has turned 007 into 7."""
        exact = self._exact.get(line.id, self._exact.get(line.id.removeprefix("'")))
        rows = self._by_loose_id[loose(line.id)]
        if exact is not None:  # a spreadsheet makes 1.1 of 1.10, and never the other way round
            lookalikes = self._handed.intersection(rows) if line.id == loose(line.id) else set()
            rows = [exact, *(row for row in lookalikes - {exact} if self._fits(line, row))]
        elif len(rows) != 1:
            rewritten = (row for row in self._awaited if same_value(self._ids[row], line.id))
            rows = [row for row in rewritten if self._fits(line, row)] or rows
        if len(rows) > 1:
            first, second = (self._ids[row] for row in rows[:2])
            raise Mismatch(
                f"the id {line.id!r} could be {first!r} or {second!r}, as a spreadsheet rewrites"
                " them; save the ids as text, or keep the sheet's key column"
            )
        if not rows:
            raise Mismatch(unknown("id", line.id, self._ids[:1000], "The project has"))
        return rows[0]

    def _fits(self, line: Line, row: int) -> bool:
        """Whether the line's cells are those of the row.

        A labeler may have edited a few cells of a row that was handed out. A cell that equals
        another row's means that a column has moved.
        """
        header, kinds = self._project.header, self._project.settings["kinds"]
        compared = self._compared(line, row)
        changed = [one for one in compared if not same_value(*one[1:], kinds.get(header[one[0]]))]
        if changed and row not in self._handed:
            return False
        if any(loose(returned) in self._column(at) for at, _, returned in changed):
            return False
        replaced = sum(not _is_small_edit(sent, returned) for _, sent, returned in changed)
        return replaced <= 0.25 * len(compared) + 0.5

    def _compared(self, line: Line, row: int) -> list[tuple[int, str, str]]:
        """Return (column position, cell sent, cell returned) for each cell filled in on both."""
        shown = self._shown(row)
        return [(at, shown[at], cell) for at, cell in line.cells.items() if cell and shown[at]]


def _is_small_edit(sent: str, returned: str) -> bool:
    """Whether a text is nearly unchanged, as after a typo is fixed or an accent garbled."""
    return len(sent) > 20 and SequenceMatcher(None, sent[:500], returned[:500], False).ratio() > 0.8
