"""Guaranteed rates, on one feature whose true rates can be measured on many fresh rows."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom
from support import quick

import csframe
from csframe import InputError
from csframe.classifiers.certification_rows import hold_out
from csframe.costs.rows import RowCosts
from csframe.decisions.binomial import lower_bound, trials_needed, upper_bound
from csframe.decisions.certification import certify, safe_to_cheap
from csframe.decisions.guarantees import Guarantee
from csframe.decisions.replay import Replay
from csframe.decisions.step import Surcharges, by_probabilities

COSTS = {"fraud": {"fraud": 0, "ok": 3, "review": 0.9}, "ok": {"fraud": 2, "ok": 0, "review": 0.9}}
CELLS = np.asarray(csframe.CostMatrix(COSTS))
MISSES = {"fraud": {"ok": 0.05}}


def cases(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    fraud = rng.random(n_rows) < 0.3
    X = pd.DataFrame({"risk": rng.normal(2.2 * fraud), "noise": rng.normal(size=n_rows)})
    return X, np.where(fraud, "fraud", "ok")


X, y = cases(2500)
NEW, TRUTH = cases(20_000, seed=1)


def fitted(method="bayes", data=(X, y), fit=None, **settings):
    settings = {"cost_matrix": COSTS, "max_rate": MISSES} | settings
    return quick(method, "logistic", **settings).fit(*data, **fit or {})


def missed(decided):
    return np.mean(decided[TRUTH == "fraud"] == "ok")


def wrong(decided):
    return np.mean((decided != TRUTH)[decided != "review"])


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.mark.parametrize(("events", "trials"), [(0, 59), (3, 40), (200, 5000)])
def test_the_bounds_invert_the_binomial_distribution(events, trials):
    bound = upper_bound(events, trials, 0.95)
    assert binom.cdf(events, trials, bound) == pytest.approx(0.05)
    assert trials_needed(bound, 0.95, events) == trials
    assert binom.sf(events, trials, lower_bound(events + 1, trials, 0.95)) == pytest.approx(0.05)


def test_two_limits_hold_together_as_often_as_the_confidence_says():
    """The probabilities are overconfident, so only the held-out rows can keep the limits."""
    classes, actions = np.array(["fraud", "ok"]), np.array(["fraud", "ok", "review"])

    def trial(X, labels):
        ok, y = 1 / (1 + np.exp(3 * (X["risk"].to_numpy() - 1.6))), (labels == "ok").astype(int)
        p = np.column_stack([1 - ok, ok])

        def decide(surcharges):
            return by_probabilities(p, CELLS[None], cells=surcharges.cells)

        return Replay(classes, actions, y, np.ones(len(y)), CELLS[y], decide)

    promises = [Guarantee("fraud", "ok", 0.1, 0.8), Guarantee(None, None, 0.06, 0.8)]
    sequence, fresh = safe_to_cheap(promises, trial(X, y), None), trial(NEW, TRUTH)
    broken, used = 0, []
    for seed in range(40):
        kept, _ = certify(
            promises, sequence, trial(*cases(600, seed + 2)), [np.ones(600, bool)] * 2
        )
        cells = sum(one.surcharge * one.cells(classes, actions) for one in kept)
        decided = actions[fresh.decide(Surcharges(cells=cells)).actions]
        used.append(max(missed(decided) / 0.1, wrong(decided) / 0.06))
        broken += used[-1] > 1
    assert broken <= binom.ppf(0.95, 40, 0.2)
    assert np.mean(used) > 0.7


def test_a_rate_is_kept_and_reported(model):
    free = fitted(max_rate=None)
    assert missed(free.predict(NEW)) > 0.1
    assert 0.015 < missed(model.predict(NEW)) <= 0.05
    [promise] = model.guarantees_
    assert promise["observed"] < promise["bound"] <= promise["limit"] == 0.05
    events = round(promise["observed"] * promise["rows"])
    assert promise["bound"] == upper_bound(events, promise["rows"], 0.95)
    extra = free.score(NEW, TRUTH) - model.score(NEW, TRUTH)
    assert promise["extra_cost"] == pytest.approx(extra, abs=0.05)
    assert free.guarantees_ == []


def test_the_surcharge_steers_decisions_but_is_no_cost(model):
    rows = NEW[:500]
    assert_allclose(model.expected_cost(rows), model.predict_proba(rows) @ CELLS)
    assert_array_equal(
        model.actions_[model.decision_function(rows).argmax(axis=1)], model.predict(rows)
    )
    assert model.explain(rows[:9])["decision"].to_list() == model.predict(rows[:9]).tolist()


def test_the_certifying_rows_are_not_trained_on(model):
    assert model._fitted_model.training.n_rows < len(y) - model.guarantees_[0]["rows"] * 2


def test_a_limit_that_does_not_bind_costs_nothing():
    model = fitted(max_rate={"fraud": {"ok": 0.6}})
    assert model.guarantees_[0]["extra_cost"] == 0
    assert_array_equal(model.predict(NEW), model.actions_[model.expected_cost(NEW).argmin(axis=1)])


def test_auto_keeps_an_error_rate_by_reviewing_more():
    decided = fitted("auto", max_rate=None, max_error=0.03).predict(NEW)
    assert 0.01 < wrong(decided) <= 0.03


def test_a_capacity_and_a_rate_hold_together():
    model = fitted(capacity={"review": 0.1})
    decided = model.predict(NEW)
    assert missed(decided) <= 0.05
    assert np.mean(decided == "review") == pytest.approx(0.1, abs=0.025)
    assert model.surcharges_["review"] > 0
    assert "review" not in fitted(capacity={"review": 0}).predict(NEW)


def test_limits_that_conflict_are_refused():
    with pytest.raises(InputError, match=r"cannot guarantee.*conflict"):
        fitted(max_rate=MISSES | {"ok": {"fraud": 0.05}}, capacity={"review": 0})


def test_the_error_rate_is_that_under_the_priors():
    model = fitted(max_rate=None, max_error=0.05, priors={"fraud": 0.6})
    decided, weights = model.predict(NEW), np.where(TRUTH == "fraud", 0.6 / 0.3, 0.4 / 0.7)
    assert 0.015 < np.average(decided != TRUTH, weights=weights * (decided != "review")) <= 0.05


@pytest.mark.parametrize("capacity", [None, {"review": 0.1}])
def test_per_row_costs_are_certified_as_they_will_be_used(capacity):
    def matrices(X):
        return np.exp(X["noise"].to_numpy())[:, None, None] * CELLS

    terms = {"cost_matrix": None, "actions": ["fraud", "ok", "review"], "capacity": capacity}
    model = fitted(fit={"costs": matrices(X)}, **terms)
    decided = model.predict(NEW, matrices(NEW))
    assert 0.015 < missed(decided) <= 0.05
    assert not capacity or np.mean(decided == "review") == pytest.approx(0.1, abs=0.025)
    paid = csframe.metrics.mean_cost(TRUTH, decided, costs=matrices(NEW), actions=terms["actions"])
    assert model.score(NEW, TRUTH, matrices(NEW)) == pytest.approx(-paid)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"costs": csframe.CostMatrix({"fraud": {"ok": 1}, "ok": {"fraud": 9}})}, "new costs"),
        ({"priors": {"fraud": 0.01}}, "new priors"),
        ({"capacity": {"review": 1}}, "the capacity of a batch"),
    ],
)
def test_what_voids_a_guarantee_says_so(model, terms, cause):
    with pytest.warns(
        UserWarning, match=f"with {cause}, it is no longer guaranteed that at most 5%"
    ):
        model.predict(NEW[:50], **terms)


@pytest.mark.filterwarnings("error")
def test_the_same_costs_again_void_nothing(model):
    assert_array_equal(model.predict(NEW[:50], COSTS), model.predict(NEW[:50]))


def test_too_few_rows_are_told_how_many_are_needed():
    few = np.r_[np.flatnonzero(y == "fraud")[:118], np.flatnonzero(y == "ok")[:300]]
    with pytest.raises(InputError, match=r"takes 118 rows of the class 'fraud': 59 .* are 117;"):
        fitted(data=(X.iloc[few[1:]], y[few[1:]]))
    assert fitted(data=(X.iloc[few], y[few])).guarantees_[0]["rows"] == 59


@pytest.mark.parametrize("grouped", [False, True])
def test_repeats_of_a_row_count_once(grouped):
    rows = np.arange(200).repeat(4)
    data = X.iloc[rows] + grouped * cases(800, seed=2)[0].to_numpy() / 100, y[rows]
    with pytest.raises(InputError, match=f"count as {np.sum(y[:200] == 'fraud')};"):
        fitted(data=data, fit={"groups": rows if grouped else None})


def test_the_held_out_sample_follows_the_weights_and_splits_no_group():
    n_rows = 40_000
    groups = np.r_[np.arange(10_000), np.arange(10_000, 20_000).repeat(3)]
    weights = np.where(np.arange(n_rows) % 2, 3.0, 1.0)
    rows = RowCosts.of(np.zeros(n_rows, int), classes=np.arange(2))
    held, [sample] = hold_out([Guarantee(0, 1, 0.01, 0.95)], rows, weights, groups, 0)
    assert not set(groups[held]) & set(groups[~held])
    assert len(set(groups[sample])) == sample.sum()
    assert np.mean(weights[sample] == 3) == pytest.approx(0.75, abs=0.03)
    assert np.mean(groups[sample] >= 10_000) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_rate": 0.05}, "maps a class to an action"),
        ({"max_rate": {"frad": {"ok": 0.05}}}, "did you mean 'fraud'"),
        ({"max_rate": {"fraud": {"okay": 0.05}}}, "unknown action"),
        ({"max_rate": {"fraud": {"ok": 5}}}, "above 0 and below 1"),
        ({"max_error": 0}, "max_error must be a share"),
        ({"confidence": 95}, "confidence must be a share"),
        ({"method": "csovo"}, "'csovo' does not take max_rate"),
        (
            {
                "method": "auto",
                "cost_matrix": None,
                "fit": {"costs": np.eye(2)[(y == "fraud") * 1]},
            },
            "every class",
        ),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        fitted(**settings)


def test_a_saved_model_keeps_its_guarantees(model, tmp_path):
    csframe.save(model, tmp_path / "model")
    loaded = csframe.load(tmp_path / "model")
    assert loaded.guarantees_ == model.guarantees_
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))


def test_an_exported_model_keeps_its_guarantees(model, tmp_path):
    csframe.export(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feed = {name: NEW[name].to_numpy() for name in NEW}
    decided, expected = session.run(["prediction", "expected_cost"], feed)
    assert_array_equal(decided, model.predict(NEW))
    assert_allclose(expected, model.expected_cost(NEW))
    assert (
        json.loads(session.get_modelmeta().custom_metadata_map["guarantees"]) == model.guarantees_
    )


def test_evaluate_says_that_a_rate_held_and_what_it_cost(model):
    result, decided = csframe.evaluate(model, NEW, TRUTH), model.predict(NEW)
    [line], frauds = result.guarantees.to_dicts(), np.sum(TRUTH == "fraud")
    assert (line["verdict"], line["rows"], result.warnings) == ("held", frauds, [])
    assert line["observed"] == pytest.approx(missed(decided))
    assert line["high"] == pytest.approx(upper_bound(missed(decided) * frauds, frauds, 0.975))
    cheapest = model.actions_[model.expected_cost(NEW).argmin(axis=1)]
    extra = csframe.metrics.cost_difference(TRUTH, decided, cheapest, cost_matrix=COSTS)
    assert line["extra_cost"] == pytest.approx(extra.estimate)
    [band] = [band for band in result.thresholds.bands["typical"] if band.action == "ok"]
    assert_array_equal(model.predict_proba(NEW)[:, 0] < band.high, decided == "ok")
    assert result.asking is None


def test_evaluate_warns_of_a_rate_that_is_broken_or_void(model, tmp_path):
    rows, truth = NEW[:1000], TRUTH[:1000]
    with pytest.warns(UserWarning, match="drifted|is broken") as caught:
        result = csframe.evaluate(model, rows.assign(risk=rows["risk"] - 1), truth)
    assert any("get 'ok' is broken here" in str(one.message) for one in caught)
    result.report(tmp_path / "page.html")
    assert "The guarantee was broken." in (tmp_path / "page.html").read_text("utf-8")
    with pytest.warns(UserWarning, match="with new priors, it is no longer guaranteed"):
        csframe.evaluate(model, rows, truth, priors={"fraud": 0.4})
    fine = truth == "ok"
    result = csframe.evaluate(model, rows[fine], truth[fine])
    assert json.loads(result.to_json())["guarantees"][0]["verdict"] == "no rows"


def test_copies_in_a_group_do_not_narrow_a_rates_interval(model):
    once, rows = csframe.evaluate(model, NEW[:500], TRUTH[:500]), np.arange(500).repeat(4)
    copied = csframe.evaluate(model, NEW.iloc[rows], TRUTH[rows], groups=rows)
    assert copied.guarantees["high"][0] == pytest.approx(once.guarantees["high"][0])


def test_compare_keeps_to_the_methods_that_take_a_guarantee():
    result = csframe.compare(
        X, y, cost_matrix=COSTS, max_rate=MISSES, backend="logistic", tune=False, cv=2, n_jobs=1
    )
    assert set(result.decided) == {"bayes", "auto"}
