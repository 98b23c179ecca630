"""The reports' sentences, against sums that are made without the library."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from applicants import COSTS, REVIEW, applicants, lender, page_of, paid, plain_lender, said, section
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, TimeSeriesSplit
from support import blobs, quick

import csframe
from csframe.active.replay import Noisy, Run
from csframe.costs.table import CostTable
from csframe.studies.diagnostics.importance import Importance
from csframe.studies.reports import questions
from csframe.studies.reports.simulation import Simulation, SimulationSetup
from csframe.studies.reports.words import Money
from csframe.studies.result import MisleadingResult

X, y = applicants(1000, 1)


def test_the_headline_is_the_saving_that_the_capacity_allows():
    model, limit = lender(costs=REVIEW, capacity={"review": 0.1}), {"review": 0.1}
    rows, labels = applicants(1000, 1)
    rows = rows.assign(strong=rows["strong"] / 2)
    alone, within = model.predict(rows), model.predict(rows, capacity=limit)
    share = np.mean(alone == "review")
    with pytest.warns(MisleadingResult, match=f"gives 'review' to {share:.1%} of these rows"):
        result = csframe.evaluate(model, rows, labels)
    baseline = 0.1 * 0.4 + 0.9 * 2 * np.mean(labels == "good")
    page = page_of(result)
    assert page.highlights[0].value == said(baseline - paid(labels, within, REVIEW).mean())
    assert "“review” held to 10%" in page.verdict
    assert f"would cost {said(paid(labels, alone, REVIEW).mean())}." in page.sections[0].answer


def test_compare_keeps_each_fold_to_the_capacity():
    order = np.argsort(-np.abs(X["strong"]))  # later rows are ever more in doubt
    terms = {"cost_matrix": REVIEW, "capacity": {"review": 0.1}, "cv": TimeSeriesSplit(3)}
    methods = {"bayes": quick("bayes", "logistic")}
    result = csframe.compare(X.iloc[order], y[order], methods, priors={"bad": 0.35}, **terms)
    assert result.decided["bayes"].action_shares[2] == pytest.approx(0.1, abs=0.003)
    page = page_of(result)
    assert "under the priors (bad: 35%, good: 65%) and the capacity (review: 10%)" in page.verdict
    assert page.provenance["split"].startswith("3 splits in time order")
    assert "The costs are weighted" in page.sections[1].answer


def test_compare_names_a_winner_only_without_a_tie():
    model, dummy = quick("csovo", "logistic"), DummyClassifier(strategy="constant", constant="bad")
    tie = csframe.compare(
        X, y, {"a": model, "b": model, "c": dummy}, cost_matrix=COSTS, cv=KFold(2)
    )
    assert page_of(tie).verdict.startswith("It is a tie: a and b are too close")
    lines = page_of(tie).sections[0].grids[0].lines
    assert [line[4] for line in lines] == ["tied", "tied", "worse"]
    gap = np.mean(y == "good") - tie.rows[0]["mean_cost"]
    assert lines[2][3].startswith(f"{said(gap)}\n(")
    win = csframe.compare(X, y, {"a": model, "c": dummy}, cost_matrix=COSTS, cv=KFold(2))
    assert page_of(win).verdict.startswith("The cheapest method is a")


def simulated(labelers=(), **losses):
    """A simulation of 100 decisions, from each rule's loss after spending 0, 10, 20 and 30."""

    def runs(loss, spread=0.01):
        tilts = np.outer([-spread, 0, spread], [0, 1, 1, 1])
        return [Run(np.arange(0.0, 40, 10), np.add(loss, tilt), 3, None) for tilt in tilts]

    rules = {rule: runs(loss, 0.01 * at) for at, (rule, loss) in enumerate(losses.items())}
    noisy = {name: (Noisy(1, 0.9), runs(*own)) for name, own in dict(labelers).items()}
    table = CostTable.of(None, np.arange(2))
    return Simulation(rules, noisy, SimulationSetup(30, 100, 50, table, {}))


def test_simulate_leads_with_the_saving_at_the_spending_that_it_advises():
    page = page_of(
        simulated(value=[5, 1, 0.8, 0.8], margin=[5, 3, 2, 2], random=[5, 4, 1.3, 1]), "$"
    )
    assert page.verdict.startswith(
        "The total cost was lowest after spending $20 on labels. At that spending, with the rule"
        " value in place of random labels, it saves $50 "
    )
    assert [one.value for one in page.highlights] == ["$50", "$20", "$100"]
    assert not page.doubtful


def test_simulate_says_when_choosing_ties_loses_or_buys_nothing():
    tie = simulated(value=[5, 1, 1, 1], margin=[5, 1.001, 1, 1], random=[5, 2, 2, 2])
    assert page_of(tie).verdict.startswith("It is a tie between the rules value and margin.")
    assert "too close to tell apart" in page_of(tie).sections[0].answer
    loses = page_of(simulated(value=[5, 2, 2, 2], random=[5, 1, 1, 1]))
    assert "it loses 100 " in loses.verdict
    nothing = page_of(simulated(value=[5, 4.95, 4.9, 4.9], random=[5, 6, 6, 6]))
    assert nothing.verdict.startswith("No label paid for itself")
    assert [one.value for one in nothing.highlights] == ["0", "500"]
    assert loses.doubtful
    assert nothing.doubtful
    for crowd, words in ((1.01, "It is a tie"), (3, "“expert” gives the lowest total cost, 110,")):
        labelers = {"crowd": ([5, crowd, 3, 3], 0.1), "expert": ([5, 1, 1, 1], 0.01)}
        assert section(simulated(labelers, random=[5, 1, 1, 1]), "labelers").answer.startswith(
            words
        )


def test_a_misjudged_cost_that_would_lose_money_is_said_to():
    rows, labels = applicants(1000, 1, slope=1)
    with pytest.warns(MisleadingResult, match="drifted"):
        result = csframe.evaluate(plain_lender(), rows, labels)
    costs, made = {"good": {"bad": 1}, "bad": {"good": 12}}, plain_lender().predict(rows)
    lost = paid(labels, made, costs).mean() - np.mean(labels == "good")
    assert section(result, "misjudged").answer == (
        f"The same decisions would lose {said(lost)} a decision if deciding “good” for “bad” costs"
        " three times as much as the table says."
    )


def test_the_sentence_on_columns_follows_their_table():
    found = [Importance("a", 9.876, -1, 20), Importance("b", 2, 1, 3), Importance("c", 1, -1, 3)]
    shown = questions.columns(found, Money())
    assert shown.answer == "A decision gains the most from “a” (9.88, within chance) and “b” (2)."
    assert shown.grids[0].lines[0][:2] == ("a", 9.88)


def test_a_saving_that_one_unseen_mistake_would_undo_is_warned_of():
    costs = {"good": {"bad": 1}, "bad": {"good": 300}}
    with pytest.warns(MisleadingResult, match="just one would cost 300 and undo the whole saving"):
        csframe.evaluate(plain_lender(), X, y, cost_matrix=costs)


def test_an_extreme_cost_table_leaves_the_charts_readable():
    costs = {
        "good": REVIEW["good"] | {"bin": 1e9},
        "bad": REVIEW["bad"] | {"approve": 1e4, "bin": 0},
    }
    result = csframe.evaluate(plain_lender(), X, y, cost_matrix=costs)
    axes = result.plot().axes[0]
    assert axes.get_xlim()[1] < 3 * max(bar.get_width() for bar in axes.patches)
    assert "bin" not in [
        tick.get_text() for tick in result.plot_confusion().axes[0].get_xticklabels()
    ]
    axes = result.plot("thresholds").axes[0]
    places = [
        (axes.transScale + axes.transLimits).transform((line.get_xdata()[0], 0))[0]
        for line in axes.lines
    ]
    assert len(places) == 2
    assert 0.05 < places[0] < places[1] - 0.1


def test_many_classes_get_the_cost_of_each():
    (rows, labels), (new, truth) = blobs(300, 12), blobs(300, 12, seed=1)
    costs = np.random.default_rng(0).integers(1, 9, (12, 12)) * (1 - np.eye(12))
    model = quick("bayes", "logistic", cost_matrix=costs).fit(rows, labels)
    made = model.predict(new)
    totals = np.bincount(truth, costs[truth, made])
    lines = section(csframe.evaluate(model, new, truth), "Which classes").grids[0].lines
    assert [line[4] for line in lines] == sorted(totals)[::-1][:10]
    assert lines[0][3] == f"{np.mean(made[truth == lines[0][0]] != lines[0][0]):.0%}"


def test_charts_keep_any_script_whole_and_classes_in_their_written_order(tmp_path):
    names = ["低リスク", "middling " * 5 + "risk", "高风险"]
    costs = {a: {b: abs(i - j) for j, b in enumerate(names)} for i, a in enumerate(names)}
    rows, labels = blobs(90)
    methods = {"model": quick("csovo", "logistic")}
    csframe.compare(rows, np.array(names)[labels], methods, cost_matrix=costs, cv=2).report(
        tmp_path / "report.html"
    )
    _, chart = re.findall('base64,(.*?)"', (tmp_path / "report.html").read_text("utf-8"))
    texts = ElementTree.fromstring(base64.b64decode(chart)).iterfind(".//{*}text")
    assert " ".join(names) in " ".join(text.text for text in texts)


@pytest.mark.parametrize(
    ("currency", "written"),
    [(None, "-12.5 1,230"), ("$", "-$12.50 $1,230"), ("kr.", "-12.50 kr. 1,230 kr.")],
)
def test_money_has_its_unit(currency, written):
    assert f"{Money(currency)(-12.5)} {Money(currency)(1234.5)}" == written
