"""The commands of a labeling project. Sheets, the file and the pages have tests of their own."""

import io
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from labeling_support import CSFRAME, INIT, answers, ask, filled, read, start, status, tell

import csframe
from csframe.active import query
from csframe.data.columns.schema import Schema
from csframe.projects import sample
from csframe.projects.opening import open_project


def test_a_changed_data_file_moves_no_label(cli):
    start(cli, "--drop id")
    original = pd.read_csv("pool.csv", dtype=str)
    sheet = ask(cli, "-n 4")
    original[::-1].to_csv("pool.csv", index=False)
    tell(cli, sheet.assign(label="bad"))
    exported = read(cli("label export project").out)
    assert exported["amount"].tolist() == original["amount"][exported["row"].astype(int)].tolist()
    assert "exists already" in cli(f"{INIT} --drop id", status=2).err


def test_set_add_and_export_the_model(cli):
    start(cli, "--id id --price amount")
    cli("label set project --horizon 2")
    assert status(cli, "horizon", "stop_reason") == (2, "not-worth-it")
    assert "horizon of 2 decisions" in cli("label ask project").err
    assert "'000' is taken" in cli("label add project pool.csv", status=2).err
    Path("more.csv").write_text("ID;city;income[0];job:type;amount\nnew;Turku;0,5;x;0\n")
    cli("label add project more.csv")
    assert ask(cli)["id"].tolist() == ["new"]
    cli("label export project --model model")
    assert len(read(cli("predict model data.csv").out)) == 120


def test_a_project_its_labels_and_its_model_are_not_mistaken_for_each_other(cli):
    start(cli)
    assert "label export project --model" in cli("predict project data.csv", status=2).err
    said = cli("label export project -o loans.model").err
    assert said == "Wrote 6 labeled rows to loans.model. For the model, use --model.\n"
    Path("costs.csv").write_text("actual,good,bad,odd\ngood,0,1,1\nbad,5,0,1\nodd,2,3,0\n")
    cli("label set project --costs costs.csv")
    assert "No row is labeled 'odd' yet" in cli("label export project --model model").err


def test_a_correction_is_paid_for_as_in_the_library(cli):
    start(cli)
    row = ask(cli, "-n 1")
    tell(cli, row.assign(label="good", paid=20))
    for _ in range(2):
        tell(cli, row.assign(label="bad", paid=5))
        assert status(cli, "spent", "labeled") == (25, 7)


def test_two_labelers_answers_are_both_kept_at_their_own_prices(cli):
    start(cli)
    cli("label set project --price ann=3 --price bob=0.5")
    sheet = ask(cli, "-n 2 --labeler ann")
    assert "2 new" in tell(cli, sheet.assign(label="good")).err  # the sheet says whose it is
    assert "2 new" in tell(cli, sheet.assign(label=["good", "bad"]), "--labeler bob").err

    given = answers(cli)
    assert given[["labeler", "label", "price"]].to_numpy().tolist() == [
        *[["ann", "good", "3.0"]] * 2,
        ["bob", "good", "0.5"],
        ["bob", "bad", "0.5"],
    ]
    assert (datetime.now(UTC) - datetime.fromisoformat(given["time"].iloc[0])).total_seconds() < 600
    assert float(given["seconds"].iloc[0]) > 0
    spent, disputed, labelers = status(cli, "spent", "disputed", "labelers")
    assert (spent, disputed, labelers["ann"]["spent"], labelers["bob"]["price"]) == (7, 1, 6, 0.5)
    assert "median time" in cli("label status project").out


@pytest.mark.parametrize("price", ["ann=-1", "ann=lots", "ann=nan", "=2", "a" * 61 + "=1"])
def test_a_bad_price_changes_nothing(cli, price):
    start(cli)
    before = Path("project").read_bytes()
    cli(f"label set project --budget 5 --price {price}", status=2)
    assert Path("project").read_bytes() == before


def test_release_takes_back_one_labelers_rows_or_the_skipped(cli):
    start(cli)
    ask(cli, "-n 2 --labeler ann")
    tell(cli, ask(cli, "-n 3").assign(label=["skip", "", ""]))
    assert "back 2 rows. --skipped would free 1" in cli("label release project --labeler ann").err
    assert status(cli, "pending", "skipped") == (2, 1)
    cli("label release project --skipped")
    assert status(cli, "pending", "skipped") == (2, 0)


def test_status_leads_with_the_measured_cost_and_never_the_models_belief(cli):
    truth = start(cli)
    state = json.loads(cli("label status project --json").out)
    released = "rows labeled pending skipped spent budget left horizon stop_reason risk by_class"
    assert {*released.split(), "history"} <= state.keys()
    screen = cli("label status project").out
    assert state["cost"] is None
    assert screen.startswith("There is no measured cost yet.")
    assert "--audit" in screen
    assert f"{state['risk']:.4g}" not in screen

    tell(cli, filled(cli, truth, 40, "--audit"))
    cost, audit, history = status(cli, "cost", "audit", "history")
    assert audit["answered"] == 40
    assert cost["low"] <= cost["estimate"] <= cost["high"]
    assert history[-1]["cost"] == cost
    screen = cli("label status project --report page.html").out
    assert screen.startswith(f"A decision costs {cost['estimate']:.3g} (95% interval")
    page = Path("page.html").read_text("utf-8")
    for part in ("Cost of a decision", "Which costs were used?", "horizon</dt><dd>1,000,000<"):
        assert part in page


def test_other_costs_can_bring_a_new_class_an_action_and_a_known_column(cli):
    start(cli)
    Path("fewer.csv").write_text("actual,good,fraud\ngood,0,1\nfraud,5,0\n")
    assert "labeled 'bad'" in cli("label set project --costs fewer.csv", status=2).err
    Path("odd.csv").write_text("actual,good,bad\ngood,0,1\nbad,amont,0\n")
    assert "did you mean 'amount'" in cli("label set project --costs odd.csv", status=2).err

    Path("more.csv").write_text(
        "actual,approve,refuse,review\ngood,0,500,90\nbad,amount,0,90\nfraud,2 * amount,0,90\n"
    )
    cli("label set project --costs more.csv")
    sheet = ask(cli, "-n 1")
    assert "unknown class 'review'" in tell(cli, sheet.assign(label="review"), status=2).err
    tell(cli, sheet.assign(label="fraud"))
    assert status(cli, "by_class")[0]["fraud"] == 1
    cli("label export project --model model")
    rows = pd.read_csv("data.csv").assign(amount=[1] * 60 + [10**6] * 60)
    decisions = csframe.load("model").predict(rows)
    assert set(decisions[:60]) == {"approve"}
    assert "review" in decisions[60:]


def test_added_rows_take_the_projects_spelling_of_a_category(cli):
    rows = [f"{n},0{1 + n % 2}00,{('good', 'bad')[n % 2]}" for n in range(20)]
    Path("pool.csv").write_text("\n".join(["id,zip,label", *rows]))
    cli(f"{INIT} --id id")
    Path("more.csv").write_text("id,zip,label\n" + "".join(f"n{n},300,bad\n" for n in range(9)))
    cli("label add project more.csv")
    Path("more.csv").write_text("id,zip\nx,100\ny,200\n")
    cli("label add project more.csv")
    cli("label export project --model model")
    pool = csframe.load("model")._state.pool
    assert pool.X[-2:].tolist() == pool.X[:2].tolist()
    assert pool.X[20] not in pool.X[:2]


def test_text_is_encoded_once_and_a_shown_column_is_no_feature(cli, monkeypatch):
    tickets = pd.DataFrame(sample.tickets(150), columns=["id", "message", "channel", "label"])
    tickets.assign(label=None).to_excel("pool.xlsx", sheet_name="open", index=False)
    teams = sorted(set(tickets["label"]))
    pd.DataFrame({team: [int(team != one) for one in teams] for team in teams}, teams).to_csv(
        "costs.csv", index_label="actual"
    )
    options = "--sheet open --id id --text message --show channel --horizon inf"
    cli(f"{INIT.replace('pool.csv', 'pool.xlsx')} {options}")
    with monkeypatch.context() as patch:
        patch.setattr(Schema, "transform", lambda *_: pytest.fail("the pool was encoded again"))
        for _ in range(2):
            sheet = filled(cli, tickets.set_index("id")["label"], 30)
            tell(cli, sheet)
        assert status(cli, "labeled") == (60,)
    assert list(sheet) == ["id", "message", "channel", "key", "label"]
    cli("label export project --model model -o labels.parquet")
    assert len(pd.read_parquet("labels.parquet")) == 60
    assert (csframe.load("model").predict(tickets[["message"]]) == tickets["label"]).mean() > 0.8


def test_the_terminal_takes_labels_skip_and_undo(cli, monkeypatch):
    start(cli, "--id id --budget 3")
    monkeypatch.setattr(sys, "stdin", io.StringIO("undo\nnonsense\nGOOD\n:undo\nbad\nskip\nbad\n"))
    screen = cli("label run project").err
    for shown in (
        "Price 1.",
        "Expected gain:",
        "Budget left: 2",
        "nothing to undo",
        "unknown class",
    ):
        assert shown in screen
    assert read(cli("label export project").out)["label"][6:].tolist() == ["bad", "bad"]
    assert status(cli, "pending", "skipped", "spent") == (0, 1, 2)

    cli("label set project --horizon 1")
    assert "not worth their price, for a horizon of 1 " in cli("label run project").err

    monkeypatch.setattr(sys, "stdin", io.StringIO("good\ngood\n"))
    assert "budget is spent" in cli("label run project --audit --labeler ann").err
    assert answers(cli)[["labeler", "audit"]].to_numpy().tolist() == [["ann", "True"]]


def test_a_budget_that_is_cut_while_rows_are_chosen_holds(cli, monkeypatch):
    start(cli)
    choose = query.plan

    def slowly(*arguments):
        monkeypatch.setattr(query, "plan", choose)
        with open_project(Path("project"), timeout=0) as other, other.writing():
            other.change(budget=0)
        return choose(*arguments)

    monkeypatch.setattr(query, "plan", slowly)
    assert len(ask(cli)) == 0
    assert status(cli, "pending") == (0,)


def labeler():
    command = [*CSFRAME, "label", "run", "project"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_an_acknowledged_answer_survives_kill_9(cli):
    start(cli)
    with labeler() as process:
        process.stdin.write("good\n" * 60)
        process.stdin.flush()
        acknowledged = 0
        for line in process.stderr:
            acknowledged += "Saved" in line
            if acknowledged == 5:
                process.kill()
    assert process.returncode == -9
    assert status(cli, "labeled")[0] - 6 in (acknowledged, acknowledged + 1)


def test_two_processes_lose_nothing_and_share_no_row(cli):
    start(cli, "--id id --horizon inf")
    with labeler() as one, labeler() as other:
        for process, label in ((one, "good"), (other, "bad")):
            assert "Type a class" in process.stderr.readline()
            process.stdin.write(f"{label}\n" * 25)
        for process in (one, other):
            process.stdin.close()
        assert [process.stderr.read().count("Saved") for process in (one, other)] == [25, 25]
    labels = read(cli("label export project").out)["label"][6:]
    assert labels.value_counts().to_dict() == {"good": 25, "bad": 25}
    assert status(cli, "pending", "spent") == (0, 50)
