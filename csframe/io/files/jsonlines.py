"""Read JSON Lines, which has one object for each row.

polars' own reader is not used, because one string in a column would turn its numbers into text.
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import polars as pl

from csframe.data.columns.spelling import EDGES
from csframe.io.files.cells import typed_frame
from csframe.io.files.source import Part, Source
from csframe.utils.errors import InputError

_PART_CELLS = 250_000


def read(text: TextIO) -> Source:
    """Read the file twice: first for its columns, which are all the keys of any line."""
    header = list(dict.fromkeys(key for _, record in _records(text) for key in record))
    text.seek(0)
    return Source(header, _parts(_records(text), header), stored=True)


def _records(text: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, with its line number."""
    for line, written in enumerate(text, start=1):
        if written := written.strip(EDGES):
            try:
                record = json.loads(written)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"line {line} is not JSON ({getattr(error, 'msg', error)})"
                ) from None
            if not isinstance(record, dict):
                raise InputError(f"line {line} is not a JSON object, as a row must be")
            yield line, record


def _parts(records: Iterator[tuple[int, dict[str, Any]]], header: list[str]) -> Iterator[Part]:
    while part := list(islice(records, max(1, _PART_CELLS // len(header)))):
        rows = [[record.get(key) for key in header] for _, record in part]
        yield typed_frame(rows, len(header)), pl.Series([line for line, _ in part])
