import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support import M, blobs, quick

import csframe
from csframe.metrics import mean_cost, savings

QUICK = {"backend": "logistic", "tune": False, "random_state": 0}
REVIEW = {
    0: {"accept": 0, "reject": 2, "review": 0.3},
    1: {"accept": 8, "reject": 0, "review": 0.3},
}
INPUTS = "data.csv --target label --costs costs.csv --drop id"


def by_method(result, key):
    return {row["method"]: row[key] for row in result.rows}


def width(result):
    return result.rows[0]["high"] - result.rows[0]["low"]


def test_compare_is_cross_validation_on_shared_folds():
    X, y = blobs(300, spread=1.5)
    methods = {
        "csovo": quick("csovo", "logistic"),
        "twin": quick("csovo", "logistic"),
        "dummy": DummyClassifier(strategy="constant", constant=0),
    }
    result = csframe.compare(X, y, methods, cost_matrix=M, cv=KFold(3))
    predicted = cross_val_predict(quick("csovo", "logistic", cost_matrix=M), X, y, cv=KFold(3))
    assert result.rows[0]["mean_cost"] == mean_cost(y, predicted, cost_matrix=M)
    assert result.table()["verdict"].to_list() == ["best", "tied", "worse"]
    detail = json.loads(result.to_json())["best_in_detail"]
    assert detail["cost_by_cell"] == (np.array(detail["confusion"]) * M).tolist()
    assert detail["confusion"][2][0] == np.sum((y == 2) & (predicted == 0))
    assert len(result.plot().axes[0].patches) == 3
    assert result.plot_confusion("dummy").axes[0].images[0].get_array().sum() == 100 * 21
    assert "dummy" in repr(result)


@pytest.mark.parametrize("full", [False, True])
def test_compare_takes_per_row_costs_and_leaves_out_what_cannot_run(full):
    X, y = blobs(60)
    costs = np.tile(M, (60, 1, 1)) if full else M[y]
    result = csframe.compare(X, y, costs=costs, backend="logistic", tune=False, cv=2)
    assert ("bayes" in result.table()["method"]) == full


@pytest.mark.parametrize("form", ["matrix", "rows", "matrices", "known", "outcome"])
@pytest.mark.parametrize("method", ["csovo", "regression"])
def test_the_costs_reach_the_end_of_a_pipeline(method, form):
    X, y = blobs(150, spread=2)
    size = np.random.default_rng(0).uniform(1, 9, len(y))
    X = pd.DataFrame(X, columns=[*"abcd"]).assign(size=size)
    cells = [[f"{cost} * size" if cost else 0 for cost in row] for row in M]
    costs = {
        "matrix": {"cost_matrix": M},
        "rows": {"costs": M[y] * size[:, None]},
        "matrices": {"costs": M * size[:, None, None]},
        "known": {"cost_matrix": csframe.CostMatrix(cells, known=["size"])},
        "outcome": {"cost_matrix": cells},
    }[form]
    model = quick(method, "logistic")
    nested = make_pipeline(FunctionTransformer(), make_pipeline(StandardScaler(), model))
    methods = {"bare": model, "piped": nested, "blind": quick("ovo", "logistic")}
    cost = by_method(csframe.compare(X, y, methods, cv=KFold(2), **costs), "mean_cost")
    assert cost["piped"] == pytest.approx(cost["bare"], rel=0.05)
    assert cost["piped"] < 0.8 * cost["blind"]


def test_a_search_gets_a_matrix_and_refuses_costs_that_cannot_reach_it():
    X, y = blobs(90, spread=2)
    model = quick("csovo", "logistic")
    methods = {"bare": model, "search": GridSearchCV(model, {"sample": ["auto"]}, cv=2)}
    cost = by_method(csframe.compare(X, y, methods, cost_matrix=M, cv=2), "mean_cost")
    assert cost["search"] == cost["bare"]
    with pytest.raises(csframe.InputError, match="inside a GridSearchCV"):
        csframe.compare(X, y, methods, costs=M[y], cv=2)


def test_an_outcome_column_is_hidden_from_another_librarys_model():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = pd.DataFrame({"noise": rng.normal(size=200), "loss": y * 3.0})
    tree = {"tree": DecisionTreeClassifier()}
    assert csframe.compare(X, y, tree, cost_matrix=[[0, 3], ["loss", 0]]).rows[0]["mean_cost"] > 1


def test_repeated_folds_do_not_shrink_the_interval():
    X, y = blobs(200, spread=2)
    once, often = (
        csframe.compare(
            X,
            y,
            {"logistic": LogisticRegression(), "dummy": DummyClassifier()},
            cost_matrix=M,
            cv=RepeatedKFold(n_splits=2, n_repeats=repeats, random_state=0),
        )
        for repeats in (1, 10)
    )
    assert width(often) > 0.7 * width(once)
    gaps = [r.rows[1]["difference_high"] - r.rows[1]["difference_low"] for r in (once, often)]
    assert gaps[1] > 0.6 * gaps[0]
    detail = json.loads(often.to_json())["best_in_detail"]
    assert detail["rows"] == pytest.approx(np.sum(detail["confusion"])) == 200


def test_the_interval_resamples_whole_groups():
    X, y = blobs(60, spread=2)
    model, groups = {"logistic": LogisticRegression()}, np.repeat(np.arange(60), 9)
    near = X[groups] + np.random.default_rng(0).normal(size=(540, 4)) / 100
    grouped = csframe.compare(near, y[groups], model, groups=groups.astype(str))
    assert width(grouped) > 0.7 * width(csframe.compare(X, y, model, random_state=0))


def test_copied_rows_stay_on_one_side_and_count_once():
    rng = np.random.default_rng(0)
    X, y, copies = rng.normal(size=(80, 5)), rng.integers(2, size=80), np.tile(np.arange(80), 4)
    tree = {"tree": DecisionTreeClassifier(random_state=0)}
    result = csframe.compare(X[copies], y[copies], tree, random_state=0)
    assert result.rows[0]["mean_cost"] == pytest.approx(0.5, abs=0.15)
    assert width(result) > 0.18


def test_compare_under_a_capacity():
    X, y = blobs(600, 2, spread=2.5)
    limit = {"review": 0.1}
    result = csframe.compare(X, y, cost_matrix=REVIEW, capacity=limit, cv=2, **QUICK)
    assert set(by_method(result, "verdict")) == {"regression", "bayes", "auto"}
    detail = json.loads(result.to_json())["best_in_detail"]
    assert detail["baseline"] == pytest.approx({"reject": 0.9, "review": 0.1})
    assert np.sum(detail["confusion"], axis=0)[2] == pytest.approx(60, abs=25)
    always = savings(y, ["reject"] * 600, cost_matrix=REVIEW, capacity=limit)
    assert detail["savings"] == pytest.approx(always + 1 - detail["mean_cost"])
    with pytest.raises(csframe.InputError, match="capacity"):
        csframe.compare(X, y, ["csovo"], cost_matrix=REVIEW, capacity=limit, cv=2, **QUICK)


def test_a_model_that_ignores_the_capacity_or_the_actions_is_named():
    X, y = blobs(200, 2)
    own = {"mine": LogisticRegression()}
    with pytest.warns(UserWarning, match="mine gave 1 to .* room for only 5%"):
        csframe.compare(X, y, own, capacity={1: 0.05})
    with pytest.raises(csframe.InputError, match="'mine' predicts 0, 1, but"):
        csframe.compare(X, y, own, cost_matrix=REVIEW)


def test_compare_judges_at_the_priors():
    X, y = blobs(400, 2, spread=2.5)
    methods = {"told": quick("csovo", "logistic"), "untold": LogisticRegression()}
    result = csframe.compare(X, y, methods, priors={0: 0.95, 1: 0.05}, cv=2, random_state=0)
    assert by_method(result, "verdict") == {"told": "best", "untold": "worse"}
    assert result.rows[0]["mean_cost"] + result.rows[0]["savings"] == pytest.approx(0.05)


def test_compare_reads_columns_as_told():
    X = pd.DataFrame({"code": np.arange(240) % 12})
    y = X["code"] % 2
    as_number, as_category = (
        csframe.compare(X, y, ["csovo"], columns=columns, cv=2, **QUICK).rows[0]["mean_cost"]
        for columns in (None, {"code": "category"})
    )
    assert as_category == 0 < 0.3 < as_number


def test_the_usual_methods_suit_text_and_many_classes(monkeypatch):
    tried = {}

    def first_class(model, data, fold, cores):
        tried[type(model).__name__] = model.backend
        return data.rows.classes[np.zeros(len(fold[1]), int)], np.zeros(len(fold[1]))

    monkeypatch.setattr("csframe.studies.comparison.held_out_decisions", first_class)
    X = {"body": [f"my card number {n} was declined at the shop again" for n in range(200)]}
    csframe.compare(X, np.arange(200) % 40, cv=2)
    assert tried.pop("Auto") is None
    assert tried == dict.fromkeys(["CSOVA", "FilterTree", "Regression", "Bayes"], "logistic")


def test_a_method_plugin_is_compared_like_ours(cli):
    tutorial = runpy.run_path(Path(__file__).parents[2] / "docs/tutorials/metacost.py")
    csframe.register_plugin(SimpleNamespace(**tutorial), "metacost")
    line = f"compare {INPUTS} --method metacost --method ovo --backend logistic --json"
    result = json.loads(cli(line).out)
    assert {row["method"]: row["savings"] for row in result["methods"]}["metacost"] > 0.2


def test_what_every_fold_warns_of_is_said_once():
    X = pd.DataFrame({"id": np.arange(90), "noise": np.random.default_rng(0).normal(size=90)})
    with pytest.warns(UserWarning, match="looks like an id") as caught:
        csframe.compare(X, np.arange(90) % 2, ["bayes"], cv=3, **QUICK)
    assert len(caught) == 1


def test_a_notebook_shows_a_table_whose_text_stays_text():
    result = csframe.compare(*blobs(30), {"<b>mine</b>": DummyClassifier()}, cv=2)
    html = result._repr_html_()
    assert html.startswith("<table")
    assert "&lt;b&gt;mine" in html
    assert "<b>" not in html


@pytest.mark.parametrize(("split", "tested"), [("--time amount", 100), ("--group city", 120)])
def test_the_compare_command_splits_as_told(cli, split, tested):
    line = f"compare {INPUTS} --backend logistic --method bayes --method ovo --json {split}"
    result = json.loads(cli(line).out)
    assert {row["method"] for row in result["methods"]} == {"ovo", "bayes"}
    assert result["best_in_detail"]["rows"] == tested


def test_the_compare_command_is_the_library(cli):
    flags = "--weight amount --prior bad=10% --capacity bad=0.2 --set C=0.1 --jobs 1"
    printed = json.loads(
        cli(f"compare {INPUTS} --backend logistic --method bayes --json {flags}").out
    )
    X = pd.read_csv("data.csv").drop(columns="id")
    y, weights = X.pop("label"), X.pop("amount")
    result = csframe.compare(
        X,
        y,
        ["bayes"],
        cost_matrix={"good": {"bad": 1}, "bad": {"good": 5}},
        sample_weight=weights,
        priors={"bad": 0.1, "good": 0.9},
        capacity={"bad": 0.2},
        backend="logistic",
        backend_params={"C": 0.1},
        random_state=0,
    )
    assert printed["best_in_detail"] == json.loads(result.to_json())["best_in_detail"]


def test_the_simulate_command_with_a_price_column(cli):
    line = f"simulate {INPUTS} --price amount --budget 9000 --repeats 2 --json"
    assert 5000 < json.loads(cli(line).out)["curves"]["value"]["labeling_cost"][-1] <= 9000


def test_the_demo_shows_two_savings(cli):
    saved = [int(part.partition("%")[0]) for part in cli("demo").out.split("which saves ")[1:]]
    assert len(saved) == 2
    assert min(saved) > 0


def test_simulate_gives_the_same_curves_on_any_number_of_cores():
    X, y = blobs(90, spread=1.5)
    settings = {"cost_matrix": M, "budget": 30, "horizon": 50, "n_repeats": 2, "random_state": 0}
    one, two = (
        csframe.simulate(
            X, y, ["value", "cheapest"], labeling_cost="boundary", n_jobs=n, **settings
        )
        for n in (1, 2)
    )
    assert one.to_json() == two.to_json()
    curves = one.curves["value"]
    assert (curves["labeling_cost"] <= one.spending).all()
    assert_allclose(curves["total"], curves["labeling_cost"] + 50 * curves["decision_loss"])
    assert_allclose(curves["decision_loss"][:, 0], one.curves["random"]["decision_loss"][:, 0])
    rows = {row["rule"]: row for row in one.rows}
    assert rows["value"]["gain"] == pytest.approx(
        rows["random"]["mean_loss"] - rows["value"]["mean_loss"]
    )
    assert [len(axes.lines) for axes in one.plot().axes] == [3, 3, 3]
