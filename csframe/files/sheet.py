"""A table in a file: its header, and its cells as clean text, a chunk at a time."""

import re
import shutil
import tempfile
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from csframe.checks import limits
from csframe.checks.errors import InputError, unknown
from csframe.files import formats
from csframe.files.formats import Row

_CHUNK_CELLS = 250_000
_EDGES = " \t\r\n\x00\u00a0\u200b\u202f\u3000\ufeff"
_TOTAL = re.compile(r"(grand )?(total|totals|sum):?", re.IGNORECASE)


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(_EDGES)


def folded(text: str) -> str:
    """The spelling under which two names that a person would call the same are equal."""
    return unicodedata.normalize("NFKC", text).casefold()


@dataclass(frozen=True)
class Chunk:
    """Some rows. `cells` is all text, "" where empty, and `lines` says where each row was."""

    path: Path
    cells: pl.DataFrame
    lines: pl.Series

    def fault(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}, column {column!r}: {problem}")


class Sheet:
    """A CSV, TSV, gzip, Parquet or xlsx file, to be read once.

    `delimiter` is None for a file whose numbers were stored as numbers.
    """

    def __init__(self, path: Path) -> None:
        self.path = self._source = path
        self.delimiter: str | None = None
        self._rows: Iterator[Row] | None = None
        if path.is_dir() or not path.exists():
            raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}")
        if not path.is_file():  # a pipe, which could not be looked at twice
            self._spool = tempfile.NamedTemporaryFile()  # noqa: SIM115
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._spool)
            self._spool.flush()
            self._source = Path(self._spool.name)
        with self._named():
            kind = formats.kind_of(self._source)
            if kind == "parquet":
                names = self._parquet().collect_schema().names()
            else:
                if kind == "text":
                    self.delimiter, rows = formats.text_rows(self._source)
                else:
                    rows = formats.workbook_rows(self._source)
                names = self._take_header(row for row in rows if "".join(row[1]).strip(_EDGES))
            self.columns = _column_names(names)

    def find(self, name: str, why: str) -> str:
        """The column called `name`, in any letter case if only one fits."""
        if (found := self.lookup(name)) is None:
            raise InputError(
                f"{self.path}: {why}: {unknown('column', name, self.columns, 'It has')}"
            )
        return found

    def lookup(self, name: str) -> str | None:
        if name in self.columns:
            return name
        alike = [column for column in self.columns if folded(column) == folded(clean(name))]
        return alike[0] if len(alike) == 1 else None

    def read(self) -> Chunk:
        """All the rows."""
        chunks = list(self.chunks())
        cells, lines = pl.concat(c.cells for c in chunks), pl.concat(c.lines for c in chunks)
        return Chunk(self.path, cells.rechunk(), lines)

    def chunks(self) -> Iterator[Chunk]:
        size = max(1, _CHUNK_CELLS // len(self.columns))
        last = None
        with self._named():
            for cells, lines in (
                self._parquet_parts(4 * size) if self._rows is None else self._parts(size)
            ):
                text = pl.all().fill_null("").str.strip_chars(_EDGES).str.normalize("NFC")
                if last is not None:
                    yield last
                last = Chunk(self.path, cells.select(text), lines)
                _refuse_long_cells(last)
            if last is None:
                raise InputError("it has a header but no rows of data")
            _refuse_totals(last)
            yield last

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{self.path}: it cannot be read as a table ({error})") from None

    def _take_header(self, rows: Iterator[Row]) -> list[str]:
        head = [(line, list(map(clean, cells))) for line, cells in islice(rows, 100)]
        if not head:
            raise InputError("it is empty")
        at = _header_position([cells for _, cells in head])
        if at:
            message = f"the header is taken to be line {head[at][0]}; what is above it is skipped"
            warnings.warn(f"{self.path}: {message}", stacklevel=1)
        names = head[at][1]
        if self.delimiter is None:  # a workbook's row ends at its last filled cell
            names += [""] * (max(len(cells) for _, cells in head[at:]) - len(names))
        while not names[-1] and not any(any(c[len(names) - 1 :]) for _, c in head[at + 1 :]):
            names.pop()
        self._rows = chain(head[at + 1 :], rows)
        return names

    def _parts(self, size: int) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        width = len(self.columns)
        while rows := list(islice(self._rows or (), size)):
            grid = [
                cells if len(cells) == width else self._fitted(line, cells) for line, cells in rows
            ]
            schema = dict.fromkeys(self.columns, pl.String)
            yield pl.DataFrame(grid, schema, orient="row"), pl.Series([line for line, _ in rows])

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.columns)
        if any(map(clean, cells[width:])) or (len(cells) < width and self.delimiter):
            raise InputError(
                f"line {line} has {len(cells)} cells, and the header has {width}. Look for a"
                f" missing or an extra {self.delimiter or 'heading'!r}, or text that needs quotes"
            )
        return cells[:width] + [""] * (width - len(cells))

    def _parquet(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._source, glob=False, low_memory=True)

    def _parquet_parts(self, size: int) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        for start in range(0, self._parquet().select(pl.len()).collect().item(), size):
            part = self._parquet().slice(start, size).collect()
            cells = pl.DataFrame(map(_as_text, part, self.columns))
            yield cells, pl.int_range(start + 1, start + 1 + len(part), eager=True)


def _as_text(column: pl.Series, name: str) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        column = pl.Series([None if cell is None else str(cell) for cell in column.to_list()])
    elif column.dtype.is_float():  # as a workbook would spell it
        column = column.cast(pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).alias(name)


def _header_position(rows: list[list[str]]) -> int:
    """Titles and notes fill few of the columns; a header fills all but perhaps the first."""
    used = {at for cells in rows for at, cell in enumerate(cells) if cell}
    filled = [{at for at, cell in enumerate(cells) if cell} for cells in rows]
    complete = [own >= used - {min(used)} for own in filled]
    first = next(
        (at for at, own in enumerate(filled) if complete[at] or 2 * len(own) > len(used)), 0
    )
    if not complete[first] and True in complete:
        later = complete.index(True)
        if not any(re.fullmatch(r"[-+\d.,]+", cell) for cell in rows[later]):
            return later
    return first


def _column_names(names: list[str]) -> list[str]:
    if len(names) > limits.COLUMNS:
        raise InputError(f"it has {len(names):,} columns, and the limit is {limits.COLUMNS:,}")
    columns = [clean(name) or f"column {at + 1}" for at, name in enumerate(names)]
    for name, count in Counter(columns).items():
        if count > 1:
            raise InputError(
                f"{count} columns are called {name!r}; rename them, or add the missing header"
            )
    return columns


def _refuse_long_cells(chunk: Chunk) -> None:
    for column in chunk.cells.select(pl.all().str.len_chars() > limits.CELL_LENGTH):
        if column.any():
            raise InputError(
                f"line {chunk.lines[column.arg_true()[0]]}, column {column.name!r}: the cell is"
                f" longer than the limit of {limits.CELL_LENGTH:,} characters"
            )


def _refuse_totals(last: Chunk) -> None:
    for column in last.cells:
        if column[-1]:
            if _TOTAL.fullmatch(column[-1]) and (column == column[-1]).sum() == 1:
                raise InputError(f"line {last.lines[-1]} looks like a row of totals; remove it")
            return
