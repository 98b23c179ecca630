import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import METHODS, M, blobs, loans, quick

import csframe
from csframe import CostMatrix, InputError
from csframe.metrics import cost_scorer, mean_cost

NOT_REPEATS = "weights are scaled to mean 1 and bins ignore them, so a weight is not a repeated row"
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": NOT_REPEATS,
    "check_sample_weight_equivalence_on_sparse_data": NOT_REPEATS,
}


# Many of scikit-learn's checks fit on random labels, and about those the warning is right.
@pytest.mark.filterwarnings("ignore:on held-out rows")
@parametrize_with_checks(
    [quick(method, n_jobs=1) for method in METHODS], expected_failed_checks=lambda _: EXCEPTIONS
)
def test_estimator_checks(estimator, check):
    check(estimator)


GRID = [{"n_estimators": 8}, {"n_estimators": 20}]


def by_hand(method, X, y, costs):
    def score(params, train, test):
        model = quick(method, backend_params=params).fit(X[train], y[train], costs=costs[train])
        predicted = (
            model.predict(X[test], costs[test]) if method == "bayes" else model.predict(X[test])
        )
        return -mean_cost(y[test], predicted, costs=costs[test])

    return [np.mean([score(params, *fold) for fold in KFold(3).split(X)]) for params in GRID]


@pytest.mark.parametrize("scoring", [None, cost_scorer()])
@pytest.mark.parametrize("method", ["csovo", "ovo", "bayes"])
def test_routed_costs_in_a_search_over_a_pipeline(method, scoring):
    X, y = blobs(spread=0.8)
    costs = M * np.random.default_rng(0).uniform(1, 9, size=(150, 1, 1))
    pipeline = make_pipeline(StandardScaler(with_mean=False, with_std=False), quick(method))
    grid = {f"{pipeline.steps[-1][0]}__backend_params": GRID}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=KFold(3), scoring=scoring, error_score="raise")
        search.fit(X, y, costs=costs)
    assert_allclose(search.cv_results_["mean_test_score"], by_hand(method, X, y, costs))


@pytest.mark.parametrize("scored", [False, True])
def test_named_cost_columns_in_a_search(scored):
    X, y = loans()
    X = X[["income[0]", "amount"]]
    matrix = CostMatrix({"bad": {"good": "amount"}, "good": {"bad": 900}}, known=["amount"])
    scoring = cost_scorer(cost_matrix=matrix) if scored else None
    model = quick("csovo", cost_matrix=matrix)
    search = GridSearchCV(model, {"backend_params": GRID}, cv=KFold(3), scoring=scoring).fit(X, y)
    cubes = np.array([[[0, amount], [900, 0]] for amount in X["amount"]])
    assert_allclose(search.cv_results_["mean_test_score"], by_hand("csovo", X.to_numpy(), y, cubes))


def test_without_routing_a_search_is_told_to_turn_it_on():
    X, y = blobs()
    search = GridSearchCV(quick("csovo"), {"backend_params": GRID}, error_score="raise")
    with pytest.raises(InputError, match="enable_metadata_routing=True"):
        search.fit(X, y, costs=M[y])


def test_the_scorer_serves_any_classifier():
    X, y = blobs(spread=0.8)
    fold = np.arange(100), np.arange(100, 150)
    [score] = cross_val_score(
        LogisticRegression(), X, y, cv=[fold], scoring=cost_scorer(cost_matrix=M)
    )
    assert score == -M[y[100:], LogisticRegression().fit(X[:100], y[:100]).predict(X[100:])].mean()


@pytest.mark.parametrize("names", [["low", "mid", "high"], [1, 2, 3]])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model, X, y: VotingClassifier([("ours", model)]).fit(X, y),
        lambda model, X, y: StackingClassifier([("ours", model)], cv=2).fit(X, y),
        lambda model, X, y: cross_val_predict(model, X, y, cv=2, method="predict_proba"),
    ],
)
def test_where_scikit_learn_numbers_the_classes_the_remedy_is_named_and_works(wrap, names):
    X, y = blobs(60, spread=0.5)
    matrix, y = CostMatrix(M, names), np.array(names)[y]
    with pytest.raises(InputError, match="give a bare array"):
        wrap(quick("bayes", "logistic", cost_matrix=matrix), X, y)
    assert wrap(quick("bayes", "logistic", cost_matrix=np.asarray(matrix)), X, y) is not None


@pytest.mark.parametrize("routed", [False, True])
def test_the_scorer_tunes_a_threshold(routed):
    X, y = blobs(2000, 2, spread=2)
    matrix, y = {"no": {"yes": 1}, "yes": {"no": 9}}, np.array(["no", "yes"])[y]
    costs = {"costs": np.array([[0, 1], [9, 0]])[(y == "yes").astype(int)]} if routed else {}
    scorer = cost_scorer(cost_matrix=None if routed else matrix)
    with sklearn.config_context(enable_metadata_routing=routed):
        tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer).fit(X, y, **costs)
    assert tuned.best_threshold_ == pytest.approx(0.1, abs=0.08)  # and 0.9 if transposed


@pytest.mark.parametrize("method", ["csovo", "bayes"])
def test_score_takes_a_matrix_as_predict_does(method):
    X, y = blobs(spread=0.8)
    model = quick(method, "logistic").fit(X, y)
    decided = model.predict(X, M) if method == "bayes" else model.predict(X)
    for costs in (
        M,
        CostMatrix(M[::-1, ::-1], [2, 1, 0]),
        {k: dict(enumerate(M[k])) for k in range(3)},
    ):
        assert model.score(X, y, costs=costs) == -M[y, decided].mean()


def test_build_gives_the_public_classes_and_its_types_list_their_arguments():
    from csframe.classifiers import building

    typed = {"bayes": building.BayesSettings, "auto": building.AutoSettings}
    typed["active-csl"] = building.LearnerSettings
    for method in [*METHODS, "active-csl"]:
        model = csframe.build(method)
        assert type(model) is getattr(csframe, type(model).__name__)
        assert (
            typed.get(method, building.Settings).__annotations__.keys() == model.get_params().keys()
        )
