"""What must not change a decision: irrelevant numbers, the way it is asked for, and orderings."""

import itertools
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from support import quick

import csframe
from csframe import CostMatrix, InputError, decide, metrics
from csframe.decisions.capacity import Capacity, allocate
from csframe.studies.result import MisleadingResult

pytestmark = pytest.mark.filterwarnings("error")

CELLS = {
    "bad": {"approve": "amount", "refuse": 0, "review": 8},
    "good": {"approve": 0, "refuse": 30, "review": 8},
}
LENDING = CostMatrix(CELLS, known=["amount"])
ARRAY = np.array([[100.0, 0, 8], [0, 30, 8]])
ACTIONS = ["approve", "refuse", "review"]


def applicants(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"risk": rng.normal(size=n_rows), "amount": rng.uniform(60, 140, n_rows)})
    return X, np.where(rng.random(n_rows) < expit(3 * X["risk"] - 1), "bad", "good")


TRAIN, (X, y) = applicants(600, 0), applicants(200, 1)


def lender(method="bayes", cost_matrix=LENDING, **settings):
    return quick(method, "logistic", cost_matrix=cost_matrix, **settings).fit(*TRAIN)


def evaluated(model, X=X, y=y, **terms):
    with warnings.catch_warnings(action="ignore", category=MisleadingResult):  # of drift
        rows = csframe.evaluate(model, X, y, **terms).decided
    return rows.actions[rows.decisions]


def by_onnx(model, rows, path):
    import onnxruntime

    csframe.export(model, path)
    session = onnxruntime.InferenceSession(path)
    feed = {one.name: rows[one.name].to_numpy() for one in session.get_inputs()}
    return session.run(["prediction"], feed)[0]


@pytest.fixture(scope="module")
def capped():
    return lender(capacity={"review": 0.1})


# Numbers that do not matter


@pytest.mark.parametrize("seed", range(6))
def test_a_dominated_action_a_unit_or_an_offset_changes_no_decision(seed):
    rng = np.random.default_rng(seed)
    probabilities, cells = rng.dirichlet(np.ones(3), 300), rng.uniform(-5, 9, (3, 4))
    for capacity in (None, {"a": 0.1, "b": 20}):
        right = decide(probabilities, cells, actions=list("abcd"), capacity=capacity)
        for never in (1e6, 1e12, 1e200):
            wider = np.column_stack([cells, np.full(3, never)])
            assert_array_equal(
                decide(probabilities, wider, actions=list("abcde"), capacity=capacity), right
            )
        for same in (cells * 1e-12, cells * 1e12, cells + 1e6):
            assert_array_equal(
                decide(probabilities, same, actions=list("abcd"), capacity=capacity), right
            )


@pytest.mark.parametrize("capacity", [None, {"skip": 1.0}])
def test_a_tie_of_profit_and_loss_is_one_in_every_unit(capacity):
    cells, actions = np.array([[3.0, 0], [-7, 0]]), ["mail", "skip"]
    for unit in np.random.default_rng(0).lognormal(0, 9, 40):
        assert decide([[0.7, 0.3]], cells * unit, actions=actions, capacity=capacity) == ["mail"]
        assert (
            decide([[0.3, 0.7]], cells[::-1] * unit, actions=actions, capacity=capacity) == "skip"
        )


def test_a_dominated_action_changes_no_surcharge_interval_or_threshold(tmp_path):
    never = CostMatrix({k: row | {"never": 1e12} for k, row in CELLS.items()}, known=["amount"])
    plain, wider = (lender(cost_matrix=m, capacity={"review": 0.1}) for m in (LENDING, never))
    assert wider.surcharges_ == pytest.approx(plain.surcharges_)
    assert_array_equal(wider.predict(X), plain.predict(X))
    assert_array_equal(by_onnx(wider, X, tmp_path / "model.onnx"), plain.predict(X))
    bands = (csframe.evaluate(model, X, y).thresholds.bands for model in (plain, wider))
    assert next(bands) == next(bands)

    made, cells = plain.predict(X), np.column_stack([ARRAY, [1e12, 1e12]])
    for weights in (None, np.arange(len(y)) % 3):
        assert metrics.cost_interval(
            y, made, cost_matrix=cells, actions=[*ACTIONS, "never"], sample_weight=weights
        ) == metrics.cost_interval(
            y, made, cost_matrix=ARRAY, actions=ACTIONS, sample_weight=weights
        )


@pytest.mark.parametrize("limits", [{0: 0.2}, {0: 0.1, 1: 0.25}, {0: 7, 1: 0.25}])
@pytest.mark.parametrize("seed", range(6))
def test_rows_of_weight_zero_and_the_last_digit_of_a_weight_change_no_allocation(seed, limits):
    rng = np.random.default_rng(seed)
    expected = (rng.normal(size=(40, 4)) + np.array([-1, -1, 0, 0])).round([1, 9][seed % 2])
    capacity = Capacity.read(limits, np.arange(4))
    for weights in (np.ones(40), rng.integers(1, 5, 40).astype(float)):
        right = allocate(expected, capacity, weights)[0]
        padded = np.vstack([expected - 9 * np.eye(4)[0], expected])
        assert_array_equal(allocate(padded, capacity, np.r_[0 * weights, weights])[0][40:], right)
        assert_array_equal(allocate(expected, capacity, weights * 1e-9)[0], right)
        if seed % 2:
            moved = weights * (1 + 1e-10 * rng.normal(size=40))
            assert_array_equal(allocate(expected, capacity, moved)[0], right)
            assert capacity.surcharges(expected, moved) == pytest.approx(
                capacity.surcharges(expected, weights)
            )


def test_equal_rows_fill_a_capacity_whatever_their_weights(capped):
    rows = pd.DataFrame({"risk": [0.2] * 20, "amount": 100.0})
    for heavier in (1 + 1e-12, 1.001):
        weights = np.r_[heavier, np.ones(19)]
        made = evaluated(capped, rows, y[:20], sample_weight=weights, capacity={"review": 0.5})
        assert np.sum(made == "review") in (9, 10)


def test_a_weight_that_moves_a_little_keeps_the_smoothing_of_an_interval():
    truth, costs = ["bad"] * 20 + ["good"] * 20, [[0, 1000], [1, 0]]
    equal, moved = (
        metrics.cost_interval(truth, truth, cost_matrix=costs, sample_weight=[w] + [1] * 39)
        for w in (1, 1.001)
    )
    assert moved.high == pytest.approx(equal.high, rel=0.1)
    assert equal.high > 0


# One decision, however it is asked for


@pytest.mark.parametrize("method", ["bayes", "regression"])
@pytest.mark.parametrize("priors", [None, {"bad": 0.25}])
@pytest.mark.parametrize("own", [None, {"review": 0.1}, {"review": 0}])
def test_every_path_makes_the_same_decisions(method, priors, own, cli, tmp_path):
    model = lender(method, priors=priors, capacity=own)
    csframe.save(model, "model")
    X.to_csv("new.csv", index=False)
    for capacity, flag in ((None, ""), ({"refuse": 10}, "--capacity refuse=10")):
        made = model.predict(X, capacity=capacity)
        over = own and np.mean(made == "review") > own["review"]  # as a surcharge may be
        allowed = model.predict(X, capacity=own) if over else made
        for weights in (None, np.full(len(y), 0.3)):
            assert_array_equal(evaluated(model, capacity=capacity, sample_weight=weights), allowed)
        cli(f"predict model new.csv -o out.csv {flag}")
        assert_array_equal(pl.read_csv("out.csv")["prediction"], made)
        if own:
            assert np.sum(made == "review") <= own["review"] * len(y) * (1 if capacity else 1.6)
    few, limits = X[:10], {"refuse": 1}
    why = model.explain(few, capacity=limits)
    assert_array_equal(why["decision"], model.predict(few, capacity=limits))
    made = model.predict(X)
    assert_array_equal(by_onnx(model, X, tmp_path / "model.onnx"), made)
    assert_array_equal(model.actions_[model.decision_function(X).argmax(axis=1)], made)


def test_dask_and_new_terms_keep_to_the_same_capacity(capped):
    import dask.dataframe as dd

    lazy = capped.predict(dd.from_pandas(X, npartitions=3))
    assert_array_equal(lazy.compute(scheduler="synchronous"), capped.predict(X))
    paid = ARRAY[(y == "good").astype(int)]
    assert_array_equal(evaluated(capped, costs=paid), capped.predict(X, capacity=capped.capacity))
    doubled, limits = CostMatrix(2 * ARRAY, actions=ACTIONS), {"refuse": 10}
    made = capped.predict(X, doubled, capacity=limits)
    assert (np.sum(made == "review"), np.sum(made == "refuse")) == (20, 10)
    assert_array_equal(evaluated(capped, cost_matrix=doubled, capacity=limits), made)


@pytest.mark.parametrize("settings", [{"backend": "logistic"}, {"estimator": "confidence"}])
def test_an_action_without_capacity_is_never_taken(settings, tmp_path):
    cells = CELLS | {"good": CELLS["good"] | {"refuse": "0.3 * amount"}}
    costs = CostMatrix(cells, known=["amount"])
    model = csframe.build(
        "bayes", cost_matrix=costs, capacity={"review": 0}, tune=False, random_state=0, **settings
    ).fit(*TRAIN)
    larger = X.assign(amount=X["amount"] * 3)
    assert set(model.predict(larger)) == {"approve", "refuse"}
    assert "review" not in model.predict(larger, priors={"bad": 0.3})
    why = model.explain(larger[:2])
    assert "review" not in why["runner_up"]
    assert why["margin"].is_finite().all()
    if "backend" in settings:
        assert_array_equal(by_onnx(model, larger, tmp_path / "model.onnx"), model.predict(larger))


def test_shares_that_add_up_to_one_fit_any_batch():
    rng = np.random.default_rng(0)
    for n_rows, shares in itertools.product(range(1, 12), ([0.5, 0.5], [0.34, 0.33, 0.33])):
        probabilities = rng.dirichlet(np.ones(len(shares)), n_rows)
        made = decide(probabilities, 1 - np.eye(len(shares)), capacity=dict(enumerate(shares)))
        counts = np.bincount(made, minlength=len(shares))
        assert np.abs(counts - np.multiply(shares, n_rows)).max() < 1
    halves = {0: 0.5, 1: 0.5}
    assert decide([0.9, 0.8, 0.7], 1 - np.eye(2), capacity=halves).tolist() == [1, 1, 0]


# Orders and names


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[1::2])
def test_the_order_of_actions_is_followed_everywhere(order):
    right = lender(cost_matrix=CostMatrix(ARRAY, actions=ACTIONS)).predict(X)
    names, cells = [ACTIONS[at] for at in order], ARRAY[:, order]
    cubes = np.tile(cells, (len(X), 1, 1))
    cost = metrics.mean_cost(y, right, cost_matrix=ARRAY, actions=ACTIONS)
    for matrix in (cells, CostMatrix(cells, actions=names)):
        model = lender(cost_matrix=matrix, actions=names)
        for costs in (None, cells, cubes):
            assert_array_equal(model.predict(X, costs), right)
            assert -model.score(X, y, costs) == pytest.approx(cost)
        assert_array_equal(model.explain(X[:3], cubes[:3])["decision"], right[:3])
        for terms in ({"costs": cubes}, {"cost_matrix": cells}):
            assert_array_equal(evaluated(model, **terms), right)
        assert metrics.mean_cost(y, right, cost_matrix=matrix, actions=names) == cost
    scorer = metrics.cost_scorer(labels=["good", "bad"], actions=ACTIONS)
    assert -scorer(model, X, y, np.tile(ARRAY[::-1], (len(X), 1, 1))) == pytest.approx(cost)


def test_a_bare_array_that_could_follow_the_cost_matrix_gets_a_warning():
    cubes = np.tile(ARRAY, (len(X), 1, 1))
    by_actions = lender(cost_matrix=CostMatrix(ARRAY[:, ::-1], actions=ACTIONS[::-1]))
    by_labels = lender(cost_matrix=CostMatrix(ARRAY[::-1], ["good", "bad"], actions=ACTIONS))
    for model in (by_actions, by_labels):
        right = model.predict(X)
        with pytest.warns(UserWarning, match="read in sorted order"):
            assert_array_equal(model.predict(X, cubes), right)
        with pytest.warns(UserWarning, match="read in sorted order"):
            csframe.evaluate(model, X, y, costs=cubes)
    with pytest.warns(UserWarning, match="give priors as a dict"):
        by_labels.predict(X, priors=[0.9, 0.1])


def test_decide_follows_the_names_of_its_probabilities():
    costs = CostMatrix(ARRAY, ["bad", "good"], actions=ACTIONS)
    for named in (
        pd.Series([0.99], name="bad"),
        pd.Series([0.01], name="good"),
        pd.Series([0.01], name="score"),
        pl.Series("probability_bad", [0.99]),
        pl.DataFrame({"bad": [0.99]}),
        pl.DataFrame({"probability_good": [0.01], "probability_bad": [0.99]}),
    ):
        assert decide(named, costs) == ["refuse"]
    for name in ("p_bad", "Bad", "P(bad)"):
        with pytest.warns(UserWarning, match="name it 'bad'"):
            decide(pd.Series([0.99], name=name), costs)
    with pytest.raises(InputError, match="indexed by the classes"):
        decide(pd.Series({"bad": 0.99, "good": 0.01}), costs)

    frame = pd.DataFrame({"good": [0.01], "bad": [0.99]})
    for bare in (ARRAY, ARRAY[None]):
        assert decide(frame, bare, labels=["bad", "good"], actions=ACTIONS) == ["refuse"]
    with pytest.warns(UserWarning, match="order of the probabilities' columns"):
        assert decide(frame, ARRAY[::-1], actions=ACTIONS) == ["refuse"]


# Figures that would mislead


@pytest.mark.filterwarnings("ignore:on held-out rows")
@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(),
        StandardScaler(with_mean=False),
        MinMaxScaler(),
        MaxAbsScaler(),
        RobustScaler(),
    ],
)
def test_a_scaled_cost_column_gets_a_warning(scaler):
    model = quick("bayes", "logistic", cost_matrix=LENDING)
    with pytest.warns(UserWarning, match="'amount' has .* as after a scaler"):
        make_pipeline(scaler.set_output(transform="pandas"), model).fit(*TRAIN)


def test_evaluate_notices_any_step_that_changes_a_cost_column():
    step = FunctionTransformer(lambda rows: rows.assign(amount=rows["amount"] / 2))
    model = make_pipeline(step, quick("bayes", "logistic", cost_matrix=LENDING)).fit(*TRAIN)
    with pytest.warns(MisleadingResult, match="change the cost column 'amount'"):
        csframe.evaluate(model, X, y)


def test_a_few_groups_give_no_narrower_an_interval_than_rows():
    model, costs = {"logistic": LogisticRegression()}, [[0, 4], [1, 0]]
    with pytest.warns(MisleadingResult, match="only 2 groups"):
        result = csframe.compare(X, y, model, cost_matrix=costs, groups=np.arange(200) % 2, cv=2)
    rows, [line] = result.decided["logistic"], result.rows
    by_rows = metrics.cost_interval(rows.y, rows.decisions, costs=rows.costs)
    assert line["low"] <= by_rows.low < by_rows.high <= line["high"]
