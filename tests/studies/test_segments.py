import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import applicants, paid, plain_lender, said, section
from scipy import stats

import csframe
from csframe.data.table import Table
from csframe.studies.cutting import periods_by, segments_by

X, y = applicants(2000, 1)
REGION = np.array(["north", "south", "east"] * 663 + ["isle"] * 11)


def values(column, cut=lambda *terms: segments_by(*terms)[0]):
    found = cut("x", Table({"x": column}))
    return found.values, np.bincount(found.codes).tolist()


def test_every_figure_is_that_of_the_segments_own_rows():
    made, rule = plain_lender().predict(X), np.where(X["weak"] > 0, "bad", "good")
    rows = X.assign(region=REGION)
    result = csframe.evaluate(plain_lender(), rows, y, by="region", against={"r": rule}, volume=50)
    assert result.segments["value"].to_list() == ["east", "isle", "north", "south"]
    assert result.segments["verdict"].to_list() == [
        "within chance",
        "small",
        *["within chance"] * 2,
    ]
    assert result.segments["total_cost"].sum() == pytest.approx(result.rows[0]["total_cost"])
    for row in result.segments.to_dicts():
        own = row["value"] == REGION
        assert (row["rows"], row["mean_cost"]) == pytest.approx(
            (own.sum(), paid(y, made)[own].mean())
        )
        assert row["share_bad"] == pytest.approx(np.mean(made[own] == "bad"))
        assert row["low"] <= row["mean_cost"] < row["high"]
    details = result.segment_details.filter(value="north").to_dicts()
    assert {one["measure"] for one in details} == {"cost", "difference", "share", "mistake"}
    for one in details:
        decisions, own = made if one["rival"] is None else rule, REGION == "north"
        if one["measure"] == "cost":
            assert one["estimate"] == pytest.approx(paid(y, decisions)[own].mean())
        elif one["measure"] == "difference":
            assert one["estimate"] == pytest.approx((paid(y, made) - paid(y, rule))[own].mean())
        else:
            own &= one["actual"] is None or y == one["actual"]
            test = stats.binomtest(np.sum(decisions[own] == one["action"]), own.sum())
            assert (one["estimate"], one["low"], one["high"]) == pytest.approx(
                (test.statistic, *test.proportion_ci(method="wilson"))
            )
    answer = section(result, "region").answer
    assert answer.startswith("No segment differs beyond chance. Too small to tell")
    assert answer.endswith("“isle”.")


@pytest.mark.filterwarnings("ignore:the model expected")
def test_a_segment_on_which_the_model_fails_is_pointed_out():
    south = REGION == "south"
    rows = X.assign(strong=np.where(south, -X["strong"], X["strong"]))
    made, rule = plain_lender().predict(rows), ["bad"] * len(y)
    result = csframe.evaluate(
        plain_lender(), rows, y, by=pd.Series(REGION, name="at"), against={"r": rule}
    )
    assert result.segments.filter(verdict="higher")["value"].to_list() == ["south"]
    answer, gaps = section(result, "“at”").answer, paid(y, made) - paid(y, rule)
    assert f"more than elsewhere for “south” ({said(paid(y, made)[south].mean())})." in answer
    assert f"costs more than “r” for “south” (by {said(gaps[south].mean())})." in answer
    missed = np.mean(made[south & (y == "bad")] == "good")
    assert f"get “good” more often than elsewhere for “south” ({missed:.1%})" in answer


def test_among_many_random_segments_hardly_any_is_pointed_out():
    rng = np.random.default_rng(0)
    weights, pointed = rng.lognormal(size=len(y)), []
    for _ in range(30):
        by = rng.integers(20, size=len(y))
        result = csframe.evaluate(
            plain_lender(),
            X,
            y,
            by=by,
            sample_weight=weights,
            groups=by + 20 * rng.integers(99, size=len(y)),
        )
        pointed.append(result.segment_details["stands_out"].is_not_null().any())
    assert sum(pointed) <= 2


def test_a_segment_without_a_mistake_is_not_certain_to_cost_nothing():
    right = plain_lender().predict(X) == y
    by = np.where(right & (np.arange(len(y)) < 50), "lucky", "rest")
    lucky = csframe.evaluate(plain_lender(), X, y, by=by).segments.row(0, named=True)
    assert lucky["mean_cost"] == 0 < 3 / lucky["rows"] < lucky["high"]


@pytest.mark.filterwarnings("ignore:the outcome is known for only")
def test_shares_need_no_outcome_and_a_segment_may_have_none(tmp_path):
    labels, made = np.where(REGION == "south", None, y), plain_lender().predict(X)
    result = csframe.evaluate(plain_lender(), X, labels, by=REGION, against={"r": y})
    [south] = result.segments.filter(value="south").to_dicts()
    assert (south["rows"], south["labeled"], south["verdict"]) == (663, 0, "small")
    assert south["mean_cost"] is None
    assert south["share_bad"] == pytest.approx(np.mean(made[REGION == "south"] == "bad"))
    assert "nan" not in repr(section(result, "differ").grids)


def test_numbers_are_cut_into_bands_and_dates_into_periods():
    assert values([*range(100), None]) == (
        ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 to 99", "(missing)"],
        [20] * 5 + [1],
    )
    assert values(["10", "9", "10"]) == (["9", "10"], [1, 2])
    assert values([1.00001, 1.00002])[0] == ["1.00001", "1.00002"]
    assert values([True, False])[0] == ["false", "true"]
    for days, first, count in (
        (3, "2024-02-28", 3),
        (40, "week of 2024-02-26", 6),
        (365, "2024-02", 13),
        (1500, "2024 Q1", 18),
        (4000, "2024", 12),
    ):
        dates = [datetime.date(2024, 2, 28) + datetime.timedelta(day) for day in range(days)]
        for column in (dates, list(map(str, dates)), pd.to_datetime(pd.Series(dates))):
            names, _ = values(column)
            assert (names[0], len(names)) == (first, count)


def test_categories_keep_their_order_and_rare_ones_are_merged():
    levels = ["low", "middle", "high"]
    assert values(pl.Series(levels[::-1], dtype=pl.Enum(levels)))[0] == levels
    assert values(["w10", "w9"])[0] == ["w9", "w10"]
    assert values(["Jan", "Feb", "Jan"], periods_by)[0] == ["Jan", "Feb"]
    assert values(["2024-10", "2024-09"], periods_by)[0] == ["2024-09", "2024-10"]
    names, counts = values([f"shop {n}" for n in [*range(300), 299]])
    assert (len(names), names[-2:], counts[-2:]) == (50, ["shop 299", "(others)"], [2, 251])


@pytest.mark.parametrize(
    ("by", "message"),
    [("regin", "by names a column that X lacks"), (REGION[:99], "by has 99"), (2.5, "by must be")],
)
def test_a_bad_by_is_named(by, message):
    with pytest.raises(csframe.InputError, match=message):
        csframe.evaluate(plain_lender(), X, y, by=by)
