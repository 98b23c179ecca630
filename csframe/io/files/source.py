"""Detect a file's format and compression, and define what each format's reader returns."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import polars as pl

from csframe.io.files.cells import typed
from csframe.utils.errors import InputError

Part = tuple[pl.DataFrame, pl.Series]
"""Some rows, whose columns are named "0", "1" and so on, and the line of each."""

_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_UNSUPPORTED_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook or a locked one",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf|Rar!\x1a": "an archive",
    rb"ARROW1|FEA1": "an Arrow (Feather) file",
    rb"SQLite format 3\0": "a SQLite database",
    rb"%PDF-": "a PDF file",
    rb'(\xef\xbb\xbf)?\s*(\[\s*\{|\{\s*\n\s*")': "one JSON document, not a JSON object a line",
}


@dataclass(frozen=True)
class Source:
    """What a format's reader returns: the header, and the rows in lazily read parts.

    `delimiter` is None for a format whose cells have types. `stored` is true for Parquet and JSON
    Lines, which have real nulls and no titles or footnotes. `index` names the columns that only
    identify a row, such as a pandas index.
    """

    header: list[str]
    parts: Iterator[Part]
    delimiter: str | None = None
    stored: bool = False
    index: Collection[str] = ()


def stacked(parts: Sequence[pl.Series]) -> pl.Series:
    """Concatenate the parts of a column. If their dtypes differ, each cell keeps its own type."""
    if parts[0].dtype != pl.Object and len({part.dtype for part in parts}) == 1:
        return pl.concat(parts, rechunk=True)
    return typed([cell for part in parts for cell in part.to_list()]).alias(parts[0].name)


def format_of(path: Path) -> str:
    """Detect "parquet", "xlsx", "jsonl" or "text" from the content, not from the file's name."""
    if path.is_dir():
        return "parquet"
    with unpacked(path) as file:
        start = file.read(200)
    for signature, what in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, start):
            raise InputError(f"it is {what}; save the table as CSV, JSON Lines, Parquet or .xlsx")
    if re.match(rb'\W*\{\s*"[^"]*"\s*:', start.replace(b"\0", b"")):
        return "jsonl"
    return {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(start[:4], "text")


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, through gzip, bzip2 or xz if it is compressed."""
    with path.open("rb") as file:
        start = file.peek(10)
        unpack = next((one for mark, one in _COMPRESSIONS.items() if re.match(mark, start)), None)
        if unpack is None:
            yield file
            return
        try:
            yield unpack(file)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"its compression is damaged or cut short ({error})") from None
