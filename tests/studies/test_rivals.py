import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import COSTS, REVIEW, applicants, lender, page_of, paid, plain_lender, said, section
from scipy import stats
from sklearn.linear_model import LogisticRegression

import csframe
from csframe.studies.result import MisleadingResult

X, y = applicants(1500, 1)
RULE = np.where(X["weak"] > 0, "bad", "good")


@pytest.fixture(scope="module")
def made():
    return plain_lender().predict(X)


def against(rivals, labels=y, rows=X, **terms):
    return csframe.evaluate(plain_lender(), rows, labels, against=rivals, **terms)


def test_the_difference_is_paired_and_the_changes_add_up_to_it(made):
    result = against({"rule": RULE}, volume=12_000)
    [row], gaps = result.against.to_dicts(), paid(y, made) - paid(y, RULE)
    assert row["mean_cost"] == pytest.approx(paid(y, RULE).mean())
    assert row["difference"] == pytest.approx(gaps.mean())
    assert row["total_difference"] == pytest.approx(12_000 * gaps.mean())
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(
        tuple(stats.ttest_1samp(gaps, 0).confidence_interval()), rel=0.01
    )
    assert (row["verdict"], row["changed"]) == ("saves", np.sum(made != RULE))
    assert len(result.changes) == 4
    for change in result.changes.to_dicts():
        own = (change["rival_decision"] == RULE) & (made == change["decision"])
        own &= y == change["actual"]
        assert (change["rows"], change["difference"]) == (own.sum(), gaps[own].sum())


def test_the_headline_says_whether_it_wins_loses_or_ties(made):
    cost, near = paid(y, made).mean(), np.where(np.arange(len(y)) % 100, made, RULE)
    wins = page_of(against({"rule": RULE}, volume=12_000))
    saved = paid(y, RULE).mean() - cost
    assert wins.verdict == (
        f"A decision costs {said(cost)} on average. That is {said(saved)} less than “rule”."
    )
    assert [one.value for one in wins.highlights[:2]] == [said(12_000 * saved), said(saved)]
    assert not wins.doubtful
    loses = page_of(against({"oracle": y}))
    assert f"That is {said(cost)} more than “oracle”." in loses.verdict
    assert loses.highlights[0].label.startswith("lost")
    ties = against({"near": near, "same": made})
    assert ties.against["verdict"].to_list() == ["within chance"] * 2
    assert "within chance of “near”" in page_of(ties).verdict
    assert "is the same as “same”" in page_of(ties).verdict
    assert " to +" in page_of(ties).highlights[0].value
    assert loses.doubtful
    assert page_of(ties).doubtful


def test_a_handful_of_changed_rows_is_never_a_win(made):
    right = np.flatnonzero((y == "bad") & (made == "bad"))[:5]
    rival = np.where(np.isin(np.arange(len(y)), right), "good", made)
    assert against({"rival": rival}).against["verdict"][0] == "within chance"


def test_a_win_that_one_unseen_outcome_would_undo_is_warned_of(made):
    cautious = made.copy()
    cautious[np.flatnonzero((made == "good") & (y == "good"))[:10]] = "bad"
    costs = {"good": {"bad": 1}, "bad": {"good": 11}}
    frozen = SimpleNamespace(predict=lambda _: made)
    with pytest.warns(MisleadingResult, match="'good' was 'bad', but just one would cost 11 and"):
        csframe.evaluate(frozen, X, y, cost_matrix=costs, against={"today": cautious})
    assert csframe.evaluate(plain_lender(), X, y, against={"today": cautious}).warnings == []


def test_a_rival_may_be_any_model_or_a_column_and_decides_by_its_own_costs():
    models = {
        "without costs": lender(costs=None),
        "scikit-learn": LogisticRegression().fit(*applicants(300, 0)),
    }
    found = against(models).against
    for name, cost in zip(found["name"], found["mean_cost"], strict=True):
        assert cost == pytest.approx(paid(y, models[name].predict(X)).mean())
    rows, expected = X.assign(today=RULE), against({"today": RULE}).against
    for rivals in ("today", ["today"], {"today": "today"}, {"today": pl.Series(RULE)}):
        assert against(rivals, rows=rows).against.equals(expected)


@pytest.mark.parametrize("form", ["weights", "priors", "costs", "groups"])
def test_rivals_meet_weights_priors_per_row_costs_and_groups(made, form):
    size, copies = np.random.default_rng(0).lognormal(size=len(y)), np.repeat(np.arange(150), 10)
    gaps, weights = paid(y, made) - paid(y, RULE), size
    if form == "groups":
        terms = {"rows": X.iloc[copies], "labels": y[copies], "groups": copies}
        grouped = against({"rule": RULE[copies]}, **terms).against
        alone = against({"rule": RULE[:150]}, y[:150], X[:150]).against
        assert grouped["difference_low"][0] == pytest.approx(alone["difference_low"][0])
        return
    terms = {"sample_weight": size}
    if form == "priors":
        terms = {"priors": {"bad": 0.1}}
        gaps = paid(y, plain_lender().predict(X, **terms)) - paid(y, RULE)
        weights = np.where(y == "bad", 0.1 / np.mean(y == "bad"), 0.9 / np.mean(y == "good"))
    elif form == "costs":
        table = {action: size * paid(y, [action] * len(y)) for action in ("good", "bad")}
        terms, gaps, weights = {"costs": pd.DataFrame(table)}, size * gaps, None
    result = against({"rule": RULE}, **terms)
    assert result.against["difference"][0] == pytest.approx(np.average(gaps, weights=weights))
    assert result.changes["difference"].sum() == pytest.approx(
        len(y) * result.against["difference"][0]
    )


def test_a_rival_that_exceeds_the_capacity_is_named():
    model = lender(costs=REVIEW, capacity={"review": 0.05})
    with pytest.warns(MisleadingResult, match="the rival 'all' gave 'review' to 100%"):
        result = csframe.evaluate(model, X, y, against={"all": ["review"] * len(y), "self": model})
    assert result.against["changed"][1] == 0


@pytest.mark.parametrize(("cut", "verdict"), [(0, "unknown"), (1, "saves")])
def test_unknown_outcomes_are_bounded_by_the_best_and_the_worst(made, cut, verdict):
    rule = np.where(X["weak"] > cut, "bad", "good")
    known, changed = rule == "good", made != rule
    with pytest.warns(MisleadingResult, match=f"known for only {known.sum():,} of the 1,500"):
        result = against({"today": rule}, np.where(known, y, None))
    [row] = result.against.to_dicts()
    if_all = [np.where(known, y, label) for label in ("good", "bad")]
    low, high = (np.mean(paid(own, made) - paid(own, rule)) for own in if_all)
    assert (row["bound_low"], row["bound_high"]) == pytest.approx((low, high))
    assert low < np.mean(paid(y, made) - paid(y, rule)) < high
    assert row["difference"] == pytest.approx(np.mean((paid(y, made) - paid(y, rule))[known]))
    assert (row["verdict"], row["unknown"]) == (verdict, np.sum(changed & ~known))
    assert row["changed"] == changed.sum() == result.changes["rows"].sum()
    assert result.rows[0]["mean_cost"] == pytest.approx(paid(y, made)[known].mean())
    page = page_of(result)
    assert page.highlights[0].value.replace("+", "") == f"{said(-high)} to {said(-low)}"
    assert ("cannot be known" in page.verdict) == (verdict == "unknown")
    if verdict == "unknown":
        even = f"under {100 * -low / (high - low):.1f}".removesuffix(".0")
        assert f"{even}% of them, taken at random, are “bad”" in section(result, "change").answer


@pytest.mark.filterwarnings("ignore:the outcome is known for only")
@pytest.mark.parametrize("form", ["known column", "outcome column", "matrices", "costs"])
def test_the_bounds_hold_the_truth_under_every_form_of_costs(form):
    size, known = np.random.default_rng(0).uniform(1, 3, len(y)), RULE == "good"
    cells = {"good": {"bad": "size"}, "bad": {"good": "4 * size"}}
    cubes, hidden = np.array([[0, 4], [1, 0]]) * size[:, None, None], np.where(known, size, np.nan)
    model, rows, terms = lender("csovo"), X.assign(size=size), {"costs": cubes}
    if form == "known column":
        terms = {"cost_matrix": csframe.CostMatrix(cells, known=["size"])}
    elif form == "outcome column":
        rows, terms = X.assign(size=hidden), {"cost_matrix": cells}
    elif form == "costs":
        terms = {"costs": (cubes[np.arange(len(y)), 1 * (y == "good")].T * hidden / size).T}
    result = csframe.evaluate(model, rows, np.where(known, y, None), against={"r": RULE}, **terms)
    [row], made = result.against.to_dicts(), model.predict(X)
    if_all = (np.where(known, y, label) for label in ("good", "bad"))
    low, high = (np.mean(size * (paid(own, made) - paid(own, RULE))) for own in if_all)
    exact = form in ("known column", "matrices")
    if exact:
        assert (row["bound_low"], row["bound_high"]) == pytest.approx((low, high))
    else:
        assert row["bound_low"] < low < high < row["bound_high"]
    assert ("within the range seen" in section(result, "change").answer) != exact


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"against": RULE}, "must be a dict"),
        ({"against": "today"}, "against names a column that X lacks"),
        ({"against": {"a": RULE[:9]}}, "the rival 'a' has 9"),
        ({"against": {"a": ["maybe", *RULE[1:]]}}, "the rival 'a' predicts 'maybe'"),
        ({"against": {"a": [*RULE[1:], None]}}, "has no decision for row 1499"),
        ({"against": {"a": RULE}, "y": [None] * len(y)}, "no row has a known outcome"),
        ({"against": {"a": RULE}, "y": [None, *y[1:]], "priors": {"bad": 0.1}}, "priors weight"),
        ({"y": [None, *y[1:]]}, "label of row 0 is missing"),
        ({"volume": 0}, "volume"),
        ({"volume": np.inf}, "volume"),
    ],
)
def test_bad_input_is_named(terms, message):
    with pytest.raises(csframe.InputError, match=message):
        csframe.evaluate(plain_lender(), **{"X": X, "y": y} | terms)


@pytest.mark.filterwarnings("ignore:the outcome is known for only")
def test_the_command_is_the_library(cli):
    older = csframe.build("bayes", backend="logistic", cost_matrix=COSTS, tune=False)
    rows = X.assign(extra=X["strong"].round(), today=RULE, region=np.resize(["N", "S"], len(y)))
    csframe.save(plain_lender(), "model")
    csframe.save(older.fit(rows[["extra"]], y), "older.model")
    labels = np.where(RULE == "good", y, None)
    rows.assign(label=labels).to_csv("new.csv", index=False)
    line = "evaluate model new.csv --target label --against today --against older.model"
    line += " --by region --by weak --volume 9000"
    rivals = {"today": RULE, "older.model": older}
    result = against(rivals, labels, rows, by=["region", "weak"], volume=9000)
    assert json.loads(cli(f"{line} --json").out) == json.loads(result.to_json())
    printed = cli(f"{line} --currency € --report r.html").out
    assert "a decision costs €" in printed
    assert "beside the rest" in printed
    html = Path("r.html").read_text("utf-8")
    for fact in ("new.csv", "1,500 (", "model</dd>", "logistic", "in €", csframe.__version__):
        assert fact in html.partition('id="provenance"')[2]
    assert "neither a model file nor a column" in cli(f"{line} --against x", status=2).err
    assert "is an input" in cli(f"{line} --report older.model", status=2).err
