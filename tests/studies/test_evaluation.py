import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from applicants import COSTS, REVIEW, applicants, lender, plain_lender
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import METHODS, M, blobs, loans, quick, seeded

import csframe
from csframe import metrics
from csframe.metrics import Interval
from csframe.studies.reports import questions
from csframe.studies.reports.words import money

X, y = applicants(2000, 1)


@pytest.fixture(scope="module")
def model():
    return plain_lender()


@pytest.fixture(scope="module")
def result(model):
    return csframe.evaluate(model, X, y)


def test_the_cost_and_the_saving_are_those_of_the_metrics(model, result):
    [row], made = result.table().to_dicts(), model.predict(X)
    cost = metrics.cost_interval(y, made, cost_matrix=COSTS)
    saving = metrics.cost_difference(y, ["bad"] * len(y), made, cost_matrix=COSTS)
    assert (row["mean_cost"], row["low"], row["high"]) == (cost.estimate, cost.low, cost.high)
    assert row["savings"] == metrics.savings(y, made, cost_matrix=COSTS)
    assert (row["savings_low"], row["savings_high"]) == (saving.low, saving.high)
    assert (row["verdict"], result.warnings) == ("saves", [])


def test_a_columns_worth_is_what_shuffling_it_costs(model, result):
    assert [one.column for one in result.importance] == ["strong", "weak", "noise"]
    strong, _, noise = result.importance
    shuffled = X.assign(strong=np.random.default_rng(1).permutation(X["strong"]))
    assert strong.worth == pytest.approx(model.score(X, y) - model.score(shuffled, y), rel=0.15)
    assert noise.low <= 0 <= noise.high


@pytest.mark.parametrize("method", ["bayes", "csovo"])
def test_the_threshold_follows_from_the_costs(method):
    found = csframe.evaluate(lender(method), X, y).thresholds
    assert found.label == "bad"
    assert [(b.action, b.high) for b in found.bands["typical"]] == [("good", 0.2), ("bad", 1)]


def test_the_thresholds_are_where_a_model_under_a_capacity_changes_its_decision():
    model = lender(costs=REVIEW, capacity={"review": 0.1})
    bands = csframe.evaluate(model, X, y).thresholds.bands["typical"]
    assert [band.action for band in bands] == ["approve", "review", "refuse"]
    chance, made = model.predict_proba(X)[:, 0], model.predict(X)
    for band in bands:
        assert np.array_equal(made == band.action, (band.low < chance) & (chance < band.high))


def test_a_misjudged_cost_is_priced_for_the_same_decisions_and_for_new_ones(model, result):
    [case] = [one for one in result.sensitivity if (one.actual, one.factor) == ("bad", 3)]
    costlier = {"good": {"bad": 1}, "bad": {"good": 12}}
    same, told = model.predict(X), model.predict(X, costlier)
    assert case.mean_cost == pytest.approx(metrics.mean_cost(y, same, cost_matrix=costlier))
    assert case.savings == pytest.approx(metrics.savings(y, same, cost_matrix=costlier))
    assert case.savings_if_told == pytest.approx(metrics.savings(y, told, cost_matrix=costlier))
    assert case.changed == pytest.approx(np.mean(same != told))
    assert csframe.evaluate(model, X, y, cost_matrix=costlier).rows[0]["savings"] == pytest.approx(
        case.savings_if_told
    )


@pytest.mark.parametrize("limit", [0.05, 100, None])
def test_cost_against_capacity_is_what_predict_gives_under_each(limit):
    model = lender(costs=REVIEW, capacity={"review": 0.05})
    capacity = limit and {"review": limit}
    result = csframe.evaluate(model, X, y, capacity=capacity)
    assert np.mean(model.predict(X) == "review") > 0.05
    made = model.predict(X, capacity=capacity or {"review": 0.05})
    saved = metrics.savings(y, made, cost_matrix=REVIEW, capacity={"review": 0.05})
    assert result.rows[0]["savings"] == pytest.approx(saved)
    [curve] = result.capacity_curves
    assert curve.today == pytest.approx(np.mean(made == "review"))
    assert len(curve.points) > 5
    for point in curve.points:
        made = model.predict(X, capacity={"review": point.share})
        assert point.mean_cost == pytest.approx(metrics.mean_cost(y, made, cost_matrix=REVIEW))
    worth = [point.slot_worth for point in curve.points]
    assert worth == sorted(worth, reverse=True)
    assert worth[0] > worth[-1] == 0


def test_a_model_of_few_rows_that_costs_more_than_it_expects_is_not_excused(result):
    gap, measured = Interval(0.7, -0.1, 1.4), Interval(0.7, 0.4, 1.0)
    answer = questions.drift(replace(result.drift, gap=gap, measured=measured), None, money).answer
    assert answer.startswith("No: ")
    assert "so few training rows" in answer


def test_calibration_and_drift_tell_the_same_world_from_another(model, result):
    assert result.calibration.error < result.calibration.chance
    assert result.drift.gap.low < 0 < result.drift.gap.high
    with pytest.warns(UserWarning, match="may have drifted"):
        drifted = csframe.evaluate(model, *applicants(2000, 1, slope=0.3))
    assert drifted.calibration.error > 2 * drifted.calibration.chance
    with pytest.warns(UserWarning, match="may have drifted"):
        csframe.evaluate(lender("csovo", tune=True), *applicants(2000, 1, slope=0.3))


@pytest.mark.parametrize("priors", [pd.Series({"good": 0.75, "bad": 0.25}), [0.25, 0.75]])
def test_the_result_records_priors_that_are_not_a_dict(model, priors):
    assert csframe.evaluate(model, X, y, priors=priors).model["priors"] == {
        "bad": 0.25,
        "good": 0.75,
    }


@pytest.mark.parametrize("kind", ["votes", "foreign"])
def test_a_model_that_cannot_use_priors_still_reports_those_that_weigh_the_rows(kind, tmp_path):
    model = lender("csovo") if kind == "votes" else DummyClassifier().fit(X, y)
    result = csframe.evaluate(model, X, y, cost_matrix=COSTS, priors={"bad": 0.25})
    assert result.model["priors"] == {"bad": 0.25, "good": 0.75}
    result.report(tmp_path / "report.html")
    assert "bad: 25%, good: 75%" in (tmp_path / "report.html").read_text()


def test_priors_move_the_decisions_and_weigh_the_rows(model):
    priors = {"bad": 0.05, "good": 0.95}
    weights = np.where(y == "bad", 0.05 / np.mean(y == "bad"), 0.95 / np.mean(y == "good"))
    made = model.predict(X, priors=priors)
    assert csframe.evaluate(model, X, y, priors=priors).rows[0]["mean_cost"] == pytest.approx(
        metrics.mean_cost(y, made, cost_matrix=COSTS, sample_weight=weights)
    )


@pytest.mark.parametrize(("rows", "share"), [(slice(None), "100%"), (slice(500), "20%")])
def test_rows_that_the_model_has_seen_get_a_warning(model, rows, share):
    seen, labels = applicants(3000, 0)
    new = slice(None) if rows.stop else slice(0)
    mixed = pd.concat([seen[rows], X[new]])[::-1], np.append(labels[rows], y[new])[::-1]
    with pytest.warns(UserWarning, match=f"has seen {share} of these rows"):
        csframe.evaluate(model, *mixed)


def test_rows_that_are_equal_by_chance_are_not_seen():
    coarse, labels = applicants(1000, 0)
    model = quick("bayes", "logistic").fit(coarse.round(), labels)
    assert csframe.evaluate(model, X.round(), y).warnings == []
    with pytest.warns(UserWarning, match="has seen"):
        csframe.evaluate(model, coarse.round(), labels)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_evaluated_under_outcome_costs(method):
    costs = {"good": {"bad": 500}, "bad": {"good": "amount"}}
    model, new = quick(method, "logistic", cost_matrix=costs).fit(*loans()), loans(seed=1)
    content = json.loads(csframe.evaluate(model, *new).to_json())
    assert content["mean_cost"] == pytest.approx(-model.score(*new))
    assert content["importance"][0]["column"] == "city"
    assert "amount" not in [one["column"] for one in content["importance"]]
    assert (content["calibration"] is not None) == hasattr(model, "predict_proba")


@pytest.mark.parametrize("method", ["csovo", "bayes", "auto"])
def test_per_row_costs(method):
    rows, new = blobs(), blobs(seed=1)
    costs = M * np.linspace(1, 9, 150)[:, None, None]
    model = quick(method, "logistic").fit(*rows, costs=costs)
    content = json.loads(csframe.evaluate(model, *new, costs=costs).to_json())
    assert content["mean_cost"] == pytest.approx(-model.score(*new, costs=costs))
    with pytest.raises(csframe.InputError, match="pass cost_matrix= or per-row costs="):
        csframe.evaluate(model, *new)


def test_a_pipeline_an_active_learner_and_another_librarys_model(tmp_path):
    rows, (new, labels) = blobs(), blobs(seed=1)
    models = [
        make_pipeline(StandardScaler(), quick("bayes", "logistic", cost_matrix=M)).fit(*rows),
        csframe.build("active-csl", cost_matrix=M).fit(rows[0], seeded(rows[1], 60)),
        LogisticRegression().fit(*rows),
    ]
    for model, costs in zip(models, [None, None, M], strict=True):
        result = csframe.evaluate(model, new, labels, cost_matrix=costs)
        cost = metrics.mean_cost(labels, model.predict(new), cost_matrix=M)
        assert result.rows[0]["mean_cost"] == pytest.approx(cost)
        assert (result.importance is None) == (costs is not None)
        result.report(tmp_path / "report.html")


@pytest.mark.parametrize("count", [1, 7])
def test_a_few_rows_of_one_class_still_get_a_report(model, count, tmp_path):
    good = X[y == "good"][:count]
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        csframe.evaluate(model, good, ["good"] * count).report(tmp_path / "report.html")
    assert "nan" not in (tmp_path / "report.html").read_text().split("</style>")[1].split()


@pytest.mark.parametrize("name", ["active-empty", "auto-outcome", "bayes-logistic"])
def test_a_released_model_is_evaluated_and_explained(name):
    model = csframe.load(Path(__file__).parents[1] / "fixtures" / "v1" / f"{name}.model")
    X = loans(30)[0]
    y = np.resize(model.classes_, 30)
    content = json.loads(csframe.evaluate(model, X, y).to_json())
    assert content["mean_cost"] == pytest.approx(-model.score(X, y))
    row = model.explain(X[:1]).row(0, named=True)
    assert row["baseline"] + sum(r["effect"] for r in row["reasons"]) == pytest.approx(
        row["margin"]
    )


def test_what_a_model_cannot_do_is_refused_by_name():
    model = lender("csovo")
    with pytest.raises(csframe.InputError, match="cannot keep to a capacity"):
        csframe.evaluate(model, X, y, capacity={"bad": 0.1})
    with pytest.raises(csframe.InputError, match="have the actions 'approve', 'refuse', 'review'"):
        csframe.evaluate(model, X, y, cost_matrix=REVIEW)
    with pytest.raises(csframe.InputError, match="nothing to plot as calibration"):
        csframe.evaluate(model, X, y).plot("calibration")


def test_the_command_is_the_library_and_keeps_its_released_keys(cli, model):
    csframe.save(model, "model")
    weights = np.arange(len(y)) % 3
    X.assign(label=y, count=weights).to_csv("new.csv", index=False)
    Path("review.csv").write_text("actual,approve,refuse,review\ngood,0,2,0.4\nbad,8,0,0.4\n")
    flags = "--costs review.csv --weight count --prior bad=0.2 --capacity review=10%"
    printed = json.loads(cli(f"evaluate model new.csv --target label --json {flags}").out)
    terms = {"priors": {"bad": 0.2, "good": 0.8}, "capacity": {"review": 0.1}}
    result = csframe.evaluate(model, X, y, cost_matrix=REVIEW, sample_weight=weights, **terms)
    assert printed == json.loads(result.to_json())
    assert result.capacity_curves[0].today == pytest.approx(0.1, abs=0.002)
    released = "rows mean_cost low high savings best_constant classes confusion cost_by_cell"
    assert printed.keys() >= set(released.split())
