"""`horizon="pool"`: the job is to decide the pool's own rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import csframe
from csframe import CostMatrix, InputError
from csframe.active import pool_horizon, status
from csframe.active.backtest import backtest

COSTS = np.array([[0, 5], [20, 0]])


def papers(n_rows=400, share=0.1, apart=2.5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) < share * n_rows) * 1
    return rng.normal(size=(n_rows, 4)) + apart / 2 * y[:, None], y


def screener(costs=COSTS, **settings):
    defaults = {"horizon": "pool", "estimator": "kernel", "random_state": 0}
    return csframe.build("active-csl", cost_matrix=CostMatrix(costs, [0, 1]), **defaults | settings)


def label(learner, query, y, **who):
    return learner.teach(query.rows, y[query.rows], **who)


def screen(learner, y, size=10, **who):
    while query := learner.query(size, **who):
        label(learner, query, y, **who)
    return query.stop_reason


def mistakes(learner, y, costs=COSTS):
    return costs[y, learner.table()["decision"].to_numpy()].sum()


def first(count, y):
    return np.where(np.arange(len(y)) < count, y, np.nan)


def test_screening_stops_for_less_than_reading_everything_or_nothing():
    X, y = papers()
    learner = screener().fit(X)
    assert screen(learner, y) == "not-worth-it"
    assert learner.spent_ + mistakes(learner, y) < 0.55 * min(len(y), 20 * y.sum())


def test_a_label_saves_its_own_rows_mistake_too():
    X, y = papers()
    learner = screener().fit(X, first(100, y))
    own = learner.table()["expected_cost"].to_numpy() * backtest(learner._run).regret_ratio
    query = learner.query(5)
    assert query.horizon == len(y)
    assert (query.gains * query.horizon > own[query.rows]).all()
    assert own[query.rows].min() > np.quantile(own[100:], 0.8)


def test_a_row_that_teaches_nothing_is_read_if_its_own_mistake_is_dear():
    X, y = papers()
    amount = np.where(np.arange(len(y)) == 399, 1e5, 1.0)
    costs = CostMatrix({0: {1: "amount"}, 1: {0: "amount"}}, known=["amount"])
    learner = csframe.build(
        "active-csl", cost_matrix=costs, horizon="pool", labeling_cost=200, estimator="kernel"
    )
    learner.fit({"x": X[:, 0], "amount": amount}, first(100, y))
    assert learner.query(5).rows.tolist() == [399]


def test_a_large_pool_is_looked_through_before_it_stops(monkeypatch):
    monkeypatch.setattr(pool_horizon, "MAX_CANDIDATES", 20)
    x = np.r_[np.full(50, -1.0), np.full(50, 1.0), np.full(400, -1.0), -0.2]
    learner = screener(labeling_cost=0.3).fit(x[:, None], first(100, (x > 0) * 1))
    assert learner.query(5).rows.tolist() == [500]


@pytest.mark.parametrize("more", [0, 30])
def test_an_audit_covers_what_is_left_and_the_cost_of_the_decisions(more):
    costs, covered, errors = np.array([[0, 5], [20, -3]]), [], []
    for seed in range(20):
        X, y = papers(seed=seed, apart=1.5)
        learner = screener(costs, random_state=seed, labeling_cost=0.01).fit(X, first(60, y))
        label(learner, learner.audit(100), y)
        if more:
            label(learner, learner.query(more), y)
        found, cost, unread = learner.found(), learner.estimate(), np.equal(learner.labels_, None)
        left, true_cost = found[1]["left"], mistakes(learner, y, costs) / len(y)
        assert found[1]["found"] == y[~unread].sum()
        assert_allclose(found[0]["left"]["estimate"] + left["estimate"], unread.sum())
        covered += [
            [left["low"] <= y[unread].sum() <= left["high"], cost.low <= true_cost <= cost.high]
        ]
        errors += [[left["estimate"] - y[unread].sum(), cost.estimate - true_cost]]
        assert left["high"] - left["low"] < 50
    assert np.mean(covered, axis=0).min() >= 0.9
    assert (np.abs(np.mean(errors, axis=0)) < [3, 0.1]).all()


def test_an_audit_that_finds_none_does_not_say_that_none_is_left():
    X, y = papers(share=0)
    learner = screener().fit(X)
    assert learner.found()[1] == {"found": 0, "left": None}
    left = label(learner, learner.audit(100), y).found()[1]["left"]
    assert left["estimate"] == left["low"] == 0
    assert 8 < left["high"] < 20  # by the hypergeometric law, 12 are missed one time in 40


def test_skipped_audit_rows_may_be_of_any_class():
    X, y = papers(share=0.3)
    learner = screener().fit(X)
    rows = learner.audit(100).rows
    learner.skip(rows[y[rows] == 1]).teach(rows[y[rows] == 0], y[rows][y[rows] == 0])
    with pytest.warns(UserWarning, match="unanswered"):
        left = learner.found()[1]["left"]
    assert left["low"] <= y.sum() <= left["high"]


def test_with_every_row_read_nothing_is_left_and_the_cost_is_exact():
    X, y = papers(50)
    learner = screener(np.array([[0, 5], [20, 2]])).fit(X, y)
    assert learner.found()[1] == {"found": 5, "left": {"estimate": 0, "low": 0, "high": 0}}
    cost = learner.estimate()
    assert cost.low == cost.estimate == cost.high == pytest.approx(0.2)


def test_a_person_checks_a_machines_labels_while_that_pays_and_an_audit_covers_the_rest():
    covered = []
    for seed in range(3, 7):
        X, y = papers(share=0.3, seed=seed)
        answers = y ^ (np.random.default_rng(seed + 1).random(len(y)) < 0.15)
        learner = screener(labeling_cost={"llm": 0, "ann": 1}, trusted=["ann"]).fit(X)
        learner.teach(np.arange(len(y)), answers, labeler="llm")
        assert screen(learner, y, 25, labeler="ann") == "not-worth-it"
        assert learner.spent_ + mistakes(learner, y) < 0.6 * min(len(y), COSTS[y, answers].sum())

        label(learner, learner.audit(60, "ann"), y, labeler="ann")
        state, unchecked = status.status(learner._run), learner.table()["source"] != "trusted"
        left, cost = state["found"][1]["left"], state["cost"]
        covered += [left["low"] <= y[unchecked].sum() <= left["high"]]
        covered += [cost["low"] <= mistakes(learner, y) / len(y) <= cost["high"]]
    assert sum(covered) >= len(covered) - 1


def test_the_forecast_is_near_what_is_then_bought_and_a_saved_learner_resumes(tmp_path):
    X, y = papers(apart=1.5)
    learner = screener().fit(X, first(120, y))
    forecast = status.status(learner._run)["forecast"]
    csframe.save(learner, tmp_path / "run")
    loaded = csframe.load(tmp_path / "run")
    assert screen(learner, y) == screen(loaded, y)
    assert loaded.labels_.tolist() == learner.labels_.tolist()
    assert 0.6 < forecast["labels"] / learner.spent_ < 1.6


def test_a_simulation_decides_every_row_and_holds_none_out():
    X, y = papers(120, share=0.2)
    result = csframe.simulate(
        X, y, ["value"], cost_matrix=COSTS, horizon="pool", budget=120, n_repeats=2, batch_size=10,
        estimator="kernel", random_state=0,
    )  # fmt: skip
    assert (result.horizon, result.best) == (120, "value")
    assert [row["final_loss"] for row in result.rows] == [0, 0]
    assert result.rows[0]["stop_reason"] == "not-worth-it"
    assert result.rows[0]["stop_total"] < result.rows[1]["best_total"]


def test_another_word_for_the_horizon_is_refused():
    with pytest.raises(InputError, match="or 'pool', not 'Pool'"):
        screener(horizon="Pool").fit(papers()[0])
