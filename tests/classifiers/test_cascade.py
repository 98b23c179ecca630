"""A cascade over a cheap and an expensive LLM, whose made-up answers have a known accuracy."""

import json
import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from mails import (
    CELLS,
    COSTS,
    FREE,
    NEW,
    SOURCES,
    TRUTH,
    X,
    fitted,
    promised_cascade,
    usual_cascade,
    y,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import csframe
from csframe import InputError


def only(name, **terms):
    return {"X": X[FREE + SOURCES[name]["columns"]], "sources": {name: SOURCES[name] | terms}}


def mean_cost(decided):
    return np.mean([COSTS[actual][action] for actual, action in zip(TRUTH, decided, strict=True)])


class Recorded(dict):
    """`ask` functions that look the answers up, and note the rows of each call."""

    def __init__(self, names=SOURCES):
        self.calls = []
        super().__init__({name: lambda rows, name=name: self.answer(name, rows) for name in names})

    def answer(self, name, rows):
        self.calls.append((name, rows.index))
        return NEW.loc[rows.index, SOURCES[name]["columns"]]

    @property
    def spent(self):
        return sum(SOURCES[name]["price"] * len(rows) for name, rows in self.calls) / len(NEW)


@pytest.fixture(scope="module")
def model():
    return usual_cascade()


def test_it_beats_never_asking_always_asking_and_each_source_alone(model):
    fitted_model, cost = model._fitted_model, -model.score(NEW, TRUTH)
    for ask, spent in (("never", 0), ("always", 0.35)):
        made = fitted_model.follow(fitted_model.inputs(NEW), ask=ask)
        assert_allclose(made.spent, spent)
        assert cost < 0.85 * (mean_cost(fitted_model.actions[made.actions]) + spent)
    for name in SOURCES:
        assert cost < -fitted(**only(name)).score(NEW, TRUTH)


def test_asking_step_by_step_calling_functions_and_scoring_all_agree(model):
    rows = NEW.assign(small=None, confidence=np.nan, large=None)
    first = model.predict(rows)
    assert_array_equal(model.predict(NEW[FREE]), first)
    for name in ("small", "large"):
        wanted, columns = model.predict(rows) == f"ask {name}", SOURCES[name]["columns"]
        assert 0 < wanted.sum() < len(NEW)
        rows.loc[wanted, columns] = NEW.loc[wanted, columns]

    ask = Recorded()
    decided = model.predict(NEW[FREE], ask=ask)
    assert_array_equal(decided, model.predict(rows))
    assert [name for name, _ in ask.calls] == ["small", "large"]
    assert_array_equal(ask.calls[0][1], np.flatnonzero(first == "ask small"))
    assert -model.score(NEW, TRUTH) == pytest.approx(mean_cost(decided) + ask.spent)


def test_a_scorer_with_its_own_matrix_counts_the_purchases(model):
    scorer, weights = csframe.metrics.cost_scorer(cost_matrix=COSTS), NEW["size"]
    score = scorer(model, NEW, TRUTH, sample_weight=weights)
    assert score == pytest.approx(model.score(NEW, TRUTH, sample_weight=weights))


def test_expected_costs_are_honest_and_choose_the_move(model):
    assert model.actions_.tolist() == ["ham", "person", "spam", "ask small", "ask large"]
    expected = model.expected_cost(NEW[FREE])
    assert_array_equal(model.actions_[expected.argmin(axis=1)], model.predict(NEW[FREE]))
    assert expected.min(axis=1).mean() == pytest.approx(-model.score(NEW, TRUTH), rel=0.2)
    answered = model.expected_cost(NEW)
    assert_allclose(answered[:, :3], model.predict_proba(NEW) @ CELLS)
    assert np.isinf(answered[:, 3:]).all()


def test_every_form_of_x_gives_the_same_moves(model):
    rows = NEW[:40].assign(large=None)
    rows.loc[::2, ["small", "confidence"]] = " ", np.nan
    moves, records = model.predict(rows), rows.to_dict("records")
    assert_array_equal([model.predict(record)[0] for record in records], moves)
    assert_array_equal(model.predict(pl.DataFrame(records)), moves)
    assert_array_equal(model.predict(dd.from_pandas(rows, 2)).compute(), moves)
    assert len(model.predict(rows[:0])) == 0
    lazy = model.predict(dd.from_pandas(NEW[FREE][:40], 2), ask=Recorded())
    assert_array_equal(lazy.compute(), model.predict(NEW[FREE][:40], ask=Recorded()))


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame[::-1],
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_numpy(),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: list(frame.itertuples(index=False)),
    ],
)
def test_a_function_may_answer_in_any_form(model, form):
    ask, rows = Recorded(), NEW[FREE][:60]
    changed = {name: lambda rows, own=own: form(own(rows)) for name, own in ask.items()}
    assert_array_equal(model.predict(rows, ask=changed), model.predict(rows, ask=ask))


def test_a_blank_or_unknown_answer_is_not_bought_again(model):
    assert set(model.predict(NEW[FREE], ask={"large": lambda rows: [None] * len(rows)})) <= {
        *COSTS["ham"]
    }
    with pytest.warns(UserWarning, match="sorry"):
        assert "ask large" not in model.predict(NEW[FREE].assign(large="sorry"))


@pytest.mark.parametrize("frame", [lambda X: X, pl.from_pandas, lambda X: X.to_dict("records")])
@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda rows: 1 / 0, "raised an error: ZeroDivisionError"),
        (lambda rows: ["spam"], "and it has 1 rows"),
        (lambda rows: {"answer": ["spam"] * len(rows)}, "'large' is not among 'answer'"),
        (lambda rows: None, "not NoneType"),
    ],
)
def test_a_failed_call_loses_no_answer(model, frame, broken, message):
    calls = []

    def small(rows):
        calls.append(len(rows))
        return [("spam", 0.7)] * len(rows)

    rows, large = frame(NEW[FREE][:80]), lambda rows: ["ham"] * len(rows)
    with pytest.raises(InputError, match=f"function for 'large'.*{message}") as caught:
        model.predict(rows, ask={"small": small, "large": broken})
    assert type(caught.value.answers) is type(rows)
    resumed = model.predict(caught.value.answers, ask={"small": small, "large": large})
    assert len(calls) == 1
    assert_array_equal(resumed, model.predict(rows, ask={"small": small, "large": large}))


def test_a_batch_keeps_to_its_capacity_exactly(model):
    ask = Recorded()
    decided = model.predict(NEW[FREE], ask=ask, capacity={"ask large": 50, "person": 30})
    assert (len(ask.calls[1][1]), np.sum(decided == "person")) == (50, 30)
    assert np.sum(model.predict(NEW[FREE], capacity={"ask small": 0.1}) == "ask small") == 200


def test_a_fitted_capacity_holds_row_by_row():
    model, ask = fitted(capacity={"ask small": 0.3, "ask large": 0, "person": 0.1}), Recorded()
    decided = model.predict(NEW[FREE], ask=ask)
    assert ask.spent / 0.05 == pytest.approx(0.3, abs=0.05)
    assert np.mean(decided == "person") == pytest.approx(0.1, abs=0.03)
    assert model.surcharges_["ask small"] > 0


def test_costs_and_priors_change_what_is_worth_asking(model):
    def asks(**terms):
        return np.mean(np.isin(model.predict(NEW[FREE], **terms), ["ask small", "ask large"]))

    trivial = {k: {a: cost / 200 for a, cost in row.items()} for k, row in COSTS.items()}
    assert asks(costs=trivial) == 0 < asks(priors={"spam": 0.005}) < asks() / 2
    scale = np.where(np.arange(len(NEW)) % 2, 1, 0.005)[:, None, None]
    assert_array_equal(
        model.predict(NEW[FREE], scale * CELLS)[1::2], model.predict(NEW[FREE])[1::2]
    )


def test_cost_columns_and_per_row_costs_give_one_policy():
    cells = {k: {a: f"{cost} * size" for a, cost in row.items()} for k, row in COSTS.items()}
    named = fitted(cost_matrix=csframe.CostMatrix(cells, known=["size"]), **only("large"))
    train, new = (CELLS * rows["size"].to_numpy()[:, None, None] for rows in (X, NEW))
    bare = fitted(
        fit={"costs": train}, cost_matrix=None, actions=["ham", "person", "spam"], **only("large")
    )
    asked = named.predict(NEW[FREE]) == "ask large"
    assert asked[NEW["size"] > 2].mean() > asked[NEW["size"] < 0.5].mean() + 0.3
    assert bare.score(NEW, TRUTH, new) == pytest.approx(named.score(NEW, TRUTH))


def test_a_useless_source_is_not_bought():
    noisy = X[FREE].assign(large=np.random.default_rng(0).permutation(y))
    model = fitted(noisy, sources=only("large", price=0.02)["sources"])
    assert np.mean(model.predict(NEW[FREE]) == "ask large") < 0.02


def test_a_source_is_bought_only_for_the_rows_that_it_knows():
    knows = np.where(X["size"] > 1.6, y, np.random.default_rng(0).permutation(y))
    model = fitted(
        X[FREE].assign(large=knows),
        backend="lightgbm",
        backend_params={"num_leaves": 4},
        sources=only("large", price=0.15)["sources"],
    )
    asked = model.predict(NEW[FREE]) == "ask large"
    assert asked[NEW["size"] > 1.8].mean() > 0.5
    assert asked[NEW["size"] < 1.4].mean() < 0.2


def test_two_sources_that_help_only_together_are_both_bought():
    coin = np.random.default_rng(0).random(len(y)) < 0.5
    rows = X[FREE].assign(a=coin * 1.0, b=(coin == (y == "spam")) * 1.0)
    sources = {name: {"price": 0.05, "columns": name} for name in "ab"}
    model = fitted(rows, backend="lightgbm", sources=sources, tune=True, backend_params=None)
    assert -model.score(rows, y) < 0.2


def test_answers_for_some_rows_are_enough_and_get_a_warning(model):
    some = X.assign(large=X["large"].where(X.index % 4 == 0))
    with pytest.warns(UserWarning, match="'large' has answers for only 300 of 1,200 rows.*biased"):
        partly = fitted(some)
    assert partly.score(NEW, TRUTH) == pytest.approx(model.score(NEW, TRUTH), rel=0.15)
    with pytest.warns(UserWarning, match="rows that lack its answer"):
        model.score(some, y)
    with pytest.raises(InputError, match="fill in its sources' columns"):
        model.score(X[FREE], y)


def test_a_guarantee_holds_at_the_end_of_the_cascade(model):
    promised = promised_cascade()
    missed = [
        np.mean(m.predict(NEW[FREE], ask=Recorded())[TRUTH == "spam"] == "ham")
        for m in (promised, model)
    ]
    assert missed[0] <= 0.02 < missed[1]
    with pytest.warns(UserWarning, match="left out of ask, it is no longer guaranteed"):
        promised.predict(NEW[FREE], ask=Recorded(["small"]))


def test_monotone_holds_after_the_answers():
    model, rows = fitted(backend="lightgbm", monotone={"size": "spam"}), NEW[:100]
    spam = [model.predict_proba(rows.assign(size=size))[:, 1] for size in np.linspace(0, 3, 12)]
    assert np.diff(spam, axis=0).min() >= -1e-12


def test_arrays_and_numbered_classes():
    numbers = np.column_stack([X[FREE], X["large"] == "spam"])
    sources = {"large": {"price": 0.1, "columns": [2]}}
    model = fitted(numbers, (y == "spam") * 1, cost_matrix=[[0, 8], [5, 0]], sources=sources)
    assert set(model.predict(numbers[:, :2])) == {0, 1, "ask large"}
    blank = np.column_stack([X[FREE], np.full(len(y), np.nan)])
    assert set(model.predict(blank, ask={"large": lambda rows: np.ones(len(rows))}).tolist()) == {
        0,
        1,
    }
    assert "ask large" in model.explain(blank[:9])["decision"]


def test_a_frozen_model_can_be_the_first():
    own = FrozenEstimator(LogisticRegression().fit(NEW[FREE], TRUTH))
    model = fitted(backend=own, **only("large"))
    assert model.score(NEW, TRUTH) == pytest.approx(
        fitted(**only("large")).score(NEW, TRUTH), rel=0.15
    )


def test_explain_says_why_a_row_asks_or_does_not(model):
    rows = NEW[:12].assign(large=None)
    rows.loc[::2, ["small", "confidence"]] = None, np.nan
    explained = model.explain(rows)
    assert explained["decision"].to_list() == model.predict(rows).tolist()
    lowest = np.sort(model.expected_cost(rows), axis=1)
    assert_allclose(explained["margin"], lowest[:, 1] - lowest[:, 0])
    for at, row in enumerate(explained.iter_rows(named=True)):
        effects = {one["column"]: one["effect"] for one in row["reasons"]}
        assert sum(effects.values()) + row["baseline"] == pytest.approx(row["margin"])
        assert ("small" in effects) == (at % 2 == 1)


def test_it_is_saved_pickled_and_cloned(model, tmp_path):
    csframe.save(model, tmp_path / "model")
    for copy in (
        csframe.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(X, y),
    ):
        assert copy.score(NEW, TRUTH) == model.score(NEW, TRUTH)
        assert copy.columns_["small"] == "category"


def test_onnx_refuses_it_by_name(model, tmp_path):
    with pytest.raises(InputError, match="a cascade cannot be exported to ONNX"):
        csframe.export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_cascade_of_format_3_opens():
    folder = Path(__file__).parents[1] / "fixtures" / "v3-cascade"
    model = csframe.load(folder / "cascade.model")
    expected = json.loads((folder / "expected.json").read_text())
    assert model.predict(expected["rows"]).tolist() == expected["moves"]
    assert_allclose(model.predict_proba(expected["rows"])[:, 1], expected["spam"])
    assert model.guarantees_ == expected["guarantees"]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (None, "a cascade needs sources"),
        ({"llm": {"cost": 1, "columns": ["large"]}}, "must have a price and columns"),
        ({"llm": {"price": -1, "columns": ["large"]}}, "the price of 'llm'"),
        ({"llm": {"price": 1, "columns": ["larg"]}}, "did you mean 'large'"),
        ({"llm": {"price": 1, "columns": list(X)}}, "needs a free column"),
        ({str(at): SOURCES["large"] for at in range(33)}, "at most 32 sources"),
        (SOURCES | {"again": SOURCES["large"]}, "listed twice"),
    ],
)
def test_bad_sources_are_named(sources, message):
    with pytest.raises(InputError, match=message):
        fitted(sources=sources)


def test_other_bad_input_is_named(model):
    with pytest.raises(InputError, match="answers for 5 training rows"):
        fitted(X.assign(large=X["large"].where(X.index < 5)))
    with pytest.raises(InputError, match="did you mean 'large'"):
        model.predict(NEW, ask={"larg": len})
    with pytest.raises(InputError, match="'confidence'"):
        model.predict(NEW.drop(columns="confidence"))
