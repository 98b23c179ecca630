"""Cascades, guarantees and monotonic constraints at the command line."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mails import FREE, NEW, TRUTH, X, promised_cascade, y
from numpy.testing import assert_array_equal

import csframe

FIT = "fit mails.csv --target label --costs costs.csv --backend logistic -o model"
SOURCES = "--source small=0.05:small,confidence --source large=0.3:large"


@pytest.fixture
def run(cli):
    X.assign(label=y).to_csv("mails.csv", index=False)
    NEW[:300].assign(label=TRUTH[:300]).to_csv("new.csv", index=False)
    Path("costs.csv").write_text("actual,spam,ham,person\nspam,0,5,1\nham,8,0,1\n")
    return cli


def predicted(run, rows, options=""):
    rows.to_csv("today.csv", index=False)
    return pd.read_csv(io.StringIO(run(f"predict model today.csv {options}").out))


def test_the_options_reach_the_model(run):
    limits = "--max-rate spam:ham=10% --max-error 0.1 --monotone links=spam"
    said = run(f"{FIT} {SOURCES} {limits} --capacity 'ask large=20%'").err
    assert "With 95% confidence, at most 10% of the rows of the class 'spam' get 'ham'" in said
    model = csframe.load("model")
    assert model.sources["small"] == {"price": 0.05, "columns": ["small", "confidence"]}
    assert (model.max_rate, model.max_error) == ({"spam": {"ham": 0.1}}, 0.1)
    assert (model.monotone, model.capacity) == ({"links": "spam"}, {"ask large": 0.2})
    result = json.loads(run("evaluate model new.csv --json").out)
    assert [line["kind"] for line in result["guarantees"]] == ["max_rate", "max_error"]
    assert result["asking"][0]["purchases"] == result["purchases"] > 0


def test_a_file_is_predicted_filled_in_and_predicted_again(run):
    csframe.save(model := promised_cascade(), "model")
    rows = NEW[FREE][:200]
    first = predicted(run, rows, "--probabilities")
    assert_array_equal(first["prediction"], model.predict(rows))
    assert np.isfinite(first["expected_cost"]).all()
    rows = rows.join(NEW[["small", "confidence"]][:200][first["prediction"] == "ask small"])
    second = predicted(run, rows)["prediction"]
    assert_array_equal(second, model.predict(rows))
    assert "ask small" not in set(second)
    assert predicted(run, rows[:3], "--explain")["reasons"].str.contains("links").all()


def test_a_capacity_or_new_costs_are_said_to_void_a_guarantee(run):
    csframe.save(promised_cascade(), "model")
    NEW[FREE][:200].to_csv("today.csv", index=False)
    done = run("predict model today.csv --capacity 'ask small=7'")
    assert done.out.count("ask small") == 7
    assert "with the capacity of a batch, it is no longer guaranteed" in done.err
    assert "guaranteed" not in run("predict model today.csv --costs costs.csv").err
    Path("other.csv").write_text("actual,spam,ham\nspam,0,1\nham,8,0\n")
    assert "with new costs" in run("predict model today.csv --costs other.csv").err
    assert "with new costs" in run("evaluate model new.csv --target label --costs other.csv").err


def test_compare_takes_sources(run):
    options = "--source large=0.3:large --drop small --drop confidence --backend logistic --jobs 1"
    out = run(f"compare new.csv --target label --costs costs.csv {options} --method cascade").out
    assert "Each cost includes the price of the answers" in out


def test_compare_does_not_call_an_accurate_source_a_leak(run):
    NEW[FREE][:300].assign(expert=TRUTH[:300], label=TRUTH[:300]).to_csv("new.csv", index=False)
    command = "compare new.csv --target label --costs costs.csv --method bayes --backend logistic"
    assert "'expert' gives the label away" in run(f"{command} --jobs 1").err
    assert "gives the label away" not in run(f"{command} --jobs 1 --source expert=0.3:expert").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--source llm=0.1", "--source takes a price and columns"),
        ("--source llm=cheap:large", "--source takes a price and columns"),
        ("--source llm=-1:large", "the price of 'llm'"),
        ("--source llm=0.1:larg", "did you mean 'large'"),
        (f"{SOURCES} --method csovo", "--source is for the method cascade"),
        ("--method cascade", "needs a source"),
        ("--max-rate spam=5%", "CLASS:ACTION=SHARE"),
        ("--max-rate spam:hamm=5%", "did you mean 'ham'"),
        ("--max-rate spam:ham=0.1%", "takes 3,195 rows of the class 'spam'"),
        ("--max-error 2", "--max-error takes a share"),
        ("--max-error 2% --method csovo", "does not take max_error"),
        ("--monotone links=spm", "did you mean 'spam'"),
    ],
)
def test_bad_options_are_named(run, options, message):
    assert message in run(f"{FIT} {options}", status=2).err
    assert not Path("model").exists()
