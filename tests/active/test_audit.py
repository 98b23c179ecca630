"""The audit, and the cost that it measures."""

import numpy as np
import pytest
from support import M, blobs, seeded

import csframe
from csframe import CostMatrix, InputError
from csframe.active import audit
from csframe.active.learner import learner_of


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
    with pytest.warns(UserWarning, match="5 of the audit's 50 rows went unanswered"):
        assert loaded.estimate() == active.estimate()
    assert loaded.add(X[200:]).audit(50).rows.max() >= 200


def test_an_audit_of_the_last_few_rows_measures_the_whole_pool():
    X, y = blobs(60, spread=1.5)
    assert audited(started(X, y, count=55), y).estimate().estimate > 0
    with pytest.raises(InputError, match="No row is left"):
        started(X, y, count=60).estimate()


@pytest.fixture
def machine_labeled():
    """A pool that a machine has labeled, always wrongly in class 2."""
    X, y = blobs(300)
    costs = CostMatrix(M, [0, 1, 2])
    active = started(X, y, 0, cost_matrix=costs, estimator="kernel", estimator_params=None)
    return active.teach(range(300), np.minimum(y, 1), paid=0, labeler="llm"), y


@pytest.mark.parametrize(("trusted", "auditor"), [(["ann"], "ann"), (["ann"], None), (None, "ann")])
def test_an_audit_goes_on_when_a_machine_has_labeled_every_row(machine_labeled, trusted, auditor):
    active, y = machine_labeled
    active.trusted = trusted
    for _ in range(2):
        query = active.audit(40, auditor)
        assert sorted(query.second) == sorted(query.rows) == active.pending_.tolist()
        active.teach(query.rows, y[query.rows], labeler=auditor)
    cost = active.estimate()
    assert (active.spent_, audit.progress(active._run)["answered"]) == (80, 80)
    assert cost.low < -active.score(*blobs(3000, seed=1)) < cost.high


def test_a_machines_answer_does_not_count_for_the_audit():
    X, y = blobs(200)
    active = started(X, y, trusted=["ann"])
    rows = active.audit(40, "ann").rows
    active.release().teach(rows, y[rows], labeler="llm")
    with pytest.raises(InputError, match="on 0 audit labels"):
        active.estimate()
    assert active.audit(40, "ann").rows.tolist() == rows.tolist()


@pytest.mark.parametrize("how", ["skip", "release", "cancel"])
def test_an_audit_whose_hard_rows_go_unanswered_says_so_and_still_covers(how):
    X, y = blobs(400, spread=2)
    active = started(X, y, count=60)
    rows = active.audit(120).rows
    wrong = active.predict(X[rows]) != y[rows]
    active.teach(rows[~wrong], y[rows[~wrong]])
    if how == "cancel":
        active._run.replay(active._run.ledger.cancel_audit())
    else:
        getattr(active, how)(rows[wrong])
    with pytest.warns(UserWarning, match="went unanswered"):
        cost = active.estimate()
    assert cost.estimate < -active.score(*blobs(3000, spread=2, seed=1)) < cost.high


def test_a_cancelled_audit_keeps_its_first_answers_and_frees_the_rest():
    X, y = blobs(200)
    active = started(X, y)
    rows, run = active.audit(100).rows, active._run
    before = active.teach(rows[:40], y[rows[:40]]).estimate()
    run.replay(run.ledger.cancel_audit())
    assert (active.estimate(), len(active.pending_), len(run.open_rows())) == (before, 0, 148)
    assert audit.quote(run, 5000) == {"rows": 148, "price": 148}


@pytest.mark.filterwarnings("error")
def test_added_rows_spoil_an_audit_until_it_is_done_again():
    X, y = blobs(400, spread=0.3)
    y[200:] = np.random.default_rng(0).integers(3, size=200)
    active = audited(started(X[:200], y[:200]), y, 60).add(X[200:])
    with pytest.warns(UserWarning, match="drawn from 50% of the pool"):
        before = active.estimate()
    assert before.estimate < 0.2 < audited(active, y, 60).estimate().estimate


@pytest.mark.parametrize("n_labels", [100, 500])
def test_the_figure_is_for_the_model_that_is_exported(n_labels, tmp_path):
    """Boosting finds the one feature of 30 that matters, and the kernel does not."""
    X = np.random.default_rng(0).normal(size=(2_000, 30))
    y = (np.abs(X[:, 0]) > 0.7) * 1
    settings = {"cost_matrix": [[0, 1], [3, 0]], "estimator": "kernel", "estimator_params": None}
    active = audited(started(X[:800], y[:800], n_labels, **settings), y)
    run = active._run
    run.settings.ensemble = True
    cost = audit.estimate(run)
    csframe.save(learner_of(run), tmp_path / "export")
    exported = csframe.load(tmp_path / "export")
    own, true = (-model.score(X[800:], y[800:]) for model in (active, exported))
    assert cost.low <= true <= cost.high
    assert exported.estimate() == cost
    assert true == own if n_labels == 100 else cost.high < 0.2 < own
