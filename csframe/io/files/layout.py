"""Find a table among the titles, footnotes and totals that people put around it."""

import re
import warnings
from collections.abc import Sequence

import polars as pl

from csframe.io.files.cells import as_text

HEAD_ROWS = 100
"""How many rows are looked at to find the header."""

FOOT_ROWS = 10
"""The most rows under a table that can be notes."""

_TOTAL = re.compile(r"(grand )?(total|totals|sum):?", re.IGNORECASE)
_NOTE = re.compile(r"(data )?(source|note|footnote|quelle|fuente|fonte)s? ?:|[*†©] ?\w", re.I)
_QUANTITY = re.compile(r"\W*\d[\d\W]*")


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header among the first `rows`, which are trimmed and not empty.

    A title fills few columns, and a header fills all but perhaps the first. A header with other
    blank cells differs from a title in the next row, which then looks like data.
    """
    filled = [{at for at, cell in enumerate(cells) if cell} for cells in rows]
    used = set().union(*filled)
    complete = [own >= used - {min(used)} for own in filled]
    broad = next(
        (at for at, own in enumerate(filled) if complete[at] or 2 * len(own) > len(used)), 0
    )
    position = broad
    if not complete[broad] and True in complete:
        later = complete.index(True)
        if not any(re.fullmatch(r"[-+\d.,]+", cell) for cell in rows[later]):
            position = later
    width = len(rows[position])
    above = [at for at in range(position) if len(filled[at]) > 1 and len(rows[at]) == width]
    while above and _is_data(rows[position], rows[position + 1 :], max(used) in filled[above[-1]]):
        position = above.pop()
    return position


def header_width(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """The number of columns, less those on the right with no heading and no value in `rows`."""
    return max(at + 1 for cells in (header, *rows) for at, cell in enumerate(cells) if cell)


def note_titles(name: str, line: int) -> None:
    """Warn that the lines above the header were skipped."""
    message = f"the header is taken to be line {line}; what is above it is skipped"
    warnings.warn(f"{name}: {message}", stacklevel=1)


def count_footnotes(frame: pl.DataFrame, lines: pl.Series) -> int:
    """How many of the last rows are notes under the table, such as `Source: our survey`."""
    used = [column for column in frame if column.null_count() < len(column)]
    if len(used) < 2 or any(column[-1] is not None for column in used[1:]):
        return 0
    lone = pl.select(pl.all_horizontal(column.is_null() for column in used[1:])).to_series()
    count = int(lone.sum())
    if count > FOOT_ROWS or not lone[-count:].all():
        return 0
    texts = as_text(used[0])
    wordy = texts.str.contains(r"\pL.* | .*\pL").fill_null(False)
    set_apart = lines[-count] > lines[-count - 1] + 1 and len(used) > 2
    unlike_the_column = set_apart or not wordy[:-count].any()
    return count if _NOTE.match(texts[-count]) or (wordy[-count] and unlike_the_column) else 0


def ends_in_totals(frame: pl.DataFrame) -> bool:
    """Whether the last row, and no other, starts with a word such as "Total"."""
    first = next((column for column in frame if column[-1] is not None), None)
    if first is None or not isinstance(first[-1], str) or not _TOTAL.fullmatch(first[-1]):
        return False
    return bool((as_text(first) == first[-1]).sum() == 1)


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]], in_doubt: bool) -> bool:
    """Whether a row looks like the data `below` it rather than like a header.

    A heading is a word above numbers or repeated values, and does not occur again in its column.
    `in_doubt` is the answer for a row that has no such heading and no number.
    """
    headings = False
    for at, cell in enumerate(row):
        column = [cells[at] for cells in below if cells != row and at < len(cells) and cells[at]]
        if cell and not _QUANTITY.fullmatch(cell):
            if cell in column:
                return True
            numbers = sum(_QUANTITY.fullmatch(other) is not None for other in column)
            headings |= 2 * numbers > len(column) or 2 * len(set(column)) < len(column)
    return not headings and (in_doubt or any(map(_QUANTITY.fullmatch, row)))
