import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from support import BACKENDS, M, blobs, loans, quick
from tables import everything

import csframe
from csframe import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("backend", [*BACKENDS, KNeighborsClassifier()])
def test_frames_with_categories_text_and_gaps(backend):
    (X, y), (new, truth) = loans(300), loans(seed=1)
    model = quick("csovo", backend).fit(X.drop(columns="amount"), y)
    assert np.mean(model.predict(new) == truth) > 0.8
    expected = model.decision_function(new)
    for same in (pl.from_pandas(new), new[new.columns[::-1]], new.astype({"city": object})):
        assert_array_equal(model.decision_function(same), expected)
    with pytest.warns(UserWarning, match="'city' mostly has values that the model never saw"):
        unseen = model.decision_function(new.assign(city="Atlantis"))
    with pytest.warns(UserWarning, match="'city' has no value"):
        assert_array_equal(unseen, model.decision_function(new.assign(city=None)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_matrices(backend, form):
    X, y = blobs(spread=0.4)
    X[np.abs(X) < 0.5] = 0
    model = quick("csovo", backend).fit(form(X), y)
    assert np.mean(model.predict(form(X)) == y) > 0.9
    assert_allclose(model.decision_function(X), model.decision_function(form(X)), atol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
def test_empty_constant_and_huge_columns(backend):
    X, y = blobs(spread=0.3)
    X = np.column_stack(
        [X, np.full(150, np.nan), np.ones(150), np.where(np.arange(150) == 3, 1e60, 0)]
    )
    assert np.mean(quick("csovo", backend).fit(X, y).predict(X) == y) > 0.9


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_column_of_many_values_that_say_nothing(backend):
    X, y = loans(600)
    X["note"] = [f"note {n % 280}" for n in range(600)]
    assert np.mean(quick("csovo", backend).fit(X, y).predict(X) == y) > 0.8


def test_nullable_columns_dates_and_lists():
    y = np.arange(60) % 2
    frame = pd.DataFrame(
        {
            "count": pd.array([None, *(n // 2 for n in range(59))], "Int64"),
            "flag": pd.array([None, True, False] * 20, "boolean"),
            "day": pd.to_datetime([date(2020 + label, 1, 1) for label in y]),
        }
    )
    assert_array_equal(quick("csovo").fit(frame, y).predict(pl.from_pandas(frame)), y)
    rows = [[0.5, "ab"[label]] for label in y]
    assert_array_equal(quick("csovo").fit(rows, y).predict(rows), y)


def test_one_dict_or_a_list_of_them():
    X, y = loans()
    records = X.to_dict("records")
    model = quick("csovo", "logistic").fit(records, y)
    assert_array_equal(model.predict(records), model.predict(X))
    assert_array_equal(model.predict(records[7]), model.predict(X)[7:8])
    with pytest.raises(InputError, match="X lacks: unknown column 'city'"):
        model.predict({"amount": 12.5})


def test_columns_override_the_inference():
    X, y = everything()
    declared = {"amount": "category", "body": "category", "opened": "ignore"}
    assert quick("csovo", "logistic", columns=declared).fit(X, y).columns_ == {
        **dict.fromkeys(("written", "member"), "number"),
        "plan": "category",
        "size": "ordered",
        "due": "date",
        "waited": "duration",
        "place": "vector",
        **declared,
    }


@pytest.mark.parametrize("backend", ["lightgbm", "logistic", "extra-trees"])
def test_a_level_that_training_lacked_is_decided_like_its_neighbour(backend):
    def sizes(codes):
        return pd.DataFrame({"size": pd.Categorical.from_codes(codes, [*"SMLX"], ordered=True)})

    codes = np.arange(90) % 3
    assert quick("csovo", backend).fit(sizes(codes), codes == 2).predict(sizes([3])).all()


@pytest.mark.parametrize("backend", ["lightgbm", "logistic"])
def test_weekends_are_learned_from_dates_written_as_text(backend):
    days = pd.date_range("2023-01-01", periods=700)
    X, y = pd.DataFrame({"day": days.strftime("%m/%d/%y")}), days.day_of_week >= 5
    assert_array_equal(quick("csovo", backend).fit(X[:400], y[:400]).predict(X[400:]), y[400:])


def test_a_released_model_reads_its_columns_as_it_did(cli):
    folder = FIXTURES / "v1-columns"
    expected = json.loads((folder / "expected.json").read_text())
    model, X = csframe.load(folder / "python.model"), everything(20)[0]
    assert_allclose(model.predict_proba(X), expected["python"], atol=1e-9)
    written = X.astype({"opened": str, "waited": str})
    assert_allclose(model.predict_proba(written), expected["python"], atol=1e-9)

    cli(f"predict {folder / 'command.model'} {folder / 'rows.csv'} -o out.csv")
    decided = pd.read_csv("out.csv")
    assert decided["prediction"].tolist() == expected["command"]["prediction"]
    assert_allclose(decided["expected_cost"], expected["command"]["expected_cost"], rtol=1e-5)


def test_format_2_holds_every_kind_of_column():
    expected = json.loads((FIXTURES / "v2-columns" / "expected.json").read_text())
    X = everything(20)[0].assign(zip=[f"Z{n:03}" for n in range(20)])
    for name, scores in expected.items():
        model = csframe.load(FIXTURES / "v2-columns" / name)
        assert_allclose(model.decision_function(X), scores, atol=1e-4)


def test_the_users_data_is_left_as_it_was():
    X, y = blobs()
    X[:, 0] = np.nan
    X.flags.writeable = False
    for backend in BACKENDS:
        assert len(quick("csovo", backend, cost_matrix=M).fit(X, y).predict(X)) == 150


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.rename(columns={"amount": "amuont"}), "'amount'; did you mean 'amuont'"),
        (lambda X: X.assign(amount="lots"), "'amount' must hold numbers, but row 0 has 'lots'"),
        (lambda X: X.assign(amount=np.inf), "'amount' is infinite in row 0"),
        (lambda X: X.assign(city=3), "'city' held text"),
        (lambda X: np.ones((2, 9)), "X has 9 features"),
        (lambda X: pl.from_pandas(X).lazy(), "collect it first"),
        (lambda X: X.rename(columns={"amount": "city"}), "two columns of one name"),
    ],
)
def test_rows_that_do_not_match_the_fit(change, message):
    X, y = loans()
    with pytest.raises(InputError, match=message):
        quick("csovo").fit(X, y).predict(change(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None] * 3, "row 1 is missing"),
        (["a", np.nan] * 3, "row 1 is missing"),
        (["a", 1] * 3, "all text or all numbers"),
        ([0.5, 1.5] * 3, "continuous"),
        (["a"] * 6, "only 1 class"),
        ([0, 1], "inconsistent numbers"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        quick("csovo").fit(np.ones((6, 2)), y)


def test_limits_on_classes_and_pairs():
    with pytest.raises(InputError, match=r"50,000 distinct values.*probably an id"):
        quick("csovo").fit(np.ones((50_000, 1)), np.arange(50_000))
    with pytest.raises(InputError, match="44,850 pairs"):
        quick("csovo").fit(np.ones((600, 1)), np.arange(600) // 2)
