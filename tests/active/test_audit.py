"""The audit, and the cost that it measures."""

import numpy as np
import pytest
from support import M, blobs, seeded

import csframe
from csframe import CostMatrix, InputError


def started(X, y, count=12, seed=0, **settings):
    usual = {"cost_matrix": M, "estimator_params": {"n_estimators": 10}, "random_state": seed}
    return csframe.build("active-csl", **usual | settings).fit(X, seeded(y, count))


def audited(active, y, n=100):
    rows = active.audit(n).rows
    return active.teach(rows, y[rows])


def test_an_audit_is_priced_pending_and_within_the_budget():
    X, y = blobs(200)
    active = started(X, y, labeling_cost=2, budget=50, horizon=1)
    assert active.query().stop_reason == "not-worth-it"
    query = active.audit(100)
    assert (len(query), query.prices.sum()) == (25, 50)
    assert sorted(query.rows) == active.pending_.tolist()
    assert active.audit(1).stop_reason == "budget"
    assert active.release().audit(3).rows.tolist() == query.rows[:3].tolist()


def test_too_few_audit_labels_give_no_figure():
    X, y = blobs(200)
    active = started(X, y, count=100)
    with pytest.raises(InputError, match="on 0 audit labels"):
        active.estimate()
    with pytest.raises(InputError, match="on 29 audit labels; it takes at least 30"):
        audited(active, y, 29).estimate()
    cost = audited(active, y, 1).estimate()
    assert 0 <= cost.low <= cost.estimate < cost.high


@pytest.mark.parametrize("copies", [1, 3])
def test_no_row_is_judged_by_a_model_that_saw_it(copies):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(260, 5)), rng.integers(2, size=260)
    X, y = np.tile(X[: 260 // copies], (copies, 1)), np.tile(y[: 260 // copies], copies)
    active = audited(started(X, y, count=150, cost_matrix=None), y)
    assert -active.score(X, y) < 0.1
    assert active.estimate().low < 0.5 < active.estimate().high


def test_the_weights_undo_unequal_chances_and_the_rows_bought_between():
    """With no feature to learn from, the true cost is known: the mean amount of the bad rows."""
    rng = np.random.default_rng(0)
    amount = rng.uniform(1, 10, 400)
    y = np.where(rng.random(400) < amount / 20, "bad", "good").astype(object)
    costs = {"bad": {"bad": 1e3, "good": "amount"}, "good": {"bad": 1e3, "good": -1}}
    settings = {"cost_matrix": CostMatrix(costs, known=["amount"]), "rule": "cheapest"}
    found = []
    for seed in range(40):
        active = started(
            {"amount": amount}, y, 0, seed, labeling_cost=(11 - amount) ** 3, **settings
        )
        rows = audited(active, y, 25).query(60).rows
        found.append(audited(active.teach(rows, y[rows]), y, 35).estimate())
    truth = np.where(y == "bad", amount, -1).mean()
    assert np.mean([cost.estimate for cost in found]) == pytest.approx(truth, abs=0.15)
    assert np.mean([cost.low <= truth <= cost.high for cost in found]) >= 0.9


def test_the_interval_covers_rare_dear_mistakes():
    rng, covered = np.random.default_rng(0), []
    y = (rng.random(6000) < 0.05).astype(int)
    X = rng.normal(size=(6000, 3)) + 1.5 * y[:, None]
    for seed in range(30):
        pool = rng.choice(3000, 1000, replace=False)
        costs = CostMatrix([[0, 1], [20, 0]], [0, 1])
        active = audited(started(X[pool], y[pool], 100, seed, cost_matrix=costs), y[pool])
        cost = active.estimate()
        covered.append(cost.low <= -active.score(X[3000:], y[3000:]) <= cost.high)
    assert np.mean(covered) >= 0.9


def test_an_audit_survives_saving_skips_and_more_rows(tmp_path):
    X, y = blobs(300, spread=1.5)
    active = started(X[:200], y[:200])
    rows = active.audit(50).rows
    csframe.save(active.teach(rows[5:], y[rows[5:]]).skip(rows[:5]), tmp_path / "run")
    loaded = csframe.load(tmp_path / "run")
    assert loaded.estimate() == active.estimate()
    assert loaded.add(X[200:]).audit(50).rows.max() >= 200


def test_an_audit_of_the_last_few_rows_measures_the_whole_pool():
    X, y = blobs(60, spread=1.5)
    assert audited(started(X, y, count=55), y).estimate().estimate > 0
    with pytest.raises(InputError, match="No row is left"):
        started(X, y, count=60).estimate()
