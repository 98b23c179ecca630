"""`monotone` holds for the final probabilities, on data that pulls against it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from support import M, blobs, quick

import csframe
from csframe import CostMatrix, InputError
from csframe.testing.shared import reloaded

COSTS = {"default": {"repaid": 2}, "repaid": {"default": 1}}
MONOTONE = {"debt": "default", "income": "repaid", "age": "repaid"}
GRID = np.linspace(-4, 4, 61)


def borrowers(n_rows=500):
    """The risk rises with debt only on the whole, and rises with age against the constraint."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"city": rng.choice(list("abcd"), n_rows)})
    X[["debt", "income", "age"]] = rng.normal(size=(n_rows, 3))
    risk = X["debt"] + 2 * np.sin(3 * X["debt"]) - X["income"] + X["age"] + 2 * (X["city"] == "a")
    X.loc[::11, "income"] = np.nan
    return X, pd.Series(np.where(risk + rng.logistic(size=n_rows) > 1, "default", "repaid"))


def steps(model, X, column, **given):
    """The changes in the probability of the column's class as it rises, for some rows."""
    moved = X.iloc[np.repeat(np.arange(30), len(GRID))].assign(**{column: np.tile(GRID, 30)})
    own = model.predict_proba(moved, **given)[:, list(model.classes_).index(MONOTONE[column])]
    return np.diff(own.reshape(30, -1))


def assert_monotone(model, X, **given):
    for column in MONOTONE:
        assert steps(model, X, column, **given).min() >= 0, column
    assert steps(model, X, "debt", **given).sum(axis=1).mean() > 0.3


@pytest.mark.parametrize(
    ("backend", "settings"),
    [
        *((backend, {}) for backend in ("lightgbm", "xgboost", "sklearn", "logistic")),
        ("lightgbm", {"backend_params": {"extra_trees": True, "n_estimators": 40}}),
        ("lightgbm", {"estimator": "bagged", "estimator_params": {"n_estimators": 2}}),
    ],
)
def test_bayes_keeps_it_and_without_it_does_not(backend, settings):
    X, y = borrowers()
    model = quick("bayes", backend, cost_matrix=COSTS, **settings)
    assert steps(model.fit(X, y), X, "age").min() < -0.001
    assert_monotone(model.set_params(monotone=MONOTONE).fit(X, y), X)


def test_auto_keeps_it_after_blending_priors_and_saving():
    X, y = borrowers()
    model = csframe.build("auto", cost_matrix=COSTS, monotone=MONOTONE, cv=2, random_state=0)
    tried = {(line["method"], line["backend"]) for line in model.fit(X, y).leaderboard_[1:]}
    assert tried == {("bayes", "lightgbm"), ("bayes", "logistic")}
    assert_monotone(model, X)
    loaded = reloaded(model)
    assert loaded.monotone == MONOTONE
    assert_monotone(loaded, X, priors={"default": 0.2, "repaid": 0.8})


@pytest.mark.parametrize("backend", ["lightgbm", "logistic"])
def test_it_holds_beside_text_and_a_category_of_many_values(backend):
    X, y = borrowers(700)
    X.insert(0, "note", [f"the loan was for a {thing} this year" for thing in X["city"] * 3])
    X.insert(0, "branch", [f"b{row % 300}" for row in range(len(X))])
    columns = {"note": "text", "branch": "category"}
    assert_monotone(quick("bayes", backend, monotone=MONOTONE, columns=columns).fit(X, y), X)


def test_it_holds_on_a_dask_frame(in_shards):
    X, y = borrowers(6000)
    frame = dd.from_pandas(X.assign(label=y), npartitions=2)
    model = quick("bayes", monotone=MONOTONE).fit(frame[list(X)], frame["label"])
    assert_monotone(model, X)


def test_a_constraint_that_the_data_keeps_changes_no_linear_model():
    X, y = blobs(200, 2)
    free = quick("bayes", "logistic").fit(X, y)
    rising = int(np.diff(free.predict_proba([[0, 0, 0, 0], [0, 1, 0, 0]])[:, 1])[0] > 0)
    bound = quick("bayes", "logistic", monotone={1: rising}).fit(X, y)
    assert_allclose(bound.predict_proba(X), free.predict_proba(X), atol=0.005)
    ignoring = quick("bayes", "logistic", columns={1: "ignore"})
    expected = ignoring.fit(X, y).predict_proba(X)
    assert_array_equal(ignoring.set_params(monotone={1: 0}).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        *((m, {}, "does not take monotone; use 'auto'") for m in ("csovo", "active-csl")),
        ("bayes", {"monotone": {"dept": "default"}}, "did you mean 'debt'"),
        ("bayes", {"monotone": {"debt": 1}}, "unknown class 1"),
        ("bayes", {"monotone": ["debt"]}, "must be a dict"),
        ("bayes", {"monotone": {"city": "default"}}, "'city' is read as a category"),
        (
            "bayes",
            {"cost_matrix": CostMatrix(M, ["default", "late", "repaid"])},
            "needs two classes",
        ),
        ("bayes", {"backend": "svm"}, "'svm', as it is set up, cannot"),
        ("auto", {"backend": "extra-trees"}, "'extra-trees', as it is set up, cannot"),
        ("bayes", {"backend_params": {"linear_tree": True}}, "ordinary trees"),
        ("bayes", {"backend": LogisticRegression()}, "cannot keep"),
        ("bayes", {"estimator": "random-forest"}, "estimator 'random-forest'"),
        ("bayes", {"estimator": "bagged", "backend": "svm"}, "cannot keep"),
    ],
)
def test_what_cannot_keep_it_is_refused(method, settings, message):
    with pytest.raises(InputError, match=message):
        csframe.build(method, **{"monotone": MONOTONE} | settings).fit(*borrowers(60))


def test_inputs_that_would_void_it_are_refused():
    X, y = blobs(60, 2)
    with pytest.raises(InputError, match="cannot keep"):
        quick("bayes", FrozenEstimator(LogisticRegression().fit(X, y)), monotone={0: 1}).fit(X, y)
    with pytest.raises(InputError, match="make X dense"):
        quick("bayes", "xgboost", monotone={0: 1}).fit(sparse.csr_matrix(X), y)
    with pytest.raises(InputError, match=r"not \(n, A\)"):
        quick("auto", monotone={0: 1}).fit(X, y, costs=1 - np.eye(2)[y])
