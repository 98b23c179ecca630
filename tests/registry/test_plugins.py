import ctypes
import sys
import warnings
from importlib.metadata import EntryPoint, entry_points
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import BACKENDS, METHODS, blobs, seeded

import csframe
from csframe import InputError, testing
from csframe.protocols import Appraisal
from csframe.registry import registry

HOOK = "import csframe\n@csframe.hookimpl\ndef {}(register):\n    {}\n"


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("raise SystemExit(3)", "SystemExit"),
        (HOOK.format("register_backends", "1 / 0"), "register_backends: ZeroDivisionError"),
        (HOOK.format("register_backend", "pass"), "did you mean 'register_backends'"),
        (HOOK.format("register_backends", "register('svm', dict)"), "taken by plugin 'sklearn'"),
        (
            HOOK.format("register_backends", "pass").replace("(register)", "(add)"),
            "PluginValidationError",
        ),
        ("def register_backends(register): pass", "marked @csframe.hookimpl"),
        ("CSFRAME_PROTOCOL = 3", "upgrade csframe"),
    ],
)
def test_a_faulty_plugin_stops_no_other(source, error, tmp_path, monkeypatch):
    (tmp_path / f"{tmp_path.name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    found = registry.Registry(
        [EntryPoint("a-faulty", tmp_path.name, "csframe"), *entry_points(group="csframe")]
    )
    assert found.names("backend") == sorted(BACKENDS)
    assert [plugin.name for plugin in found.plugins if plugin.errors] == ["a-faulty"]
    with pytest.raises(InputError, match=error):
        found.factory("backend", "faulty")


def test_a_backend_whose_library_is_missing_says_how_to_get_it():
    def factory():
        import no_such_library  # noqa: F401

    csframe.register_plugin(
        SimpleNamespace(
            register_backends=csframe.hookimpl(lambda register: register("absent", factory))
        )
    )
    with pytest.raises(InputError, match="pip install no_such_library"):
        csframe.build("csovo", backend="absent").fit(*blobs())


def test_a_notebook_cell_can_run_twice():
    for price in (2.0, 3.0):

        class Flat:
            @csframe.hookimpl
            def register_labeling_costs(self, register):
                register("flat", Flat)

            def prices(self, market, price=price):
                return np.full(len(market.data.X), price)

        csframe.register_plugin(Flat())
    X, y = blobs()
    assert csframe.build("active-csl", labeling_cost="flat", horizon=1e9).fit(
        X, seeded(y)
    ).query().prices == [3]
    with pytest.raises(InputError, match="is taken"):
        csframe.register_plugin(Flat(), "another")


@pytest.mark.parametrize("name", registry.installed().names("backend"))
@pytest.mark.filterwarnings("error:.*which csframe ignores")
def test_first_party_backends_conform(name):
    testing.check_backend(name, **{} if name in ("svm", "logistic") else {"n_estimators": 25})


@pytest.mark.parametrize("kind", ["estimator", "labeling cost", "rule"])
def test_other_first_party_plugins_conform(kind):
    for name in registry.installed().names(kind):
        getattr(testing, f"check_{kind.replace(' ', '_')}")(name)


@pytest.mark.parametrize("name", [method for method in METHODS if method != "ovo"])
def test_first_party_methods_conform(name):
    testing.check_method(name, tune=False, backend="logistic")


def test_the_baseline_and_the_active_learner_conform_as_what_they_are():
    testing.check_method("ovo", cost_blind=True, tune=False)
    testing.check_method("active-csl")
    with pytest.raises(AssertionError, match="ignores the costs"):
        testing.check_method("ovo", tune=False)


class Linear:
    def __init__(self, slopes, fault):
        self.slopes, self.fault = slopes, fault

    def predict(self, X):
        scores = np.nan_to_num(X) @ self.slopes[1:] + self.slopes[0]
        if self.fault == "flipped":
            return -scores[:, 0]
        return (
            scores[:, 0]
            if scores.shape[1] == 1
            else scores[:, :: -1 if self.fault == "order" else 1]
        )

    def predict_proba(self, X):
        p = np.exp(self.predict(X))
        return p / p.sum(axis=1, keepdims=True)

    def state(self):
        return {"slopes": self.slopes.astype(np.float32) if self.fault == "lossy" else self.slopes}


class Faulty:
    kinds = ("binary", "multiclass")

    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, task):
        weights = None if self.fault == "weights" else task.weights
        fitted = LogisticRegression().fit(np.nan_to_num(task.X), task.y, weights)
        slopes = np.vstack([fitted.intercept_, fitted.coef_.T])
        seed = None if self.fault == "seed" else task.seed
        return Linear(
            slopes + np.random.default_rng(seed).normal(0, 1e-3, slopes.shape), self.fault
        )

    def restore(self, state):
        return Linear(state["slopes"], None)


def test_a_sound_backend_passes_without_a_warning():
    with warnings.catch_warnings(action="error"):
        testing.check_backend(Faulty)


@pytest.mark.parametrize(
    ("member", "hint"),
    [("candidate", "'candidates'"), ("inauto", "'in_auto'"), ("monotonic", "'monotone'")],
)
def test_a_misspelt_optional_member_gets_a_warning(member, hint):
    with pytest.warns(UserWarning, match=f"{member!r}, which csframe ignores; did you mean {hint}"):
        testing.check_backend(type("Misspelt", (Faulty,), {member: True}))


def test_the_checks_catch_members_that_would_not_work():
    with pytest.warns(UserWarning, match="set factory.in_auto"):
        testing.check_backend(lambda: type("Keen", (Faulty,), {"in_auto": True})())
    with pytest.raises(AssertionError, match="says monotone"):
        testing.check_backend(type("Boastful", (Faulty,), {"monotone": True}))


def test_a_backend_enters_auto_only_if_it_asks_and_its_library_is_there():
    def absent():
        import no_such_library  # noqa: F401

    @csframe.hookimpl
    def register_backends(register):
        register("shy", Faulty)
        register("keen", type("Keen", (Faulty,), {"in_auto": True}))
        register("absent", absent)

    absent.in_auto = True
    csframe.register_plugin(SimpleNamespace(register_backends=register_backends))
    model = csframe.build("auto", tune=False, cv=2, random_state=0).fit(*blobs(60, spread=0.5))
    tried = {name for line in model.leaderboard_ for name in line["backend"].split(" + ")}
    assert tried == {"lightgbm", "extra-trees", "svm", "logistic", "keen"}


@pytest.mark.parametrize(
    ("check", "fault", "complaint"),
    [
        (testing.check_backend, "weights", "weights are ignored"),
        (testing.check_backend, "flipped", "binary task, .* flipped"),
        (testing.check_backend, "order", "multiclass task, .* out of order"),
        (testing.check_backend, "seed", "task.seed"),
        (testing.check_backend, "lossy", "changes when saved"),
        (testing.check_estimator, "order", "out of order"),
        (testing.check_estimator, "weights", "weights are ignored"),
        (testing.check_estimator, None, "must keep its column"),
    ],
)
def test_the_checks_catch_real_mistakes(check, fault, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(Faulty, fault=fault)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (lambda n: np.random.default_rng().random(n), "two runs differ"),
        (lambda n: -np.ones(n), "negative|0 or more"),
        (lambda n: np.ones(n + 1), "each"),
    ],
)
def test_the_checks_catch_faulty_prices_and_rules(values, complaint):
    with pytest.raises(AssertionError, match=complaint):
        testing.check_labeling_cost(lambda: SimpleNamespace(prices=lambda m: values(len(m.data.X))))
    with pytest.raises(AssertionError, match=complaint):
        testing.check_rule(
            lambda: SimpleNamespace(appraise=lambda s: Appraisal(values(len(s.candidates))))
        )


def test_lightgbm_without_openmp_says_what_to_install(monkeypatch):
    def missing(name):
        raise OSError("libgomp.so.1: cannot open shared object file")

    for name in [
        name for name in sys.modules if name.startswith(("lightgbm", "csframe_lightgbm."))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(ctypes.cdll, "LoadLibrary", missing)
    with pytest.raises(InputError, match=r"apt-get install libgomp1.*brew install libomp"):
        csframe.build("csovo", tune=False).fit([[0], [1]] * 10, [0, 1] * 10)
