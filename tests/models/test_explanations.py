from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import BACKENDS, METHODS, TIGHT, M, blobs, loans, quick

import csframe
from csframe.models.explanations import shapley
from csframe.models.explanations.reasons import explain
from csframe.testing.shared import reloaded

LENDING = csframe.CostMatrix(
    {
        "good": {"approve": 0, "refuse": "0.1 * amount", "review": 60},
        "bad": {"approve": "0.7 * amount", "refuse": 0, "review": 60},
    },
    known=["amount"],
)


def effects(why):
    """A dict from column to effect for each row, once they are seen to add up, largest first."""
    found = [{r["column"]: r["effect"] for r in reasons} for reasons in why["reasons"].to_list()]
    totals = np.array([sum(own.values()) for own in found])
    assert_allclose(totals + why["baseline"].to_numpy(), why["margin"], rtol=TIGHT, atol=TIGHT)
    assert all(list(own.values()) == sorted(own.values(), key=abs, reverse=True) for own in found)
    return found


def test_the_walks_give_the_shapley_values_of_pairwise_interactions():
    rng = np.random.default_rng(0)
    row, backgrounds, form = rng.normal(size=4), rng.normal(size=(5, 4)), rng.normal(size=(4, 4))
    backgrounds[:3, 1] = row[1]

    def value(places, walks, reached):
        points = np.where(places[walks] < reached[:, None], row, backgrounds[walks // 2])
        return np.einsum("ni,ij,nj->n", points, form, points)

    exact = np.zeros(4)
    for background in backgrounds:
        for order in permutations(range(4)):
            point = background.copy()
            for column in order:
                before = point @ form @ point
                point[column] = row[column]
                exact[column] += (point @ form @ point - before) / (5 * 24)
    assert_allclose(shapley.effects(value, backgrounds != row)[0], exact)


@pytest.mark.parametrize(
    ("method", "backend"),
    [*((name, "lightgbm") for name in METHODS), *(("bayes", name) for name in BACKENDS[1:])],
)
def test_the_effects_add_up_to_the_margin_over_the_runner_up(method, backend):
    X, y = blobs()
    model = quick(method, backend, cost_matrix=M).fit(X, y)
    why, scores = model.explain(X[:3]), np.sort(model.decision_function(X[:3]))
    assert why["decision"].to_list() == model.predict(X[:3]).tolist()
    assert why["runner_up"].to_list() == np.argsort(model.decision_function(X[:3]))[:, 1].tolist()
    assert_allclose(why["margin"], scores[:, 2] - scores[:, 1], atol=TIGHT)
    assert all(own and set(own) <= {0, 1, 2, 3} for own in effects(why))


def test_a_column_that_the_model_does_not_use_gets_no_effect():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["noise", "signal", "id"])
    stumps = {"n_estimators": 5, "num_leaves": 2}
    model = quick("bayes", backend_params=stumps, columns={"id": "ignore"}).fit(X, X["signal"] > 0)
    assert [list(own) for own in effects(model.explain(X[:5]))] == [["signal"]] * 5


def test_a_cost_column_counts_in_money_though_it_is_no_feature():
    X, y = loans(200)
    model = quick("bayes", "logistic", cost_matrix=LENDING, columns={"amount": "ignore"}).fit(X, y)
    why, expected = model.explain(X[:6]), np.sort(model.expected_cost(X[:6]))
    assert_allclose(why["margin"], expected[:, 1] - expected[:, 0])
    assert all("amount" in own for own in effects(why))


def test_a_row_is_explained_alike_alone_and_after_saving(tmp_path):
    X, y = loans(200)
    model = quick("bayes", cost_matrix=LENDING, capacity={"review": 0.1}).fit(X, y)
    csframe.save(model, tmp_path / "model")
    alone = csframe.load(tmp_path / "model").explain(X.iloc[4].to_dict())
    assert effects(alone) == [pytest.approx(effects(model.explain(X[:6]))[4])]
    assert model.explain(X[:0]).schema == alone.schema


def test_a_row_that_found_no_room_has_a_negative_margin():
    X, y = loans(200)
    model = quick("bayes", "logistic", cost_matrix=LENDING).fit(X, y)
    why = explain(model._fitted_model, X[:20], capacity={"review": 2})
    assert why["decision"].to_list() == model.predict(X[:20], capacity={"review": 2}).tolist()
    left_out = why["decision"].to_numpy() != model.predict(X[:20])
    assert left_out.any()
    assert np.array_equal(why["margin"] < 0, left_out)
    effects(why)


def test_new_costs_may_use_another_column():
    X, y = loans(200)
    model = quick("bayes", "logistic").fit(X, y)
    why = explain(model._fitted_model, X[:5], costs=LENDING)
    assert why["decision"].to_list() == model.predict(X[:5], LENDING).tolist()
    assert max(abs(own["amount"]) for own in effects(why)) > 10


def tickets(count=120):
    rng = np.random.default_rng(0)
    y = np.arange(count) % 2
    words = np.array(["my card was declined", "please refund the fee"])[y]
    body = [f"{text} at shop number {rng.integers(999)} today" for text in words]
    return pl.DataFrame(
        {"body": body, "day": np.datetime64("2024-01-01") + rng.permutation(count)}
    ), y


def test_a_text_and_a_date_are_one_column_each():
    X, y = tickets()
    found = effects(quick("bayes", "logistic").fit(X, y).explain(X[:4]))
    assert [list(own) for own in found] == [["body", "day"]] * 4
    assert all(own["body"] > 0 for own in found)


def test_wide_sparse_rows_are_walked_only_where_they_differ():
    X = sparse.random(200, 20_000, 0.0005, "lil", random_state=0)
    y = np.arange(200) % 2
    X[:, 7] = 3.0 * y[:, None]
    found = effects(quick("bayes", "logistic").fit(X.tocsr(), y).explain(X.tocsr()[:2]))
    assert [next(iter(own)) for own in found] == [7, 7]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frozen_pipeline_is_explained_over_the_users_columns(library):
    X, y = loans(200)
    X = library.DataFrame({name: X[name].tolist() for name in ("amount", "city")})
    only_city = make_column_transformer((OneHotEncoder(), ["city"]))
    own = make_pipeline(only_city, LogisticRegression()).fit(X, y)
    model = csframe.build("bayes", backend=FrozenEstimator(own)).fit(X, y)
    assert [list(own) for own in effects(model.explain(X[:1]))] == [["city"]]


def test_a_frozen_pipeline_on_bare_texts():
    X, y = tickets()
    texts = X["body"].to_list()
    own = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y)
    model = csframe.build("bayes", backend=FrozenEstimator(own)).fit(texts, y)
    assert [list(own) for own in effects(model.explain(texts[:2]))] == [["text"]] * 2


def own_rows(form):
    """Rows in one of the forms that a user's own estimator may read, and an estimator for them."""
    frame, y = loans()
    frame["opened"] = pd.to_datetime(np.arange(len(y)), unit="D")
    columns = make_column_transformer(
        (OneHotEncoder(), ["city", "job:type"]), (SimpleImputer(), ["income[0]"])
    )
    numbers = np.nan_to_num(np.c_[frame["income[0]"], frame["city"].isin(["Köln", "Oslo"])])
    X, first = {
        "pandas": (frame, columns),
        "polars": (pl.from_pandas(frame.astype({"city": str})), columns),
        "array": (numbers, SimpleImputer()),
        "sparse": (sparse.csr_matrix(numbers), SimpleImputer()),
        "texts": ([f"from {city}" for city in frame["city"]], CountVectorizer()),
    }[form]
    return X, y, make_pipeline(first, LogisticRegression())


@pytest.mark.filterwarnings("ignore:.*your own scikit-learn object")
@pytest.mark.parametrize("form", ["pandas", "polars", "array", "sparse", "texts"])
def test_a_frozen_model_explains_the_same_after_saving(form):
    X, y, own = own_rows(form)
    model = quick("bayes", FrozenEstimator(own.fit(X, y))).fit(X, y)
    explained = model.explain(X[:3])
    assert explained["reasons"].list.len().min() > 0
    assert reloaded(model).explain(X[:3]).equals(explained)
