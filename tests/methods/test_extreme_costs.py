"""Dominated actions and prohibitive costs must not blind a method to the ordinary ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import M, blobs, quick

import csframe
from csframe.methods.regrets import largest_ordinary, undominated

REDUCTIONS = ["csovo", "wap", "csova", "filter-tree", "mixture", "regression"]


def three_classes(spread, seed):
    y = np.arange(240) % 3
    return 5 * np.eye(3)[y] + spread * np.random.default_rng(seed).normal(size=(240, 3)), y


def one_huge_cell(cost):
    return np.array([[0, cost, 1], [1, 0, 2], [1, 1, 0]])


@pytest.mark.parametrize(("cost", "backend"), [(1e6, "logistic"), (1e9, "lightgbm")])
@pytest.mark.parametrize("method", REDUCTIONS)
def test_separable_classes_are_learned_beside_a_prohibitive_cost(method, cost, backend):
    model = quick(method, backend, cost_matrix=one_huge_cell(cost), backend_params=None)
    X, y = three_classes(0.3, 1)
    assert np.mean(model.fit(*three_classes(0.3, 0)).predict(X) == y) > 0.9


@pytest.mark.parametrize("method", REDUCTIONS)
def test_an_action_that_risks_a_prohibitive_cost_is_never_taken(method):
    model = quick(method, cost_matrix=one_huge_cell(1e9)).fit(*three_classes(2.5, 0))
    X, y = three_classes(2.5, 1)
    made = model.predict(X)
    assert 1 not in made
    assert np.mean((made == y)[y != 1]) > 0.7


def test_a_regression_reports_a_prohibitive_cost_in_full(tmp_path):
    X, y = three_classes(0.3, 0)
    model = quick("regression", cost_matrix=one_huge_cell(1e9), backend_params=None).fit(X, y)
    csframe.save(model, tmp_path / "model")
    expected = -csframe.load(tmp_path / "model").decision_function(X)
    assert_allclose(expected[y == 0, 1], 1e9, rtol=1e-3)
    assert np.median(expected[y == 2, 1]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", [*REDUCTIONS, "ovo"])
def test_a_dominated_action_changes_no_decision(method, n_classes):
    """The costs are powers of two, so that rescaling them rounds nothing."""
    X, y = blobs(n_classes=n_classes, spread=1.5)
    table = np.array([[0, 1, 4], [2, 0, 1], [8, 2, 0]])[:n_classes, :n_classes]
    costs = pd.DataFrame(table, columns=[*"bcd"][:n_classes])
    made = quick(method, cost_matrix=costs).fit(X, y).predict(X)
    for price in (16, 2.0**40):
        model = quick(method, cost_matrix=costs.assign(a=price)).fit(X, y)
        assert_array_equal(model.predict(X), made)


def test_the_pair_report_covers_a_dominated_action():
    X, y = blobs(spread=2)
    costs = pd.DataFrame(M, columns=[*"acd"]).assign(b=30)
    report = quick("csovo", cost_matrix=costs).fit(X, y).pair_report(X, y)
    assert report.errors["a", "b"] == report.errors["b", "d"] == 0
    assert report.regret <= report.bound


def test_an_action_that_is_never_the_cheapest_need_not_be_dominated():
    approve, refuse, review, slower_review = np.array([[0, 9], [5, 0], [1, 1], [1, 2]], float)
    regrets = np.column_stack([slower_review, approve, refuse, review])
    assert undominated(regrets).tolist() == [1, 2, 3]


@pytest.mark.parametrize(("rows", "ordinary"), [(100, 1), (20_000, None)])
def test_a_cost_is_prohibitive_only_if_it_outweighs_all_the_others(rows, ordinary):
    regrets = np.array([[0, 1.0]] * rows + [[5_000, 0]] * 5)
    assert largest_ordinary(regrets, np.arange(2)) == ordinary


def test_a_blend_heeds_its_weights_with_a_category_of_many_values():
    """Past 250 values a category is target-encoded, and the blend is then no flat sum of trees."""
    X, y = blobs(1004, 4, spread=3)
    shops = np.random.default_rng(0).permutation(1004) % 251
    X = pd.DataFrame(X).add_prefix("x").assign(shop=pd.Categorical(shops))
    vote = quick("csovo", tune=True, cv=2).fit(X, y)._fitted_model.decider.model
    [(sharp, smooth)] = {tuple(pair.weights) for pair in vote.pairs.models}
    assert sharp + smooth == pytest.approx(1)
    assert sharp != smooth
