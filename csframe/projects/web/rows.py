"""Prepare a row of the data for display."""

import unicodedata
from collections import Counter
from typing import NamedTuple, Self

from csframe.projects.project import Project

_SHORT_CELL_CHARACTERS = 80
_SUMMARY_CHARACTERS = 160
_DIRECTION_SAMPLE_CHARACTERS = 400

Cell = tuple[str, str]
"""A column's name, and the row's value in it."""


class Row(NamedTuple):
    """A row's free `texts`, its other long cells as `notes`, and its short ones as `details`."""

    id: str
    texts: list[Cell]
    notes: list[Cell]
    details: list[Cell]

    @classmethod
    def of(cls, project: Project, row: int) -> Self:
        row_id, *cells = project.cells(row)
        kinds, shown = project.settings["kinds"], project.settings["show"]
        found = cls(row_id, [], [], [])
        named = zip(project.settings["columns"], cells, strict=True)
        for name, cell in sorted(named, key=lambda pair: pair[0] not in shown):
            if kinds.get(name) == "text":
                found.texts.append((name, cell))
            elif kinds.get(name) != "vector":
                long = len(cell) > _SHORT_CELL_CHARACTERS
                (found.notes if long else found.details).append((name, cell))
        return found

    @property
    def summary(self) -> str:
        """One line that recalls the row: the start of its text, or else its named cells."""
        parts = [cell[:_SUMMARY_CHARACTERS] for _, cell in self.texts if cell] or [
            f"{name}: {cell[:_SUMMARY_CHARACTERS]}"
            for name, cell in (*self.details, *self.notes)
            if cell
        ]
        text = " \u00b7 ".join(parts)
        return text if len(text) < _SUMMARY_CHARACTERS else f"{text[:_SUMMARY_CHARACTERS]}\u2026"


def direction(text: str) -> str:
    """Return "rtl" if most of a text's words are written right to left, and otherwise "ltr".

    A browser's own guess goes by the first letter, which fails on Arabic that starts with a brand.
    """
    if text.isascii():
        return "ltr"
    words = text[:_DIRECTION_SAMPLE_CHARACTERS].split()
    kinds = Counter(unicodedata.bidirectional(word[len(word) // 2]) for word in words)
    return "rtl" if kinds["R"] + kinds["AL"] >= max(kinds["L"], 1) else "ltr"
