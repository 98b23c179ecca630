"""Every study counts what a cascade buys."""

import json

import numpy as np
import pytest
from mails import CELLS, COSTS, FREE, NEW, SOURCES, TRUTH, X, fitted, usual_cascade, y
from support import quick

import csframe
from csframe import InputError


@pytest.fixture(scope="module")
def model():
    return usual_cascade()


@pytest.fixture(scope="module")
def result(model):
    return csframe.evaluate(model, NEW, TRUTH, by="size")


def cost_of(decided):
    return csframe.metrics.mean_cost(TRUTH, decided, cost_matrix=COSTS)


def test_the_cost_is_split_and_set_beside_never_and_always_asking(model, result):
    [row], (own, never, always) = result.rows, result.asking.to_dicts()
    assert row["mean_cost"] == pytest.approx(-model.score(NEW, TRUTH))
    assert row["purchases"] + row["mistakes"] == pytest.approx(row["mean_cost"])
    assert own["share_ask small"] == pytest.approx(np.mean(model.predict(NEW[FREE]) == "ask small"))
    bought = sum(own[f"share_ask {name}"] * terms["price"] for name, terms in SOURCES.items())
    assert own["purchases"] == pytest.approx(bought)
    assert never["mean_cost"] == pytest.approx(cost_of(model.predict(NEW[FREE], ask={})))
    assert always["mean_cost"] == pytest.approx(cost_of(model.predict(NEW)) + 0.35)
    assert always["difference"] == pytest.approx(own["mean_cost"] - always["mean_cost"])
    assert (never["verdict"], always["verdict"]) == ("saves", "saves")


def test_every_figure_of_the_report_includes_the_purchases(result, tmp_path):
    cost, segments = result.rows[0]["mean_cost"], result.segments
    assert np.average(segments["mean_cost"], weights=segments["rows"]) == pytest.approx(cost)
    assert result.drift.expected + result.drift.gap.estimate == pytest.approx(cost)
    assert result.capacity_curves[0].points[-1].mean_cost == pytest.approx(cost)
    third, thrice = result.sensitivity[:2]
    assert 0.75 * third.mean_cost + 0.25 * thrice.mean_cost == pytest.approx(cost)
    assert {one.column for one in result.importance if one.low > 0} >= {"links", "small", "large"}
    result.report(tmp_path / "page.html", currency="$")
    assert "less than always asking" in (tmp_path / "page.html").read_text("utf-8")
    assert json.loads(result.to_json())["asking"][1]["name"] == "never ask"


def test_a_rival_cascade_pays_too(model, result):
    plain = quick("bayes", "logistic", cost_matrix=COSTS).fit(X[FREE], y)
    against = csframe.evaluate(plain, NEW, TRUTH, against={"cascade": model}).against
    assert against["mean_cost"][0] == pytest.approx(result.rows[0]["mean_cost"])


def test_a_log_of_only_the_answers_bought_gives_the_same_cost(model, result):
    log = NEW.copy()
    log.loc[model.predict(NEW[FREE]) != "ask small", ["small", "confidence"]] = None, np.nan
    logged = csframe.evaluate(model, log, TRUTH)
    assert logged.rows[0]["mean_cost"] == pytest.approx(result.rows[0]["mean_cost"])
    assert logged.asking["name"].to_list() == ["cascade", "never ask"]


def test_answers_that_are_missing_are_named(model):
    some = NEW.assign(large=NEW["large"].where(NEW.index % 10 > 0))
    with pytest.warns(UserWarning, match="asks 'large' about .* rows that lack its answer"):
        csframe.evaluate(model, some, TRUTH)
    with pytest.raises(InputError, match="fill in its sources' columns"):
        csframe.evaluate(model, NEW[FREE], TRUTH)


def test_capacities_hold_for_the_sources_and_for_never_asking(model):
    capped = csframe.evaluate(model, NEW, TRUTH, capacity={"ask large": 0.05, "person": 40})
    own, never, _ = capped.asking.to_dicts()
    assert own["share_ask large"] == pytest.approx(0.05)
    alone = model.predict(NEW[FREE], ask={}, capacity={"person": 40})
    assert never["mean_cost"] == pytest.approx(cost_of(alone))
    standing = csframe.evaluate(fitted(capacity={"ask small": 0.2, "person": 0.1}), NEW, TRUTH)
    assert 0.15 < json.loads(standing.to_json())["asking"][0]["share_ask small"] <= 0.2


def test_per_row_costs_weights_and_unknown_outcomes(model):
    costs, weights = CELLS * NEW["size"].to_numpy()[:, None, None], 1 + NEW.index % 3
    cost = csframe.evaluate(model, NEW, TRUTH, costs=costs, sample_weight=weights).rows[0]
    assert cost["mean_cost"] == pytest.approx(-model.score(NEW, TRUTH, costs, weights))
    known = np.where(NEW.index < 500, TRUTH, None)
    with pytest.warns(UserWarning, match="known for only 500"):
        partly = csframe.evaluate(model, NEW, known, against="large")
    assert partly.asking["mean_cost"][0] == pytest.approx(-model.score(NEW[:500], TRUTH[:500]))


def test_compare_charges_every_model_for_the_columns_that_it_reads():
    settings = {"sources": SOURCES, "backend": "logistic", "tune": False, "n_jobs": 1}
    found = csframe.compare(X, y, cost_matrix=COSTS, cv=2, capacity={"ask large": 0.1}, **settings)
    assert found.best == "cascade"
    assert found.decided["never ask"].purchases is None
    assert found.decided["always ask"].purchases == pytest.approx(0.35)
    assert 0.02 < found.decided["cascade"].purchases.mean() <= 0.05 + 0.1 * 0.3


def test_monitor_counts_the_purchases_and_sees_the_asking_change(model):
    doubtful = NEW[1000:].assign(links=NEW["links"][1000:] / 4 + 0.8)
    same = csframe.monitor(model, NEW[:1000], NEW[1000:], TRUTH[1000:])
    assert same.rows[-1]["mean_cost"] == pytest.approx(-model.score(NEW[1000:], TRUTH[1000:]))
    assert not same.alarm
    drifted = csframe.monitor(model, NEW[:1000], doubtful)
    assert drifted.rows[-1]["drifted"] == ["links"]
    assert "ask small" in drifted.to_json()
