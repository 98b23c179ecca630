"""Write CSV, xlsx or Parquet, so that text is never run as a formula."""

import math
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from csframe.io.files.cells import as_text, guarded, shown, typed
from csframe.utils.atomic import replacing
from csframe.utils.errors import InputError, visible

if TYPE_CHECKING:
    from openpyxl.worksheet._write_only import WriteOnlyWorksheet

Write = Callable[[pl.DataFrame], None]

_UNSUPPORTED_SUFFIXES = {".xls", ".xlsm", ".ods", ".gz", ".bz2", ".xz", ".zip", ".jsonl", ".ndjson"}
_MAX_SHEET_ROWS, _MAX_SHEET_COLUMNS, _MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_FIRST_SHEET_YEAR = 1900
# What XML forbids or would alter, and an underscore that Excel would read as starting an escape.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


@contextmanager
def writing(path: Path | None) -> Iterator[Write]:
    """Yield a function that appends a frame to the output. All frames have the same columns.

    The file is written atomically, in the format that its suffix names. With no `path`, CSV goes to
    standard output.
    """
    if path is None:
        yield _csv(_to_stdout)
        sys.stdout.flush()
        return
    ending = path.suffix.lower()
    if ending in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"cannot write {ending}; end {path} in .csv, .xlsx or .parquet")
    with replacing(path) as temporary, ExitStack() as stack:
        if ending == ".xlsx":
            yield stack.enter_context(_workbook(temporary))
        elif ending == ".parquet":
            yield stack.enter_context(_parquet(temporary))
        else:
            yield _csv(stack.enter_context(temporary.open("w", encoding="utf-8", newline="")).write)


def write_rows(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a header and rows of Python values. An empty string gives an empty cell."""
    rows = list(rows)
    columns = [typed([row[at] for row in rows]).alias(name) for at, name in enumerate(header)]
    with writing(path) as write:
        write(side_by_side(columns))


def side_by_side(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Join columns into a frame. A repeated name gets a number, as in "id (2)"."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        name, count = column.name, 1
        while name in named:
            name = f"{column.name} ({(count := count + 1)})"
        named[name] = column.alias(name)
    return pl.DataFrame(list(named.values()))


def _to_stdout(text: str) -> None:
    sys.stdout.write(visible(text) if sys.stdout.isatty() else text)


def _csv(emit: Callable[[str], object]) -> Write:
    started = False

    def write(frame: pl.DataFrame) -> None:
        nonlocal started
        if not started:
            started = True
            write(pl.DataFrame({str(at): [name] for at, name in enumerate(frame.columns)}))
        columns = [column if column.dtype.is_numeric() else as_text(column) for column in frame]
        plain = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
        emit(guarded(plain).write_csv(include_header=False))

    return write


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    """Write each frame to a temporary file and join them at the end: polars cannot append."""
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            parts.append(Path(folder, str(len(parts))))
            columns = [as_text(one) if one.dtype == pl.Object else one for one in frame]
            pl.DataFrame(columns).write_parquet(parts[-1])

        yield write
        scans = [pl.scan_parquet(part, glob=False) for part in parts]
        pl.concat(scans, how="vertical_relaxed").sink_parquet(path)


@contextmanager
def _workbook(path: Path) -> Iterator[Write]:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet, count = book.create_sheet(), 0
    sheet.freeze_panes = "A2"

    def write(frame: pl.DataFrame) -> None:
        nonlocal count
        header = [frame.columns] if count == 0 else []
        count += len(header) + len(frame)
        if count > _MAX_SHEET_ROWS or frame.width > _MAX_SHEET_COLUMNS:
            raise InputError(
                f"a sheet holds {_MAX_SHEET_ROWS:,} rows of {_MAX_SHEET_COLUMNS:,} columns, and"
                " this has more; write .csv or .parquet"
            )
        for row in (*header, *zip(*(column.to_list() for column in frame), strict=True)):
            sheet.append([_sheet_cell(sheet, value) for value in row])

    try:
        yield write
    finally:
        sheet.close()
    book.save(path)


def _sheet_cell(sheet: "WriteOnlyWorksheet", value: object) -> object:
    """The value as openpyxl should write it. What a sheet cannot hold exactly becomes text."""
    from openpyxl.cell import WriteOnlyCell

    rounded = isinstance(value, int) and abs(value) >= 10**15  # a spreadsheet keeps 15 digits
    zoned = isinstance(value, datetime) and value.tzinfo is not None
    early = isinstance(value, date) and value.year < _FIRST_SHEET_YEAR
    infinite = isinstance(value, float) and math.isinf(value)
    if not (rounded or zoned or early or infinite or isinstance(value, str | bytes | list | dict)):
        return None if value != value else value
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", shown(value))
    if len(text) > _MAX_CELL_CHARACTERS:
        raise InputError(
            f"a sheet's cell holds {_MAX_CELL_CHARACTERS:,} characters, and {text[:30]!r}... has"
            " more; write .csv or .parquet"
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type, cell.number_format = "s", "@"  # never a formula, even once it is edited
    return cell
