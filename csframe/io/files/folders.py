"""A folder of Parquet files: which files hold its rows, and the columns in its folders' names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from csframe.utils.errors import InputError

_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")
_NUMBER = r"(?i)^-?(inf|nan|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$"
_PADDED_CODE = r"^0\d{2,}$"  # such as a postcode; a month or an hour has only two digits
_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d(\.\d+)?)?"


def files_in(path: Path) -> list[Path]:
    """The Parquet files under a folder, whatever their names end in; or the one file."""
    files = sorted(data_files(path)) if path.is_dir() else [path]
    if not files:
        raise InputError("it is a folder with no .parquet file in it")
    return files


def data_files(folder: Path) -> Iterator[Path]:
    """Like pyarrow, skip names that start with "." or "_". Like Spark, keep `_key=value/`."""
    for entry in folder.iterdir():
        if entry.name.startswith(".") or (entry.name.startswith("_") and "=" not in entry.name):
            continue
        if entry.is_dir():
            yield from data_files(entry)
        elif entry.suffix == ".parquet" or (entry.is_file() and _starts_as_parquet(entry)):
            yield entry


def _starts_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def keys_below(folder: Path, file: Path) -> dict[str, str | None]:
    """The Hive partition of a file, from the `key=value` folders between `folder` and it."""
    return _keys(file.relative_to(folder).parts[:-1])


def keys_of(folder: Path) -> dict[str, str | None]:
    """The Hive partition that `folder` itself is, as `loans/year=2024/month=3` would be."""
    names = Path(os.path.normpath(folder)).parts
    return _keys(reversed(list(takewhile(lambda name: "=" in name, reversed(names)))))


def _keys(names: Iterable[str]) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in names if "=" in name[1:])
    return {unquote(key): None if value in _MISSING else unquote(value) for key, value in pairs}


def key_column(values: Sequence[str | None], metadata: dict[str, Any] | None) -> pl.Series:
    """Parse a partition key's values. `metadata` is what pandas recorded of the column."""
    texts = pl.Series(values, dtype=pl.String)
    kind, numpy_type = (metadata["pandas_type"], metadata["numpy_type"]) if metadata else (None, "")
    if kind == "unicode" or numpy_type.startswith("str"):
        return texts
    with suppress(pl.exceptions.PolarsError):  # such as a thirteenth month
        parsed = _parsed(texts)
        if numpy_type.startswith("timedelta64"):
            return pl.Series(parsed.cast(pl.Int64).fill_null(-(2**63)).to_numpy().view(numpy_type))
        if parsed.n_unique() == texts.n_unique():  # or else "7" and "07" would be one
            return parsed
    return texts


def _parsed(texts: pl.Series) -> pl.Series:
    """The strings as numbers, booleans, dates or times, if all are of one such type."""

    def all_match(pattern: str) -> bool:
        return texts.str.contains(pattern).all()

    if all_match(r"^-?\d+$"):
        return texts if texts.str.contains(_PADDED_CODE).any() else texts.cast(pl.Int64)
    if all_match(_NUMBER):
        return texts.cast(pl.Float64)
    if all_match("(?i)^(true|false)$"):
        return texts.str.to_lowercase() == "true"
    if all_match(f"^{_DAY}$"):
        return texts.str.to_date("%Y-%m-%d")
    if all_match(f"^{_CLOCK}$"):
        return texts.str.to_time()
    if all_match(f"^{_DAY}[T ]{_CLOCK}$"):
        return texts.str.to_datetime()
    if all_match(rf"^{_DAY}[T ]{_CLOCK}(Z|[-+]\d\d:?\d\d)$"):
        return texts.str.to_datetime("%+", time_zone="UTC")
    return texts
