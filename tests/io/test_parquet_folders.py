"""Folders of Parquet files, as pandas, polars and Spark leave them."""

from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from csframe import CostMatrix, InputError
from csframe.io.files import parquet, partitions
from csframe.io.files.reader import DataFile
from csframe.io.files.training import Roles


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("wb") as file:
        pl.DataFrame(columns).write_parquet(file)


def frame(folder="t"):
    return DataFile(Path(folder)).read().frame


def test_the_rows_are_those_that_pandas_reads():
    data = ["a.parquet", "b.parq", "deep/000000_0", "deep/c.snappy.parquet", "e.parquet/0.parquet"]
    other = ["_temporary/0/a.parquet", "deep/_old.parquet", "deep/.staging/a.parquet", "_metadata"]
    for n, name in enumerate([*data, *other]):
        part(f"_root/{name}", x=[n])
    for name in ("._a.parquet", "_SUCCESS", ".a.parquet.crc"):
        Path("_root", name).write_bytes(b"\0\5")
    assert frame("_root")["x"].to_list() == pd.read_parquet("_root")["x"].tolist() == [*range(5)]
    Path("_root/README.txt").write_text("about")
    assert len(frame("_root")) == 5


@pytest.mark.parametrize("content", [b"", b"PAR1cut short"])
def test_a_damaged_file_is_named(content):
    part("t/a.parquet", x=[1])
    Path("t/b.parquet").write_bytes(content)
    with pytest.raises(InputError, match=r"t: b\.parquet cannot be read"):
        frame()


DAY, NOON = date(2024, 1, 2), datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    ("first", "second", "cells", "dtype"),
    [
        ([None], ["a"], [None, "a"], pl.String),
        ([float("nan")], ["a"], [None, "a"], pl.String),
        (pl.Series([None], dtype=pl.String), [1.5], [None, 1.5], pl.Float64),
        (pl.Series([None], dtype=pl.Int32), [DAY], [None, DAY], pl.Date),
        (pl.Series([], dtype=pl.String), [3], [3], pl.Int64),
        ([None], [[1.0, 2.0]], [None, [1.0, 2.0]], pl.List),
        ([None], [None], [None, None], pl.Null),
        ([1], [2.5], [1, 2.5], pl.Float64),
        (pl.Series([1], dtype=pl.Int8), [1000], [1, 1000], pl.Int64),
        ([DAY], [NOON], [datetime(2024, 1, 2), NOON], pl.Datetime),
        (pl.Series([NOON], dtype=pl.Datetime("ns")), [NOON], [NOON, NOON], pl.Datetime),
        (pl.Series(["a"], dtype=pl.Categorical), ["b"], ["a", "b"], pl.String),
        ([1.125], ["2,5"], [1.125, "2,5"], pl.Object),
    ],
)
def test_the_files_may_differ_in_a_columns_type(first, second, cells, dtype):
    for names, expected in (("ab", cells), ("ba", cells[::-1])):
        for name, column in zip(names, (first, second), strict=True):
            part(f"t/{name}.parquet", x=column)
        found = frame()["x"]
        assert (found.to_list(), found.dtype) == (expected, dtype)


def test_columns_are_matched_by_name_and_one_that_a_file_lacks_is_told():
    part("t/a.parquet", x=[1], **{"^y.*$": ["p"]})
    part("t/b.parquet", **{"^y.*$": ["q"]}, z=[True], x=[2])
    with pytest.warns(UserWarning, match=r"column 'z' is not in a\.parquet"):
        assert frame().rows() == [(1, "p", None), (2, "q", True)]


def test_an_ordered_category_takes_its_levels_from_every_file():
    Path("t").mkdir()
    for n, (cell, levels) in enumerate([(None, "sm"), ("l", "ml"), ("s", "sm")]):
        size = pd.Categorical([cell], list(levels), ordered=True)
        pd.DataFrame({"size": size}).to_parquet(f"t/{n}.parquet")
    assert (frame()["size"].to_list(), frame().dtypes) == ([None, "l", "s"], [pl.Enum([*"sml"])])


@pytest.mark.parametrize(
    "keys",
    [
        pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
        pd.Categorical([2, 10], ordered=True),
        pd.Categorical(["007", "7"]),
        ["02139", "10115"],
        ["1.1", "1.10"],
        ["a/b c%=é[1]", None],
        [True, False],
        [-1.5, 2.0],
        [DAY, None],
        [NOON, datetime(2024, 1, 3)],
        [NOON.replace(tzinfo=UTC), None],
        [time(1), time(2, 3)],
        [timedelta(hours=1), None],
    ],
    ids=lambda keys: str(keys[0]),
)
def test_a_partition_key_of_any_type_comes_back(keys):
    pd.DataFrame({"x": [0, 1], "_key": keys}).to_parquet("t", partition_cols=["_key"])
    assert frame().sort("x")["_key"].to_list() == list(keys)


def test_a_partition_key_without_pandas_notes():
    part("t/month=01/zip=02139/v=1.1/0.parquet", x=[0])
    part("t/month=12/zip=10115/v=1.10/0.parquet", x=[1])
    assert frame().rows() == [(0, 1, "02139", "1.1"), (1, 12, "10115", "1.10")]


def test_only_the_tables_own_folders_are_partitions():
    part("x=9/t/year=2024/0.parquet", x=[1])
    assert frame("x=9/t").rows(named=True) == [{"x": 1, "year": 2024}]
    one_year = DataFile(Path("x=9/t/year=2024"))
    assert (one_year.features, one_year.read().frame.rows()) == (["x"], [(1, 2024)])


@pytest.mark.parametrize("name", ["loans [2024]", "~", "a{b,c}%20#"])
def test_a_path_is_no_pattern(name):
    part(f"{name}/{name}.parquet", x=[1])
    assert frame(name).item() == frame(f"{name}/{name}.parquet").item() == 1


def test_no_file_of_an_input_folder_is_written_over(cli):
    part("t/0.parquet", x=[1])
    assert "is an input" in cli("predict model t -o t/0.parquet", status=2).err


@pytest.mark.parametrize("seed", range(3))
def test_dask_and_the_reader_give_the_rows_that_were_written(seed, monkeypatch):
    pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(parquet, "_PART_CELLS", 40)
    monkeypatch.setattr(partitions, "_PARTITION_CELLS", 60)
    rng, root = np.random.default_rng(seed), Path("loans [2024]")
    whole = pd.DataFrame(
        {
            "n": range(30),
            " note": np.where(np.arange(30) < 12, None, rng.choice(["a", "b"], 30)),
            "code": pd.Categorical(rng.choice(["1", "2", "3", "4", "5"], 30)),
            "vector": list(rng.random((30, 2))),
            "label": rng.choice(["good", "bad"], 30),
        }
    )
    cuts = [0, *sorted(rng.choice(range(1, 12), 2, replace=False)), 30]
    for at in range(3):
        (root / f"zip=00{at}").mkdir(parents=True)
        whole[cuts[at] : cuts[at + 1]].to_parquet(root / f"zip=00{at}" / "[0].parquet")
    part(root / "_temporary/0.parquet", n=[99])
    expected = whole.rename(columns=str.strip).assign(
        zip=np.repeat(["000", "001", "002"], np.diff(cuts))
    )
    file, matrix = DataFile(root), CostMatrix({"good": {"bad": 1}, "bad": {"good": 5}})
    X, y, weights = partitions.read_partitions(
        file, Roles.of(file, "label", matrix, drop=["n"]), matrix, "n"
    )
    assert X.npartitions > 1
    assert X[["code"]].compute()["code"].tolist() == whole["code"].tolist()
    on_dask = pd.concat(one.compute() for one in X.to_delayed())
    on_dask = on_dask.assign(label=y.compute().array, n=weights.compute().array)
    for found in (on_dask, file.read().frame.to_pandas()):
        assert found["code"].dtype == "category"
        assert np.array_equal(np.stack(found["vector"]), np.stack(whole["vector"]))
        for name in ("n", "note", "code", "zip", "label"):
            assert [*found[name].astype(object).fillna("")] == [
                *expected[name].astype(object).fillna("")
            ]


def test_an_ordered_category_keeps_its_order_after_a_part_in_which_it_is_empty(tmp_path):
    sizes = pd.Categorical(["M", "S", "L"], ["S", "M", "L"], ordered=True)
    pd.DataFrame({"size": [None, None]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"size": sizes}).to_parquet(tmp_path / "1.parquet")
    assert DataFile(tmp_path).read().frame["size"].dtype == pl.Enum(["S", "M", "L"])
