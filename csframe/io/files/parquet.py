"""Read a Parquet file, or a folder of them.

Each file is read by itself, because a polars scan of several requires the first file's dtypes.
"""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from csframe.io.files import folders
from csframe.io.files.cells import as_text, tidied
from csframe.io.files.source import Part, Source, stacked
from csframe.utils.errors import InputError

_PART_CELLS = 1_000_000

Conversion = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Fragment:
    """The rows of one file, from `start` up to `stop`.

    `name` is its path within the folder, and empty for a file that was given alone. `keys` holds
    its value of each column that comes from the names of folders.
    """

    path: Path
    name: str
    schema: Mapping[str, pl.DataType]
    keys: Mapping[str, pl.Series]
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def read(self, names: Sequence[str]) -> list[pl.Series]:
        """Columns as they are stored. One that the file lacks is all null."""
        places = {name: at for at, name in enumerate(self.schema)}
        with _naming(self.name):  # by place, since polars takes a name such as ^a.*$ for a pattern
            scan = _scan(self.path).slice(self.start, len(self))
            frame = scan.select(pl.nth([places[name] for name in names if name in places]))
            stored = frame.collect().to_dict()
        return [
            stored[name].alias("")
            if name in stored
            else self.keys.get(name, pl.Series([None])).new_from_index(0, len(self))
            for name in names
        ]


@dataclass(frozen=True)
class Dataset:
    """The files of one table, and for each column the conversion that gives it one dtype.

    `index` names the columns that only identify a row.
    """

    fragments: list[Fragment]
    conversions: dict[str, Conversion]
    index: list[str]

    @classmethod
    def of(cls, path: Path) -> "Dataset":
        """Read the schemas and the pandas metadata of the files at `path`."""
        files, file_metadata = folders.files_in(path), []
        fragments = []
        for file in files:
            name = str(file.relative_to(path)) if path.is_dir() else ""
            with _naming(name), file.open("rb") as opened:
                file_metadata.append(
                    json.loads(pl.read_parquet_metadata(opened).get("pandas", "{}"))
                )
                scan = _scan(file)
                schema, n_rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
            fragments.append(Fragment(file.absolute(), name, dict(schema), {}, 0, n_rows))
        column_metadata = {
            column.get("field_name"): column
            for metadata in reversed(file_metadata)
            for column in metadata.get("columns", ())
            if column.get("pandas_type") != "empty"  # a file in which the column is all null
        }
        index = [
            name
            for metadata in file_metadata
            for name in metadata.get("index_columns", ())
            if type(name) is str
        ]
        if path.is_dir():
            own = folders.keys_of(path)
            index += own.keys() - {name for one in fragments for name in one.schema}
            keys = [own | folders.keys_below(path, file) for file in files]
            fragments = _with_keys(fragments, keys, column_metadata)
        fragments = [one for one in fragments if len(one)] or fragments
        header = dict.fromkeys(name for one in fragments for name in (*one.schema, *one.keys))
        conversions = {
            name: _conversion(name, fragments, column_metadata.get(name)) for name in header
        }
        return cls(fragments, conversions, index)

    def batches(self, cells: int) -> Iterator["Dataset"]:
        """Split the rows, in order, into datasets of about `cells` cells each."""
        size = max(1, cells // max(1, len(self.conversions)))
        batch: list[Fragment] = []
        count = 0
        for whole in self.fragments:
            for start in range(whole.start, whole.stop, size):
                fragment = replace(whole, start=start, stop=min(start + size, whole.stop))
                if count + len(fragment) > size:
                    yield replace(self, fragments=batch)
                    batch, count = [], 0
                batch.append(fragment)
                count += len(fragment)
        if batch:
            yield replace(self, fragments=batch)

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        """Those columns of all the rows, named "0", "1" and so on."""
        pieces = zip(*(fragment.read(names) for fragment in self.fragments), strict=True)
        columns = [
            stacked(list(map(self.conversions[name], own))).alias(str(at))
            for at, (name, own) in enumerate(zip(names, pieces, strict=True))
        ]
        return tidied(pl.DataFrame(columns))


def read(path: Path) -> Source:
    """Open the dataset, and warn of any column that some of its files lack."""
    dataset = Dataset.of(path)
    for name in (name for name in dataset.conversions if name not in dataset.index):
        lacking = [
            one.name for one in dataset.fragments if not (name in one.schema or name in one.keys)
        ]
        if lacking:
            others = f" and {len(lacking) - 1:,} more of its files" if len(lacking) > 1 else ""
            message = f"column {name!r} is not in {lacking[0]}{others}, so it is missing there"
            warnings.warn(f"{path}: {message}", stacklevel=1)
    return Source(list(dataset.conversions), _parts(dataset), stored=True, index=dataset.index)


def _parts(dataset: Dataset) -> Iterator[Part]:
    line = 1
    for batch in dataset.batches(_PART_CELLS):
        frame = batch.read(list(dataset.conversions))
        yield frame, pl.int_range(line, line + len(frame), eager=True)
        line += len(frame)


def _scan(file: Path) -> pl.LazyFrame:
    """Scan one file. The path is made absolute, or polars would expand a leading "~"."""
    return pl.scan_parquet(file.absolute(), glob=False, low_memory=True, hive_partitioning=False)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Turn polars' errors into an InputError that names the file."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{name or 'it'} cannot be read as Parquet ({error})") from None


def _with_keys(
    fragments: list[Fragment], keys: list[dict[str, str | None]], column_metadata: dict[str, Any]
) -> list[Fragment]:
    """Add the Hive partition keys to the fragments, with one dtype for each key."""
    columns = {
        name: folders.key_column([own.get(name) for own in keys], column_metadata.get(name))
        for name in dict.fromkeys(name for own in keys for name in own)
    }
    return [
        replace(fragment, keys={name: columns[name].slice(at, 1) for name in own})
        for at, (fragment, own) in enumerate(zip(fragments, keys, strict=True))
    ]


def _conversion(
    name: str, fragments: list[Fragment], metadata: dict[str, Any] | None
) -> Conversion:
    """The function that gives a column one dtype, restoring pandas' periods and categories."""
    if metadata and metadata["numpy_type"].startswith("period["):
        _require_pandas(name)
        return partial(_period_starts, metadata["numpy_type"].removeprefix("period[")[:-1])
    if metadata and metadata["pandas_type"] == "categorical":
        if not metadata["metadata"]["ordered"]:
            return partial(_categories, None)
        if _common_type(name, fragments) in (pl.String, pl.Categorical, pl.Enum):
            return partial(_categories, _levels(name, fragments))
    return partial(_cast, _common_type(name, fragments))  # ordered numbers are their own order


def _common_type(name: str, fragments: list[Fragment]) -> pl.DataType | None:
    """The type that holds every file's values, or None if each cell is to keep its own."""
    holding = [
        (one, one.schema[name] if name in one.schema else one.keys[name].dtype)
        for one in fragments
        if name in one.schema or name in one.keys
    ]
    types = list(dict.fromkeys(dtype for _, dtype in holding if dtype != pl.Null))
    if len({_family(dtype) for dtype in types}) > 1:  # a writer had to guess an empty column's type
        filled = (dtype for one, dtype in holding if _has_values(one.read([name])[0]))
        types = list(dict.fromkeys(filled))
    if len(types) < 2:
        return types[0] if types else pl.Null()
    if len({_family(dtype) for dtype in types}) > 1:
        return None
    if _family(types[0]) == "text":
        return pl.Categorical() if pl.String not in types else pl.String()
    if _family(types[0]) == "zoned date":
        return pl.Datetime("us", "UTC")
    with suppress(pl.exceptions.PolarsError):
        empty = [pl.DataFrame(schema={"": dtype}) for dtype in types]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return None


def _family(dtype: pl.DataType) -> str:
    """The dtype's family. Within one, a cast does not change the meaning of a value."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "zoned date" if getattr(dtype, "time_zone", None) else "date"
    return "list" if dtype in (pl.List, pl.Array) else str(dtype.base_type())


def _has_values(cells: pl.Series) -> bool:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).count() > 0


def _cast(dtype: pl.DataType | None, cells: pl.Series) -> pl.Series:
    if dtype is None or cells.dtype == dtype:
        return cells
    if not _has_values(cells):
        return pl.Series(dtype=dtype).clear(len(cells))
    return (as_text(cells) if dtype == pl.Categorical else cells).cast(dtype)


def _categories(order: list[str] | None, cells: pl.Series) -> pl.Series:
    return as_text(cells).cast(pl.Categorical if order is None else pl.Enum(order))


def _period_starts(frequency: str, cells: pl.Series) -> pl.Series:
    """Convert pandas periods, which are stored as ordinals, to the times at which they start."""
    import pandas as pd

    ordinals = cells.to_physical().cast(pl.Int64).fill_null(-(2**63)).to_numpy()  # pandas' NaT
    return pl.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time.to_numpy())


def _levels(name: str, fragments: list[Fragment]) -> list[str] | None:
    """The levels of an ordered category, in an order that fits every file's; or else None.

    The order is kept in a file's dictionary, so that of a partition key is lost.
    """
    if any(name in one.keys and name not in one.schema for one in fragments):
        return None
    _require_pandas(name)
    import pyarrow.parquet as pq

    order: TopologicalSorter[str] = TopologicalSorter()
    for fragment in (one for one in fragments if name in one.schema):
        with fragment.path.open("rb") as file:
            chunks = pq.ParquetFile(file).read([name])[name].chunks
        for chunk in (chunk for chunk in chunks if chunk.null_count < len(chunk)):
            if not hasattr(chunk, "dictionary"):
                return None
            levels = chunk.dictionary.to_pylist()
            order.add(levels[0])
            for lower, higher in pairwise(levels):
                order.add(higher, lower)
    with suppress(CycleError):
        return list(order.static_order())
    return None


def _require_pandas(column: str) -> None:
    try:
        import pandas  # noqa: F401
        import pyarrow  # noqa: F401
    except ImportError:
        raise InputError(
            f"column {column!r} has a type that only pandas can read; pip install pandas pyarrow"
        ) from None
