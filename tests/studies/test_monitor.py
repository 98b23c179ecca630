import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from applicants import COSTS, REVIEW, applicants, lender, page_of, paid, plain_lender
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import loans, quick

import csframe
from csframe.studies.result import MisleadingResult

(REFERENCE, OLD_Y), (X, y) = applicants(3000, 1), applicants(1500, 2)
MONTH = np.repeat([1, 2, 3], 500)


def broken(column, change, rows=X):
    """The rows with one column changed in the last month."""
    return rows.assign(**{column: rows[column].where(MONTH < 3, change(rows[column]))})


def test_each_periods_figures_are_those_of_its_rows():
    model, labels = plain_lender(), np.where(np.arange(len(y)) < 700, y, None)
    dates = pd.to_datetime([f"2025-{month}-28" for month in MONTH])
    result = csframe.monitor(model, REFERENCE, X.assign(day=dates), labels, by="month")
    table, made = result.table(), model.predict(X)
    assert table.columns[:6] == ["period", "rows", "expected_cost", "mean_cost", "drifted", "alarm"]
    assert table["period"].to_list() == ["2025-01", "2025-02", "2025-03"]
    assert table["labeled"].to_list() == [500, 200, 0]
    costs = paid(y, made)
    assert table["mean_cost"].to_list() == pytest.approx(
        [costs[:500].mean(), costs[500:700].mean(), None]
    )
    expected = model.expected_cost(X).min(axis=1)
    assert table["expected_cost"].to_list() == pytest.approx(expected.reshape(3, -1).mean(axis=1))
    assert table["share_bad"].to_list() == pytest.approx(
        (made == "bad").reshape(3, -1).mean(axis=1)
    )
    assert (result.alarm, result.shifts, result.warnings) == (False, None, [])
    assert page_of(result).verdict.startswith("No alarm")


def test_shuffled_rows_seldom_raise_an_alarm():
    rows, labels = applicants(20_000, 3)
    result = csframe.monitor(plain_lender(), REFERENCE, rows, labels, np.arange(20_000) // 200)
    assert len(result.rows) == 100
    assert result.table()["alarm"].sum() <= 5


def test_a_columns_effect_is_what_its_change_does_to_the_reference():
    model, rows = plain_lender(), broken("strong", lambda values: 100 * values)
    rows = broken("noise", lambda values: values + 1, rows)  # plain to a test, but harmless
    result = csframe.monitor(model, REFERENCE, rows, by=MONTH)
    assert result.table()["drifted"].to_list() == [[], [], ["strong"]]
    assert result.table()["alarm"].to_list() == [False, False, True]
    [shift] = result.shifts.to_dicts()
    scaled = REFERENCE.assign(strong=100 * REFERENCE["strong"])
    changed = np.mean(model.predict(scaled) != model.predict(REFERENCE))
    assert shift["changed"] == pytest.approx(changed, abs=0.03)
    assert page_of(result).verdict.startswith("Alarm in period 3: “strong” has drifted")


@pytest.mark.filterwarnings("ignore:column")
@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("income[0]", lambda values: 12 * values, "about 12 times the reference's"),
        ("income[0]", lambda values: np.nan, "empty in 100% of the rows, against 10%"),
        ("city", lambda values: values.replace("Köln", "Bonn"), "such as 'Bonn'"),
        ("city", lambda values: "Oslo", "'Oslo' in 100% of the rows"),
    ],
)
def test_the_cause_is_named(column, change, words):
    def rows(count, seed):
        frame, labels = loans(count, seed)
        return frame.astype({"city": object}).assign(
            **{"income[0]": frame["income[0]"] + 9}
        ), labels

    model = quick("csovo", "logistic", cost_matrix=COSTS).fit(*rows(400, 0))
    result = csframe.monitor(
        model, rows(2000, 1)[0], broken(column, change, rows(1500, 2)[0]), by=MONTH
    )
    assert result.table()["drifted"].to_list() == [[], [], [column]]
    assert words in result.shifts["description"][0]
    assert result.table()["expected_cost"].is_null().all()


@pytest.mark.filterwarnings("ignore:the model has seen")
def test_a_text_that_changes_its_subject_or_loses_its_words_is_named():
    def rows(count, share, seed):
        bad = np.random.default_rng(seed).random(count) < share
        texts = [
            f"{'late again' if one else 'paid on time'} says note {n}" for n, one in enumerate(bad)
        ]
        return pd.DataFrame({"note": texts}), np.where(bad, "bad", "good")

    model = quick("bayes", "logistic", columns={"note": "text"}).fit(*rows(100, 0.3, 0))
    vague = rows(300, 0.3, 4)[0].replace("paid on time", "paid", regex=True)
    new = pd.concat([rows(300, 0.3, 2)[0], rows(300, 0.8, 3)[0], vague])
    result = csframe.monitor(model, rows(600, 0.3, 1)[0], new, by=np.arange(900) // 300)
    assert result.table()["drifted"].to_list() == [[], ["note"], ["note"]]
    assert result.shifts["changed"].to_list() == pytest.approx([0.5, 0], abs=0.08)
    added = result.rows[2]["expected_cost"] - result.reference["expected_cost"]
    assert result.shifts["cost_change"][1] == pytest.approx(added)


def test_what_the_reference_does_by_itself_raises_no_alarm():
    def seasonal(rows):
        return rows.assign(strong=rows["strong"] + np.sin(np.arange(len(rows)) // 500 * 2))

    assert not csframe.monitor(plain_lender(), seasonal(REFERENCE), seasonal(X), by=MONTH).alarm
    shuffled = seasonal(REFERENCE).sample(frac=1, random_state=0)
    assert csframe.monitor(plain_lender(), shuffled, seasonal(X), by=MONTH).alarm


@pytest.mark.parametrize("old_y", [None, OLD_Y])
def test_a_change_of_meaning_shows_only_in_the_labels(old_y):
    labels = np.where(MONTH == 3, y[::-1], y)
    assert not csframe.monitor(plain_lender(), REFERENCE, X, by=MONTH).alarm
    result = csframe.monitor(plain_lender(), REFERENCE, X, labels, MONTH, reference_y=old_y)
    assert result.table()["alarm"].to_list() == [False, False, True]
    [reason] = result.rows[2]["reasons"]
    assert reason.startswith(f"the real cost was {result.rows[2]['mean_cost']:.3g}")


@pytest.mark.parametrize("kind", ["pipeline", "frozen", "per-row costs", "array"])
def test_other_kinds_of_model_are_monitored(kind):
    train, terms, name = applicants(500, 0), {}, "strong"
    reference, rows = REFERENCE, broken("strong", lambda values: values + 3)
    if kind == "pipeline":
        scaler = StandardScaler().set_output(transform="pandas")
        model = make_pipeline(scaler, quick("bayes", "logistic", cost_matrix=COSTS)).fit(*train)
    elif kind == "frozen":
        frozen = FrozenEstimator(LogisticRegression().fit(*applicants(500, 5)))
        model = csframe.build("bayes", backend=frozen, cost_matrix=COSTS).fit(*train)
    elif kind == "array":
        model = quick("bayes", "logistic", cost_matrix=COSTS).fit(train[0].to_numpy(), train[1])
        reference, rows, name = reference.to_numpy(), rows.to_numpy(), "1"
    else:
        old, new = (np.array([[0, 4], [1, 0]])[1 * (own == "good")] for own in (train[1], y))
        model, terms = quick("regression", "logistic").fit(*train, costs=old), {"costs": new}
        with pytest.raises(csframe.InputError, match="fitted on per-row costs"):
            csframe.monitor(model, reference, rows, y)
    result = csframe.monitor(model, reference, rows, y, MONTH, **terms)
    assert result.table()["drifted"].to_list() == [[], [], [name]]
    assert result.rows[2]["mean_cost"] == pytest.approx(paid(y, model.predict(rows))[1000:].mean())


def test_training_rows_as_the_reference_and_a_broken_capacity_are_warned_of():
    model = lender(costs=REVIEW, capacity={"review": 0.1})
    with pytest.warns(MisleadingResult) as caught:
        csframe.monitor(model, applicants(3000, 0)[0], broken("strong", lambda v: v / 9), by=MONTH)
    seen, overrun = (str(one.message) for one in caught)
    assert "has seen 100% of the reference" in seen
    assert overrun.startswith("in period 3 the model gave 'review'")


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"model": LogisticRegression()}, "needs a csframe model"),
        ({"reference": REFERENCE[:9]}, "the reference has 9 rows"),
        ({"X": X[:0]}, "no new rows"),
        ({"y": y[:9]}, "y has 9"),
        ({"by": ["weak", "noise"]}, "one column"),
        ({"by": "month"}, "X lacks"),
        ({"costs": np.ones((len(y), 2))}, "has no cost matrix"),
    ],
)
def test_bad_input_is_named(terms, message):
    with pytest.raises(csframe.InputError, match=message):
        csframe.monitor(**{"model": plain_lender(), "reference": REFERENCE, "X": X} | terms)


def test_the_command_suits_a_nightly_job(cli):
    csframe.save(plain_lender(), "model")
    labels, rows = np.where(MONTH == 1, y, None), broken("weak", lambda values: 10 * values)
    REFERENCE.assign(label=OLD_Y).to_csv("old.csv", index=False)
    X.to_csv("calm.csv", index=False)
    rows.assign(label=labels, month=MONTH).to_csv("new.csv", index=False)
    assert cli("monitor model old.csv calm.csv").out.startswith("No alarm")
    line = "monitor model old.csv new.csv --by month --target label --json --report r.html"
    printed = json.loads(cli(f"{line} --currency EUR", status=3).out)
    result = csframe.monitor(plain_lender(), REFERENCE, rows, labels, MONTH, reference_y=OLD_Y)
    assert printed == json.loads(result.to_json())
    assert (printed["alarm"], printed["periods"][2]["drifted"]) == (True, ["weak"])
    html = Path("r.html").read_text("utf-8")
    assert all(fact in html for fact in ("Alarm in period 3", "old.csv", "new.csv", " EUR"))
    assert len(result.plot().axes[0].patches) == 1
