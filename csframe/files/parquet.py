"""A Parquet file, or a folder of them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from csframe.checks.errors import InputError
from csframe.files.cells import as_text, tidied
from csframe.files.source import Part, Source

_PART_CELLS = 1_000_000

Restore = Callable[[pl.Series], pl.Series]


def files_in(path: Path) -> list[Path]:
    files = sorted(filter(Path.is_file, path.rglob("*.parquet"))) if path.is_dir() else [path]
    if not files:
        raise InputError("it is a folder with no .parquet file in it")
    return files


def read(path: Path) -> Source:
    files = files_in(path)
    scan = pl.scan_parquet(files, glob=False, low_memory=True, hive_partitioning=path.is_dir())
    header = scan.collect_schema().names()
    notes = json.loads(pl.read_parquet_metadata(files[0]).get("pandas", "{}"))
    restore = {
        column["field_name"]: how
        for column in notes.get("columns", ())
        if (how := _pandas_type(column, files[0]))
    }
    index = [name for name in notes.get("index_columns", ()) if isinstance(name, str)]
    return Source(header, _parts(scan, len(header), restore), stored=True, index=index)


def _parts(scan: pl.LazyFrame, width: int, restore: dict[str, Restore]) -> Iterator[Part]:
    size = max(1, _PART_CELLS // max(1, width))
    for start in range(0, scan.select(pl.len()).collect().item(), size):
        part = scan.slice(start, size).collect()
        columns = [restore[one.name](one) if one.name in restore else one for one in part]
        frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
        yield tidied(frame), pl.int_range(start + 1, start + 1 + len(frame), eager=True)


def _pandas_type(column: dict[str, Any], path: Path) -> Restore | None:
    """How to give a column back the type that pandas noted, where Parquet has none such."""
    name, kind = column["field_name"], column["numpy_type"]
    if kind.startswith("period["):
        periods = _pandas(name).PeriodIndex
        return (
            lambda cells: pl.Series(
                periods.from_ordinals(
                    cells.to_physical().fill_null(-(2**63)).to_numpy(),  # pandas' NaT
                    freq=kind.removeprefix("period[")[:-1],
                ).start_time.to_numpy()
            )
        )
    if column["pandas_type"] != "categorical":
        return None
    if not column["metadata"]["ordered"]:
        return lambda cells: as_text(cells).cast(pl.Categorical)
    stored = _pandas(name).read_parquet(path, columns=[name]).reset_index()[name]
    if stored.dtype != "category":  # numbers, which are their own order
        return None
    return lambda cells: cells.cast(pl.String).cast(pl.Enum(list(stored.cat.categories)))


def _pandas(column: str) -> Any:
    try:
        import pandas
        import pyarrow  # noqa: F401
    except ImportError:
        raise InputError(
            f"column {column!r} has a type that only pandas can read; pip install pandas pyarrow"
        ) from None
    return pandas
