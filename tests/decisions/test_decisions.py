"""Actions that are not classes, capacity, priors, frozen models and outcomes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from support import METHODS, M, blobs, loans, quick

import csframe
from csframe import CostMatrix, InputError
from csframe.metrics import mean_cost, savings

CELLS = {
    "good": {"approve": 0, "refuse": 30, "review": 8},
    "bad": {"approve": 100, "refuse": 0, "review": 8},
}
ARRAY = np.array([[100, 0, 8], [0, 30, 8]])
ACTIONS = ["approve", "refuse", "review"]
IN_MONEY = ["auto", "bayes", "regression"]


def applicants(n_rows, seed=0):
    """Rows whose true probability of being bad is known."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    chance = expit(3 * X[:, 0] - 1)
    return X, np.where(rng.random(n_rows) < chance, "bad", "good"), chance


@pytest.mark.parametrize(
    "matrix",
    [
        CostMatrix(CELLS),
        CostMatrix(ARRAY[::-1, ::-1], ["good", "bad"], actions=ACTIONS[::-1]),
        CostMatrix(ARRAY.T, ["bad", "good"], actions=ACTIONS, rows="predicted"),
        CostMatrix(pd.DataFrame(ARRAY, ["bad", "good"], ACTIONS)),
        CostMatrix(
            pl.DataFrame({"actual": ["bad", "good"]} | dict(zip(ACTIONS, ARRAY.T, strict=True)))
        ),
    ],
)
def test_every_form_names_its_actions(matrix):
    assert (matrix.labels, matrix.actions) == (("bad", "good"), tuple(ACTIONS))
    assert_array_equal(matrix, ARRAY)
    assert (matrix["bad", "approve"], eval(repr(matrix))) == (100, matrix)
    assert "<th>review</th>" in matrix._repr_html_()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"good": {"bad": 1}, "bad": {"godo": 5}}, "class 'good' and the decision 'godo'"),
        ({"good": {"godo": 0, "bad": 1}, "bad": {"godo": 5, "bad": 0}}, "decision 'godo'"),
        ({"good": {"Good": 0, "Bad": 1}, "bad": {"Good": 5, "Bad": 0}}, "decision 'Bad'"),
        ({"good": {"bad": 1, "review": 2}, "bad": {"good": 5}}, "'review' is missing"),
        ({"good": {"lend": 0}, "bad": {"lend": 5}}, "2 or more actions"),
    ],
)
def test_a_misspelt_class_is_no_action(cells, message):
    with pytest.raises(InputError, match=message):
        CostMatrix(cells)


def test_a_class_that_is_never_an_action_gets_a_warning_unless_it_is_meant():
    cells = {"ok": {"ok": 0, "review": 1}, "fraud": {"ok": 9, "review": 1}}
    with pytest.warns(UserWarning, match="never the class 'fraud'"):
        CostMatrix(cells)
    assert CostMatrix(cells, actions=["ok", "review"]).actions == ("ok", "review")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_actions(method, tmp_path):
    (X, y, _), (new, truth, chance) = applicants(1500), applicants(3000, 1)
    model = quick(
        method, "svm" if method in ("regression", "filter-tree") else "logistic", cost_matrix=CELLS
    )
    decided = model.fit(X, y).predict(new)
    assert (model.classes_.tolist(), model.actions_.tolist()) == (["bad", "good"], ACTIONS)
    assert_array_equal(model.actions_[model.decision_function(new).argmax(axis=1)], decided)
    least = (np.column_stack([chance, 1 - chance]) @ ARRAY).min(axis=1).mean()
    paid = mean_cost(truth, decided, cost_matrix=CELLS)
    assert paid == -model.score(new, truth)
    if method == "ovo":
        assert set(decided) == {"approve", "refuse"}
    else:
        assert paid < (1.6 if method in ("mixture", "csova", "regression") else 1.15) * least
    csframe.save(model, tmp_path / "model")
    assert_array_equal(csframe.load(tmp_path / "model").predict(new), decided)


def test_numbered_classes_may_have_a_review():
    X, y = blobs(300, spread=1.5)
    cells = {k: {**dict(enumerate(M[k])), "review": 0.6} for k in range(3)}
    model = quick("bayes", "logistic", cost_matrix=cells).fit(X, y)
    assert model.actions_.tolist() == [0, 1, 2, "review"]
    assert -model.score(X, y) < 0.6


def test_per_row_costs_follow_the_order_of_actions():
    X, y, _ = applicants(400)
    cubes, rows = np.tile(ARRAY, (400, 1, 1)), ARRAY[(y == "good").astype(int)]
    expected = quick("csovo", "logistic", cost_matrix=CELLS).fit(X, y).predict(X)
    for settings, costs in (
        ({"actions": ACTIONS[::-1]}, rows[:, ::-1]),
        ({"actions": ACTIONS}, cubes),
        ({}, pd.DataFrame(rows[:, ::-1], columns=ACTIONS[::-1])),
    ):
        model = quick("csovo", "logistic", **settings).fit(X, y, costs=costs)
        assert_array_equal(model.predict(X), expected)
        assert -model.score(X, y, costs=costs) == mean_cost(y, expected, cost_matrix=CELLS)


@pytest.mark.parametrize("method", IN_MONEY)
def test_a_batch_gets_the_reviews_that_save_most(method):
    X, y, _ = applicants(600)
    model = quick(method, cost_matrix=CELLS).fit(X, y)
    expected = model.expected_cost(X)
    saving = expected[:, :2].min(axis=1) - expected[:, 2]
    for limit in (30, 0.05):
        reviewed = model.predict(X, capacity={"review": limit}) == "review"
        assert reviewed.sum() == 30
        assert saving[reviewed].sum() == pytest.approx(np.sort(saving)[-30:].sum())


@pytest.mark.parametrize("priors", [None, {"bad": 0.1}])
@pytest.mark.parametrize("method", IN_MONEY)
def test_a_surcharge_keeps_the_share_row_by_row(method, priors, tmp_path):
    (X, y, _), (new, truth, _) = applicants(5000), applicants(20_000, 1)
    model = quick(method, cost_matrix=CELLS, capacity={"review": 0.05}, priors=priors, cv=4)
    decided, bad = model.fit(X, y).predict(new), truth == "bad"
    weights = np.where(bad, 0.1 / bad.mean(), 0.9 / (1 - bad.mean())) if priors else None
    assert np.average(decided == "review", weights=weights) == pytest.approx(0.05, rel=0.2)
    assert list(model.surcharges_) == ["review"]
    assert model.surcharges_["review"] > 0
    csframe.save(model, tmp_path / "model")
    loaded = csframe.load(tmp_path / "model")
    assert [loaded.predict(row[None])[0] for row in new[:60]] == decided[:60].tolist()


def test_equal_rows_at_the_margin_break_no_share():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(3000, 1))
    y = np.where(rng.random(3000) < np.array([0.01, 0.25, 0.6, 0.99])[X[:, 0]], "bad", "good")
    with pytest.warns(UserWarning, match="look alike"):
        model = quick("bayes", cost_matrix=CELLS, capacity={"review": 0.1}).fit(X, y)
    assert np.mean(model.predict(X) == "review") <= 0.1
    assert np.sum(model.predict(X, capacity={"review": 0.1}) == "review") == 300


def test_auto_keeps_to_a_capacity_though_a_vote_won(monkeypatch):
    monkeypatch.setattr(
        "csframe.classifiers.search.racing.select",
        lambda ranking, _: max(ranking, key=lambda one: not one.output_kind.has_expected_cost),
    )
    X, y, _ = applicants(300)
    model = quick("auto", "logistic", cost_matrix=CELLS).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert np.sum(model.predict(X, capacity={"review": 5}) == "review") == 5


def test_the_baseline_keeps_to_the_capacity_too():
    y, decided = ["bad"] * 2 + ["good"] * 8, ["review"] + ["approve"] * 9
    assert savings(y, decided, cost_matrix=CELLS) == pytest.approx(8 - 10.8)
    capped = savings(y, decided, cost_matrix=CELLS, capacity={"review": 1})
    assert capped == pytest.approx(0.1 * 8 + 0.9 * 20 - 10.8)


@pytest.mark.parametrize(
    ("method", "built", "asked", "message"),
    [
        ("csovo", {"review": 0.1}, None, "needs expected costs"),
        ("csovo", None, {"review": 0.1}, "'auto', 'bayes' or 'regression'"),
        ("bayes", {"review": 40}, None, "only for one batch"),
        ("bayes", {"reveiw": 0.1}, None, "did you mean 'review'"),
        ("bayes", {"review": 5.0}, None, "share from 0.0 to 1.0"),
        ("bayes", None, {"review": -1}, "share from 0.0 to 1.0"),
        ("bayes", dict.fromkeys(ACTIONS, 0.3), None, "add up to only 0.9"),
        ("bayes", None, dict.fromkeys(ACTIONS, 30), "room for only 90"),
    ],
)
def test_a_bad_capacity_says_why(method, built, asked, message):
    X, y, _ = applicants(100)
    model = quick(method, "logistic", cost_matrix=CELLS, capacity=built)
    with pytest.raises(InputError, match=message):
        model.fit(X, y).predict(X, capacity=asked)


def shifted(n_rows, share, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, 2)) + 1.5 * y[:, None] * [1, 0], y


@pytest.mark.parametrize("method", METHODS)
def test_priors_undo_down_sampling(method):
    train, test = shifted(1000, 0.5, 0), shifted(8000, 0.05, 1)
    told, untold = (
        -quick(method, "logistic", cost_matrix=[[0, 1], [4, 0]], priors=p).fit(*train).score(*test)
        for p in ({0: 0.95, 1: 0.05}, None)
    )
    assert told < 0.75 * untold


def test_priors_when_predicting_and_estimated():
    (X, y), (new, _) = shifted(2000, 0.5, 0), shifted(8000, 0.1, 1)
    model, built = (quick("bayes", "logistic", priors=p).fit(X, y) for p in (None, {1: 0.1}))
    priors = pd.Series({1: 0.1, 0: 0.9})
    assert_allclose(model.predict_proba(new, priors=priors), built.predict_proba(new))
    assert_allclose(model.expected_cost(new, priors=priors), built.expected_cost(new))
    assert_array_equal(model.predict(new, priors=priors), built.predict(new))
    assert built.predict_proba(new)[:, 1].mean() == pytest.approx(0.1, abs=0.02)
    assert built.estimate_priors(new) == pytest.approx({0: 0.9, 1: 0.1}, abs=0.03)
    trained = {1: y.mean()}
    bare = csframe.decide(
        model.predict_proba(new), 1 - np.eye(2), priors=priors, trained_priors=trained
    )
    assert_array_equal(bare, built.predict(new))


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({0: 0.5, 1: 0.2, 2: 0.1}, "add up to 1"),
        ({0: 0.5}, "lack a share for 1, 2"),
        ({0: 0.5, 1: 0.2, 7: 0.3}, "unknown class 7"),
        ({0: 1.2, 1: -0.2, 2: 0}, "0 or more"),
    ],
)
def test_bad_priors(priors, message):
    with pytest.raises(InputError, match=message):
        quick("csovo", priors=priors).fit(*blobs())


def test_decide_reads_probabilities_by_name_or_order():
    probabilities = np.array([[0.01, 0.99], [0.3, 0.7], [0.2, 0.8], [0.95, 0.05]])
    right = ["approve", "review", "review", "refuse"]
    for given, options in (
        (probabilities, {}),
        (probabilities[:, 1], {}),
        (probabilities[:, ::-1], {"labels": ["good", "bad"]}),
        (pd.DataFrame(probabilities[:, ::-1], columns=["good", "bad"]), {}),
    ):
        assert csframe.decide(given, CELLS, **options).tolist() == right
    cubes = np.tile(ARRAY[::-1], (4, 1, 1))
    assert (
        csframe.decide(
            probabilities[:, ::-1], cubes, labels=["good", "bad"], actions=ACTIONS
        ).tolist()
        == right
    )
    assert csframe.decide(probabilities, CELLS, capacity={"review": 1}).tolist()[1:3] == [
        "review",
        "approve",
    ]
    by_amount = {"bad": {"good": "amount"}, "good": {"bad": 10}}
    X = pd.DataFrame({"amount": [2000, 1, 1, 1]})
    assert csframe.decide(probabilities, by_amount, X=X).tolist() == ["bad", "good", "good", "bad"]


@pytest.mark.parametrize(
    ("probabilities", "options", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.9]], {}, "row 1"),
        ([[np.nan, 0.5]], {}, "row 0"),
        ([[0.2, 0.3, 0.5]], {}, "a column for each"),
        ([[0.5, 0.5]], {"priors": {"bad": 0.1}}, "trained_priors"),
    ],
)
def test_decide_refuses_bad_probabilities(probabilities, options, message):
    with pytest.raises(InputError, match=message):
        csframe.decide(probabilities, CELLS, **options)


@pytest.mark.parametrize("last", [LogisticRegression(C=0.01), LinearSVC()])
@pytest.mark.parametrize("method", ["bayes", "auto"])
def test_a_frozen_model_is_only_calibrated(method, last, monkeypatch, tmp_path):
    (old, known), (X, y), (new, _) = (loans(400, seed) for seed in range(3))
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["city"])), last).fit(old, known)
    monkeypatch.setattr(type(last), "fit", None)
    costs = {label: row | {"review": 20} for label, row in CELLS.items()}
    model = csframe.build(method, backend=FrozenEstimator(own), cost_matrix=costs).fit(X, y)
    risky = X["city"].isin(["Köln", "Oslo"])
    probabilities = model.predict_proba(X)[:, 0]
    assert probabilities[risky].mean() == pytest.approx(np.mean(y[risky] == "bad"), abs=0.02)
    monkeypatch.undo()
    with pytest.warns(UserWarning, match="your own scikit-learn object") as caught:
        csframe.save(model, tmp_path / "model")
    trusted = eval(str(caught[0].message).partition("trusted=")[2].partition(")")[0])
    assert_array_equal(csframe.load(tmp_path / "model", trusted).predict(new), model.predict(new))


def test_a_frozen_model_that_does_not_fit_is_refused():
    X, y = blobs()
    frozen = FrozenEstimator(LogisticRegression().fit(X, y))
    with pytest.raises(InputError, match="'bayes' or 'auto'"):
        csframe.build("csovo", backend=frozen).fit(X, y)
    with pytest.raises(InputError, match="has the classes 0, 1, 2"):
        csframe.build("bayes", backend=frozen).fit(X, np.array(list("abc"))[y])


def donors(n_rows, seed):
    """One column says who gives, and another how much."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["loyalty", "wealth"])
    chance, gift = expit(X["loyalty"] - 1.5), np.exp(1 + X["wealth"])
    y = (rng.random(n_rows) < chance).astype(int)
    return X.assign(gift=y * gift * rng.gamma(8, 1 / 8, n_rows)), y, chance * gift - 1


@pytest.mark.parametrize("method", ["bayes", "auto"])
def test_the_bayes_rule_estimates_an_outcome(method, tmp_path):
    (X, y, _), (new, _, profit) = donors(2500, 0), donors(4000, 1)
    costs = {0: {"mail": 1, "skip": 0}, 1: {"mail": "1 - gift", "skip": 0}}
    model, new = quick(method, "logistic", cost_matrix=costs).fit(X, y), new.drop(columns="gift")
    assert np.corrcoef(-model.expected_cost(new)[:, 0], profit)[0, 1] > 0.95
    assert profit[model.predict(new) == "mail"].sum() > 0.97 * profit.clip(0).sum()
    mailed = model.predict(new, capacity={"mail": 100}) == "mail"
    assert profit[mailed].sum() > 0.95 * profit.nlargest(100).sum()
    csframe.save(model, tmp_path / "model")
    assert_array_equal(
        csframe.load(tmp_path / "model").expected_cost(new), model.expected_cost(new)
    )
