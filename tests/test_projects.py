import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

INIT = "label init project pool.csv --target label --costs costs.csv --horizon 1e6"
CSFRAME = [sys.executable, "-m", "csframe"]


def read(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.fixture
def truth(cli):
    """The labels by id, once pool.csv holds the data with only six of them."""
    data = pd.read_csv("data.csv", dtype=str)
    data.assign(label=data["label"][:6]).to_csv("pool.csv", index=False)
    return data.set_index("id")["label"]


def status(cli, *names):
    state = json.loads(cli("label status project --json").out)
    return tuple(state[name] for name in names)


def filled(cli, truth, n=5):
    sheet = read(cli(f"label ask project -n {n}").out)
    return sheet.assign(label=truth[sheet["id"]].to_numpy())


def tell(cli, sheet, status=0, **options):
    sheet.to_csv("filled.csv", index=False, **options)
    return cli("label tell project filled.csv", status)


def test_a_round_trip_through_a_spreadsheet(cli, truth):
    cli(f"{INIT} --id id --price 2 --budget 21")
    first, second = filled(cli, truth), filled(cli, truth, 9)
    assert list(first) == ["id", "city", "income[0]", "job:type", "amount", "key", "label"]
    assert len({*first["id"], *second["id"]}) == 10
    assert status(cli, "labeled", "pending", "spent", "stop_reason") == (6, 10, 0, "budget")

    # As a spreadsheet gives it back: ids as numbers, its own order, case and decimal mark.
    back = first.assign(id=first["id"].astype(int), label=first["label"].str.upper(), paid="1,5")[
        ::-1
    ]
    tell(cli, back, sep=";", encoding="utf-16")
    before = Path("project").read_bytes()
    assert "5 unchanged" in tell(cli, back, sep=";").err
    assert Path("project").read_bytes() == before
    assert status(cli, "labeled", "pending", "spent") == (11, 5, 7.5)

    tell(cli, second.assign(label=["skip", "", "", "", "good"]))
    assert "3 rows" in cli("label release project").err
    assert "1 corrected" in tell(cli, second[4:].assign(label="bad")).err
    assert status(cli, "labeled", "pending", "skipped", "spent") == (12, 0, 1, 9.5)
    exported = read(cli("label export project").out).set_index("id")["label"]
    assert exported[first["id"]].tolist() == first["label"].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "godo"}, "did you mean 'good'"),
        ({"id": "999"}, "unknown id '999'"),
        ({"paid": "-1"}, "negative"),
        ({"paid": "lots"}, "not a finite number"),
        ({"city": "Rome", "amount": "1", "income[0]": "99"}, "the other cells"),
    ],
)
def test_one_bad_line_changes_nothing_and_is_named(cli, truth, change, message):
    cli(f"{INIT} --id id")
    sheet = filled(cli, truth).assign(paid="")
    sheet.loc[3, list(change)] = list(change.values())
    before = Path("project").read_bytes()
    error = tell(cli, sheet, status=2).err
    assert "line 5" in error
    assert message in error
    assert Path("project").read_bytes() == before


def test_two_answers_for_one_row_are_refused(cli, truth):
    cli(f"{INIT} --id id")
    row = filled(cli, truth, 1)
    assert (
        "different answer"
        in tell(cli, pd.concat([row.assign(label="good"), row.assign(label="bad")]), 2).err
    )


def test_a_changed_data_file_moves_no_label(cli, truth):
    cli(f"{INIT} --drop id")
    original = pd.read_csv("pool.csv", dtype=str)
    sheet = read(cli("label ask project -n 4").out)
    original[::-1].to_csv("pool.csv", index=False)
    tell(cli, sheet.assign(label="bad"))
    exported = read(cli("label export project").out)
    assert exported["amount"].tolist() == original["amount"][exported["row"].astype(int)].tolist()
    assert "exists already" in cli(f"{INIT} --drop id", status=2).err


def test_ids_that_look_like_formulas_go_out_inert_and_come_back(cli):
    Path("pool.csv").write_text('id,note\n=A1,@SUM(1)\n-x,"+cmd"\n')
    cli(f"{INIT} --id id")
    sheet = read(cli("label ask project").out).sort_values("id")
    assert sheet.drop(columns="key").to_numpy().tolist() == [["'-x", "'+cmd", ""], ["'=A1", "'@SUM(1)", ""]]
    assert "2 new" in tell(cli, sheet.assign(label="good")).err


def test_set_add_and_export_the_model(cli, truth):
    cli(f"{INIT} --id id --price amount")
    cli("label set project --horizon 2")
    assert status(cli, "horizon", "stop_reason") == (2, "not-worth-it")
    assert "horizon of 2 decisions" in cli("label ask project").err
    assert "'000' is taken" in cli("label add project pool.csv", status=2).err
    Path("more.csv").write_text("ID;city;income[0];job:type;amount\nnew;Turku;0,5;x;0\n")
    cli("label add project more.csv")
    assert read(cli("label ask project").out)["id"].tolist() == ["new"]
    cli("label export project --model model")
    assert len(read(cli("predict model data.csv").out)) == 120


def test_the_terminal_takes_labels_skip_and_undo(cli, truth, monkeypatch):
    cli(f"{INIT} --id id --budget 3")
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


def labeler():
    return subprocess.Popen(
        [*CSFRAME, "label", "run", "project"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_an_acknowledged_answer_survives_kill_9(cli, truth):
    cli(f"{INIT} --id id")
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


def test_two_processes_lose_nothing_and_share_no_row(cli, truth):
    cli(f"{INIT} --id id")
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


def test_a_version_1_project_opens_whole_and_a_newer_one_is_refused(cli):
    shutil.copy(Path(__file__).parent / "fixtures" / "v1" / "project.sqlite", "project")
    assert status(cli, "labeled", "pending", "skipped", "spent", "budget", "horizon") == (
        8,
        1,
        1,
        5.5,
        50,
        9000,
    )
    assert len(read(cli("label ask project -n 2").out)) == 2
    with closing(sqlite3.connect("project")) as db:
        db.execute("PRAGMA user_version = 3")
    assert "upgrade csframe" in cli("label status project", status=2).err
