"""The stop rests on what the labels yielded, and allows for classes that are hardly known."""

import numpy as np
import pytest

import csframe
from csframe import CostMatrix
from csframe.active import status
from csframe.active.backtest import backtest
from csframe.projects import advice

MISS_100 = CostMatrix([[0, 1], [100, 0]], ["ok", "bad"])


def learner(**settings):
    return csframe.build("active-csl", **{"estimator": "kernel", "random_state": 0} | settings)


def rare(seed, n_rare):
    """4,000 rows whose first 200 are labeled, with one positive among them if there is any."""
    X, y = np.random.default_rng(seed).normal(size=(4_000, 6)), np.full(4_000, "ok", object)
    X[199 : 199 + n_rare] += 1.5
    y[199 : 199 + n_rare] = "bad"
    return X, y, np.where(np.arange(4_000) < 200, y, None)


def bought(active, y, size):
    while query := active.query(size):
        active.teach(query.rows, y[query.rows])
    return query


def said(active):
    state = status.status(active._run) | {"pool_horizon": False}
    return " ".join(advice.paragraphs(state))


@pytest.mark.parametrize("seed", range(3))
def test_one_example_of_a_costly_class_is_no_reason_to_stop(seed):
    X, y, start = rare(seed, 20)
    settings = {"labeling_cost": 10, "horizon": 100_000, "budget": 300, "estimator": None}
    active = learner(cost_matrix=MISS_100, **settings).fit(X, start)
    assert bought(active, y, 10).stop_reason == "budget"


def test_a_class_that_never_shows_is_looked_for_while_it_could_pay_and_no_longer():
    X, y, start = rare(0, 0)
    active = learner(cost_matrix=MISS_100, horizon=200).fit(X, start)
    assert "No label so far is “bad”" in said(active)
    query = bought(active, y, 50)
    assert (query.stop_reason, query.evidence["rare"]) == ("not-worth-it", {"bad": 0})
    assert 100 <= active.spent_ <= 250


@pytest.mark.parametrize("flipped", [False, True])
def test_labels_that_surprise_the_model_raise_what_more_are_worth(flipped):
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = (x[:, 0] > 0) ^ (flipped & (np.arange(400) < 304) & (x[:, 1] > 0))
    active = learner(horizon=3_000).fit(x, np.where(np.arange(400) >= 304, y, np.nan))
    tested = backtest(active.teach(np.arange(54), y[:54])._run)
    assert (tested.earlier, tested.labels) == (96, 54)
    assert tested.regret_ratio > 2.5 if flipped else tested.regret_ratio < 1.3
    assert bool(active.query()) == flipped


def test_first_labels_that_are_sorted_by_class_are_no_sign_of_quick_learning():
    y = np.r_[np.repeat([0, 1, 2], 50), np.arange(150) % 3]
    X = np.eye(3)[y] + 0.1 * np.random.default_rng(0).normal(size=(300, 3))
    active = learner().fit(X, np.where(np.arange(300) < 150, y, np.nan))
    assert active.query().stop_reason == "not-worth-it"


def test_a_stop_says_what_the_last_labels_saved_and_what_the_next_would():
    x = np.random.default_rng(0).normal(size=(400, 2))
    active = learner(labeling_cost=2).fit(x, np.where(np.arange(400) < 150, x[:, 0] > 0, np.nan))
    evidence = active.query().evidence
    assert 0 < evidence["saving"] < evidence["price"] == 2
    assert "The last 54 labels saved about" in said(active)
    assert said(active).endswith("and cost 2.")
