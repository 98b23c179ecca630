"""Inputs on which a method once learned nothing, or too little, without a word."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine
from support import BACKENDS, METHODS, M, blobs, quick

import csframe
from csframe import CostMatrix
from csframe.protocols import Recipe
from csframe.registry import registry

on_noise = pytest.mark.filterwarnings("ignore:on held-out rows")


def default(method, **settings):
    return csframe.build(method, random_state=0, **settings)


@pytest.mark.parametrize(("n_values", "each"), [(4, 50), (2, 5), (6, 30), (40, 8), (5, 400)])
@pytest.mark.parametrize("method", ["csovo", "bayes"])
def test_one_column_of_categories_decides(method, n_values, each):
    codes = np.repeat(np.arange(n_values), each)
    X, y = pd.DataFrame({"kind": [f"k{code}" for code in codes]}), codes >= n_values // 2
    assert_array_equal(default(method).fit(X, y).predict(X), y)


@on_noise
def test_a_recipe_that_learned_nothing_loses_a_tie():
    class Tied:
        """Its second recipe has learned something, though too little to change a decision."""

        def recipes(self, problem, backend):
            return [Recipe(settings={"slope": slope}) for slope in (0.0, 1e-3)]

        def train(self, job):
            slope = job.settings["slope"]
            return type("Model", (), {"predict": lambda _, X: X[:, :3] * slope + [1, 0, 0]})()

    class Plugin:
        @csframe.hookimpl
        def register_methods(self, register):
            register("tied", Tied)

    csframe.register_plugin(Plugin())
    assert default("tied").fit(*blobs()).best_params_ == {"slope": 1e-3}


@on_noise
@pytest.mark.parametrize("n_sick", [1, 2])
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize(
    "settings",
    [
        {"method": "auto", "backend": "logistic"},
        {"method": "bayes", "backend": "logistic"},
        {"method": "bayes"},
    ],
)
def test_a_class_of_a_row_or_two_keeps_its_share(settings, noise, n_sick):
    X = noise * np.random.default_rng(0).normal(size=(300, 2))
    y = ["sick"] * n_sick + ["well"] * (100 - n_sick)
    costs = {"sick": {"well": 1000}, "well": {"sick": 1}}
    model = default(**settings, cost_matrix=costs).fit(X[:100], y)
    assert np.mean(model.predict(X[100:]) == "sick") >= (0.9 if noise else 1)
    assert n_sick / 200 < model.predict_proba(X[100:])[:, 0].mean() < n_sick / 50


@pytest.mark.parametrize("method", ["auto", "bayes", "csovo", "regression"])
def test_weights_that_are_counts_decide_as_their_rows_would(method):
    X = np.repeat([[a, b] for a in range(3) for b in range(2)], 2, axis=0)
    y = np.tile([0, 1], 6)
    counts = np.array([900, 100, 200, 800, 700, 300, 100, 900, 950, 50, 400, 600])
    model = default(method, backend="lightgbm" if method == "auto" else None)
    assert model.fit(X, y, sample_weight=counts).predict(X[::2]).tolist() == [0, 1, 0, 1, 0, 1]


@on_noise
@pytest.mark.parametrize("copies", [4, 12])
@pytest.mark.parametrize("values", [None, list("abc")])
def test_copies_stay_on_one_side_of_a_split(copies, values):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 5)) if values is None else rng.choice(values, (80, 12))
    X, y = pd.DataFrame(X.repeat(copies, axis=0)), rng.integers(2, size=80).repeat(copies)
    assert quick("auto", "extra-trees", cv=4).fit(X, y).leaderboard_[0]["cost"] > 0.35


@pytest.mark.parametrize("matrix", [M, *(CostMatrix.named(n, 3) for n in ("absolute", "squared"))])
def test_csova_is_near_csovo(matrix):
    X, y = load_wine(return_X_y=True)
    ova, ovo = (default(m, cost_matrix=matrix).fit(X[::2], y[::2]) for m in ("csova", "csovo"))
    assert set(ova.predict(X)) == {0, 1, 2}
    assert -ova.score(X[1::2], y[1::2]) < -ovo.score(X[1::2], y[1::2]) + 0.1


@pytest.mark.parametrize(
    ("method", "backend"),
    [
        *((method, None) for method in ("csovo", "csova", "mixture", "regression")),
        *(("csovo", backend) for backend in ("xgboost", "extra-trees")),
    ],
)
def test_five_dear_rows_in_twenty_thousand(method, backend):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 5)), np.arange(20_000) < 5
    X[y, 0] += 4
    model = default(method, backend=backend, tune=backend is None, cost_matrix=[[0, 1], [4000, 0]])
    new = rng.normal(size=(4000, 5))
    alarms, caught = (model.fit(X, y).predict(new), model.predict(new + 4 * np.eye(5)[0]))
    # Either constant costs 1. Squared error is a blunt tool for so rare an event.
    assert alarms.mean() + (1 - caught.mean()) < (0.7 if method == "regression" else 0.5)


@pytest.mark.parametrize("method", ["regression", "csovo"])
@pytest.mark.parametrize("backend", ["extra-trees", "lightgbm", "logistic"])
def test_weights_decide_on_noise(backend, method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1200, 4)), rng.integers(2, size=600)
    model = default(method, backend=backend, tune=False)
    assert model.fit(X[:600], y, sample_weight=9 - 8 * y).predict(X[600:]).mean() < (
        0.25 if backend == "lightgbm" else 0.05
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_features_unit_and_origin_change_no_decision(backend):
    (X, y), new = blobs(400, spread=1.5), blobs(300, spread=1.5, seed=1)[0]
    X, new = X.round(2), new.round(2)
    expected = quick("csovo", backend, cost_matrix=M).fit(X, y).predict(new)
    scale, origin = np.array([1e-9, 1e-40, 1e12, 1]), np.array([0, 0, -3e12, 2e6])
    moved = quick("csovo", backend, cost_matrix=M).fit(X * scale + origin, y)
    assert_array_equal(moved.predict(new * scale + origin), expected)


def test_auto_admits_a_kernel_by_its_largest_task(monkeypatch):
    monkeypatch.setattr("csframe_sklearn.svm.SVM.comfortable_rows", 60)
    X, y = blobs(200, 10, spread=0.3)
    skewed = np.where(y < 8, 0, y)
    monkeypatch.setattr(
        "csframe.classifiers.request.default_backends", lambda *_, **__: ["logistic", "svm"]
    )
    for labels, admitted in ((y, True), (skewed, False)):
        model = default("auto", tune=False, cv=2).fit(X, labels)
        assert any("svm" in line["backend"] for line in model.leaderboard_) == admitted


def test_a_member_that_fails_in_the_final_fit_is_left_out(monkeypatch):
    X, y = blobs(120, spread=0.8)
    plain = default("auto", tune=False, cv=2).fit(X, y)
    failing = plain.leaderboard_[0]["backend"].split(" + ")[0]
    plugin = type(registry.create("backend", failing))
    fit = plugin.fit

    def fit_folds_only(self, task):
        if len(task.rows) == len(y):
            raise MemoryError("too many rows")
        return fit(self, task)

    monkeypatch.setattr(plugin, "fit", fit_folds_only)
    model = default("auto", tune=False, cv=2).fit(X, y)
    assert "failed: too many rows" in [line["status"] for line in model.leaderboard_]
    assert np.mean(model.predict(X) == y) > 0.85


def test_a_time_limit_cuts_trials_short_and_keeps_a_folds_model(monkeypatch):
    """On a clock that only fits advance, by a second each."""
    clock, fit = [0.0], type(registry.create("backend", "logistic")).fit

    def slow(self, task):
        clock[0] += 1
        return fit(self, replace(task, deadline=np.inf))

    monkeypatch.setattr("csframe_sklearn.linear.Logistic.fit", slow)
    monkeypatch.setattr(time, "time", lambda: clock[0])
    X, y = blobs(200, 4, spread=0.3)
    with pytest.warns(UserWarning, match="untried: .*csovo on logistic"):
        model = default("auto", backend="logistic", time_limit=5, n_jobs=1).fit(X, y)
    assert clock[0] <= 5
    assert np.mean(model.predict(X) == y) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_fit_says_when_a_constant_would_do_and_only_then(method):
    X, y = blobs(120, 2, spread=0.3)
    model = quick(method, "logistic", tune=True, cost_matrix=[[0, 1], [3, 0]])
    with warnings.catch_warnings(action="error"):
        model.fit(X, y)
    with pytest.warns(UserWarning, match="no cheaper.* than a constant"):
        model.fit(X, np.random.default_rng(0).permutation(y))
