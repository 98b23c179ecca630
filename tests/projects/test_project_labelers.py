"""Projects with machine answers, trusted labelers, and names that could be mixed up."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labeling_support import INIT, answers, ask, filled, read, start, status, tell

import csframe


def with_machine_answers():
    """Write pool.csv with an LLM that calls every second bad loan good. Give the true labels."""
    data = pd.read_csv("data.csv", dtype=str)
    wrong = (data["label"] == "bad") & (np.arange(len(data)) % 2 == 0)
    llm = (
        data["label"]
        .mask(wrong, "Good")
        .mask(data.index == 0, "I cannot say")
        .mask(data.index == 1)
    )
    more = {"llm:v2": llm, "sure": np.where(wrong, 55, 95), "label": None}
    data.assign(**more).to_csv("pool.csv", index=False)
    return data.set_index("id")["label"]


def test_from_a_column_of_answers_to_checks_an_audit_and_every_rows_decision(cli):
    truth = with_machine_answers()
    said = cli(f"{INIT} --id id --answers llm:v2:sure --trust ann").err
    assert "are no class, and are not used: 'I cannot say'" in said
    assert status(cli, "labeled", "spent", "stop_reason") == (118, 0, None)
    assert [own["labeler"] for own in status(cli, "advice")[0]] == ["ann"]

    sheet = filled(cli, truth, 15, "--labeler ann")
    assert not {"llm:v2", "sure"} & set(sheet)
    tell(cli, sheet)
    assert "not trusted" in cli("label ask project --audit --labeler bob", status=2).err
    tell(cli, audited := filled(cli, truth, 50, "--audit --labeler ann"))
    cost, labelers = status(cli, "cost", "labelers")
    assert cost["low"] <= cost["estimate"] <= cost["high"]
    assert (labelers["ann"]["trusted"], labelers["ann"]["spent"]) == (True, len(sheet) + 50)
    assert labelers["llm:v2"]["confusion"]["bad"]["good"] == pytest.approx(0.5, abs=0.2)
    assert "Answers \u201cgood\u201d for " in cli("label status project").out
    assert set(answers(cli).query("labeler != 'ann'")["confidence"]) == {"55.0", "95.0"}

    for _ in range(2):  # its own export is no sheet to be protected
        cli("label export project --all -o all.csv --model model")
    table = pd.read_csv("all.csv", dtype={"id": str}).set_index("id")
    expected = csframe.load("model").table()
    assert list(table)[:7] == [*expected.columns, "city"]
    assert table["label"].fillna("").tolist() == expected["label"].fill_null("").to_list()
    checked = table.loc[audited["id"]]
    assert set(checked["source"]) == {"trusted"}
    assert checked["label"].tolist() == audited["label"].tolist()

    more = pd.read_csv("pool.csv", dtype=str)[5:8].assign(id=list("xyz"))
    more.to_csv("more.csv", index=False)
    cli("label add project more.csv")
    assert answers(cli)[["id", "labeler"]][-3:].to_numpy().tolist() == [
        [n, "llm:v2"] for n in "xyz"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--answers llm", "did you mean 'llm:v2'"),
        ("--answers llm:v2:suer", "did you mean 'sure'"),
        ("--answers llm:v2:city", "not a finite number"),
        ("--answers city", "no answer in 'city' is a class"),
        ("--answers label", "the target column"),
        ("--answers llm:v2 --show llm:v2", "has not seen the answer"),
        ("--horizon soon", "or 'pool'"),
        ("--classes costs.csv", "unknown column 'class'"),
        ("--guide missing.md", "missing.md"),
    ],
)
def test_bad_options_start_no_project(cli, options, message):
    with_machine_answers()
    assert message in cli(f"{INIT} --id id {options}", status=2).err
    assert not Path("project").exists()


def test_a_sheets_confidences_are_kept_and_trust_can_be_changed(cli):
    truth = start(cli)
    sheet = filled(cli, truth, 3, "--labeler llm").assign(p=["0.9", "", "-2"])
    assert "unknown column 'q'" in tell(cli, sheet, "--confidence q", status=2).err
    tell(cli, sheet, "--confidence p")
    assert answers(cli)["confidence"].tolist() == ["0.9", "", "-2.0"]
    assert "no labeler called 'an' until now" in cli("label set project --trust an --trust LLM").err
    cli("label set project --distrust an")
    assert status(cli, "trusted") == (["llm"],)


def test_a_name_in_another_case_is_the_same_labeler(cli):
    truth = start(cli)
    cli("label set project --price ann=2")
    cli("label set project --price ANN=3")
    tell(cli, truth[10:14].reset_index().assign(labeler=["Ann", "bob", "Bob ", "ann"]))
    assert "to be the labeler 'ann'" in cli("label ask project -n 1 --labeler Ann").err
    assert "Took back 1 " in cli("label release project --labeler aNN").err
    assert answers(cli)[["labeler", "price"]].to_numpy().tolist() == [
        *[["ann", "3.0"], ["bob", "1.0"], ["bob", "1.0"], ["ann", "3.0"]]
    ]


def test_a_sheet_is_not_paid_for_again_under_another_name_unnoticed(cli):
    truth = start(cli)
    tell(cli, filled(cli, truth, 4, "--labeler ann"))
    assert "4 unchanged" in cli("label tell project filled.csv --labeler Ann").err
    refused = cli("label tell project filled.csv --labeler bob", status=2).err
    assert "imported already, as the answers of 'ann'" in refused
    assert status(cli, "spent") == (4,)
    os.utime("filled.csv", (1e9, 1e9))  # as a copy would be
    assert "same as those of 'ann'" in cli("label tell project filled.csv --labeler bob").err


def test_an_audit_can_be_cancelled(cli):
    start(cli)
    ask(cli, "--audit -n 500")
    assert "Cancelled 114 rows" in cli("label release project --audit").err
    assert (status(cli, "pending"), status(cli, "audit")[0]["drawn"]) == ((0,), 0)
    assert len(read(cli("label ask project -n 3").out)) == 3


def test_accuracies_that_rest_on_agreement_alone_are_said_to(cli):
    truth = with_machine_answers()
    pool = pd.read_csv("pool.csv", dtype=str)
    pool.assign(rule=pool["llm:v2"]).to_csv("pool.csv", index=False)
    cli(f"{INIT} --id id --answers llm:v2:sure --answers rule --trust ann")
    assert "agreement alone" in cli("label status project").out
    tell(cli, filled(cli, truth, 5, "--labeler ann"))
    assert "agreement alone" not in cli("label status project").out
