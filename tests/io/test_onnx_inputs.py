"""The ONNX file reads raw values as Python does, and runs on every runtime that is allowed."""

import json
import unicodedata
import warnings

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import quick

import csframe
from csframe import InputError
from csframe.data.columns.category import Category
from csframe.data.columns.cells import Cells
from csframe.data.columns.ordered import Ordered
from csframe.data.columns.released import ExactCategory
from csframe.data.columns.spelling import MISSING, clean
from csframe.data.table import Table
from csframe.io.onnx_graph import categories
from csframe.io.onnx_graph.graph import Graph

pytestmark = pytest.mark.filterwarnings("ignore:column .* values that the model never saw")

WORDS = ["car", "Car", "new  car", "é", "Straße", "東京", "a.b", "a|b", "(", "na", "None", "'x"]
WORDS += ["True", "False", "7", "-3", "2.5", "0", "2024-01-31", "ΟΔΟΣ", "\\", "x\ny", "İz"]
RESPELLINGS = [
    *(str, str.lower, str.upper, str.title, str.swapcase),
    lambda text: f"{text}      ",
    lambda text: f"\ufeff\t{text.upper()}\u00a0\r\n",
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace(" ", " \u2003"),
    *(form.format for form in ("'{}", "{}.0", "0{}", "{}0", "{}x", "{} 00:00:00", "{}.25")),
]


def assert_reads_alike(column, texts):
    graph = Graph()
    codes = categories.of_strings(graph.input("x", str).reshape(1), column)
    model = graph.model({"codes": (codes, float, (1,))}, {})
    onnx.checker.check_model(model)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    [found] = session.run(None, {"x": np.array(texts, object)})
    [wanted] = column.read(Cells(Table({"x": pl.Series(texts)}), "x"))
    assert [t for t, a, b in zip(texts, found[:, 0], wanted, strict=True) if str(a) != str(b)] == []


def raw(levels):
    return [*MISSING, " NA ", "true", "1", *(own(text) for text in levels for own in RESPELLINGS)]


@given(
    st.sampled_from([Category, Ordered, ExactCategory]),
    st.lists(st.sampled_from(WORDS) | st.text("aAb 12.-", max_size=3).map(clean), unique=True),
)
def test_a_category_reads_raw_strings_as_python_does(kind, levels):
    assert_reads_alike(kind([level for level in levels if level]), raw(levels))


@pytest.mark.parametrize(
    "column",
    [
        Category(["1.1", "1.10", "2.1", "007", "7", "0800", "3.500"]),
        Ordered(["1", "2", "4.5", "10", "many"]),
        Ordered([" low", "low", "high "]),
        ExactCategory(["", "car", "car "]),
        Category([f"Shop no. {n}" for n in range(600)]),
    ],
    ids=["zeros", "numbers", "padded", "exact", "many"],
)
def test_special_levels_are_read_alike(column):
    numbers = ["800", "08", "2.10", "3.5", "3.50", "3", "-1e3", "99", ".5", "inf", " 3"]
    assert_reads_alike(column, [*numbers, *raw(column.levels[-20:])])


def exported(model, tmp_path):
    csframe.export(model, tmp_path / "model.onnx")
    return onnxruntime.InferenceSession(tmp_path / "model.onnx")


def stated_inputs(session):
    return json.loads(session.get_modelmeta().custom_metadata_map["inputs"])


@pytest.mark.parametrize(
    ("trained", "sent", "values"),
    [
        (["car ", "  van"], ["car ", "  van"], ["car", "van"]),
        ([False, True], ["false", "true"], ["False", "True"]),
        ([7.0, 8.5], ["7.0", "8.50"], ["7", "8.5"]),
    ],
)
def test_the_file_decides_raw_values_and_states_their_spellings(trained, sent, values, tmp_path):
    model = quick("csovo", "logistic", columns={"x": "category"})
    session = exported(model.fit({"x": trained * 20}, ["a", "b"] * 20), tmp_path)
    assert session.run(None, {"x": np.array(sent, object)})[0].tolist() == ["a", "b"]
    assert session.run(None, {"x": np.array([], object)})[0].tolist() == []
    assert stated_inputs(session) == {
        "x": {"kind": "category", "values": values, "matching": "loose"}
    }


def test_a_new_number_in_an_ordered_column_of_an_array_lies_between_its_neighbours(tmp_path):
    X = np.tile([1.0, 2, 6, 9], 10)[:, None]
    model = quick("bayes", "logistic", columns={0: "ordered"}).fit(X, X[:, 0] > 4)
    new = np.array([[0], [2.5], [5.5], [50], [np.nan]])
    decisions, probabilities, _ = exported(model, tmp_path).run(None, {"X": new})
    assert_array_equal(decisions[:4], [False, False, True, True])
    assert probabilities == pytest.approx(model.predict_proba(new))


def test_the_check_feeds_raw_values(tmp_path, monkeypatch):
    model = quick("csovo", "logistic").fit({"x": ["car ", "van "] * 20}, [0, 1] * 20)
    monkeypatch.setattr(categories.Spellings, "of", lambda _: categories.Spellings({}, {}, []))
    with pytest.raises(InputError, match="gave another prediction"):
        exported(model, tmp_path)


def test_a_column_too_large_to_match_loosely_gets_a_warning(tmp_path, monkeypatch):
    model = quick("csovo", "logistic").fit({"x": ["car ", "van "] * 20}, [0, 1] * 20)
    with warnings.catch_warnings(action="error"):
        exported(model, tmp_path)
    monkeypatch.setattr(categories, "MAX_LEVEL_CHARACTERS", 5)
    with pytest.warns(UserWarning, match="column 'x' .* only exactly"):
        assert stated_inputs(exported(model, tmp_path))["x"]["matching"] == "exact"


def test_no_root_has_a_node_and_a_leaf_of_one_id(tmp_path):
    """onnxruntime 1.22 and 1.23 take such a root for a leaf."""
    rng = np.random.default_rng(0)
    model = quick("csovo", "extra-trees").fit(rng.lognormal(0, 2, (40, 3)), np.arange(40) % 3)
    exported(model, tmp_path)
    lopsided = 0
    for node in onnx.load(tmp_path / "model.onnx").graph.node:
        lists = {own.name.removeprefix("nodes_"): own.ints for own in node.attribute}
        for root in lists.get("tree_roots", ()):
            assert lists["truenodeids"][root] != lists["falsenodeids"][root]
            lopsided += lists["trueleafs"][root] != lists["falseleafs"][root]
    assert lopsided > 0
