import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import METHODS, M, blobs, loans, quick

from csframe import CostMatrix, InputError
from csframe.costs.expressions import parse, spell
from csframe.costs.matrix import written_order

NAMES = ["low", "mid", "high"]
SORTED_M = [[0, 20, 2], [4, 0, 1], [1, 1, 0]]  # high, low, mid


@pytest.mark.parametrize(
    "matrix",
    [
        CostMatrix(M, labels=NAMES),
        CostMatrix(M.T, labels=NAMES, rows="predicted"),
        CostMatrix(
            {
                "low": {"mid": 1, "high": 4},
                "mid": {"low": 1, "high": 1},
                "high": {"low": 20, "mid": 2},
            }
        ),
        CostMatrix(pd.DataFrame(M, NAMES, NAMES)),
        CostMatrix(pd.DataFrame(M, NAMES, NAMES)[["mid", "high", "low"]]),
        CostMatrix(pd.DataFrame(M.T, pd.Index(NAMES, name="predicted"), NAMES)),
        CostMatrix(pl.DataFrame({"actual": NAMES} | dict(zip(NAMES, M.T, strict=True)))),
    ],
)
def test_every_form_aligns_by_name(matrix):
    assert matrix.labels == ("high", "low", "mid")
    assert np.asarray(matrix).tolist() == SORTED_M
    assert matrix["high", "low"] == 20
    assert eval(repr(matrix)) == matrix


def test_a_frame_read_from_csv_has_numbers_in_its_index_and_text_in_its_header():
    assert CostMatrix(pd.DataFrame([[0, 5], [1, 0]], [1, 0], ["1", "0"]))[1, 0] == 5


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"a": {"b": 1}, "b": {}}, "actual 'b', predicted 'a' is missing"),
        ({"a": {"b": np.nan}, "b": {"a": 1}}, "actual 'a', predicted 'b' is nan"),
        ([[np.nan, 1], [1, 0]], "actual 0, predicted 0 is nan"),
        ([[0, np.inf], [1, 0]], "actual 0, predicted 1 is inf"),
        ([[0, "inf"], [1, 0]], "finite"),
        ([1, 2, 3], r"K x K .* \(n, K\)"),
        ([[0, 1, 2], [1, 0, 2]], r"not shape \(2, 3\).*actions="),
        ([[0, 1], [1]], "K x K"),
        ({"a": 1, "b": 5}, "must be a dict"),
        ([[0, "a * b"], [1, 0]], "not linear"),
        ([[0, "__import__('os').getcwd()"], [1, 0]], "not understood"),
        ([[0, "1 / 0"], [1, 0]], "divides by zero"),
        ([[0, "(" * 200 + "1" + ")" * 200], [1, 0]], "too deeply"),
        (pd.DataFrame([[0, 1], [1, 0]], ["a", "b"], ["a", "c"]), "same classes"),
    ],
)
def test_a_bad_matrix_names_the_cause(costs, message):
    with pytest.raises(InputError, match=message):
        CostMatrix(costs)


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("0.75 * amount", {"amount": 0.75}),
        ("-(loan amount - 2) / 4 + 1e1", {"loan amount": -0.25, None: 10.5}),
        ("`cost-fn` * 2 - x.1", {"cost-fn": 2, "x.1": -1}),
    ],
)
def test_expressions(text, linear):
    assert parse(text) == linear
    assert parse(spell(linear)) == linear


@given(st.text("0123456789.e+-*/()` aß", max_size=14))
def test_any_cell_is_read_or_refused(text):
    try:
        matrix = CostMatrix([[0, text], [1, 0]])
    except InputError:
        return
    assert CostMatrix(matrix) == matrix


def test_named_matrices_follow_the_order_given():
    assert CostMatrix.named("squared", NAMES)["low", "high"] == 4
    assert np.asarray(CostMatrix.named("absolute", 4))[1].tolist() == [1, 0, 1, 2]
    assert_array_equal(CostMatrix.named("zero-one", 3), 1 - np.eye(3))


def test_random_families():
    y = ["a"] * 90 + ["b"] * 10

    def draw(family, **bounds):
        return np.asarray(CostMatrix.random(family, y, random_state=0, **bounds))

    assert draw("proportional", low=9, high=9).tolist() == [[0, 1], [81, 0]]
    assert draw("inverse", low=2, high=2).tolist() == [[0, 2], [18, 0]]
    assert 1 <= draw("uniform")[0, 1] <= 10
    assert 0 < draw("diagonal").diagonal().min() <= draw("diagonal").diagonal().max() <= 1


@pytest.mark.parametrize("method", ["csovo", "regression", "csova"])
def test_all_forms_of_the_same_costs_give_one_model(method):
    X, y = loans()
    matrix = CostMatrix(
        {"bad": {"good": "0.5 * amount", "bad": 3}, "good": {"bad": 90}}, known=["amount"]
    )
    cubes = np.array([[[3, amount / 2], [90, 0]] for amount in X["amount"]])
    rows = cubes[np.arange(len(y)), (y == "good").astype(int)]
    expected = quick(method, cost_matrix=matrix).fit(X, y).decision_function(X)
    for costs in (cubes, rows, pd.DataFrame({"good": rows[:, 1], "bad": rows[:, 0]})):
        assert_array_equal(quick(method).fit(X, y, costs=costs).decision_function(X), expected)


@pytest.mark.parametrize("method", METHODS)
def test_an_outcome_column_is_never_read_at_predict(method):
    X, y = loans()
    X["gift"] = np.where(y == "bad", X["amount"], np.nan)
    model = quick(method, cost_matrix={"bad": {"good": "gift"}, "good": {"bad": 900}}).fit(X, y)
    expected = model.predict(X)
    assert_array_equal(model.predict(X.assign(gift=0)), expected)
    assert_array_equal(model.predict(X.drop(columns="gift")), expected)
    assert model.score(X, y) > -900 * np.mean(y == "good")


def test_bayes_reads_known_columns_and_refuses_outcomes_that_it_has_not_learned():
    X, y = loans()
    cells = {"bad": {"good": "amount"}, "good": {"bad": 100}}
    model = quick("bayes", cost_matrix=CostMatrix(cells, known=["amount"])).fit(X, y)
    assert set(model.predict(X.assign(amount=1e9))) == {"bad"}
    assert set(model.predict(X.assign(amount=0))) == {"good"}
    with pytest.raises(InputError, match="'amount' is an outcome"):
        model.predict(X, costs=cells)
    with pytest.raises(InputError, match=r"\(n, K\) costs"):
        quick("bayes").fit(X, y, costs=np.ones((len(y), 2)))


@pytest.mark.parametrize(
    ("matrix", "costs", "message"),
    [
        (np.ones((2, 2)), None, r"shape \(2, 2\), but there are 3 classes"),
        (M, np.ones((150, 3)), "not both"),
        (None, np.ones(150), r"\(150, 3\).*\(150, 3, 3\)"),
        (None, M, "goes in cost_matrix"),
        (None, np.where(np.eye(150, 3, -7), np.nan, 1), r"costs\[7, 0\] is nan"),
        ([[0, "x", 1], [1, 0, 1], [1, 1, 0]], None, "must be a data frame"),
    ],
)
def test_costs_that_do_not_fit_the_data(matrix, costs, message):
    with pytest.raises(InputError, match=message):
        quick("csovo", cost_matrix=matrix).fit(*blobs(), costs=costs)


def test_a_label_that_the_matrix_lacks_is_named_with_the_closest():
    X, y = blobs()
    with pytest.raises(InputError, match="unknown label 'hihg'; did you mean 'high'"):
        quick("csovo", cost_matrix=CostMatrix(M, NAMES)).fit(X, np.array(["low", "mid", "hihg"])[y])


def test_a_misspelt_known_column_is_refused():
    with pytest.raises(InputError, match="did you mean 'amount'"):
        CostMatrix([[0, "amount"], [1, 0]], known=["amout"])


def test_the_written_order_survives_sorting_and_copying():
    costs = {"low": {"wait": 0, "act": 2}, "high": {"wait": 9, "act": 1}}
    assert written_order(CostMatrix(CostMatrix(costs))) == ["low", "high", "wait", "act"]
    assert written_order(CostMatrix.named("absolute", ["s", "m", "l"])) == ["s", "m", "l"]
    assert written_order(CostMatrix([[0, 1], [2, 0]])) == []
