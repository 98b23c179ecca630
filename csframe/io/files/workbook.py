"""Read one sheet of an xlsx workbook."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import polars as pl
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from csframe.data.columns.spelling import clean
from csframe.io.files import layout
from csframe.io.files.cells import shown, typed_frame
from csframe.io.files.source import Source
from csframe.utils import limits
from csframe.utils.errors import InputError, listing, unknown

Grid = dict[int, list[Any]]
"""The rows that hold anything, by their number."""

# In read-only mode openpyxl reports neither merged ranges nor formulas, so the XML is searched.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\s([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def read(path: Path, name: str, sheet: str | None) -> Source:
    """The sheet called `sheet`, or else the first visible one that holds anything."""
    try:
        grid, merged = _load(path, name, sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets its zip and XML libraries' errors through
        raise InputError(f"it is damaged, or not an .xlsx workbook ({error})") from None
    if not grid:
        raise InputError("it is empty")
    lines, width = list(grid), max(map(len, grid.values()))
    for row in grid.values():
        row.extend([None] * (width - len(row)))
    at = layout.header_position([list(map(shown, grid[n])) for n in lines[: layout.HEAD_ROWS]])
    if at:
        layout.note_titles(name, lines[at])
    _fill_merged(grid, merged, lines[at])
    rows = [grid[line] for line in lines[at + 1 :]]
    part = typed_frame(rows, width), pl.Series(lines[at + 1 :], dtype=pl.Int64)
    return Source(list(map(shown, grid[lines[at]])), iter([part]))


def _load(path: Path, name: str, wanted: str | None) -> tuple[Grid, list[bytes]]:
    """The sheet's cells, and its merged ranges such as b"A1:B2"."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
            raise InputError(f"it unpacks to over the limit of {limits.UNPACKED_BYTES:,} bytes")
        if "[Content_Types].xml" not in (members := archive.namelist()):
            raise InputError(
                f"it is a zip file of {listing(members, 3)}, not an .xlsx workbook; unpack it, or"
                " save it as .xlsx or CSV"
            )
    with path.open("rb") as file:
        reader = ExcelReader(file, read_only=True, data_only=True)
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            reader.read()
        sheet = _choose_sheet(reader.wb.worksheets, name, wanted)
        parts = {one.name: link.target for one, link in reader.parser.find_sheets()}
        xml = reader.archive.read(parts[sheet.title])
        book = reader.archive.read(reader.parser.workbook_part_name)
        _refuse_uncomputed(xml, b'fullCalcOnLoad="1"' in book)
        rows = enumerate(map(_row, sheet.values), start=1)
        return {line: row for line, row in rows if row}, _MERGED.findall(xml)


def _choose_sheet(sheets: list[Any], name: str, wanted: str | None) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers record them wrongly
    if wanted is not None:
        for sheet in sheets:
            if sheet.title.casefold() == wanted.casefold():
                return sheet
        raise InputError(unknown("sheet", wanted, (sheet.title for sheet in sheets), "It has"))
    used = [sheet for sheet in sheets if any(map(_row, sheet.values))]
    visible = [sheet for sheet in used if sheet.sheet_state == "visible"] or used or sheets
    if len(used) > 1:
        message = f"has several sheets; reading {visible[0].title!r}. --sheet picks another"
        warnings.warn(f"{name} {message}", stacklevel=1)
    return visible[0]


def _row(values: tuple[Any, ...]) -> list[Any]:
    """The row's cleaned values, up to its last filled cell."""
    row = [_text(value) if isinstance(value, str) else value for value in values]
    while row and row[-1] is None:
        row.pop()
    return row


def _text(value: str) -> str | None:
    """The string cleaned, with Excel's escapes such as _x000D_ decoded; None if it is empty."""
    return clean(_ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)) or None


def _refuse_uncomputed(xml: bytes, recalculates_on_load: bool) -> None:
    """Raise if a formula has no computed value.

    A library that writes formulas, unlike a spreadsheet program, stores no value or a 0 for each.
    """
    formulas = _FORMULA.findall(xml)
    placeholders = recalculates_on_load and all(value == b"0" for _, value in formulas)
    for attributes, value in formulas:
        if placeholders or not (value or b't="str"' in attributes):
            cell = re.search(r'\br="(\w+)"', attributes.decode())
            raise InputError(
                f"{f'cell {cell[1]}' if cell else 'a cell'} holds a formula whose value was never"
                " computed; open the workbook in a spreadsheet program and save it again"
            )


def _fill_merged(grid: Grid, merged: list[bytes], header: int) -> None:
    """Copy a merged range's value to all its cells. Headings and notes are only copied down."""
    for left, top, right, bottom in sorted(range_boundaries(cells.decode()) for cells in merged):
        if top not in grid or left > len(grid[top]):
            continue
        value = grid[top][left - 1]
        note = all(cell is None for at, cell in enumerate(grid[top], start=1) if at != left)
        last = left if note or top <= header else min(right, len(grid[top]))
        for line in range(top, min(bottom, next(reversed(grid))) + 1):
            if line in grid:
                grid[line][left - 1 : last] = [value] * (last - left + 1)
