"""`DataFile`: one reader for table files of every supported format."""

import shutil
import sys
import tempfile
import warnings
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import polars as pl

from csframe.data.columns.spelling import clean, folded
from csframe.data.origin import Origin
from csframe.io.files import decoding, delimited, jsonlines, layout, parquet
from csframe.io.files.cells import typed
from csframe.io.files.rows import Rows
from csframe.io.files.source import Part, Source, format_of, stacked
from csframe.utils import limits
from csframe.utils.errors import InputError, unknown


class DataFile:
    """A CSV, JSON Lines, Parquet or xlsx file, to be read once. The path "-" is standard input.

    `encoding` overrides the detected encoding, whereas `legacy_encoding` applies only if the file
    is not in Unicode. `columns` lists all the columns, and `features` all but a pandas index.
    """

    def __init__(
        self,
        path: Path,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        legacy_encoding: str | None = None,
    ) -> None:
        self.path = Path("standard input") if str(path) == "-" else path
        if str(path) != "-" and not path.exists():
            raise InputError(f"{path} does not exist")
        self._open_files = ExitStack()
        weakref.finalize(self, self._open_files.close)
        with self._naming_errors():
            self._source = source = self._open(
                self._seekable(path), encoding, legacy_encoding, sheet
            )
            self._headings = _headings(source.header)
        self.columns = _distinct(self._headings)
        self._repeated = {
            own: one for own, one in zip(self.columns, self._headings, strict=True) if own != one
        }
        self.features = [name for name in self.columns if name not in source.index]
        self._origin = Origin(self.path, pl.Series(), source.delimiter, decimal, source.stored)

    def find(self, name: str, why: str) -> str:
        """Like `lookup`, but raise if there is no such column. `why` says what needs it."""
        if (found := self.lookup(name)) is None:
            problem = unknown("column", name, self.columns, "It has")
            raise InputError(f"{self.path}: {why}: {problem}")
        return found

    def lookup(self, name: str) -> str | None:
        """The one column called `name`, in any letter case if only one fits, or else None."""
        self.refuse_repeated(found := self.called(name))
        return found[0] if found else None

    def called(self, name: str) -> list[str]:
        """All the columns under the heading `name`."""
        if name not in self._headings:
            alike = {one for one in self._headings if folded(one) == folded(clean(name))}
            if len(alike) != 1:
                return []
            [name] = alike
        return [own for own, heading in self._repeated.items() if heading == name] or [name]

    def refuse_repeated(self, columns: Iterable[str]) -> None:
        """Raise if any of `columns` shares its heading with another column."""
        for own in columns:
            if (heading := self._repeated.get(own)) is not None:
                raise InputError(
                    f"{self.path}: {self._headings.count(heading)} columns are called {heading!r};"
                    " rename them, leave them out, or add the missing header"
                )

    def read(self, *, totals: bool = False) -> Rows:
        """Read all the rows. A last row of totals is refused, unless `totals` is true."""
        chunks = list(self.chunks(totals=totals))
        if len(chunks) == 1:
            return chunks[0]
        columns = zip(*(chunk.frame for chunk in chunks), strict=True)
        frame = pl.DataFrame([stacked(parts) for parts in columns])
        return Rows(frame, self._origin.at(pl.concat(chunk.lines for chunk in chunks)))

    def chunks(self, *, totals: bool = False) -> Iterator[Rows]:
        """Read the rows in chunks. One is held back, so that the last can be checked for notes."""
        last: Part | None = None
        with self._naming_errors(), self._open_files:
            for frame, lines in self._source.parts:
                if last is not None and len(frame) <= layout.FOOT_ROWS and self._source.delimiter:
                    frame, lines = pl.concat([last[0], frame]), pl.concat([last[1], lines])
                elif last is not None:
                    yield self._rows(*last)
                last = (frame, lines) if len(frame) else None
            if last is None:
                raise InputError("it has a header but no rows of data")
            frame, lines = last if self._source.stored else self._without_footnotes(*last)
            if not totals and layout.ends_in_totals(frame):
                raise InputError(f"line {lines[-1]} looks like a row of totals; remove it")
            yield self._rows(frame, lines)

    def _seekable(self, path: Path) -> Path:
        """The path itself, or a temporary copy if it is a pipe, which cannot be read twice."""
        if str(path) != "-" and (path.is_file() or path.is_dir()):
            return path
        folder = self._open_files.enter_context(tempfile.TemporaryDirectory())
        copy = Path(folder, "input")
        pipe = nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")
        with pipe as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        return copy

    def _open(
        self, path: Path, encoding: str | None, legacy: str | None, sheet: str | None
    ) -> Source:
        self.format = kind = format_of(path)
        if kind == "xlsx":
            from csframe.io.files import workbook

            return workbook.read(path, str(self.path), sheet)
        if sheet is not None:
            raise InputError("it is not a workbook, so it has no sheet for --sheet to pick")
        if kind == "parquet":
            return parquet.read(path)
        encoding = encoding or self._encoding(path, legacy)
        text = self._open_files.enter_context(decoding.decoded(path, encoding))
        source = jsonlines.read(text) if kind == "jsonl" else delimited.read(text, str(self.path))
        if any("\0" in heading for heading in source.header):
            raise InputError(decoding.UNREADABLE)
        return source

    def _encoding(self, path: Path, legacy: str | None) -> str:
        detected = decoding.encoding_of(path)
        if detected not in (None, decoding.LEGACY):
            return detected
        if legacy is not None:
            return legacy
        if detected is None:
            raise InputError(decoding.UNREADABLE)
        warnings.warn(
            f"{self.path} is not UTF-8, so it is read as Windows-1252. If its letters come out"
            " wrong, name its encoding with --encoding, such as cp1251",
            stacklevel=1,
        )
        return detected

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Put the file's name in front of any error from reading it."""
        try:
            try:
                yield
            except Exception:
                with self._open_files:  # its contexts reword decoding errors
                    raise
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{self.path}: it cannot be read as a table ({error})") from None

    def _without_footnotes(self, frame: pl.DataFrame, lines: pl.Series) -> Part:
        if not (count := layout.count_footnotes(frame, lines)):
            return frame, lines
        message = f"line {lines[-count]} is taken for a note under the table, and skipped"
        if count > 1:
            message += ", as is the rest"
        warnings.warn(f"{self.path}: {message}", stacklevel=1)
        columns = [
            typed(column.to_list()).alias(column.name) if column.dtype == pl.Object else column
            for column in frame[:-count]
        ]
        return pl.DataFrame(columns), lines[:-count]

    def _rows(self, frame: pl.DataFrame, lines: pl.Series) -> Rows:
        _refuse_long_cells(frame, lines, self.columns)
        frame.columns = self.columns
        return Rows(frame, self._origin.at(lines))


def _headings(header: list[str]) -> list[str]:
    if len(header) > limits.COLUMNS:
        raise InputError(f"it has {len(header):,} columns, and the limit is {limits.COLUMNS:,}")
    return [clean(name) or f"column {at + 1}" for at, name in enumerate(header)]


def _distinct(headings: list[str]) -> list[str]:
    """Make the headings unique, by adding the column's number to any that is repeated."""
    counts = Counter(headings)
    return [
        name if counts[name] == 1 else f"{name} (column {at + 1})"
        for at, name in enumerate(headings)
    ]


def _refuse_long_cells(frame: pl.DataFrame, lines: pl.Series, names: list[str]) -> None:
    sizes = frame.select(pl.col(pl.String).str.len_bytes().max())  # quicker than characters
    for size in (size for size in sizes if (size.item() or 0) > limits.CELL_LENGTH):
        long = frame.get_column(size.name).str.len_chars() > limits.CELL_LENGTH
        if long.any():
            raise InputError(
                f"line {lines[long.arg_true()[0]]}, column {names[int(size.name)]!r}: the cell is"
                f" longer than the limit of {limits.CELL_LENGTH:,} characters"
            )
