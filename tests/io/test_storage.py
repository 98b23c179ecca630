import json
import pkgutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from released.f7c8612 import plugins as released_plugins
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import BACKENDS, METHODS, M, blobs, loans, quick, seeded

import csframe
from csframe import CostMatrix, InputError
from csframe.io.storage import moved
from csframe.io.storage.archive import FORMAT_VERSION
from csframe.io.storage.records import RECORDS, RETIRED
from csframe.utils import limits

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
PIPELINES, FIXTURES_2 = FIXTURES.with_name("v1-pipelines"), FIXTURES.with_name("v2-models")
FIXTURES_3 = FIXTURES.with_name("v3-models")
NAMED_IN_VERSION_1 = [  # inside a pipeline, under the paths that they still have
    "csframe.protocols.Data",
    "csframe_lightgbm.backend.Native",
    "csframe_sklearn.design.Design",
    "csframe_sklearn.forest.Shares",
    "csframe_sklearn.linear.Linear",
    "csframe_sklearn.svm.Machine",
    "csframe_trees.confidence.ConfidentForest",
    "csframe_trees.forest.Forest",
    "csframe_xgboost.backend.Native",
]


class Mine(LogisticRegression):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def reloaded(model, path):
    csframe.save(model, path)
    return csframe.load(path)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, change(content.decode()) if name == "manifest.json" else content)
    return target


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_a_loaded_model_predicts_exactly_as_before(method, backend, path):
    X, y = loans(150)
    y = np.where(X["amount"] > 4000, "odd", y)
    matrix = {
        "bad": {"good": "amount / 500", "odd": 1},
        "good": {"bad": 2, "odd": 1},
        "odd": {"bad": 1, "good": 3},
    }
    model = quick(method, backend, cost_matrix=CostMatrix(matrix, known=["amount"])).fit(X, y)
    loaded = reloaded(model, path)
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert (loaded.get_params(), loaded.score(X, y)) == (model.get_params(), model.score(X, y))
    assert b"skops" not in zipfile.ZipFile(path).read("manifest.json")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_model_of_sparse_rows(backend, path):
    X, y = blobs()
    X = sparse.csr_matrix(X.clip(0))
    model = quick("csovo", backend).fit(X, y)
    assert_array_equal(reloaded(model, path).decision_function(X), model.decision_function(X))


def test_settings_that_are_objects(path):
    X, y = blobs()
    settings = {"cv": TimeSeriesSplit(2, gap=3), "random_state": np.random.RandomState(0)}
    model = quick("auto", cost_matrix=pd.DataFrame(M), **settings).fit(X, y)
    loaded = reloaded(model, path)
    assert (loaded.leaderboard_, loaded.cv.gap) == (model.leaderboard_, 3)
    assert loaded.cost_matrix == CostMatrix(M, [0, 1, 2])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"labeling_cost": lambda X: 1 + np.abs(X[:, 0])},
        {"labeling_cost": "learned", "rule": "random"},
        {"labeling_cost": "boundary", "estimator": "confidence"},
        {"backend": "logistic"},
        {"estimator": "calibrated", "backend": "svm"},
    ],
)
def test_three_queries_a_save_and_three_more_are_six_in_a_row(settings, path):
    X, y = blobs(60)

    def steps(active):
        asked = []
        for _ in range(3):
            rows = active.query(2).rows
            active.teach(rows[:1], y[rows[:1]], paid=rows[:1] % 4)  # the other stays pending
            asked += rows.tolist()
        return asked

    active = csframe.build("active-csl", cost_matrix=M, horizon=np.inf, **settings).fit(
        X, seeded(y)
    )
    steps(active)
    loaded = reloaded(active, path)
    assert steps(loaded) == steps(active)
    assert loaded.history_ == active.history_
    assert_array_equal(loaded.predict_proba(X), active.predict_proba(X))


def test_a_learner_without_labels(path):
    active = csframe.build("active-csl").fit(blobs()[0])
    assert_array_equal(reloaded(active, path).query(3).rows, active.query(3).rows)


@pytest.mark.parametrize("estimator", [Mine(), LogisticRegression()])
def test_an_own_estimator_needs_trust(estimator, path):
    X, y = blobs()
    model = quick("csovo", estimator).fit(X, y)
    with pytest.warns(UserWarning, match="another version of scikit-learn"):
        csframe.save(model, path)
    with pytest.raises(InputError, match=f"trusted=.*{type(estimator).__name__}"):
        csframe.load(path)
    assert_array_equal(csframe.load(path, trusted=[type(estimator)]).predict(X), model.predict(X))


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    model = quick("csovo").fit(*blobs())
    csframe.save(model, path)
    before = path.read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(InputError, match="not fitted"):
        csframe.save(quick("csovo"), path)
    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        csframe.save(model, path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', f'"version": {FORMAT_VERSION + 1}', "newer than .* upgrade"),
        ('"vote"', '"os.system"', "unreadable entry"),
        ('"<i4"', '"|O8"', "damaged"),
        ('"n_classes": 3', '"n_classes": 40', "damaged"),
    ],
)
def test_an_altered_manifest_is_refused(old, new, message, path):
    with pytest.raises(InputError, match=message):
        csframe.load(
            rewritten(FIXTURES / "csovo-lightgbm.model", path, lambda text: text.replace(old, new))
        )


@pytest.mark.parametrize(
    ("name", "slot", "value"),
    [
        ("active-empty", "n_columns", None),
        ("active-empty", "withheld", None),
        ("active-forest", "encoder", 2),
        ("active-empty", "classes", "<f8"),
        ("auto-outcome", "classes", "<f8"),
        ("auto-outcome", "fill", None),
        ("bayes-logistic", "tariff", 0),
        ("ovo-xgboost-linear", "ubj", []),
    ],
)
def test_edits_that_fuzzing_found_are_refused(name, slot, value, path):
    def edit(text):
        manifest = json.loads(text)
        node, key = next((n, k) for n, k in slots(manifest) if slot in (k, n[k]))
        node[key if key == slot else 1] = value
        return json.dumps(manifest)

    with pytest.raises(InputError, match="damaged"):
        csframe.load(rewritten(FIXTURES / f"{name}.model", path, edit))


def test_a_missing_plugin_is_named(path):
    rewritten(
        FIXTURES / "wap-svm.model",
        path,
        lambda text: text.replace('"name": "svm"', '"name": "gone"'),
    )
    with pytest.raises(InputError, match="needs the backend 'gone'"):
        csframe.load(path)


def test_trees_that_would_loop_or_stray_are_refused(path):
    for column, value in ((1, 0), (2, 10**6), (0, -1), (3, 99)):
        model = quick("csovo").fit(*blobs())
        model._fitted_model.decider.model.pairs.nodes[0, column] = value
        with pytest.raises(InputError, match="out of range"):
            reloaded(model, path)


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        csframe.load(FIXTURES / "csovo-lightgbm.model")


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_byte_is_refused_or_harmless(tmp_path_factory, place, flip):
    source, path = FIXTURES / "csovo-lightgbm.model", tmp_path_factory.getbasetemp() / "damaged"
    content = bytearray(source.read_bytes())
    at = int(place * len(content))
    content[at] ^= flip
    path.write_bytes(content if flip else content[:at])
    try:
        model = csframe.load(path)
    except InputError:
        return
    X = pd.read_csv(FIXTURES / "rows.csv")
    assert_array_equal(model.decision_function(X), csframe.load(source).decision_function(X))


def slots(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from slots(child)


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(FIXTURES.glob("*.model"))),
    st.floats(0, 1, exclude_max=True),
    st.sampled_from([None, -1, 0, 2, 10**9, "x", "blobs/1", "<f8", [], {}, True]),
)
def test_any_edit_of_a_manifest_loads_or_is_refused(tmp_path_factory, source, place, value):
    def edit(text):
        manifest = json.loads(text)
        everywhere = list(slots(manifest))
        node, key = everywhere[int(place * len(everywhere))]
        node[key] = value
        return json.dumps(manifest)

    try:
        model = csframe.load(rewritten(source, tmp_path_factory.getbasetemp() / "edited", edit))
        predicted = model.predict(pd.read_csv(FIXTURES / "rows.csv"))
    except InputError:
        return
    assert len(predicted) == 30


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("*.model")))
def test_version_1_files_open_whole(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    model, X = csframe.load(FIXTURES / name), pd.read_csv(FIXTURES / "rows.csv")
    assert model.predict(X).tolist() == expected["predictions"]
    if name.startswith("active"):
        assert (model.spent_, model.pending_.tolist()) == (expected["spent"], expected["pending"])
        assert model.labels_.tolist() == expected["labels"]
        assert model.query()
    else:
        assert_allclose(model.decision_function(X), expected["scores"], atol=1e-6)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES_2.glob("*.model")))
def test_version_2_files_open_whole(name):
    expected = json.loads((FIXTURES_2 / "expected.json").read_text())[name]
    model = csframe.load(FIXTURES_2 / name, trusted=expected["trusted"])
    X = pd.read_csv(FIXTURES / "rows.csv")
    assert model.predict(X).tolist() == expected["predictions"]
    assert_allclose(model.decision_function(X), expected["scores"], atol=1e-5)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES_3.glob("*.model")))
@pytest.mark.filterwarnings("ignore:column")  # the rows test the rules for unusual values
def test_version_3_files_open_whole(name):
    expected = json.loads((FIXTURES_3 / "expected.json").read_text())[name]
    model = csframe.load(FIXTURES_3 / name, trusted=expected["trusted"])
    X = pd.DataFrame(expected["rows"])
    assert model.predict(X).tolist() == expected["predictions"]
    assert_allclose(model.decision_function(X), expected["scores"], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", sorted(path.name for path in PIPELINES.glob("*.model")))
def test_a_version_1_pipeline_opens_though_our_classes_have_moved(name):
    expected = json.loads((PIPELINES / "expected.json").read_text())[name]
    model = csframe.load(PIPELINES / name, trusted=expected["trusted"])
    assert model.predict(blobs(30, spread=2)[0]).tolist() == expected["predictions"]
    assert model[-1].cost_matrix == CostMatrix(M, [0, 1, 2])


def test_a_version_2_search_opens_though_its_scorer_has_moved():
    trusted = [GridSearchCV, "csframe.scoring.scorer.CostScorer", "csframe.trees.units.Units"]
    trusted.append(StratifiedKFold)
    path, (X, y) = FIXTURES.with_name("v2-search") / "search.model", blobs(30, spread=2)
    search = csframe.load(path, trusted=trusted)
    assert search.score(X, y) == pytest.approx(-M[y, search.predict(X)].mean())
    assert search.score(X, y) < 0
    assert isinstance(search.units, csframe.protocols.Units)
    with pytest.raises(InputError, match=r"trusted=.*CostScorer"):
        csframe.load(path, trusted=[GridSearchCV])


@pytest.mark.parametrize("name", [*moved._RENAMED, *NAMED_IN_VERSION_1])
def test_the_classes_that_older_files_name_still_exist(name):
    assert isinstance(pkgutil.resolve_name(moved.current_name(name)), type)


def test_the_fixtures_cover_every_record_of_the_format():
    files = FIXTURES.parent.glob("*/*.model")
    manifests = b"".join(zipfile.ZipFile(path).read("manifest.json") for path in files)
    assert [tag for tag in RECORDS | RETIRED if f'{{"{tag}": '.encode() not in manifests] == []


def test_a_pipeline_names_none_of_our_classes(path):
    X, y = blobs()
    model = make_pipeline(StandardScaler(), quick("csovo", cost_matrix=CostMatrix(M))).fit(X, y)
    with pytest.warns(UserWarning, match=r"trusted=\['sklearn.pipeline.Pipeline'\]"):
        csframe.save(model, path)
    assert_array_equal(csframe.load(path, trusted=[]).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "cv",
    [
        LeaveOneGroupOut(),
        GroupKFold(2),
        KFold(2, shuffle=True, random_state=np.random.RandomState(0)),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_any_of_scikit_learns_splitters_loads_without_trust(cv, path):
    X, y = blobs(60)
    model = quick("auto", "logistic", cv=cv).fit(X, y, groups=np.arange(60) // 30)
    assert type(reloaded(model, path).cv) is type(cv)


def test_what_would_not_load_is_refused_at_save(path):
    class Local(LogisticRegression):
        pass

    for backend in (Local(), make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression())):
        with pytest.raises(InputError, match="would not load"):
            csframe.save(quick("csovo", backend).fit(*blobs()), path)
    assert not path.exists()


def test_an_installed_plugins_whole_classifier_loads_without_trust(path):
    csframe.register_plugin(released_plugins)
    X, y = blobs()
    model = csframe.build("old-threshold", cost_matrix=CostMatrix(M)).fit(X, y)
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X))
