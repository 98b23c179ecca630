from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from support import BACKENDS, M, blobs, loans, quick

from csframe import InputError


@pytest.mark.parametrize("backend", [*BACKENDS, KNeighborsClassifier()])
def test_frames_with_categories_text_and_gaps(backend):
    (X, y), (new, truth) = loans(300), loans(seed=1)
    model = quick("csovo", backend).fit(X.drop(columns="amount"), y)
    assert np.mean(model.predict(new) == truth) > 0.8
    expected = model.decision_function(new)
    for same in (pl.from_pandas(new), new[new.columns[::-1]], new.astype({"city": object})):
        assert_array_equal(model.decision_function(same), expected)
    assert_array_equal(
        model.decision_function(new.assign(city="Atlantis")),
        model.decision_function(new.assign(city=None)),
    )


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
def test_a_column_of_free_text(backend):
    X, y = loans(600)
    X["note"] = [f"note {n % 280}" for n in range(600)]
    assert np.mean(quick("csovo", backend).fit(X, y).predict(X) == y) > 0.8


def test_nullable_columns_dates_and_lists():
    y = np.arange(60) % 2
    frame = pd.DataFrame(
        {
            "count": pd.array([None, *range(59)], "Int64"),
            "flag": pd.array([None, True, False] * 20, "boolean"),
            "day": pd.to_datetime([date(2020 + label, 1, 1) for label in y]),
        }
    )
    assert_array_equal(quick("csovo").fit(frame, y).predict(pl.from_pandas(frame)), y)
    rows = [[0.5, "ab"[label]] for label in y]
    assert_array_equal(quick("csovo").fit(rows, y).predict(rows), y)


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
