"""The rule `value`: coverage, the learning curve, and the model that is exported."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import blobs, seeded

import csframe
from csframe import CostMatrix
from csframe.active.curve import LearningCurve
from csframe.core.selection import coverage_gain


def learner(**settings):
    return csframe.build("active-csl", **{"random_state": 0, "horizon": math.inf} | settings)


def islands(sizes, width=12):
    """A tight cluster of each size, and their numbers."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(sizes), width))[y] + 0.1 * rng.normal(size=(len(y), width)), y


def zero_one(n_classes):
    return CostMatrix.named("zero-one", range(n_classes))


def test_coverage_gain_is_its_formula():
    similarity, (covered, weights) = (np.random.default_rng(0).random((n, 9)) for n in (5, 2))
    wanted = np.maximum(similarity - covered, 0) @ weights
    assert_allclose(coverage_gain(similarity.T.copy(), covered, weights), wanted)


@pytest.mark.parametrize("batch_size", [1, 20])
def test_from_no_labels_it_finds_every_class_and_the_rare_ones(batch_size):
    X, y = islands([150] * 3 + [25] * 9 + [4] * 3)
    active = learner(cost_matrix=zero_one(15), budget=20).fit(X)
    active.run(y.__getitem__, batch_size)
    assert set(active.labels_) == {None, *range(15)}


def test_the_first_row_is_typical_and_outliers_follow_if_one_class_is_all_there_is():
    X, y = islands([990, 3], width=4)
    X[:990] *= np.random.default_rng(1).uniform(0.5, 1.5, (990, 4))
    active = learner(cost_matrix=zero_one(2), budget=25).fit(X)
    assert y[active.query().rows[0]] == 0
    active.release().run(y.__getitem__)
    assert 1 in active.labels_


def test_a_batch_goes_on_past_a_shortlist_full_of_copies():
    X, y = islands([900, 900, 900, 5, 5])
    X[:2_700] = X[[0, 900, 1_800]].repeat(900, axis=0)
    active = learner(cost_matrix=zero_one(5), labeling_cost=1 + y / 10).fit(X)
    assert sorted(y[active.query(5).rows]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("taught", [0, 4])
@pytest.mark.parametrize("costly", [-1, 1])
def test_it_asks_where_mistakes_are_costly(costly, taught):
    x = np.tile(np.linspace(-1, 1, 40), 2)
    side, y = np.repeat([-1, 1], 40), (x > 0) * 1
    X = {"x": x, "side": side, "amount": np.where(side == costly, 100.0, 1.0)}
    costs = CostMatrix({0: {1: "amount"}, 1: {0: "amount"}}, known=["amount"])
    start = np.where(np.isin(np.arange(80), [0, 39, 40, 79][:taught]), y, np.nan)
    assert (side[learner(cost_matrix=costs).fit(X, start).query(2).rows] == costly).all()


def test_an_action_that_costs_the_same_as_another_does_not_make_sure_rows_look_close():
    x = np.linspace(-1, 1, 200)
    costs = {0: {"keep": 0, "hold": 0, "drop": 1}, 1: {"keep": 1, "hold": 1, "drop": 0}}
    start = np.where(np.arange(200) % 15 == 2, x > 0, np.nan)
    rows = learner(cost_matrix=costs).fit(x[:, None], start).query(2).rows
    assert np.abs(x[rows]).max() < 0.15


@pytest.mark.parametrize("estimator", ["confidence", "kernel", "blend"])
def test_estimators_take_actions_that_are_not_classes(estimator):
    X, y = np.repeat([[0.0], [1], [2]], 20, axis=0), np.r_[[0] * 20, [0, 1] * 10, [1] * 20]
    costs = {0: {"no": 0, "review": 2, "yes": 10}, 1: {"no": 10, "review": 2, "yes": 0}}
    active = learner(cost_matrix=costs, estimator=estimator).fit(X, y)
    assert active.predict(X[::20]).tolist() == ["no", "review", "yes"]


@pytest.mark.parametrize("horizon", [1, 300, 10_000])
def test_the_outlook_buys_the_labels_of_least_total_cost_on_its_curve(horizon):
    curve, more = LearningCurve(removable=0.8, age=40), np.arange(1_000)
    saving = horizon * 0.8 * (1 - 40 / (40 + more))
    outlook = curve.outlook(2.0, horizon, available=1_000)
    assert abs(outlook.labels - (saving - 2 * more).argmax()) <= 1
    assert (outlook.saving, outlook.cost) == pytest.approx(
        (saving[outlook.labels], 2 * outlook.labels)
    )
    assert (outlook.labels > 0) == (horizon * curve.gain() >= 2)


def test_the_outlook_ends_with_the_pool():
    curve = LearningCurve(removable=0.8, age=40)
    assert curve.outlook(0.0, 10, 7).labels == curve.outlook(1.0, math.inf, 7).labels == 7


def test_the_gain_follows_the_unit_of_the_costs():
    X, y = blobs(60)
    costs = np.array([[0, 1, 4], [1, 0, 1], [20, 2, 0]])
    small, large = (learner(cost_matrix=c).fit(X, seeded(y)).query(3) for c in (costs, 1e6 * costs))
    assert small.rows.tolist() == large.rows.tolist()
    assert_allclose(1e6 * small.gains, large.gains)


def test_a_cheap_safe_action_caps_what_is_at_stake_on_a_row():
    X, y = islands([100, 2])
    X = {"v": list(X), "amount": np.where(y == 1, 1e6, 100.0)}
    costs = {0: {"no": 0, "review": 9, "yes": "amount"}, 1: {"no": "amount", "review": 9, "yes": 0}}
    active = learner(cost_matrix=CostMatrix(costs, known=["amount"])).fit(X)
    assert y[active.query().rows[0]] == 0
