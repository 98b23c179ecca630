"""The rows of a text file or a workbook, each with its line number."""

import codecs
import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from csframe.checks import limits
from csframe.checks.errors import InputError

Row = tuple[int, list[str]]

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it begins with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_DELIMITERS = "\t;,|"  # on a tie the earlier wins: a comma may only be a decimal mark
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def kind_of(path: Path) -> str:
    """By the content, since a name can be wrong: "parquet", "xlsx" or "text"."""
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError("it is an old .xls workbook or a locked one; save it as .xlsx or CSV")
    return {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(start, "text")


def text_rows(path: Path) -> tuple[str, Iterator[Row]]:
    """The delimiter and the rows."""
    lines = _lines(path)
    head = list(islice(lines, 200))
    if head and (hint := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0])):  # a line for Excel
        delimiter, head[0] = hint[1], "\n"
    else:
        delimiter = max(_DELIMITERS, key=lambda one: _evenness(head, one))
    return delimiter, _parsed(chain(head, lines), delimiter)


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    opened: Any = gzip.open(path) if packed else path.open("rb")  # noqa: SIM115
    return opened  # type: ignore[no-any-return]


def _encoding(path: Path) -> str:
    with _open(path) as file:
        block = file.read(2**20)
        for mark, encoding in _MARKS.items():
            if block.startswith(mark):
                return encoding
        for offset, encoding in enumerate(("utf-16-be", "utf-16-le")):
            if block[offset:400:2].count(0) > len(block[:400]) / 4:
                return encoding
        decoder, has_utf8 = codecs.getincrementaldecoder("utf-8")(), False
        try:
            while block:
                decoder.decode(block)
                has_utf8 = has_utf8 or not block.isascii()
                block = file.read(2**20)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            if has_utf8 or len(_UTF8_LETTER.findall(block[: error.start])) > 1:
                raise InputError("it mixes UTF-8 with another encoding; save it as UTF-8") from None
            warnings.warn(f"{path} is not UTF-8, so it is read as Windows-1252", stacklevel=1)
            return "cp1252"
    return "utf-8"


def _lines(path: Path) -> Iterator[str]:
    try:
        with io.TextIOWrapper(_open(path), _encoding(path), newline="") as text:
            for line in text:
                yield "\n" if line.startswith("```") else line  # a fence, pasted from a chat
    except UnicodeError:
        raise InputError("it is not a text file in a known encoding; save it as UTF-8") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"its gzip compression is damaged or cut short ({error})") from None


def _evenness(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """How many lines a delimiter cuts into the same number of cells, if that is several."""
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
    except csv.Error:
        widths = Counter()
    count = max((count for width, count in widths.items() if width > 1), default=0)
    even = count if count > widths[1] / 4 else 0
    return even, not even and delimiter == ","


def _parsed(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field larger" in str(error):
            raise InputError(
                f"line {line} has a cell longer than the limit of {limits.CELL_LENGTH:,}"
                " characters, or a quotation mark that is never closed"
            ) from None
        raise InputError(f"line {line} has a quotation mark out of place or never closed") from None


def workbook_rows(path: Path) -> Iterator[Row]:
    """The rows of the first sheet that has any."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
                raise InputError(f"it unpacks to over the limit of {limits.UNPACKED_BYTES:,} bytes")
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers record them wrongly
            used = [sheet for sheet in book.worksheets if any(map(_filled, sheet.values))]
            if len(used) > 1:
                warnings.warn(f"{path} has several sheets; reading {used[0].title!r}", stacklevel=1)
            for line, values in enumerate(used[0].values if used else (), start=1):
                yield line, list(map(_spelt, values))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets its zip and XML libraries' errors through
        raise InputError(f"it is damaged, or not an .xlsx workbook ({error})") from None


def _filled(values: tuple[Any, ...]) -> bool:
    return any(value is not None for value in values)


def _spelt(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    elif isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return "" if value is None else str(value)
