"""Changes to a problem that must change no decision: rows of weight 0, units, useless actions."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from support import METHODS, M, blobs, quick

import csframe
from csframe import CostMatrix
from csframe.utils.counts import repeats

N = 120
WORDS = np.array(["late fee unpaid", "card was stolen", "thanks for help"])


def table(n_rows, seed, text=False):
    X, y = blobs(n_rows, spread=0.9, seed=seed)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(shop=rng.choice(["x", "y"], n_rows))
    if text:
        said = np.where(rng.random(n_rows) < 0.7, y, rng.integers(3, size=n_rows))
        frame["note"] = [f"the {WORDS[k]} on day {at} of it" for at, k in enumerate(said)]
    return frame, y


def with_idle_rows(X, y, seed=0):
    """The rows among as many of weight 0, with wild values; and where the real ones are."""
    rng = np.random.default_rng(seed)
    real = np.sort(rng.choice(2 * len(y), len(y), replace=False))
    wild = X.assign(a=1e9 * X["a"], b=np.inf, shop=[f"new {at}" for at in range(len(y))])
    if "note" in X:
        wild["note"] = "words that no other row has"
    order = np.argsort([*real, *np.setdiff1d(np.arange(2 * len(y)), real)])
    padded = pd.concat([X, wild], ignore_index=True).iloc[order]
    return padded, np.append(y, rng.permutation(y))[order], real


def padded(values, real, filler=0):
    full = np.full((2 * len(real), *np.shape(values)[1:]), filler, float)
    full[real] = values
    return full


@pytest.mark.parametrize(
    ("method", "backend", "given"),
    [
        *((method, "logistic", "") for method in METHODS),
        ("csovo", "lightgbm", ""),
        ("bayes", "svm", "groups"),
        ("csova", "logistic", "costs"),
        ("bayes", "logistic", "text"),
        ("bayes", "logistic", "capacity"),
        ("bayes", "logistic", "splitter"),
    ],
)
def test_rows_of_weight_zero_change_nothing(method, backend, given):
    (X, y), (new, _) = table(N, 0, given == "text"), table(60, 1, given == "text")
    more_X, more_y, real = with_idle_rows(X, y)
    settings = {
        "costs": {"cost_matrix": None},
        "capacity": {"capacity": {2: 0.2}},
        "splitter": {"cv": KFold(2, shuffle=True, random_state=0)},
    }.get(given, {})
    own = {"groups": np.arange(N) // 6, "costs": M[y] * (1 + np.arange(N) % 4)[:, None]}
    own = {name: value for name, value in own.items() if name == given}
    model = quick(method, backend, **{"cost_matrix": M, "tune": True, "cv": 2} | settings)
    expected = model.fit(X, y, **own).decision_function(new)
    own = {name: padded(value, real, 1e12) for name, value in own.items()}
    model.fit(more_X, more_y, sample_weight=padded(np.ones(N), real), **own)
    assert_array_equal(model.decision_function(new), expected)


def test_given_splits_count_the_rows_of_weight_zero():
    X, y = table(N, 0)
    more_X, more_y, real = with_idle_rows(X, y)
    fold, weights = np.arange(N) % 2, padded(np.ones(N), real, 0.1 + 0.2 - 0.3)
    expected = quick("bayes", "logistic", cv=PredefinedSplit(fold)).fit(X, y).predict_proba(X)
    given = PredefinedSplit(padded(fold, real, 2))
    for cv in (given, list(given.split())):
        model = quick("bayes", "logistic", cv=cv).fit(more_X, more_y, sample_weight=weights)
        assert_array_equal(model.predict_proba(X), expected)


def test_a_pipeline_of_texts_never_sees_rows_of_weight_zero():
    X, y = table(N, 0, text=True)
    more_X, more_y, real = with_idle_rows(X, y)
    model = quick("bayes", make_pipeline(CountVectorizer(), LogisticRegression()))
    expected = model.fit(list(X["note"]), y).predict_proba(list(X["note"]))
    model.fit(list(more_X["note"]), more_y, sample_weight=padded(np.ones(N), real))
    assert_array_equal(model.predict_proba(list(X["note"])), expected)


def variants(weights):
    """The same weights in other units, and with each of two moved by a hair."""
    hairs = (np.where(np.arange(len(weights)) == at, 1 - 5e-11, 1) for at in (2, weights.argmin()))
    return [weights / weights.sum(), weights * 1e40, *(weights * hair for hair in hairs)]


@pytest.mark.parametrize("method", ["bayes", "csovo", "regression"])
def test_a_frequency_table_is_learned_in_any_unit(method):
    X, y = np.repeat([[a, b] for a in range(3) for b in range(2)], 2, axis=0), np.tile([0, 1], 6)
    counts = np.array([900, 100, 200, 800, 700, 300, 100, 900, 950, 50, 400, 600])
    model = quick(method, tune=method == "bayes")
    expected = model.fit(X, y, sample_weight=counts).decision_function(X)
    assert model.predict(X[::2]).tolist() == [0, 1, 0, 1, 0, 1]
    for weights in variants(counts):
        assert_array_equal(model.fit(X, y, sample_weight=weights).decision_function(X), expected)


@pytest.mark.parametrize(("method", "backend"), [("csovo", "extra-trees"), ("bayes", "lightgbm")])
@pytest.mark.parametrize("most", [1, 9])
def test_the_unit_and_last_digits_of_weights_change_nothing(method, backend, most):
    X, y = blobs(N, spread=0.8)
    X, given = X.round(), np.random.default_rng(0).integers(1, most + 1, N)
    model = quick(method, backend, cost_matrix=M)
    expected = model.fit(X, y, sample_weight=given).decision_function(X)
    for weights in variants(given):
        assert_array_equal(model.fit(X, y, sample_weight=weights).decision_function(X), expected)


def test_only_a_frequency_table_is_repeated():
    rng = np.random.default_rng(0)
    y, kinds = np.arange(6) % 2, np.arange(6.0)[:, None]
    assert repeats(kinds, [0], y, np.full(6, 200.0)).min() > 100
    assert repeats(kinds, [0], y, np.ones(6)) is None
    for X in (rng.normal(size=(20, 3)), rng.integers(3, size=(300, 2)).astype(float)):
        y = rng.integers(2, size=len(X))
        assert repeats(X, [], y, 100.0 + 100 * y) is None


@pytest.mark.parametrize(
    "settings",
    [
        {"backend": "logistic", "tune": True},
        {"backend": "logistic", "tune": True, "capacity": {"c": 0.3}},
        *(
            {
                "backend": None,
                "estimator": "confidence",
                "estimator_params": {"method": method, "n_estimators": 15},
            }
            for method in ("counts", "normal")
        ),
    ],
)
def test_a_dominated_action_and_the_unit_of_costs_change_no_decision(settings):
    (X, y), new = blobs(N, spread=1.2), blobs(300, spread=1.5, seed=1)[0]

    def decisions(costs):
        matrix = CostMatrix(costs, actions=list("abcd")[: costs.shape[1]])
        return quick("bayes", cost_matrix=matrix, **settings).fit(X, y).predict(new)

    expected = decisions(M)
    for extra in (M[:, 1] + 0.5, np.full(3, 1e12), np.full(3, 1e100)):
        assert_array_equal(decisions(np.column_stack([M, extra])), expected)
    for costs in (M * 1e-12, M * 1e12, M + np.array([[1e6], [-1e6], [0]])):
        assert_array_equal(decisions(costs), expected)


def rescaled(model, factor, origin=0.0):
    model = copy.deepcopy(model)
    model.coef_, model.intercept_ = model.coef_ * factor, model.intercept_ * factor + origin
    return FrozenEstimator(model)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_frozen_models_scores_are_calibrated_in_any_unit(n_classes, tmp_path):
    (X, y), (new, truth) = blobs(600, n_classes, 1.5), blobs(600, n_classes, 1.5, seed=1)
    ridge, logistic = (own.fit(new, truth) for own in (RidgeClassifier(), LogisticRegression()))

    def fitted(*terms):
        return csframe.build("bayes", backend=rescaled(*terms), random_state=0).fit(X, y)

    expected, reference = (fitted(own, 1).predict_proba(new) for own in (ridge, logistic))
    assert np.abs(expected - reference).mean() < 0.05
    for factor, origin in ((1e4, 0), (1e-4, 0), (1, 500), (1e-9, 1e-6)):
        assert_allclose(fitted(ridge, factor, origin).predict_proba(new), expected, atol=1e-4)
    for factor in (1e4, 1e-4):  # its probabilities are then all 0 or 1, or all alike
        model = fitted(logistic, factor)
        assert np.abs(model.predict_proba(new) - reference).mean() < 0.01
    with pytest.warns(UserWarning, match="your own scikit-learn object"):
        csframe.save(model, tmp_path / "model")
    assert_array_equal(
        csframe.load(tmp_path / "model", trusted=[LogisticRegression]).predict_proba(new),
        model.predict_proba(new),
    )
