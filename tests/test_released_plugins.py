"""A plugin written against a release still conforms, and still serves what it served."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import RELEASES, plugin_modules, register_plugins
from support import M, blobs, seeded
from texts import tickets

import csframe
from csframe import testing

pytestmark = pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
X, y = blobs(spread=0.3)
SMALL = {"estimator": "random-forest", "estimator_params": {"n_estimators": 8}}


def offered(*kinds):
    """Parametrise a test over the names that the releases' plugins register."""
    found = []
    for module in (module for release in RELEASES for module in plugin_modules(release.name)):
        for kind in kinds:
            if hook := getattr(module, f"register_{kind}s", None):
                hook(lambda name, _, kind=kind: found.append(pytest.param(kind, name, id=name)))
    return pytest.mark.parametrize(("kind", "name"), found)


@pytest.fixture(autouse=True)
def _plugins():
    for release in RELEASES:
        register_plugins(release.name)


def savings(model):
    predicted = model.fit(X[::2], y[::2]).predict(X[1::2])
    saved = csframe.metrics.savings(y[1::2], predicted, cost_matrix=M)
    return saved / M[y[1::2]].mean(axis=0).min()


@offered("backend", "estimator", "labeling_cost", "rule", "encoder")
def test_it_conforms(kind, name):
    getattr(testing, f"check_{kind}")(name)


@offered("method")
@pytest.mark.filterwarnings("ignore:.*no cheaper")  # the check fits on shuffled labels
def test_a_method_conforms_and_is_compared(kind, name):
    testing.check_method(name, backend="old-ridge")
    result = csframe.compare(X, y, [name], backend="old-ridge", cost_matrix=M, cv=2, random_state=0)
    assert result.rows[0]["savings"] > 0.3


@offered("method")
def test_a_method_fits_at_the_command_line(kind, name, cli):
    data = pd.read_csv("data.csv")
    data["risky"] = data["city"].isin(["Köln", "Oslo"]).astype(int)
    data[["risky", "label"]].to_csv("data.csv", index=False)
    Path("costs.csv").write_text("actual,good,bad\ngood,0,1\nbad,1.5,0\n")  # a ridge is never sure
    line = f"fit data.csv --target label --costs costs.csv --method {name} --backend old-ridge"
    assert "Saved model" in cli(f"{line} -o model").err


@offered("backend")
@pytest.mark.parametrize("method", ["csovo", "auto"])
def test_a_backend_serves_the_classifiers(kind, name, method):
    assert savings(csframe.build(method, backend=name, cost_matrix=M, cv=2, random_state=0)) > 0.5


@offered("estimator")
def test_an_estimator_serves_the_bayes_rule(kind, name):
    assert savings(csframe.build("bayes", estimator=name, cost_matrix=M, tune=False)) > 0.5


@offered("estimator", "labeling_cost", "rule")
def test_it_serves_the_active_learner(kind, name):
    parts = {"estimator": "old-softmax", "rule": "old-doubt", "horizon": 1e9} | {kind: name}
    learner = csframe.build("active-csl", cost_matrix=M, budget=12, random_state=0, **parts)
    assert learner.fit(X, seeded(y, 30)).run(y.__getitem__, 4).stop_reason == "budget"
    assert np.mean(learner.predict(X) == y) > 0.9


@offered("encoder")
def test_an_encoder_serves_a_wide_backend(kind, name):
    texts, topics = tickets(160)
    model = csframe.build("csovo", backend="v2-ridge", encoder=name, tune=False)
    assert np.mean(model.fit(texts[:120], topics[:120]).predict(texts[120:]) == topics[120:]) > 0.8


def test_tuning_chooses_among_candidates_and_recipes():
    settings = {"backend": "v2-stumps", "cost_matrix": M, "cv": 2, "random_state": 0}
    assert csframe.build("csova", **settings).fit(X, y).best_params_["penalty"] in (0.5, 20)
    assert csframe.build("v2-scores", **settings).fit(X, y).best_params_["power"] in (1, 0.9)
    leaderboard = csframe.build("auto", **settings).fit(X, y).leaderboard_
    assert "v2-scores" in [line["method"] for line in leaderboard]


def test_a_backend_that_asks_for_the_source_is_given_it():
    frame = pd.DataFrame({"leak": y % 2, "signal": np.arange(len(y)) % 2 + y % 2})
    model = csframe.build("csovo", backend="v2-by-name", tune=False).fit(frame, y % 2)
    flipped = frame.assign(leak=1 - frame["leak"])
    assert np.array_equal(model.decision_function(frame), model.decision_function(flipped))


def test_an_estimator_that_decides_is_heeded():
    noisy, _ = blobs(spread=2)
    model = csframe.build("bayes", estimator="v2-centroids", cost_matrix=M, tune=False)
    probabilities = model.fit(noisy, y).predict_proba(noisy)
    assert model.predict(noisy).tolist() == probabilities.argmax(axis=1).tolist()
    assert model.predict(noisy).tolist() != (probabilities @ M).argmin(axis=1).tolist()


def test_a_labeling_cost_keeps_its_columns_and_a_blind_rule_needs_no_labels():
    frame = pd.DataFrame(X).add_prefix("x").assign(fee=np.arange(len(y)))
    parts = {"labeling_cost": "v2-quoted", "labeling_cost_params": {"column": "fee"}}
    parts["cost_matrix"] = csframe.CostMatrix(M, labels=[0, 1, 2])
    learner = csframe.build("active-csl", rule="v2-last-first", **parts, **SMALL)
    query = learner.fit(frame).query(2)
    assert query.rows.tolist() == [149, 148]
    assert query.prices == pytest.approx([149, 148])
    assert len(learner.predict(frame.drop(columns="fee"))) == len(y)


@pytest.mark.parametrize("backend", ["v2-ridge", "v2-stumps"])
def test_a_backend_is_exported(backend, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = csframe.build("csovo", backend=backend, cost_matrix=M, tune=False).fit(X, y)
    csframe.export(model, tmp_path / "model.onnx")
    [decided] = runtime.InferenceSession(tmp_path / "model.onnx").run(["prediction"], {"X": X})
    assert decided.ravel().tolist() == model.predict(X).tolist()
