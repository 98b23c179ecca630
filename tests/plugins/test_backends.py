"""The settings and the estimators that users bring to a backend."""

import subprocess
import sys
import threading

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from support import M, blobs, loans, quick
from threadpoolctl import threadpool_info, threadpool_limits

import csframe
from csframe.protocols import Data, Units
from csframe.utils import cores


def only_city(frame):
    return pd.get_dummies(frame["city"].astype(pd.CategoricalDtype(["Köln", "Lyon", "Oslo"])))


@pytest.mark.parametrize(
    "picker",
    [
        make_column_transformer((OneHotEncoder(), ["city"])),
        make_column_transformer((OneHotEncoder(), [0])),
        FunctionTransformer(only_city),
    ],
)
@pytest.mark.parametrize("method", ["csovo", "bayes"])
def test_an_own_pipeline_sees_the_users_frame(method, picker):
    X, _ = loans()
    y = X["city"].isin(["Köln", "Oslo"])
    model = quick(method, make_pipeline(picker, LogisticRegression())).fit(X, y)
    for same in (X, X[X.columns[::-1]], pl.from_pandas(X), X.to_dict("records")):
        assert_array_equal(model.predict(same), y)


def test_a_pipeline_of_plain_steps_is_given_plain_numbers():
    X, y = loans()
    X = X.drop(columns="income[0]")
    model = quick("csovo", make_pipeline(StandardScaler(), LogisticRegression())).fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.75


def test_a_vectoriser_takes_bare_texts():
    texts, y = (
        ["card was lost", "late delivery", "lost my card", "delivery is slow"] * 5,
        [0, 1] * 10,
    )
    model = quick("csovo", make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, y)
    assert model.predict(["a lost card", "slow delivery"]).tolist() == [0, 1]


def test_an_svc_that_scores_pairs_is_asked_for_classes():
    X, y = blobs(spread=0.2)
    model = quick("mixture", SVC(decision_function_shape="ovo")).fit(X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("linear", [False, True])
def test_a_lightgbm_forest_has_lightgbms_own_scores(linear):
    X, y = blobs(600, 2, spread=2)
    params = {"boosting_type": "rf", "colsample_bytree": 0.5, "n_estimators": 20, "random_state": 1}
    params |= {"linear_tree": linear}
    model = quick("csovo", backend_params=params).fit(X, y)
    seen = X if linear else Units.of(Data(X)).apply(X)
    own = lgb.LGBMClassifier(**params, verbose=-1, n_jobs=1).fit(seen, y).predict_proba(seen)
    scores = model._fitted_model.decider.model.pair_scores(X)[:, 0]
    assert_allclose(scores, np.log(own[:, 1] / own[:, 0]), atol=1e-6)


def test_linear_trees_on_eight_threads():
    code = (
        "import numpy as np, csframe; X = np.random.default_rng(0).normal(size=(1500, 4));"
        "csframe.build('auto', backend='lightgbm', n_jobs=8, cv=2, backend_params={'linear_tree':"
        " True, 'n_estimators': 10}).fit(X, X[:, :3].argmax(axis=1))"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=200).returncode == 0


@pytest.mark.parametrize(
    "params",
    [
        {"tree_method": "exact"},
        {"interaction_constraints": [[0, 1], [2, 3]]},
        {"interaction_constraints": np.array([[0, 1], [2, 3]])},
        {"booster": "dart", "rate_drop": 0.1},
    ],
)
def test_xgboost_settings_fit_under_tuning_and_leave_its_globals_alone(params):
    X, y = loans()
    before, params = xgb.get_config(), params | {"n_estimators": 10}
    model = quick("csovo", "xgboost", backend_params=params, tune=True, n_jobs=1).fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.8
    assert xgb.get_config() == before


@pytest.mark.skipif(xgb.build_info()["USE_CUDA"], reason="this XGBoost may have a GPU")
def test_a_missing_gpu_gets_a_warning():
    with pytest.warns(UserWarning, match="no device 'cuda'"):
        quick("csovo", "xgboost", backend_params={"device": "cuda"}).fit(*blobs(60))


@pytest.mark.parametrize("prefer", ["threads", "processes"])
def test_inside_a_parallel_search_the_default_is_one_core(prefer, monkeypatch):
    monkeypatch.setattr(cores, "_cpu_count", lambda: 8)
    assert cores.cores_for(None) == 8
    assert Parallel(2, prefer=prefer)(delayed(cores.cores_for)(n) for n in (None, 3)) == [1, 3]


def test_overlapping_fits_give_blas_its_threads_back():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def first():
        with cores.one_blas_thread():
            first_in.set()
            second_in.wait()
        first_out.set()

    quick("csovo", "logistic", cost_matrix=M).fit(*blobs())  # loads every library
    with threadpool_limits(2, "blas"):
        before = counts()
        threading.Thread(target=first).start()
        first_in.wait()
        with cores.one_blas_thread():
            second_in.set()
            first_out.wait()
            assert counts() == {1}
        assert counts() == before == {2}


def test_progress_is_one_bar(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    csframe.build("auto", backend="logistic", verbose=True).fit(*blobs())
    shown = capsys.readouterr().err
    assert "Searching" in shown
    assert "\n" not in shown
