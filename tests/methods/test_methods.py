import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import BACKENDS, BOOSTERS, METHODS, TIGHT, M, blobs, quick

import csframe
from csframe import CostMatrix, InputError
from csframe.classifiers.search.work import relative_work
from csframe.methods import pairwise
from csframe.registry import registry

AWARE = [method for method in METHODS if method != "ovo"]
BLANK, SHARES = np.zeros((200, 1)), np.repeat([0, 1, 2], [140, 40, 20])
BLANK_AND_CLEAR = np.array([[0.0], [1.0]])


def with_clear_rows(label):
    """The blank rows, whose classes overlap, and as many that are plainly of one class."""
    return np.vstack([BLANK, BLANK + 1]), np.append(SHARES, np.full(200, label))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", ["csovo", "mixture", "regression", "bayes", "auto"])
def test_on_rows_without_information_the_cheapest_class_wins(method, backend):
    for matrix, cheapest, clear in ((M, 1, 2), (M.T, 0, 1)):
        model = quick(method, backend, cost_matrix=matrix)
        if backend in BOOSTERS:
            model.set_params(backend_params={"n_estimators": 15, "learning_rate": 0.3})
        model.fit(*with_clear_rows(clear))
        assert model.predict(BLANK_AND_CLEAR).tolist() == [cheapest, clear]


@pytest.mark.parametrize("method", ["csovo", "mixture", "regression", "bayes", "auto"])
def test_with_no_information_at_all_the_defaults_warn_and_take_the_cheapest_class(method):
    for matrix, cheapest in ((M, 1), (M.T, 0)):
        model = csframe.build(method, cost_matrix=matrix, cv=2, random_state=0)
        with pytest.warns(UserWarning, match="no cheaper"):
            model.fit(BLANK, SHARES)
        assert set(model.predict(BLANK)) == {cheapest}


def test_expected_costs_follow_the_rows_of_the_matrix():
    model = quick("bayes", cost_matrix=M, backend_params={"learning_rate": 0.3})
    expected = model.fit(*with_clear_rows(2)).expected_cost(BLANK_AND_CLEAR)
    assert_allclose(expected, [[2.2, 0.9, 3.0], M[2]], rtol=0.01, atol=0.01)


@pytest.mark.parametrize("backend", [*BACKENDS, KNeighborsClassifier(60)])
@pytest.mark.parametrize("method", ["csovo", "wap", "csova", "filter-tree", "mixture"])
def test_an_expensive_minority_is_chosen(method, backend):
    X, y = np.random.default_rng(0).integers(2, size=(400, 1)), np.arange(400) % 5 == 0
    assert quick(method, backend, cost_matrix=[[0, 1], [19, 0]]).fit(X, y).predict(X).all()


@pytest.mark.parametrize(
    ("method", "backend"),
    [*((m, "lightgbm") for m in AWARE), *(("csovo", b) for b in BACKENDS[1:])],
)
def test_the_unit_and_offset_of_costs_change_nothing(method, backend):
    X, y = blobs(90, spread=1.0)
    new = blobs(seed=1, spread=1.5)[0]
    first, *others = (
        quick(method, backend, cost_matrix=matrix, tune=backend == "lightgbm", cv=2)
        .fit(X, y)
        .predict(new)
        for matrix in (M, M * 1e-6, M * 1e6, M + np.array([[0.1], [-300], [7]]))
    )
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize("labels", [[-1, 0, 7], ["hid", "hId", "had"], [False, True]])
@pytest.mark.parametrize("method", METHODS)
def test_labels_come_back_in_their_own_type(method, labels):
    X, y = blobs(n_classes=len(labels), spread=0.1)
    y = [labels[k] for k in y]
    model = quick(method).fit(X, y)
    assert model.classes_.tolist() == sorted(labels)
    assert [(type(p), p) for p in model.predict(X).tolist()] == [(type(t), t) for t in y]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_twenty_separable_rows(method, backend):
    X, y = blobs(20, 2, spread=0.05)
    model = quick(method, backend, backend_params=None, cost_matrix=[[0, 1], [3, 0]])
    assert_array_equal(model.fit(X, y).predict(X), y)


@pytest.mark.parametrize(
    "matrix", [[[0, 1, 9], [1, 0, 9], [1, 1, 2]], [[0, 1, 1], [1, 0, 0], [1, 0, 0]]]
)
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", AWARE[:-1])
def test_pairs_with_one_label_or_no_rows(method, backend, matrix):
    X, y = blobs(60, spread=0.1)
    model = quick(method, backend, cost_matrix=matrix).fit(X, y)
    if method == "csova":  # a hinge loss cannot rank two classes that are cheap on every row
        assert -model.score(X, y) <= np.mean(matrix, axis=0).min() + TIGHT
    if (method, backend) != ("csova", "svm"):
        assert -model.score(X, y) == pytest.approx(np.min(matrix, axis=1).mean())


@pytest.mark.parametrize("method", METHODS)
def test_tuning_with_classes_of_one_or_two_rows_or_none(method):
    X, y = blobs(43, 2, spread=0.2)
    y[-3:] = [2, 3, 3]
    model = quick(
        method, tune=True, cost_matrix=CostMatrix(np.tri(5, k=-1) + 1 - np.eye(5), range(5))
    ).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    assert np.mean(model.predict(X) == y) > 0.8
    assert quick(method, tune=True).fit([[0], [1]], [0, 1]).predict([[0]]).shape == (1,)


@pytest.mark.parametrize("method", AWARE)
def test_costs_lower_the_cost(method):
    train, test = blobs(600, spread=2), blobs(2000, spread=2, seed=1)
    model, plain = (quick(m, "logistic", cost_matrix=M).fit(*train) for m in (method, "ovo"))
    assert model.score(*test) > plain.score(*test)
    assert_array_equal(model.decision_function(test[0]).argmax(axis=1), model.predict(test[0]))


def test_csovo_is_the_textbook_algorithm():
    X, y = blobs(200, 4, spread=2)
    costs = np.random.default_rng(0).uniform(size=(200, 4))
    model = quick("csovo", LogisticRegression(tol=1e-10), sample=False).fit(X, y, costs=costs)
    scores = model._fitted_model.decider.model.pair_scores(X)
    for score, (i, j) in zip(scores.T, combinations(range(4), 2), strict=True):
        weights = np.abs(costs[:, i] - costs[:, j])
        pair = LogisticRegression(tol=1e-10).fit(
            X, costs[:, j] < costs[:, i], weights / weights.mean()
        )
        assert_allclose(score, pair.decision_function(X), atol=1e-5)


def test_zero_one_costs_make_csovo_and_wap_one_versus_one():
    X, y = blobs(spread=2)
    expected = quick("ovo", cost_matrix=M, tune=True).fit(X, y).decision_function(X)
    for method in ("csovo", "wap"):
        assert_array_equal(quick(method, tune=True).fit(X, y).decision_function(X), expected)


def test_sampling_thins_rows_and_keeps_the_cost():
    train, test = blobs(4000, 8, spread=1.2), blobs(4000, 8, spread=1.2, seed=1)
    costs = CostMatrix.random("uniform", train[1], random_state=0)
    full, thinned = (
        quick("csovo", cost_matrix=costs, sample=s).fit(*train) for s in (False, "auto")
    )
    assert not np.array_equal(full.predict(test[0]), thinned.predict(test[0]))
    assert thinned.score(*test) == pytest.approx(full.score(*test), rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_sample_weights_count(method):
    X, y = with_clear_rows(1)
    model = quick(method).fit(X, y, sample_weight=np.where(y == 2, 15.0, 1.0))
    assert model.predict(BLANK_AND_CLEAR).tolist() == [2, 1]


@pytest.mark.parametrize(
    ("method", "backend"),
    [*((m, "lightgbm") for m in METHODS), *(("mixture", b) for b in BACKENDS[1:])],
)
def test_one_seed_gives_one_model_on_any_number_of_cores(method, backend):
    X, y = blobs(300, spread=1.1)
    first, second = (
        quick(method, backend, cost_matrix=M, tune=True, cv=2, n_jobs=n).fit(X, y) for n in (1, 4)
    )
    assert_array_equal(first.decision_function(X), second.decision_function(X))
    assert_array_equal(pickle.loads(pickle.dumps(first)).predict(X), first.predict(X))


def test_many_threads_predict_on_one_model():
    X, y = blobs(600, 5)
    model = quick("csovo").fit(X, y)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: model.predict(X[n:]), range(32)))
    for n, result in enumerate(results):
        assert_array_equal(result, results[0][n:])


@pytest.mark.parametrize("method", METHODS)
def test_a_failed_fit_leaves_the_model_as_it_was(method):
    X, y = blobs()
    model = quick(method).fit(X, y)
    before = model.predict(X)
    with pytest.raises(InputError, match="LightGBM refused"):
        model.set_params(backend_params={"num_leaves": -3}).fit(X[:, :2], y + 10)
    assert_array_equal(model.predict(X), before)
    assert model.predict(X[:0]).shape == (0,)


def test_tuning_chooses_by_held_out_cost_and_spares_the_users_settings():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert csframe.build("csovo", backend="svm", random_state=0).fit(X, y).best_params_["C"] >= 0.5
    X = rng.normal(size=(600, 150))
    noisy = X, X.sum(axis=1) + rng.normal(0, 10, 600) > 0
    tuned = csframe.build("csovo", backend="logistic", random_state=0).fit(*noisy)
    assert tuned.best_params_ == {"C": 0.01}
    assert tuned.set_params(backend_params={"C": 5}).fit(*noisy).best_params_ == {}


def test_tuning_many_classes_tries_the_pairs_among_nine(monkeypatch):
    X, y = blobs(140, 14, spread=0.2)
    sizes, train = [], pairwise.CSOVO.train
    monkeypatch.setattr(
        pairwise.CSOVO,
        "train",
        lambda *both: sizes.append(both[1].problem.n_actions) or train(*both),
    )
    costs = CostMatrix.random("uniform", y, random_state=0)
    model = quick("csovo", "svm", cost_matrix=costs, tune=True, cv=2, sample=False).fit(X, y)
    assert (set(sizes[:-1]), sizes[-1]) == ({9}, 14)
    assert np.mean(model.predict(X) == y) > 0.9


@pytest.mark.parametrize(("costs", "sign"), [([[0, 1], [20, 0]], 1), ([[0, 20], [1, 0]], -1)])
def test_trees_that_separate_their_rows_lean_to_the_more_expensive_side(costs, sign, monkeypatch):
    X, y = blobs(200, 2, spread=0.1)
    monkeypatch.setattr("csframe_lightgbm.backend.LightGBM.candidates", lambda *_: [{}])

    def scores():
        model = quick("csovo", cost_matrix=costs, tune=True).fit(X, y)
        return model._fitted_model.decider.model.pair_scores(X)

    leaning, share = scores(), pairwise._BIAS_SHARE
    monkeypatch.setattr(pairwise, "_BIAS_SHARE", 0.0)
    assert share > 0
    assert_allclose(leaning - scores(), sign * share * np.log(20), rtol=1e-5)


def test_many_pairs_are_blended_and_folds_run_only_if_a_sketch_leaves_doubt(monkeypatch):
    X, y = blobs(400, 4, spread=0.2)
    rounds, train = [], pairwise.CSOVO.train

    def noted(self, job):
        rounds.append(job.backend.plugin.rounds)
        return train(self, job)

    monkeypatch.setattr(pairwise.CSOVO, "train", noted)
    model = quick("csovo", tune=True, cost_matrix=CostMatrix.named("squared", 4)).fit(X, y)
    assert (model.best_params_, rounds) == ({"blend": True}, [8, 20])
    assert np.mean(model.predict(X) == y) > 0.95
    with pytest.warns(UserWarning, match="no cheaper"):
        model.fit(X, np.random.default_rng(0).permutation(y))


def test_the_pair_report_holds_lins_bound():
    X, y = blobs(spread=2, seed=1)
    model = quick("csovo", cost_matrix=M + 5).fit(*blobs(spread=2))
    report = model.pair_report(X, y)
    assert list(report.errors) == [(0, 1), (0, 2), (1, 2)]
    second = model._fitted_model.decider.model.pair_scores(X)[:, 1] > 0
    paid = np.where(second, M[y, 2], M[y, 0]) - np.minimum(M[y, 0], M[y, 2])
    assert report.errors[0, 2] == pytest.approx(paid.mean())
    assert 0 < report.regret == pytest.approx(-model.score(X, y) - 5)
    assert report.regret <= report.bound == 2 * sum(report.errors.values())


def test_bayes_takes_new_costs_without_refitting():
    X, y = blobs(spread=1.0)
    model = quick("bayes").fit(X, y)
    expected = (model.predict_proba(X) @ M).argmin(axis=1)
    for costs in (M, CostMatrix(M[::-1, ::-1], [2, 1, 0]), np.tile(M, (150, 1, 1))):
        assert_array_equal(model.predict(X, costs=costs), expected)
    with pytest.raises(InputError, match=r"predict\(X, costs="):
        model.fit(X, y, costs=np.tile(M, (150, 1, 1))).predict(X)


def test_bayes_calibrates_an_overconfident_booster():
    (X, y), (new, truth) = blobs(600, spread=3), blobs(3000, spread=3, seed=1)
    p = csframe.build("bayes", tune=False, random_state=0).fit(X, y).predict_proba(new)
    assert p.max(axis=1).mean() == pytest.approx(np.mean(p.argmax(axis=1) == truth), abs=0.06)


@pytest.mark.parametrize("estimator", ["bagged-pet", "random-forest", "confidence", "bagged"])
def test_bayes_takes_any_estimator(estimator):
    model = quick("bayes", None, estimator=estimator, cost_matrix=M, tune=estimator != "bagged")
    assert model.fit(*with_clear_rows(2)).predict(BLANK_AND_CLEAR).tolist() == [1, 2]


def test_auto_looks_across_backends_and_drops_clear_losers():
    X = np.random.default_rng(0).normal(size=(900, 6))
    y = np.digitize(X.sum(axis=1), [-1, 1])
    model = csframe.build("auto", cost_matrix=M, random_state=0, cv=3).fit(X, y)
    chosen, *others = model.leaderboard_
    assert (chosen["status"], chosen["method"]) == ("chosen", "bayes")
    assert "logistic" in chosen["backend"]
    assert any(line["status"] == "dropped" and line["folds"] < 3 for line in others)


def test_a_slow_member_stays_in_the_blend_only_if_it_pays(monkeypatch):
    monkeypatch.setattr(
        "csframe.classifiers.request.default_backends", lambda *_, **__: ["logistic", "svm"]
    )
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(600, 2)), rng.logistic(size=600)

    def blended(bend, work):
        monkeypatch.setattr("csframe_sklearn.svm.Machine.work", work)
        y = 2 * X[:, 0] + bend * X[:, 0] * X[:, 1] > noise
        model = csframe.build("auto", cost_matrix=[[0, 1], [3, 0]], cv=3, random_state=0)
        return "svm" in model.fit(X, y).best_params_["backend"]

    assert blended(bend=1, work=100.0)
    assert not blended(bend=1, work=1e6)
    assert blended(bend=8, work=1e9)  # it clearly lowers the cost


def test_a_models_work_is_read_through_its_wrappers():
    X, y = blobs()
    small, large = (
        quick("bayes", "extra-trees", backend_params={"n_estimators": count}).fit(X, y)
        for count in (5, 50)
    )
    [small], [large] = (one._fitted_model.decider.model.models for one in (small, large))
    assert relative_work(large, 3) == pytest.approx(10 * relative_work(small, 3), rel=0.2)
    assert relative_work(object(), 3) == 1


def test_auto_tries_a_shortlist_of_each_backend_unless_one_is_named():
    def settings(**named):
        model = csframe.build("auto", cv=2, random_state=0, **named).fit(*blobs(60))
        alone = [line for line in model.leaderboard_ if "blend" not in line["settings"]]
        own = [line for line in alone if (line["method"], line["backend"]) == ("bayes", "logistic")]
        return {line["settings"]["C"] for line in own}

    assert settings() == {0.1, 10}
    assert settings(backend="logistic") == {1, 0.1, 0.01}


def test_auto_tries_a_regularised_forest_when_two_classes_are_noisy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 8))
    y = rng.random(1000) < np.where((X[:, 0] > 0) & (X[:, 1] > 0), 0.3, 0.05)
    model = csframe.build("auto", cost_matrix=[[0, 1], [8, 0]], cv=2, random_state=0).fit(X, y)
    forests = {
        line["settings"]["min_samples_leaf"]: line["cost"]
        for line in model.leaderboard_
        if line["backend"] == "extra-trees" and "blend" not in line["settings"]
    }
    assert forests[20] < forests[1]


@pytest.mark.parametrize("form", ["matrix", "prohibitive", "per-row"])
def test_on_a_large_table_auto_tries_csovo_only_where_it_has_an_edge(form):
    X, y = blobs(3100, 5)
    matrix = np.triu(np.ones((5, 5))) + 1 - 2 * np.eye(5)
    matrix[0, 1] = 1e9 if form == "prohibitive" else 3
    amounts = np.linspace(1, 2, len(y))[:, None, None]
    if form == "per-row":
        model = quick("auto", "logistic").fit(X, y, costs=amounts * matrix)
    else:
        model = quick("auto", "logistic", cost_matrix=matrix).fit(X, y)
    assert any(line["method"] == "csovo" for line in model.leaderboard_) == (form != "matrix")


def test_auto_leaves_bayes_out_without_full_matrices():
    X, y = blobs()
    model = quick("auto").fit(X, y, costs=M[y])
    assert "bayes" not in {line["method"] for line in model.leaderboard_}
    assert not hasattr(model, "predict_proba")
    with pytest.raises(InputError, match="cannot take new costs"):
        model.predict(X, costs=M)
    cubes = quick("auto").fit(X, y, costs=np.tile(M, (150, 1, 1)))
    assert_array_equal(cubes.predict(X), quick("auto", cost_matrix=M).fit(X, y).predict(X))


@pytest.mark.parametrize("method", ["auto", "likely"])
@pytest.mark.parametrize("gives", ["logits", "probabilities"])
def test_a_plugins_probabilities_decide_by_the_mean_of_per_row_costs(gives, method, monkeypatch):
    class Likely:
        def train(self, job):
            labels = job.problem.y[job.rows]
            model = LogisticRegression().fit(job.problem.data.X[job.rows], labels)
            return SimpleNamespace(
                predict=model.decision_function, predict_proba=model.predict_proba
            )

    Likely.gives = gives
    hook = csframe.hookimpl(lambda register: register("likely", Likely))
    csframe.register_plugin(SimpleNamespace(register_methods=hook), "likely")
    monkeypatch.setattr(registry.installed(), "trainers", lambda: ["likely"])
    X, y = blobs()
    model = quick(method, "logistic").fit(X, y, costs=M[y])
    assert_array_equal(model.predict(X), (model.predict_proba(X) @ M).argmin(axis=1))


def test_auto_gives_a_model_however_short_the_time():
    X, y = blobs(spread=0.2)
    with pytest.warns(UserWarning, match="untried"):
        model = csframe.build("auto", time_limit=1e-6, random_state=0).fit(X, y)
    assert {line["status"] for line in model.leaderboard_[1:]} == {"out of time"}
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stop_auto_from_rewarding_memory(cv):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X = rng.normal(size=(60, 4))[groups] + rng.normal(0, 0.01, (300, 4))
    y = rng.integers(2, size=60)[groups]
    assert quick("auto", "extra-trees").fit(X, y).leaderboard_[0]["cost"] < 0.1
    with pytest.warns(UserWarning, match="no cheaper"):
        grouped = quick("auto", "extra-trees", cv=cv).fit(X, y, groups=groups)
    assert grouped.leaderboard_[0]["cost"] > 0.3


def test_auto_takes_splits_in_time_order():
    assert quick("auto", cv=TimeSeriesSplit(3)).fit(*blobs()).leaderboard_[0]["folds"] == 3


def test_a_pipeline_as_backend_gets_the_weights():
    backend = make_pipeline(StandardScaler(), LogisticRegression())
    X, y = blobs(spread=2)
    piped = quick("mixture", backend, cost_matrix=M).fit(X, y)
    assert (
        np.mean(
            piped.predict(X) == quick("mixture", "logistic", cost_matrix=M).fit(X, y).predict(X)
        )
        > 0.95
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "lgbm"}, "unknown backend 'lgbm'; did you mean 'lightgbm'\\? Installed"),
        *(
            ({"backend": b, "backend_params": {"n_estimater": 5}}, "setting 'n_estimater'")
            for b in BACKENDS
        ),
        ({"backend": "xgboost", "backend_params": {"max_depth": -4}}, "XGBoost refused"),
        ({"backend": "sklearn", "backend_params": {"max_depth": -4}}, "max_depth"),
        ({"backend": LogisticRegression}, "estimator object"),
        ({"backend": LinearRegression()}, "serves only 'regression'"),
        ({"cost_matrx": M}, "did you mean 'cost_matrix'"),
        ({"sample": 0.5}, "sample must be"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        csframe.build("csovo", **settings).fit(*blobs())


def test_auto_races_a_regression_where_the_costs_rule_out_the_bayes_rule():
    X, y = blobs(spread=0.5)
    model = quick("auto", capacity={0: 0.2}).fit(X, y, costs=M[y])
    assert {line["method"] for line in model.leaderboard_} == {"regression"}
    assert np.mean(model.predict(X) == 0) <= 0.25
