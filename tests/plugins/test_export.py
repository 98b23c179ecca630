"""Exported trees against the libraries' own predictions."""

from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from support import blobs, quick

import csframe
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols import Data, Task, Trees, Units
from csframe_lightgbm.export import export as from_lightgbm
from csframe_sklearn import boosting, forest
from csframe_xgboost.export import export as from_xgboost

FLOAT32_SUMS = 1e-5
problems = given(seed=st.integers(0, 2**16), n_classes=st.sampled_from([2, 3]))


def training_rows(seed, n_classes):
    """Gaps in column 0, categories in 1, zeros in 2, and none of those in 3."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4))
    X[:, 1], X[:, 2] = rng.choice([0, 2, 3, 5, 9, 40, 70], 400), X[:, 2].round()
    y = ((X[:, [0, 2, 3]] > 0).sum(axis=1) + X[:, 1] % 3 + (rng.random(400) < 0.1)) % n_classes
    X[:, :2][rng.random((400, 2)) < 0.15] = np.nan
    return X, y.astype(int)


def awkward_rows(trees, X, seed):
    """Values at and beside each threshold, around zero, missing, and categories never seen."""
    rng = np.random.default_rng(seed)
    rows = X[rng.integers(len(X), size=1500)]
    for feature in (0, 2, 3):
        at = trees.thresholds[(trees.nodes[:, 0] == feature) & (np.abs(trees.thresholds) < 1e30)]
        near = [at, at.astype(np.float32), np.nextafter(at, 9), np.nextafter(at, -9)]
        rows[:, feature] = rng.choice(np.concatenate([*near, [0, 1e-36, -1e-36, np.nan] * 5]), 1500)
    rows[::9, 1] = rng.choice([1, 4, 33], len(rows[::9]))
    return rows


@settings(max_examples=10)
@problems
def test_lightgbm(seed, n_classes):
    X, y = training_rows(seed, n_classes)
    model = lgb.LGBMClassifier(n_estimators=15, min_data_per_group=5, verbose=-1, n_jobs=1)
    booster = model.fit(X, y, categorical_feature=[1]).booster_
    trees = from_lightgbm(booster.model_to_string())
    rows = awkward_rows(trees, X, seed)
    assert len(trees.sets)
    expected = booster.predict(rows, raw_score=True, num_threads=1)
    assert_allclose(trees.predict(rows), expected, atol=1e-12)
    assert_allclose([trees.predict(row[None])[0] for row in rows], expected, atol=1e-12)


@settings(max_examples=10)
@problems
def test_xgboost(seed, n_classes):
    X, y = training_rows(seed, n_classes)
    model = xgb.XGBClassifier(
        n_estimators=15, feature_types=list("qcqq"), enable_categorical=True, n_jobs=1
    )
    trees = from_xgboost(model.fit(X, y).get_booster(), X[:1])
    rows = awkward_rows(trees, X, seed)
    assert len(trees.sets)
    assert_allclose(trees.predict(rows), model.predict(rows, output_margin=True), atol=FLOAT32_SUMS)


@settings(max_examples=6)
@problems
def test_histogram_boosting(seed, n_classes):
    X, y = training_rows(seed, n_classes)
    model = HistGradientBoostingClassifier(max_iter=8, categorical_features=[1]).fit(X, y)
    trees = boosting._export(model, (1,), X)
    rows = awkward_rows(trees, X, seed)
    assert len(trees.sets)
    assert_allclose(trees.predict(rows), model.decision_function(rows), atol=1e-12)


def test_histogram_boosting_cuts_the_rows_it_was_given_where_it_cut_their_bins():
    X = np.random.default_rng(0).lognormal(size=(2000, 1))
    X[::50] = np.nan
    y, before = (X[:, 0] > 1).astype(int), X.copy()
    model = GuardedBackend.of("sklearn").fit(
        Task("binary", Data(X), np.arange(2000), y, np.ones(2000))
    )
    assert np.count_nonzero((model.predict(X) > 0) != y) <= 2000 / 255  # the rows of one bin
    assert_allclose(X, before, rtol=0)


@settings(max_examples=6)
@problems
def test_extra_trees(seed, n_classes):
    X, y = training_rows(seed, n_classes)
    model = ExtraTreesClassifier(8, min_samples_leaf=2, random_state=0).fit(X, y)
    trees = forest._export([member.tree_ for member in model.estimators_])
    rows = awkward_rows(trees, X, seed)
    assert_allclose(trees.predict(rows), model.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("backend", ["lightgbm", "xgboost", "sklearn"])
def test_the_boosters_take_the_fast_path(backend, kind):
    X, y = training_rows(0, 3 if kind == "multiclass" else 2)
    task = Task(kind, Data(X, (1,)), np.arange(400), y, np.ones(400), y.max() + 1)
    assert isinstance(GuardedBackend.of(backend, {"n_estimators": 3}).fit(task), Trees)


def test_shared_bins_give_the_model_that_lightgbm_would():
    X, y = blobs(1500, 2, spread=2)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 1500)
    weights /= weights.mean()
    task = Task("binary", Data(X), np.arange(1500), y, weights)
    learner = GuardedBackend.of("lightgbm")
    learner.fit(replace(task, y=1 - y, weights=weights[::-1]))  # must leave nothing behind
    standard = Units.of(task.data).apply(X)
    own = lgb.LGBMClassifier(verbose=-1, n_jobs=1).fit(standard, y, sample_weight=weights)
    assert_allclose(learner.fit(task).predict(X), own.predict(standard, raw_score=True), atol=1e-6)


@pytest.mark.parametrize(
    ("backend", "params"),
    [
        ("lightgbm", {"linear_tree": True}),
        ("lightgbm", {"zero_as_missing": True}),
        ("xgboost", {"booster": "gblinear"}),
    ],
)
def test_what_cannot_be_exported_is_kept_in_the_boosters_own_form(backend, params, tmp_path):
    X, y = blobs(spread=0.3)
    model = quick("csovo", backend, backend_params=params).fit(X, y)
    csframe.save(model, tmp_path / "model")
    assert np.mean(model.predict(X) == y) > 0.9
    assert_allclose(
        csframe.load(tmp_path / "model").decision_function(X), model.decision_function(X), rtol=0
    )
