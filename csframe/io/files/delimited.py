"""Read CSV, TSV and other delimited text, a block of lines at a time.

polars parses a block in which every line is one complete row. It would silently pad a short row,
and it reports no line numbers, so any other block is parsed by Python's csv module.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

import polars as pl

from csframe.data.columns.spelling import EDGES, clean
from csframe.io.files import layout
from csframe.io.files.cells import tidied, unguarded
from csframe.io.files.source import Part, Source
from csframe.utils import limits
from csframe.utils.errors import InputError

Row = tuple[int, list[str]]
"""A row's line number and its cells."""

_BLOCK_CHARACTERS = 2**22
_MAX_BLANKED_CELLS = 20_000  # quoted cells that are emptied before the delimiter is chosen
_DELIMITERS = "\t;,|"  # on a tie the earlier wins: a comma may only be a decimal mark
_FENCE = re.compile(r"```\w*[\s,;]*")  # around a table that was pasted from a chat
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_QUOTED_CELL = re.compile(
    rf'"(?<![^{_DELIMITERS}\r\n ]")(?:[^"]++|"")*+"(?= *[{_DELIMITERS}\r\n]|\Z)'
)


def read(text: TextIO, name: str) -> Source:
    """Find the delimiter and the header, and return the rest as lazily parsed blocks."""
    block = _read_block(text)
    lines = io.StringIO(block, newline="")
    head = list(islice(lines, 2 * layout.HEAD_ROWS))
    if head and (hint := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0])):  # Excel's hint
        delimiter, skipped = hint[1], 1
    else:
        bare = _QUOTED_CELL.sub('""', block, count=_MAX_BLANKED_CELLS)  # ignore quoted text
        sample = list(islice(io.StringIO(bare, newline=""), len(head)))
        delimiter, skipped = max(_DELIMITERS, key=lambda one: _delimiter_score(sample, one)), 0

    rows: list[list[str]] = []
    spans: list[tuple[int, int]] = []
    try:
        for line, end, cells in _records(chain(head[skipped:], lines), delimiter, skipped + 1):
            if _has_content(cells):
                rows.append(list(map(clean, cells)))
                spans.append((line, end))
            if len(rows) == layout.HEAD_ROWS:
                break
    except InputError:
        if not rows:  # a later error is raised again when its block is parsed
            raise
    if not rows:
        raise InputError("it is empty")
    at = layout.header_position(rows)
    line, end = spans[at]
    if at:
        layout.note_titles(name, line)
    headings = pl.DataFrame({"heading": rows[at][: layout.header_width(rows[at], rows[at + 1 :])]})
    header = unguarded(headings).to_series().to_list()
    lines.seek(0)
    block = block[sum(map(len, islice(lines, end))) :]
    return Source(header, _parts(block, text, end + 1, delimiter, len(header)), delimiter)


def _read_block(text: TextIO) -> str:
    """The next block of whole lines, extended while its last line leaves a quote open."""
    parts = [text.read(_BLOCK_CHARACTERS) + text.readline()]
    last = parts[0][parts[0].rfind("\n", 0, -1) + 1 :]
    while last.count('"') % 2:
        parts.append(last := text.readline())
    return "".join(parts)


def _delimiter_score(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """Rank a delimiter by how many lines it splits into the same number (over 1) of cells.

    The second item makes the comma win where no delimiter splits the lines.
    """
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row and not _FENCE.fullmatch(row[0]))
    count = max((count for width, count in widths.items() if width > 1), default=0)
    even = count if count > widths[1] / 4 else 0
    return even, not even and delimiter == ","


def _parts(block: str, text: TextIO, line: int, delimiter: str, width: int) -> Iterator[Part]:
    """Parse `block` and then the rest of `text`. `line` is the number of the block's first line."""
    while block := block or _read_block(text):
        if (frame := _parse_with_polars(block, delimiter, width)) is not None:
            lines = pl.int_range(line, line + len(frame), eager=True)
            line += len(frame)
            if all(column.has_nulls() for column in frame):
                filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
                frame, lines = frame.filter(filled), lines.filter(filled)
        else:
            rows, line = _parse_with_csv(block, text, line, delimiter, width)
            schema = dict.fromkeys(map(str, range(width)), pl.String)
            frame = pl.DataFrame([cells for _, cells in rows], schema, orient="row")
            frame, lines = (
                tidied(unguarded(frame)),
                pl.Series([at for at, _ in rows], dtype=pl.Int64),
            )
        yield frame, lines
        block = ""


def _parse_with_polars(block: str, delimiter: str, width: int) -> pl.DataFrame | None:
    """The block's cells if each of its lines is a row of the right width, or else None."""
    if "\r" in block:
        block = block.replace("\r\n", "\n")
    if "\r" in block or "`" in block or not delimiter.isascii():
        return None
    if not block.endswith("\n"):
        block += "\n"
    whole, mark = pl.Series([block]), rf"\x{ord(delimiter):02x}"
    cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
    if '"' in block and not whole.str.contains(rf"\A(?:{cell}[\n{mark}])*\z").item():
        return None
    try:  # a sentinel cell is added to each line, so a short row shows as a null in the last column
        frame = pl.read_csv(
            block.encode().replace(b"\n", f"{delimiter}.\n".encode()),
            has_header=False,
            separator=delimiter,
            schema=dict.fromkeys(map(str, range(width + 1)), pl.String),
        )
    except pl.exceptions.PolarsError:
        return None
    if frame.drop_in_place(str(width)).has_nulls():
        return None
    # Most files need no trimming, and checking for that is far cheaper than trimming.
    bounds, blanks = (delimiter, "\n", '"'), set(EDGES) - {delimiter, " ", "\n"}
    signs = [*blanks, '""', *(sign for b in bounds for sign in (f" {b}", f"{b} ", f"{b}'"))]
    if (
        block[0] in " '"
        or whole.str.contains_any(signs).item()
        or not unicodedata.is_normalized("NFC", block)
    ):
        return tidied(unguarded(frame))
    return frame


def _parse_with_csv(
    block: str, text: TextIO, line: int, delimiter: str, width: int
) -> tuple[list[Row], int]:
    """The rows that start in the block, and the number of the next line."""
    lines = list(io.StringIO(block, newline=""))
    if delimiter in "\t|" and all(
        one.count(delimiter) == width - 1 for one in lines if one.strip(EDGES)
    ):  # such files seldom quote, so a quotation mark that joins lines is only text
        split = ([_unquoted(cell) for cell in one.split(delimiter)] for one in lines)
        return [row for row in enumerate(split, line) if _has_content(row[1])], line + len(lines)
    rows = []
    for start, end, cells in _records(chain(lines, text), delimiter, line):
        if _has_content(cells):
            rows.append((start, _checked_width(cells, start, delimiter, width)))
        if end >= line + len(lines) - 1:
            break
    return rows, end + 1


def _records(
    lines: Iterable[str], delimiter: str, first: int
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, last line and cells."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield line, first + reader.line_num - 1, cells
            line = first + reader.line_num
    except csv.Error as error:
        if "field larger" in str(error):
            raise InputError(
                f"line {line} has a cell longer than the limit of {limits.CELL_LENGTH:,}"
                " characters, or a quotation mark that is never closed"
            ) from None
        raise InputError(f"line {line} has a quotation mark out of place or never closed") from None


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell.strip(EDGES))
    return quoted[1].replace('""', '"') if quoted else cell


def _has_content(cells: list[str]) -> bool:
    text = "".join(cells).strip(EDGES)
    return bool(text) and not _FENCE.fullmatch(text)


def _checked_width(cells: list[str], line: int, delimiter: str, width: int) -> list[str]:
    """The row's `width` cells. Raise if it has fewer, or more that are not empty."""
    if len(cells) < width or any(map(clean, cells[width:])):
        raise InputError(
            f"line {line} has {len(cells)} cells, and the header has {width}. Look for a missing"
            f" or an extra {delimiter!r}, text that needs quotes, or a note to remove"
        )
    return cells[:width]
