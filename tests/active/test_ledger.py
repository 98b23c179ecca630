"""The log of a labeling run, and the consensus of several labelers."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import M, blobs, seeded

import csframe
from csframe import InputError
from csframe.active.labelers.aggregation import Aggregation
from csframe.active.labelers.votes import Answers
from csframe.active.ledger import LabelEvent, Ledger


def started(n_rows=60, count=6, **settings):
    X, y = blobs(n_rows)
    usual = {"cost_matrix": M, "horizon": 1e9, "estimator_params": {"n_estimators": 15}}
    learner = csframe.build("active-csl", random_state=0, **usual | settings)
    return learner.fit(X, seeded(y, count)), X, y


def noisy(y, accuracy, rng, n_classes=3):
    slips = rng.integers(1, n_classes, len(y)) * (rng.random(len(y)) >= accuracy)
    return (y + slips) % n_classes


@pytest.mark.parametrize("seed", range(5))
def test_any_log_replays_to_the_same_books(seed):
    rng, ledger = np.random.default_rng(seed), Ledger()
    for _ in range(300):
        row, who = int(rng.integers(8)), [None, "ann", "bob"][rng.integers(3)]
        proposals = [
            ledger.ask([row], [0.1], who, budget=3, second=[row]),
            ledger.answer(row, int(rng.integers(2)), who, 0.1),
            ledger.skip(row, who),
            ledger.release(row, who),
            ledger.undo(row, who),
            ledger.undo(row, who),
        ]
        ledger.extend(proposals[rng.integers(6)])
        standing = [ledger.entries[place] for place in ledger.standing()]
        assert ledger.spent == pytest.approx(sum(entry.money for entry in standing))
        assert ledger.labeled() == sorted({entry.row for entry in standing})
        assert set(ledger.closed()) == {*ledger.labeled(), *ledger.pending(), *ledger.skipped()}
    again = Ledger([tuple(entry) for entry in ledger.entries])
    assert vars(again) == vars(ledger)


def test_a_stale_plan_keeps_to_free_rows_and_the_budget():
    ledger = Ledger(
        [LabelEvent(0, "answered", "a", money=1), LabelEvent(1, "asked", None, "ann", 1)]
    )
    assert [entry.row for entry in ledger.ask(range(6), [1] * 6, "bob", budget=4)] == [2, 3]
    assert [entry.row for entry in ledger.ask([0, 1], [1, 1], "bob", second=[0, 1])] == [0]


def test_undo_refunds_an_answer_and_restores_the_one_before():
    ledger = Ledger()
    ledger.extend(ledger.answer(0, "a", "ann", paid=20))
    ledger.extend(ledger.answer(0, "b", "ann", paid=5))
    assert ledger.repeats(0, "b", "ann", 5)
    assert not ledger.repeats(0, "b", "bob", 5)
    ledger.extend(ledger.undo(0, "ann"))
    assert (ledger.answers(0), ledger.spent, ledger.pending()) == ({"ann": "a"}, 20, [])
    ledger.extend(ledger.undo(0, "ann"))
    assert (ledger.answers(0), ledger.spent, ledger.pending("ann")) == ({}, 0, [0])


def test_one_labelers_skip_leaves_the_row_to_others():
    ledger = Ledger()
    ledger.extend(ledger.skip(0, "ann"))
    assert [ledger.closed(who) for who in ("ann", "bob", None)] == [[0], [], [0]]


def test_a_released_learner_keeps_its_books_and_goes_on():
    active = csframe.load(Path(__file__).parents[1] / "fixtures" / "v1-labeling" / "mid-run.model")
    assert active.labels_.tolist() == [*"abbc", *[None] * 8]
    assert (active.spent_, active.pending_.tolist(), len(active.history_)) == (50, [7], 4)
    assert active.teach(7, "d").spent_ == 75
    query = active.set_params(budget=None).query(12)
    assert sorted(query.rows) == [5, 6, 8, 9, 10, 11]
    assert (query.prices == 25).all()  # learned from the one row whose payment was reported


def test_a_saved_team_keeps_its_answers_audit_and_model():
    active = csframe.load(Path(__file__).parents[1] / "fixtures" / "v2-labeling" / "team.model")
    assert (active.spent_, active.pending_.tolist()) == (32, [19, 25])
    assert [active.labelers_[name]["answers"] for name in ("ann", "bob")] == [30, 4]
    assert_allclose(active.predict_proba([[-1, 0], [1, 0]])[:, 1], [0.001881, 0.926103], atol=1e-6)
    assert active.estimate().high < 0.6


@pytest.mark.parametrize("labeler", [None, "ann"])
def test_a_paid_correction_adds_to_the_spending(labeler):
    active = started()[0].teach(9, 0, paid=20, labeler=labeler).teach(9, 1, 5, labeler)
    assert (active.spent_, active.labels_[9]) == (25, 1)


def test_every_labelers_answer_is_kept_and_paid_for():
    active = started(labeling_cost={"ann": 0.1, "bob": 0.2, "cy": 3})[0]
    for labeler, label in [("ann", 2), ("bob", 2), ("cy", 1)]:
        active.teach(9, label, labeler=labeler)
    assert (active.labels_[9], active.spent_) == (2, 3.3)
    assert active.teach(9, 1, labeler="ann").labels_[9] == 1
    assert {name: (own["answers"], own["spent"]) for name, own in active.labelers_.items()} == {
        "ann": (1, 0.1),
        "bob": (1, 0.2),
        "cy": (1, 3),
    }
    assert active.teach(9, 0).teach(9, 1, labeler="bob").labels_[9] == 0
    assert (active.spent_, active.history_[-1]["labeled"]) == (3.3, 7)


def test_each_labeler_is_quoted_their_own_price(tmp_path):
    active = started(labeling_cost={"ann": 0.5, "bob": 3}, budget=4)[0]
    assert active.query(5, "bob").prices.tolist() == [3]
    csframe.save(active, tmp_path / "run")
    assert csframe.load(tmp_path / "run").query(5, "ann").prices.tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match="did you mean 'ann'"):
        active.query(1, "anne")
    with pytest.raises(InputError, match="say which"):
        active.query(1)


@pytest.mark.parametrize("labeler", ["", 7, ["ann", "bob"]])
def test_a_labeler_is_one_name(labeler):
    with pytest.raises(InputError, match="one name"):
        started()[0].teach([8, 9], [0, 1], labeler=labeler)


def test_accuracy_is_not_given_until_answers_can_be_compared():
    active = started()[0].teach(8, 0, labeler="ann").teach(9, 0, labeler="bob")
    assert active.labelers_["ann"]["accuracy"] is None
    assert active.teach(8, 0, labeler="bob").labelers_["ann"]["accuracy"] > 2 / 3


@pytest.mark.parametrize("n_classes", [2, 6])
def test_the_consensus_finds_the_good_labelers_and_beats_the_majority(n_classes):
    rng, accuracies = np.random.default_rng(0), [0.95, 0.9, 0.58, 0.55, 0.55]
    y = rng.integers(n_classes, size=1000)
    answers = np.array([noisy(y, accuracy, rng, n_classes) for accuracy in accuracies])
    log = [LabelEvent(row, "answered", k, str(who)) for (who, row), k in np.ndenumerate(answers)]
    consensus = Aggregation.of(Answers.of(Ledger(log), np.arange(n_classes), ()))
    majority = np.eye(n_classes)[answers].sum(axis=0).argmax(axis=1)
    assert_allclose(consensus.accuracy, accuracies, atol=0.05)
    assert np.mean(consensus.y == y) > np.mean(majority == y) + 0.03


@pytest.mark.parametrize("prices", [{"ann": 2, "bob": 0.2}, {"ann": 0.2, "bob": 2}])
def test_between_two_labelers_alone_the_dearer_wins(prices):
    (active, _, y), rng = started(labeling_cost=prices), np.random.default_rng(0)
    for labeler, price in prices.items():
        active.teach(range(6, 60), noisy(y[6:], 1 if price == 2 else 0.7, rng), labeler=labeler)
    assert_array_equal(active.labels_, y)


def test_a_dispute_is_the_best_buy_and_goes_only_to_a_third_labeler():
    active, _, y = started()
    agreed = np.arange(10, 30)
    active.teach(agreed, y[agreed], labeler="ann").teach(agreed, y[agreed], labeler="bob")
    active.teach(8, y[8], labeler="ann").teach(8, (y[8] + 1) % 3, labeler="bob")
    assert len(active.query(60, "ann").second) == len(active.release().query(60).second) == 0
    query = active.release().query(4, "cy")
    assert (query.rows[0], query.second.tolist()) == (8, [8])
    assert 8 not in active.query(4, "dee").rows
    assert active.teach(8, y[8], labeler="cy").labels_[8] == y[8]


def test_a_second_opinion_can_be_released_or_skipped():
    active = started(7)[0].teach(6, 0, labeler="ann")
    assert active.query(9, "bob").rows.tolist() == active.release().query(9, "bob").rows.tolist()
    assert active.skip(6).query(9, "bob").stop_reason == "exhausted"
    assert (active.labels_[6], active.query(9, "cy").rows.tolist()) == (0, [6])
    active.release().horizon = 1e-3
    assert active.query(9, "cy").stop_reason == "not-worth-it"


def test_good_labelers_are_checked_on_only_a_few_rows():
    active, _, y = started(600)
    second = 0
    for labeler in ["ann", "bob"] * 5:
        query = active.query(20, labeler)
        active.teach(query.rows, y[query.rows], labeler=labeler)
        second += len(query.second)
    assert 5 <= second <= 20
    assert min(own["accuracy"] for own in active.labelers_.values()) > 0.85


def test_a_poor_labelers_answer_is_worth_less_and_is_checked_by_a_good_one():
    (active, _, y), rng = started(400), np.random.default_rng(0)
    for labeler, accuracy, stop in [("ann", 1, 70), ("bob", 1, 70), ("cy", 0.45, 100)]:
        active.teach(range(10, stop), noisy(y[10:stop], accuracy, rng), labeler=labeler)
    poor, good = active.query(20, "cy"), active.release().query(20, "ann")
    assert poor.gains.max() < good.gains.max() / 4
    assert len(good.second) > 10
    assert good.second.min() >= 70


@pytest.mark.parametrize("cost_matrix", [M, None])
@pytest.mark.parametrize("fault", [MemoryError, KeyboardInterrupt])
def test_a_teach_whose_refit_raises_changes_nothing(monkeypatch, fault, cost_matrix):
    (active, X, _), twin = started(cost_matrix=cost_matrix), started(cost_matrix=cost_matrix)[0]
    row = active.query().rows[0]
    twin.query()

    def fail(*_):
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr("csframe_trees.forest.RandomForest.fit", fail)
        with pytest.raises(fault):
            active.teach(row, 7 if cost_matrix is None else 1, paid=4)
    for learner in (active, twin):
        assert (learner.spent_, len(learner.history_), learner.labels_[row]) == (0, 1, None)
        assert (learner.pending_.tolist(), learner.classes_.tolist()) == ([row], [0, 1, 2])
        learner.teach(row, 2)
    assert_array_equal(active.predict_proba(X), twin.predict_proba(X))


@pytest.mark.parametrize(
    ("crowd", "expert", "best"), [((0.1, 0.9), 10, "crowd"), ((0.8, 0.4), 1, "expert")]
)
def test_simulate_shows_whether_cheap_or_dear_labelers_pay(crowd, expert, best):
    labelers = {
        "crowd": dict(zip(("price", "accuracy"), crowd, strict=True)),
        "expert": {"price": expert, "accuracy": 1},
    }
    result = csframe.simulate(
        *blobs(300, spread=0.8),
        ["margin"],
        labelers=labelers,
        budget=30 * crowd[0],
        horizon=1e5,
        n_initial=1,
        n_repeats=4,
        batch_size=10,
        estimator_params={"n_estimators": 15},
        random_state=0,
    )
    assert result.labelers[0]["labeler"] == best


@pytest.mark.parametrize(("horizon", "reason"), [(20, "not-worth-it"), (1e9, "budget")])
def test_simulate_says_what_ended_the_labeling(horizon, reason):
    settings = {"budget": 12, "n_repeats": 2, "batch_size": 4, "random_state": 0}
    result = csframe.simulate(*blobs(90), ["value"], horizon=horizon, **settings)
    rows = {row["rule"]: (row["stop_reason"], row["stopped"]) for row in result.rows}
    assert rows == {"value": (reason, reason != "budget"), "random": (None, 0)}
    assert (result.curves["value"]["labeling_cost"][:, -1] == 12).all()
