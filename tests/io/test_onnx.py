"""onnxruntime gives what `predict` gives."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import BACKENDS, M, blobs, blocks, quick, seeded

import csframe
from csframe import CostMatrix, InputError
from csframe.active.learner import learner_of
from csframe.active.run import LabelingRun
from csframe.active.settings import LabelingSettings
from csframe.io.onnx_graph.graph import Graph
from csframe.io.onnx_graph.models import output
from csframe.methods.backends.models import AllClassesModel, Mean

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

METHODS = ["csovo", "wap", "ovo", "csova", "filter-tree", "mixture", "regression", "bayes"]
REVIEW = CostMatrix(
    {
        "bad": {"approve": "0.5 * amount", "refuse": 0, "review": 4},
        "good": {"approve": 0, "refuse": "2 + 0.1 * amount", "review": 4},
    },
    known=["amount"],
)


class Slopes:
    """A plugin's linear model."""

    def __init__(self, slopes):
        self.slopes = slopes

    def predict(self, X):
        return (X @ self.slopes).squeeze()

    def graph(self, X):
        return X @ self.slopes


def table(n_rows, n_classes, seed, n_codes=8):
    """Every kind of column that can be exported, each with gaps and a say in the class."""
    rng = np.random.default_rng(seed)
    code, grade, days = (rng.integers(n, size=n_rows) for n in (n_codes, 3, 60_000))
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n_rows),
            "x[0]": rng.normal(1e6, 1, n_rows),
            "städte": [f"ö{k}" for k in code],
            "grade": pd.Categorical.from_codes(grade, ["low", "mid", "high"], ordered=True),
            "when": pd.Timestamp("1899-01-01") + pd.to_timedelta(days * 86_400 + days, "s"),
            "wait": pd.to_timedelta(rng.integers(9_999, size=n_rows), "s"),
            "flag": rng.random(n_rows) < 0.5,
        }
    )
    signal = (
        X["x[0]"] + 2 * (code % 3) + grade + X["when"].dt.day_of_week / 2 + X["when"].dt.month / 4
    )
    y = pd.qcut(signal + rng.normal(0, 0.5, n_rows), n_classes, labels=False).to_numpy()
    for name in ["x[0]", "städte", "grade", "when", "wait"]:
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
    return X, y


def as_input(column, kind):
    if kind == "tensor(string)":
        return np.array([str(cell) for cell in column.astype(object).fillna("")], object)
    if column.dtype.kind in "mM":
        start = pd.Timestamp(0) if column.dtype.kind == "M" else pd.Timedelta(0)
        column = (column - start).dt.total_seconds()
    return np.array(column.tolist(), float)


def run(path, X):
    session = onnxruntime.InferenceSession(str(path))
    feed = {
        own.name: X if isinstance(X, np.ndarray) else as_input(X[own.name], own.type)
        for own in session.get_inputs()
    }
    return dict(
        zip([own.name for own in session.get_outputs()], session.run(None, feed), strict=True)
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def assert_exports(model, X, path):
    csframe.export(model, path)
    found = run(path, X)
    assert_array_equal(found.pop("prediction"), model.predict(X))
    for name, method in [("probabilities", "predict_proba"), ("expected_cost", "expected_cost")]:
        if hasattr(model, method):
            assert_allclose(found.pop(name), getattr(model, method)(X), rtol=1e-7, atol=1e-9)
    assert set(found) <= {"expected_cost"}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_on_every_backend(method, backend, path):
    seed = METHODS.index(method) + BACKENDS.index(backend)
    n_classes, few = 2 + seed % 3, backend not in ("logistic", "svm")
    X, y = table(160, n_classes, seed)
    model = csframe.build(
        method,
        cost_matrix=CostMatrix.random("uniform", y, random_state=seed) if seed % 2 else None,
        backend=backend,
        backend_params={"n_estimators": 6} if few else None,
        tune=False,
        random_state=seed,
    ).fit(X, y)
    assert_exports(model, table(400, n_classes, 99, n_codes=10)[0], path)


@pytest.mark.parametrize("method", ["csovo", "regression", "bayes", "auto"])
def test_tuned_models_and_blends(method, path):
    X, y = table(120, 3, 0)
    backend = None if method == "auto" else "logistic"
    model = csframe.build(method, cost_matrix=M, backend=backend, random_state=0).fit(X, y)
    assert_exports(model, table(300, 3, 1)[0], path)


@pytest.mark.parametrize("method", ["bayes", "regression"])
def test_actions_cost_columns_priors_and_surcharges(method, path):
    X, y = table(400, 2, 0)
    terms = {"priors": {"bad": 0.3, "good": 0.7}, "capacity": {"review": 0.03}}
    model = csframe.build(method, cost_matrix=REVIEW, backend="logistic", tune=False, **terms)
    model.fit(X, np.array(["bad", "good"])[y])
    assert model.surcharges_["review"] > 0
    assert_exports(model, table(500, 2, 1)[0], path)


def test_a_missing_cost_fails_the_run_and_an_ignored_one_is_still_read(path):
    X, y = table(100, 2, 0)
    settings = {"backend": "logistic", "tune": False, "columns": {"amount": "ignore"}}
    model = csframe.build("bayes", cost_matrix=REVIEW, **settings)
    assert_exports(model.fit(X, np.array(["bad", "good"])[y]), X, path)
    with pytest.raises(Exception, match="a cost column is missing"):
        run(path, X.assign(amount=np.nan))
    notes = onnxruntime.InferenceSession(str(path)).get_modelmeta().custom_metadata_map
    assert json.loads(notes["actions"]) == ["approve", "refuse", "review"]


def test_an_outcome_is_estimated_in_the_graph(path):
    X, y = table(300, 2, 0)
    costs = {0: {0: 0, 1: 5}, 1: {0: 0, 1: "5 - gift"}}
    model = csframe.build("bayes", cost_matrix=costs, backend="logistic", tune=False)
    model.fit(X.assign(gift=y * X["amount"] ** 0.7), y)
    assert model._fitted_model.outcomes[0].regressors
    assert_exports(model, X, path)


@pytest.mark.parametrize("backend", ["lightgbm", "logistic"])
def test_a_category_of_many_values_and_a_vector(backend, path):
    X, y = table(900, 3, 0, n_codes=300)
    X["vector"] = list(np.random.default_rng(0).normal(y[:, None], 1, (900, 3)))
    model = csframe.build("mixture", backend=backend, tune=False, columns={"städte": "category"})
    assert_exports(model.fit(X[:800], y[:800]), X, path)


@pytest.mark.parametrize("method", [*METHODS, "auto"])
@pytest.mark.parametrize("costs", ["prohibitive", "dominated"])
def test_costs_of_very_different_sizes(method, costs, path):
    X, y = blobs(90, spread=0.05)
    cells = {k: {a: float(a != k) for a in range(3)} for k in range(3)}
    if costs == "prohibitive":
        cells[0][1] = 1e9
    else:
        cells = {k: {3: 1e12} | row for k, row in cells.items()}
    model = quick(method, "logistic", cost_matrix=cells).fit(X, y)
    assert_exports(model, blobs(200, seed=1)[0], path)
    if (method, costs) == ("regression", "prohibitive"):
        assert model.expected_cost(X).max() > 1e8


@pytest.mark.parametrize("weights", [None, [0.9, 0.1]])
@pytest.mark.parametrize("bias", [[3.0], [3.0, -1.0]], ids=["log-odds", "two scores"])
def test_a_weighted_mean_of_two_classes_among_three(weights, bias):
    members = [Slopes(np.array([bias])), Slopes(np.array([bias]) ** 2)]
    model, graph = AllClassesModel(Mean(members, weights), np.array([0, 2]), 3), Graph()
    scores = output(model, graph.input("X", float, 1))
    content = graph.model({"scores": (scores, float, (3,))}, {}).SerializeToString()
    X = np.array([[-1.0], [2.0]])
    assert_allclose(onnxruntime.InferenceSession(content).run(None, {"X": X})[0], model.predict(X))


@pytest.mark.parametrize("labels", [[3, 5, 9], [0.0, 1.0, 2.0], [False, True, True], list("abç")])
def test_an_array_is_one_input_and_labels_keep_their_type(labels, path):
    X, y = blobs(90)
    X[:, 1], X[::7, 0] = y * 2.5, np.nan
    model = csframe.build("csovo", tune=False, columns={1: "category", 2: "ignore"})
    assert_exports(model.fit(X, np.array(labels)[y]), X, path)


@pytest.mark.parametrize("method", METHODS)
def test_a_class_without_rows_and_a_constant_model(method, path):
    X, y = blobs(30)
    model = csframe.build(method, cost_matrix=CostMatrix(M, [0, 1, 2]), tune=False)
    assert_exports(model.fit(X[y > 0], y[y > 0]), X, path)
    assert_exports(model.fit(0 * X, y), X, path)


@pytest.mark.parametrize("estimator", ["blend", "random-forest", "bagged", "calibrated"])
def test_an_active_learner(estimator, path):
    X, y = table(90, 3, 0)
    settings = {"backend": "logistic"} if estimator in ("bagged", "calibrated") else {}
    learner = csframe.build("active-csl", cost_matrix=M, estimator=estimator, **settings)
    assert_exports(learner.fit(X, seeded(y, 40)), table(200, 3, 1)[0], path)


def test_the_best_model_of_a_labeling_run(path):
    X, y = table(500, 3, 0)
    settings = LabelingSettings(M, estimator_params={"n_estimators": 1}, ensemble=True)
    labeling = LabelingRun.start(X, settings, seeded(y, 400))
    csframe.save(learner_of(labeling), path.with_suffix(".model"))
    learner = csframe.load(path.with_suffix(".model"))
    assert (learner._fitted_model.decider.name, labeling.fitted.name) == (
        "calibrated",
        "random-forest",
    )
    assert_exports(learner, X, path)
    assert learner.teach(450, y[450])._fitted_model.decider.name == "random-forest"


@pytest.mark.parametrize("name", ["csovo-lightgbm", "auto-committee", "bayes-logistic", "wap-svm"])
def test_a_released_model(name, path):
    folder = Path(__file__).parents[1] / "fixtures" / "v1"
    assert_exports(csframe.load(folder / f"{name}.model"), pd.read_csv(folder / "rows.csv"), path)


@pytest.mark.parametrize("name", ["blend.model", "prohibitive.model"])
def test_a_weighted_blend_and_capped_costs(name, path):
    folder = Path(__file__).parents[1] / "fixtures" / "v3-models"
    X = pd.DataFrame(json.loads((folder / "expected.json").read_text())[name]["rows"])
    assert_exports(csframe.load(folder / name), X, path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"städte": "text"}}, "text column 'städte'"),
        ({"backend": make_pipeline(LogisticRegression())}, "your own estimator"),
        ({"backend": "lightgbm", "backend_params": {"linear_tree": True}}, "'lightgbm' cannot"),
        ({"backend": None, "estimator": "confidence"}, "'confidence' has its own way"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(settings, message, path):
    X, y = table(60, 2, 0)
    X = X[["amount", *settings.get("columns", ())]]
    model = csframe.build("bayes", **{"backend": "logistic", "tune": False} | settings).fit(X, y)
    with pytest.raises(InputError, match=message):
        csframe.export(model, path)
    assert not path.exists()


def test_a_frozen_model_is_refused(path):
    X, y = blobs(60)
    model = csframe.build("bayes", backend=FrozenEstimator(LogisticRegression().fit(X, y)))
    with pytest.raises(InputError, match="your own estimator"):
        csframe.export(model.fit(X, y), path)


def test_columns_named_by_numbers(path):
    X, y = blobs(30)
    model = csframe.build("csovo", backend="logistic", tune=False).fit(pd.DataFrame(X), y)
    csframe.export(model, path)
    found = run(path, pd.DataFrame(X).rename(columns=str))
    assert_array_equal(found["prediction"], model.predict(pd.DataFrame(X)))


def test_bad_calls(path, monkeypatch):
    X, y = blobs(30)
    model = csframe.build("csovo", backend="logistic", tune=False)
    with pytest.raises(InputError, match="not fitted"):
        csframe.export(model, path)
    with pytest.raises(InputError, match="a Pipeline cannot"):
        csframe.export(make_pipeline(model).fit(X, y), path)
    with pytest.raises(InputError, match="column 'prediction'"):
        csframe.export(model.fit({"prediction": X[:, 0]}, y), path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"\.\[onnx\]"):
        csframe.export(model, path)


def test_a_graph_that_disagrees_is_not_written(path, monkeypatch):
    model = csframe.build("csovo", backend="logistic", tune=False).fit(*blobs(60))
    path.write_text("kept")
    monkeypatch.setattr("csframe_sklearn.graphs._numbers", lambda design, X: X.filled(0))
    with pytest.raises(InputError, match="gave another prediction"):
        csframe.export(model, path)
    assert path.read_text() == "kept"


def test_the_command_exports_a_saved_model(cli):
    cli("fit data.csv --target label --costs costs.csv --drop id --backend logistic -o model")
    assert "Saved model.onnx" in cli("export model -o model.onnx").err
    X = pd.read_csv("data.csv")
    assert_array_equal(run("model.onnx", X)["prediction"], csframe.load("model").predict(X))


def test_the_manual_shows_the_real_script():
    docs = Path(__file__).parents[2] / "docs"
    assert blocks(docs / "onnx.md", "js") == [(docs / "examples" / "decide.mjs").read_text()]
