"""Labelers who make mistakes: their model, the checks on them, and the table of labels."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import M, blobs

import csframe
from csframe import CostMatrix, InputError
from csframe.active import audit, status
from csframe.active.checks import resolved_share

PRICES = {"llm": 0.02, "ann": 1}


def learner(X, n_classes=3, **settings):
    costs = CostMatrix(M[:n_classes, :n_classes], list(range(n_classes)))
    usual = {"cost_matrix": costs, "labeling_cost": PRICES, "trusted": ["ann"], "horizon": 1e5}
    usual |= {"estimator": "kernel", "random_state": 0}
    return csframe.build("active-csl", **usual | settings).fit(X)


def noisy(y, accuracy, rng, n_classes=3):
    slips = rng.integers(1, n_classes, len(y)) * (rng.random(len(y)) >= accuracy)
    return (y + slips) % n_classes


def check(active, y, n_batches, size=20):
    for _ in range(n_batches):
        query = active.query(size, "ann")
        assert_array_equal(query.second, query.rows)
        active.teach(query.rows, y[query.rows], labeler="ann")
    return active


@pytest.fixture(scope="module")
def leaning():
    """A machine that calls most of class 1 class 0, and a person who has checked 80 rows."""
    X, y = blobs(450)
    answers = np.where((y == 1) & (X[:, 3] < np.quantile(X[y == 1, 3], 0.8)), 0, y)
    return check(learner(X).teach(range(450), answers, labeler="llm"), y, 4), X, y, answers


def test_a_systematic_error_is_measured_and_mended(leaning):
    active, _, y, answers = leaning
    llm, ann = active.labelers_["llm"], active.labelers_["ann"]
    assert llm["accuracy"] == pytest.approx(np.mean(answers == y), abs=0.05)
    assert llm["confusion"][1][0] == pytest.approx(0.8, abs=0.12)
    assert llm["confusion"][0][1] < 0.05
    assert (ann["accuracy"], ann["trusted"], ann["answers"]) == (1, True, 80)
    assert np.mean(active.labels_ != y) < np.mean(answers != y) / 4
    X_new, y_new = blobs(600, seed=1)
    assert np.mean(active.predict(X_new)[y_new == 1] == 1) > 0.75


def test_the_table_says_what_is_known_of_each_row(leaning):
    active, _, y, _ = leaning
    table = active.table()
    assert table.columns == ["row", "label", "decision", "expected_cost", "doubt", "source"]
    assert table["label"].to_list() == active.labels_.tolist()
    trusted = table.filter(source="trusted")
    assert (len(trusted), trusted["doubt"].max(), trusted["expected_cost"].max()) == (80, 0, 0)
    assert_array_equal(trusted["label"], y[trusted["row"]])
    assert table["doubt"].mean() == pytest.approx(np.mean(active.labels_ != y), abs=0.04)
    assert table["expected_cost"].mean() == pytest.approx(M[y, table["decision"]].mean(), abs=0.1)


def test_the_table_has_unlabeled_rows_actions_and_each_rows_own_costs():
    X, y = blobs(60, 2)
    X = {"x": X[:, 0], "z": X[:, 1], "amount": np.where(np.arange(60) % 4 < 2, 0.1, 1e4)}
    costs = {0: {0: 0, 1: "amount", "review": 1}, 1: {0: "amount", 1: 0, "review": 1}}
    active = learner(X, cost_matrix=CostMatrix(costs, known=["amount"]))
    table = active.teach(range(20), y[:20], labeler="ann").table()
    assert table["label"].to_list() == [*y[:20], *[None] * 40]
    assert table["source"].to_list() == ["trusted"] * 20 + ["model"] * 40
    assert table["decision"][20:].to_list() == [*map(str, active.predict(X)[20:])]
    assert {"review", "0"} <= set(table["decision"][20:])


def test_a_saved_learner_keeps_its_trust_and_resumes(leaning, tmp_path):
    active, X, _, _ = leaning
    csframe.save(active, tmp_path / "run")
    loaded = csframe.load(tmp_path / "run")
    assert loaded.table().equals(active.table())
    assert_array_equal(loaded.predict_proba(X), active.predict_proba(X))
    assert_array_equal(loaded.query(5, "ann").rows, active.query(5, "ann").rows)
    active.release()
    loaded.trusted = ["ann", "llm"]
    assert loaded.table()["source"].unique().to_list() == ["trusted"]
    assert not np.allclose(loaded.predict_proba(X), active.predict_proba(X), atol=0.1)


def test_a_learner_of_format_3_keeps_its_answers_confidences_and_audit():
    folder = Path(__file__).parents[1] / "fixtures" / "v3-labeling"
    active = csframe.load(folder / "labelers.model")
    then = json.loads((folder / "expected.json").read_text())
    assert [list(event) for event in active._run.ledger.entries] == then["events"]
    assert (active.trusted, active.pending_.tolist()) == (["ann"], then["pending"])
    assert {name: own["spent"] for name, own in active.labelers_.items()} == then["spent"]
    assert_allclose(active.predict_proba(then["rows"]), then["probabilities"], atol=1e-5)
    assert audit.progress(active._run)["answered"] == 30
    assert 0 < active.estimate().estimate < 1
    assert len(active.query(3, "ann").second) > 0


def test_status_advises_for_each_labeler(leaning):
    run = leaning[0]._run
    report = status.status(run)
    advice = {own["labeler"]: (own["stop_reason"], own["buy"]) for own in report["advice"]}
    assert advice == {"llm": ("exhausted", None), "ann": (None, "checks")}
    assert (report["stop_reason"], report["disputed"]) == (None, 0)
    run.settings.horizon = 1
    assert status.status(run)["stop_reason"] == "not-worth-it"


def test_a_labeler_is_given_up_only_on_enough_answers():
    (X, y), rng = blobs(200), np.random.default_rng(0)
    active = learner(X, labeling_cost={"llm": 0.5, "ann": 1}, horizon=20_000)
    active.teach(range(60), y[:60], labeler="ann").teach(range(4), (y[:4] + 1) % 3, labeler="llm")
    early = status.advise(active._run, "llm")
    assert (early["stop_reason"], early["too_few_compared"]) == (None, True)
    active.teach(range(4, 70), rng.integers(3, size=66), labeler="llm")
    late = status.advise(active._run, "llm")
    assert (late["stop_reason"], late["too_few_compared"]) == ("not-worth-it", False)


@pytest.mark.parametrize("estimator", ["blend", "random-forest"])
def test_checks_find_the_wrong_labels_in_a_file(estimator):
    (X, y), rng = blobs(400, spread=0.6), np.random.default_rng(0)
    answers = noisy(y, 0.9, rng)
    # Errors are counted here, so all must cost the same: otherwise checks go to the costly ones.
    settings = {"cost_matrix": None, "estimator_params": {"n_estimators": 20}}
    active = learner(X, estimator=estimator, **settings)
    table = check(active.teach(range(400), answers, labeler="llm"), y, 3).table()
    checked = table.filter(source="trusted")["row"]
    assert np.sum(answers[checked] != y[checked]) > 0.6 * np.sum(answers != y)
    assert np.sum(active.labels_ != y) < 0.25 * np.sum(answers != y)


def test_a_machine_that_agrees_with_itself_is_still_checked():
    """Its labels are so many and so consistent that the model is sure. All are wrong."""
    X, y = blobs(1_500, 2, spread=0.05)
    active = learner(X, 2, horizon=1_500).teach(range(1_500), 1 - y, labeler="llm")
    assert active.history_[-1]["risk"] < 0.01
    assert len(active.query(20, "ann").second) == 20
    assert active.release().set_params(horizon=20).query(20, "ann").stop_reason == "not-worth-it"


@pytest.mark.parametrize("scale", [1, -100])
def test_what_a_confidence_means_is_learned(scale):
    rng = np.random.default_rng(0)
    X, y, stated = rng.normal(size=(400, 2)), rng.integers(3, size=400), rng.random(400)
    answers = noisy(y, np.where(stated > 0.5, 0.98, 0.4), rng)
    active = learner(X).teach(range(400), answers, labeler="llm", confidence=scale * stated)
    doubt = active.teach(range(120), y[:120], labeler="ann").table()["doubt"].to_numpy()[120:]
    assert doubt[stated[120:] > 0.5].mean() < 0.15 < 0.45 < doubt[stated[120:] < 0.5].mean()


def test_a_labeler_who_always_says_the_common_class_does_not_hide_the_rare_one():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 2)), (rng.random(400) < 0.1) * 1
    active = learner(X, cost_matrix=None, labeling_cost=1, trusted=None)
    for name, answers in [("a", noisy(y, 0.9, rng, 2)), ("b", noisy(y, 0.9, rng, 2)), ("z", 0 * y)]:
        active.teach(range(400), answers, labeler=name)
    assert np.mean(active.labels_[y == 1] == 1) > 0.7
    assert active.labelers_["z"]["confusion"][1][0] > 0.9
    assert active.labelers_["z"]["accuracy"] == pytest.approx(np.mean(y == 0), abs=0.04)


@pytest.mark.parametrize("trusted", [None, ["ann"]])
def test_an_expert_wins_against_a_free_model_whatever_the_class(trusted):
    active = learner(blobs(9)[0], labeling_cost={"llm": 0, "ann": 20}, trusted=trusted)
    active.teach([0, 1, 2], [0, 2, 1], labeler="llm").teach([0, 1, 2], [2, 0, 0], labeler="ann")
    assert active.labels_[:3].tolist() == [2, 0, 0]


@pytest.mark.parametrize("costly", [0, 1])
def test_the_costs_break_a_tie(costly):
    costs = CostMatrix([[0, 9 - 8 * costly], [1 + 8 * costly, 0]], [0, 1])
    active = learner(np.zeros((4, 1)), cost_matrix=costs, labeling_cost=1, trusted=None)
    assert active.teach(0, 0, labeler="a").teach(0, 1, labeler="b").labels_[0] == costly


def test_a_label_may_be_a_cheaper_class_that_nobody_answered_but_not_an_unlikely_one():
    """Those that the machine calls 0 are of class 0 or 1, and it is ruinous to miss a 1 or a 2."""
    y = np.tile([0, 0, 0, 1, 1, 2, 2, 2], 30)
    costs = CostMatrix([[0, 1, 1], [9, 0, 9], [1e6, 1e6, 0]], [0, 1, 2])
    active = learner(np.zeros((240, 1)), cost_matrix=costs)
    active.teach(range(240), 2 * (y // 2), labeler="llm").teach(range(160), y[:160], labeler="ann")
    rest = active.table()[160:].filter(y[160:] < 2)
    assert (set(rest["label"]), set(rest["decision"])) == ({1}, {2})


def test_the_features_break_a_tie():
    X, y = blobs(60, spread=0.3)
    active = learner(X, cost_matrix=None, labeling_cost=1, trusted=None)
    active.teach(range(60), y, labeler="a").teach(range(2, 60), y[2:], labeler="b")
    active.teach(0, 1, labeler="a").teach([0, 1], [0, 0], labeler="b")
    assert_array_equal(active.labels_, y)


def test_a_lone_labelers_answers_stand_until_errors_are_seen():
    X, y = blobs(90)
    answers = noisy(y, 0.7, np.random.default_rng(0))
    active = learner(X).teach(range(90), answers, labeler="llm")
    assert_array_equal(active.labels_, answers)
    assert active.labelers_["llm"]["confusion"] is None
    assert_allclose(active.predict_proba(X), learner(X).fit(X, answers).predict_proba(X))


@pytest.mark.parametrize("kind", ["lazy", "random", "adversarial"])
def test_a_useless_labeler_does_no_harm(kind):
    (X, y), rng = blobs(300, spread=1.5), np.random.default_rng(0)
    active = learner(X).teach(range(300), noisy(y, 0.8, rng), labeler="llm")
    before = M[y, active.teach(range(90), y[:90], labeler="ann").table()["decision"]].mean()
    answers = {"lazy": 0 * y, "random": rng.integers(3, size=300), "adversarial": noisy(y, 0, rng)}
    active.teach(range(300), answers[kind], paid=0, labeler="other")
    assert M[y, active.table()["decision"]].mean() < 1.1 * before


def test_a_late_class_sends_its_neighbours_back():
    rng = np.random.default_rng(0)
    y = np.append(np.arange(280) % 2, np.full(20, 2))
    X = np.array([[0, 0], [5, 0], [0, 5]])[y] + 0.5 * rng.normal(size=(300, 2))
    active = learner(X, cost_matrix=None).teach(range(300), y % 2, labeler="llm")
    active.teach(range(30), y[:30], labeler="ann").teach(299, 2, labeler="ann")
    assert np.sum(y[active.query(12, "ann").rows] == 2) >= 6
    assert np.mean(check(active.release(), y, 2, 12).labels_[y == 2] == 2) > 0.9


def test_fresh_rows_win_once_the_machine_has_proved_right():
    X, y = blobs(400)
    active = learner(X).teach(range(160), y[:160], labeler="llm")
    assert len(active.query(20, "ann").second) >= 10
    active.release().teach(range(100), y[:100], labeler="ann")
    assert len(active.query(20, "ann").second) <= 5


def test_an_answer_resolves_as_much_as_it_depends_on_the_class():
    even = np.array([[0.5, 0.5]])
    matrices = np.eye(2), 1 - np.eye(2), np.array([[1.0, 0], [1, 0]]), 0.1 + 0.8 * np.eye(2)
    assert_allclose([resolved_share(even, own)[0] for own in matrices], [1, 1, 0, 0.64])


def test_answers_that_are_no_class_are_paid_for_once_and_set_aside():
    active = learner(blobs(9)[0])
    with pytest.warns(UserWarning, match="1 of the answers by 'llm' named no class: 'Sorry'"):
        active.teach([0, 1, 2], [0, "Sorry", 2], labeler="llm")
    assert (active.labels_[:3].tolist(), active.spent_) == ([0, None, 2], 0.06)
    assert 1 not in active.query(9, "llm").rows
    assert 1 in active.release().query(9, "ann").rows
    assert active.teach(1, 1, labeler="llm").spent_ == 0.06
    with pytest.raises(InputError, match="unknown label"):
        active.teach([4, 5], ["A", "B"], labeler="ann")
    assert active.spent_ == 0.06
    with pytest.warns(UserWarning, match="The classes are 0, 1"):
        assert active.teach(4, "A", labeler="llm").spent_ == 0.08


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.teach([0, 1], [0, 1], labeler="llm", confidence=[1]), "one confidence"),
        (lambda a: a.teach(0, 0, labeler="llm", confidence="high"), "must be a number"),
        (lambda a: a.audit(5, "llm"), "'llm' is not trusted; give it to 'ann'"),
        (lambda a: a.set_params(trusted=["anne"]).query(1, "llm"), "did you mean 'ann'"),
        (lambda a: a.set_params(trusted=True).query(1, "llm"), "one name"),
    ],
)
def test_bad_input_is_refused(call, message):
    active = learner(blobs(9)[0])
    with pytest.raises(InputError, match=message):
        call(active)
    assert active._state.ledger.entries == []
