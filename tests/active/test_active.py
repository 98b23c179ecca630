import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from support import BACKENDS, M, blobs, loans, seeded

import csframe
from csframe import CostMatrix, InputError

RULES = ["value", "retrain", "margin", "expected-cost", "random", "cheapest"]
ESTIMATORS = [
    "blend",
    "kernel",
    "bagged-pet",
    "random-forest",
    "confidence",
    "bagged",
    "calibrated",
]


def learner(**settings):
    return csframe.build("active-csl", **{"random_state": 0, "horizon": 1e9} | settings)


def started(n_rows=60, **settings):
    X, y = blobs(n_rows)
    return learner(**{"cost_matrix": M} | settings).fit(X, seeded(y)), X, y


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_class_not_yet_seen_keeps_its_column_and_is_learned(estimator):
    X, y = blobs(60, spread=0.1)
    labels = np.array(list("abc"))[y]
    start = [label if at in (0, 2, 3, 5) else None for at, label in enumerate(labels)]
    active = learner(cost_matrix=CostMatrix.named("zero-one", "abc"), estimator=estimator).fit(
        X, start
    )
    p = active.predict_proba(X[[0, 2]])
    assert p.shape == (2, 3)
    assert p.argmax(axis=1).tolist() == [0, 2]
    assert active.query()
    active.teach([1, 4, 7, 10, 6, 8], list("bbbbac"))
    assert np.mean(active.predict(X) == labels) > 0.9


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("costs", [None, CostMatrix(M, [0, 1, 2])])
@pytest.mark.parametrize("rule", RULES)
def test_no_labels_or_one_class_is_no_stop(rule, costs, count):
    X, y = blobs(30, spread=0.1)
    active = learner(rule=rule, cost_matrix=costs, horizon=1).fit(X, seeded(y, count))
    query = active.query(3)
    assert len(query) == 3
    if rule not in ("random", "cheapest"):
        assert len({*y[query.rows], *y[:count]}) == 3
    assert active.teach(query.rows, y[query.rows]).predict_proba(X).shape == (
        30,
        len(active.classes_),
    )


def test_without_a_matrix_a_new_label_is_a_new_class():
    X, y = blobs(30, spread=0.1)
    labels = np.array(["m", "z", "a"])[y]
    active = learner().fit(X, seeded(labels, 2)).teach(range(2, 12), labels[2:12])
    assert active.classes_.tolist() == ["a", "m", "z"]
    assert_array_equal(active.predict(X), labels)


def test_a_bare_matrix_with_classes_unseen_says_what_it_assumes():
    with pytest.warns(UserWarning, match="taken to be 0, 1, 2"):
        learner(cost_matrix=M).fit(blobs(9)[0])
    with pytest.raises(InputError, match="labels="):
        learner(cost_matrix=M).fit(blobs(9)[0], seeded(list("aaccaacca")))


@pytest.mark.parametrize("rule", RULES)
def test_rows_are_positions_and_each_is_asked_once(rule):
    X = pd.DataFrame({"x": [0.0, 1, 2, 3, 4]}, index=[10, 20, 30, 40, 50])
    active = learner(rule=rule).fit(X, pd.Series(["a", None, np.nan, None, "b"], index=X.index))
    assert sorted(active.query().rows[0] for _ in range(3)) == [1, 2, 3]
    assert active.query().stop_reason == "exhausted"


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("rule", ["value", "margin", "expected-cost", "retrain"])
def test_a_batch_takes_one_from_each_cluster_of_duplicates(rule, at_once):
    X = np.array([[0, 0]] * 3 + [[1, 1]] * 3 + [[0, 1]] * 10 + [[1, 0]] * 10)
    active = learner(rule=rule).fit(X, seeded([0] * 3 + [1] * 23))
    rows = active.query(2).rows if at_once else [active.query().rows[0] for _ in range(2)]
    assert sorted(row >= 16 for row in rows) == [False, True]


@pytest.mark.parametrize("prices", [(1, 5), (5, 1), (3, 0)])
@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "random"])
def test_of_twin_rows_the_cheap_one_is_asked(rule, prices):
    X = np.array([[0], [0.1], [1], [0.9], [0.5], [0.5]])
    active = learner(
        rule=rule, labeling_cost=[1] * 4 + [*prices], horizon=1e9 if rule == "value" else None
    )
    assert active.fit(X, [0, 0, 1, 1, None, None]).query().rows[0] == 4 + np.argmin(prices)


@pytest.mark.parametrize("names", [("sick", "well"), ("z-sick", "well")])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_one_chance_in_a_hundred_of_a_dear_mistake_decides(estimator, names):
    X, y = np.zeros((400, 1)), [names[0]] * 4 + [names[1]] * 396
    active = learner(cost_matrix=CostMatrix([[0, 1000], [1, 0]], names), estimator=estimator)
    assert active.fit(X, y).predict(X[:1])[0] == names[0]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_skewed_costs_do_not_stall_it(estimator):
    X, y = load_breast_cancer(return_X_y=True)
    start = np.full(len(y), np.nan)
    first = np.concatenate([np.flatnonzero(y == k)[:3] for k in (0, 1)])
    start[first] = y[first]
    active = learner(cost_matrix=[[0, 1000], [1, 0]], horizon=1e5, budget=12, estimator=estimator)
    assert active.fit(X, start).run(y.__getitem__, batch_size=3).stop_reason == "budget"


def test_it_stops_sooner_for_a_shorter_horizon_and_goes_on_for_a_longer():
    active, _, y = started(400, horizon=100)
    stop = active.run(y.__getitem__)
    assert (stop.stop_reason, stop.horizon) == ("not-worth-it", 100)
    early = active.spent_
    active.horizon = 1500
    query = active.query(5)
    assert (1500 * query.gains >= query.prices).all()
    assert active.release().run(y.__getitem__).stop_reason == "not-worth-it"
    assert 0 < early < active.spent_ / 2
    assert active.set_params(horizon=math.inf).query()


def test_free_rows_come_first_and_are_always_worth_it():
    active, _, _ = started(labeling_cost=np.where(np.arange(60) < 57, 1.0, 0.0), horizon=1e-3)
    assert sorted(active.query(9).rows) == [57, 58, 59]


def test_value_beats_random_for_the_same_spending():
    X, y = load_breast_cancer(return_X_y=True)
    result = csframe.simulate(
        X,
        y,
        ["value"],
        cost_matrix=[[0, 5], [1, 0]],
        budget=60,
        n_repeats=12,
        batch_size=3,
        random_state=0,
    )
    assert result.best == "value"
    assert result.rows[0]["gain_low"] > 0


@pytest.mark.parametrize(("horizon", "held"), [(None, False), (40, False), (None, True)])
def test_retrain_is_table_one(horizon, held):
    X, y = blobs(24, spread=2)
    X_test, y_test = blobs(30, spread=2, seed=1) if held else (X[:9], y[:9])
    prices = np.random.default_rng(0).uniform(0, 0.5, 24)
    settings = {
        "cost_matrix": M,
        "estimator": "bagged-pet",
        "estimator_params": {"n_estimators": 9},
    }

    def probabilities(labels, rows):
        return learner(**settings).fit(X, labels).predict_proba(rows)

    totals = {}
    for row in range(9, 24):
        totals[row] = prices[row]
        for k, chance in enumerate(probabilities(seeded(y, 9), X[[row]])[0]):
            after = probabilities(
                [k if at == row else v for at, v in enumerate(seeded(y, 9))], X_test
            )
            loss = sum(after[i, j] * M[y_test[i], j] for i in range(len(y_test)) for j in range(3))
            totals[row] += chance * loss * (horizon / len(y_test) if horizon else 1)

    active = learner(rule="retrain", labeling_cost=prices, horizon=horizon, **settings)
    active.fit(X, seeded(y, 9), holdout=(X_test, y_test) if held else None)
    asked = []
    while query := active.query():
        asked.append(query.rows[0])
        active.skip(query.rows)
    assert asked == sorted(totals, key=totals.get)


@pytest.mark.parametrize("rule", ["value", "margin", "expected-cost"])
def test_profits_do_not_invert_a_rule(rule):
    plain, shifted = (
        started(rule=rule, cost_matrix=c)[0] for c in (M, M - np.array([[50], [3], [9]]))
    )
    assert_array_equal(plain.query(4).rows, shifted.query(4).rows)


@pytest.mark.parametrize("rule", RULES)
def test_the_budget_is_hard_and_pending_rows_count(rule):
    active, _, y = started(20, rule=rule, labeling_cost=0.1, budget=0.3)
    first, second = active.query(2), active.query(2)
    assert (len(first), len(second), active.query().stop_reason) == (2, 1, "budget")
    active.release(second.rows).teach(first.rows, y[first.rows])
    assert active.run(y.__getitem__).stop_reason == "budget"
    assert active.spent_ == 0.3


def test_what_was_paid_is_recorded_even_past_the_budget():
    active, _, y = started(budget=3)
    rows = active.query().rows
    assert active.teach(rows, y[rows], paid=[7]).spent_ == 7
    assert active.query().stop_reason == "budget"
    active.budget = 8
    assert len(active.query(5)) == 1
    assert [(step["labeled"], step["spent"]) for step in active.history_] == [(6, 0), (7, 7)]
    assert active.history_[0]["risk"] > 0


def test_a_skipped_row_is_neither_asked_again_nor_trained_on():
    active, X, y = started(12)
    before, skipped = active.predict_proba(X), active.query().rows[0]
    assert_array_equal(active.skip(skipped).predict_proba(X), before)
    assert active.run(y.__getitem__).stop_reason == "exhausted"
    assert (active.labels_[skipped], active.spent_) == (None, 5)


def test_a_correction_replaces_the_label_for_nothing():
    active, X, y = started()
    right = started()[0].teach(9, y[9])
    active.teach(9, (y[9] + 1) % 3).teach(9, y[9])
    assert_array_equal(active.predict_proba(X), right.predict_proba(X))
    assert active.spent_ == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.teach([7, 60], [0, 0]), "row 60 is out of range"),
        (lambda a: a.teach([-1], [0]), "row -1 is out of range"),
        (lambda a: a.teach([7, 7], [0, 1]), "more than once"),
        (lambda a: a.teach([7.5], [0]), "whole numbers"),
        (lambda a: a.teach([7, 8], [0, 5]), "unknown label 5"),
        (lambda a: a.teach([7, 8], [0, None]), "row 8 is missing"),
        (lambda a: a.teach([7, 8], [0]), "inconsistent"),
        (lambda a: a.teach([7, 8], [0, 1], paid=[1, -2]), "not negative"),
        (lambda a: a.teach([7], [0], paid=np.nan), "not NaN"),
        (lambda a: a.skip([7, 0]), "row 0 is labeled"),
        (lambda a: a.query(0), "at least 1"),
        (lambda a: a.add(np.ones((2, 9))), "9 features"),
        (lambda a: a.fit(np.ones((2, 4)), costs=np.ones((2, 3))), "no per-row costs"),
    ],
)
def test_a_bad_call_changes_nothing(call, message):
    active = started()[0].teach(6, 0)
    before = pickle.dumps(active)
    with pytest.raises(InputError, match=message):
        call(active)
    assert pickle.dumps(active) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labeling_cost": -1}, "0 or more"),
        ({"labeling_cost": np.nan}, "not nan"),
        ({"labeling_cost": [1] * 59 + [np.nan]}, "row 59"),
        ({"labeling_cost": lambda X: X[:, 0]}, "not negative"),
        ({"labeling_cost": [1, 2]}, "each of 60 rows"),
        ({"labeling_cost": "boundry"}, "did you mean 'boundary'"),
        ({"budget": -1}, "budget"),
        ({"horizon": 0}, "horizon"),
        ({"rule": "retrain", "horizon": math.inf}, "finite horizon"),
        ({"estimator_params": {"n_estimaters": 3}}, "did you mean 'n_estimators'"),
        ({"estimator": "bagged-pet", "backend": "svm"}, "uses no backend"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        started(**settings)


@pytest.mark.parametrize("fault", [KeyError("gone"), KeyboardInterrupt(), "nonsense"])
def test_a_failing_oracle_loses_no_label(fault):
    active, _, y = started()
    asked = []

    def oracle(row):
        asked.append(row)
        if len(asked) < 3:
            return y[row]
        if isinstance(fault, str):
            return fault
        raise fault

    with pytest.raises(
        (KeyError, KeyboardInterrupt, InputError), match="asking the oracle about row"
    ):
        active.run(oracle, batch_size=5)
    assert active.labels_[asked].tolist() == [*y[asked[:2]], None]
    assert (active.spent_, len(active.pending_)) == (2, 0)


def test_the_pool_grows_with_its_prices_and_categories():
    X, y = loans(20)
    active = learner(labeling_cost="column", labeling_cost_params={"column": "amount"}).fit(X, y)
    more = X[:2].assign(city="Turku", amount=[3, 4])
    query = active.add(more).query(5)
    assert dict(zip(query.rows, query.prices, strict=True)) == {20: 3, 21: 4}
    assert "Turku" in active._state.pool.schema.columns[0].levels
    assert active.predict(X.drop(columns="amount")).shape == (20,)

    listed, X, _ = started(7, labeling_cost=np.ones(7), rule="cheapest")
    with pytest.raises(InputError, match="prices="):
        listed.add(X)
    assert listed.add(X[:1], prices=[0.5]).query().rows[0] == 7


def test_a_function_prices_the_rows():
    active, X, _ = started(labeling_cost=lambda X: 1 + X[:, 0] ** 2)
    query = active.query(3)
    assert_allclose(query.prices, 1 + X[query.rows, 0] ** 2)


def test_the_boundary_price_is_the_papers_bell():
    active, X, _ = started(
        labeling_cost="boundary", labeling_cost_params={"peak": 9}, rule="random"
    )
    query = active.query(20)
    p = np.sort(active.predict_proba(X[query.rows]))
    assert_allclose(query.prices, 1 + 9 * np.exp(-(((p[:, 2] - p[:, 1]) / 0.3) ** 2) / 2))


def test_prices_are_learned_from_those_paid():
    active, X, y = started(120, labeling_cost="learned", rule="random")
    true = np.where(X[:, 0] > 0, 10.0, 2.0)
    query = active.query(50)
    assert (query.prices == 1).all()
    query = active.teach(query.rows, y[query.rows], paid=true[query.rows]).query(50)
    assert np.abs(query.prices - true[query.rows]).mean() < 0.5 * np.abs(true - true.mean()).mean()


def test_known_cost_columns_steer_decisions_and_outcomes_are_refused():
    X, y = loans()
    cells = {"bad": {"good": "amount"}, "good": {"bad": 100}}
    active = learner(cost_matrix=CostMatrix(cells, known=["amount"])).fit(X, seeded(y, 30))
    assert len(active.query(3)) == 3
    assert set(active.predict(X.assign(amount=1e9))) == {"bad"}
    with pytest.raises(InputError, match="outcome"):
        learner(cost_matrix=cells).fit(X, seeded(y))


@pytest.mark.parametrize(
    "settings",
    [
        *({"backend": backend, "estimator_params": {"n_estimators": 3}} for backend in BACKENDS),
        *({"estimator": estimator} for estimator in ESTIMATORS),
        {"estimator": "confidence", "estimator_params": {"method": "normal"}},
    ],
    ids=str,
)
def test_every_estimator_learns_a_frame_from_a_handful_of_labels(settings):
    X, y = loans(150)
    X = X.drop(columns="amount")
    active = learner(budget=30, **settings).fit(X, seeded(y, 4))
    assert active.run(y.__getitem__, batch_size=10).stop_reason == "budget"
    assert -active.score(X, y) < 0.25


def test_a_sparse_pool():
    X, y = blobs(60, spread=0.3)
    active = learner(budget=12).fit(sparse.csr_matrix(X)).add(X[:3])
    active.run(lambda row: y[row % 60], batch_size=4)
    assert np.mean(active.predict(sparse.csr_matrix(X)) == y) > 0.9


def test_a_large_pool_is_sampled_without_missing_its_bargains():
    prices = np.where(np.arange(60_000) % 20_000 == 77, 0.0, 1.0)
    active, _, _ = started(60_000, labeling_cost=prices)
    assert sorted(active.query(3).rows) == [77, 20_077, 40_077]


@pytest.mark.parametrize("cost_matrix", [None, M])
def test_minus_one_does_not_mark_an_unlabeled_row(cost_matrix):
    X, y = blobs(30)
    with pytest.warns(UserWarning, match="-1 is a class here"):
        assert learner(cost_matrix=cost_matrix).fit(X, y - 1).query().stop_reason == "exhausted"
    assert not learner(cost_matrix=CostMatrix(M, [-1, 0, 1])).fit(X, y - 1).query()


def test_it_reads_columns_as_a_classifier_does():
    words = np.array(["card was declined", "where is my parcel", "reset the password"])
    y = np.arange(60) % 3
    X = pd.DataFrame({"body": [f"{text} {n}" for n, text in enumerate(words[y])], "id": range(60)})
    active = learner(columns={"body": "text", "id": "ignore"}, budget=9).fit(X[:50], seeded(y[:50]))
    active.add(X[50:]).run(y.__getitem__, batch_size=9)
    assert active.columns_ == {"body": "text", "id": "ignore"}
    assert_array_equal(active.predict({"body": "my parcel is where"}), [1])


@pytest.mark.parametrize("rule", ["value", "margin", "retrain"])
def test_actions_need_not_be_classes(rule):
    X = np.repeat([0.0, 1, 2], 20)[:, None]
    y = np.array(["bad"] * 20 + ["bad", "good"] * 10 + ["good"] * 20, object)
    cells = {
        "bad": {"pass": 9, "fail": 0, "review": 1},
        "good": {"pass": 0, "fail": 5, "review": 1},
    }
    active = learner(cost_matrix=cells, rule=rule, estimator_params={"n_estimators": 9})
    rows = active.fit(X, np.where(np.arange(60) % 5, y, None)).query(3).rows
    assert active.teach(rows, y[rows]).actions_.tolist() == ["fail", "pass", "review"]
    assert active.predict([[0], [1], [2]]).tolist() == ["fail", "review", "pass"]
    assert active.score(X, y) == pytest.approx(-1 / 3)


def test_a_bare_array_takes_actions_and_decisions_are_explained(tmp_path):
    X, y = blobs(60, spread=0.2)
    settings = {"cost_matrix": [[1, 0], [0, 2], [0, 3]], "actions": ["stop", "go"]}
    csframe.save(learner(**settings).fit(X, seeded(y, 30)), tmp_path / "run")
    decisions = csframe.load(tmp_path / "run").explain(X[:3])["decision"]
    assert decisions.to_list() == ["go", "stop", "stop"]
    result = csframe.simulate(X, y, ["margin"], budget=2, n_repeats=1, **settings)
    assert result.rows[0]["final_loss"] < 0.2
