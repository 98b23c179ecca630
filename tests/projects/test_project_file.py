"""The project's file: its formats, and what a disk or another process can do to it."""

import os
import resource
import shutil
import signal
import sqlite3
import time
import warnings
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from labeling_support import INIT, answers, ask, read, start, status, tell

import csframe
from csframe.projects import encoded
from csframe.projects.opening import open_project
from csframe.projects.project import Answer

FIXTURES = Path(__file__).parents[1] / "fixtures"
BOOKS = ("labeled", "pending", "skipped", "spent", "budget", "horizon")


def sql(statement):
    with closing(sqlite3.connect("project", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@pytest.fixture
def released(cli):
    shutil.copy(FIXTURES / "v1" / "project.sqlite", "project")


def test_a_version_1_project_opens_whole_and_goes_on(cli, released):
    rows = sql("SELECT position, id, cells, price FROM rows")
    labels = sql("SELECT position, label, money FROM answers WHERE status = 'labeled'")
    history = sql("SELECT * FROM history")
    assert status(cli, *BOOKS) == (8, 1, 1, 5.5, 50, 9000)
    assert sql("PRAGMA user_version") == [(3,)]
    assert sql("SELECT * FROM rows") == rows
    assert [tuple(step.values()) for step in status(cli, "history")[0]] == history
    given = read(cli("label export project --answers").out)
    assert [(int(r), label, float(p)) for r, label, *_, p, _ in given.to_numpy()] == labels
    assert set(given["labeler"]) == set(given["time"]) == {""}

    sheet = ask(cli, "-n 30")
    assert len(sheet) > 0
    assert not {"20", "21", "25"} & set(sheet["row"])
    sql("PRAGMA user_version = 4")
    assert "upgrade csframe" in cli("label status project", status=2).err


def test_a_released_project_keeps_its_dates_codes_prices_and_sheets(cli):
    folder = FIXTURES / "v1-projects"
    shutil.copy(folder / "project.sqlite", "project")
    sheet = pd.read_csv(folder / "sheet.csv", dtype=str)
    assert "3 new" in tell(cli, sheet.assign(outcome="bad")).err
    assert status(cli, *BOOKS) == (9, 0, 0, 7.5, 40, "inf")
    Path("more.csv").write_text("id,placed,zip,amount,fee\nnew,2024-01-13,100,2361.5,1\n")
    cli("label add project more.csv")
    cli("label export project --model model")
    X = csframe.load("model")._state.pool.X
    assert X[-1].tolist() == X[0].tolist()
    assert len(read(cli(f"predict model {folder / 'orders.csv'}").out)) == 24


def test_a_migration_that_fails_leaves_the_file_as_it_was(cli, released, monkeypatch):
    def fail(*_):
        raise OSError("no memory")

    before = Path("project").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(encoded, "save", fail)
        assert "no memory" in cli("label status project", status=2).err
    assert Path("project").read_bytes() == before
    assert status(cli, "labeled") == (8,)


def test_a_read_only_version_1_project_can_be_read(cli, released, monkeypatch):
    before = Path("project").read_bytes()
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # root may write any file
    assert status(cli, "labeled") == (8,)
    assert "readonly" in cli("label set project --budget 1", status=2).err
    assert Path("project").read_bytes() == before


def test_a_version_2_project_opens_whole_and_goes_on(cli):
    shutil.copy(FIXTURES / "v2-projects" / "project.sqlite", "project")
    assert status(cli, *BOOKS, "disputed") == (6, 3, 1, 9.5, 100, 50_000, 1)
    given = answers(cli)
    assert given.groupby("labeler")["price"].agg(list).to_dict() == {
        "ann": ["2.0"] * 4 + ["0.0"],
        "bob": ["0.5"] * 3,
    }
    assert given["audit"].tolist().count("True") == 2
    assert list(ask(cli)) == ["id", "message", "channel", "key", "team"]


def test_a_version_3_project_opens_whole_and_goes_on(cli):
    shutil.copy(FIXTURES / "v3-projects" / "project.sqlite", "project")
    assert status(cli, "labeled", "spent", "trusted", "pool_horizon") == (39, 5.5, ["ann"], True)
    [flag], audit, advice = status(cli, "flags", "audit", "advice")
    assert flag == {"id": "r21", "labeler": "ann", "kind": "unsure", "comment": "Is 21 big?"}
    assert (audit["drawn"], [own["labeler"] for own in advice]) == (0, ["ann"])
    given = answers(cli).set_index(["id", "labeler"]).loc["r20"]
    assert given[["label", "confidence"]].to_numpy().tolist() == [["small", "70.0"], ["big", ""]]
    with open_project(Path("project")) as project:
        instructions = project.settings["guide"], project.settings["descriptions"]
    assert instructions == ("Look at the **size**.", {"big": "20 or more"})
    assert len(ask(cli, "--audit -n 2 --labeler ann")) == 2


@pytest.mark.parametrize("ending", ["-journal", "-wal"])
def test_a_dead_projects_journal_is_not_played_into_a_new_one(cli, ending):
    Path(f"project{ending}").write_bytes(b"old pages")
    line = INIT.replace("pool", "data")
    assert "left from an earlier project" in cli(line, status=2).err
    assert not Path("project").exists()


def test_a_full_disk_is_named_and_leaves_nothing_behind(cli):
    start(cli)
    files, before = set(Path().iterdir()), Path("project").read_bytes()
    rows = pd.read_csv("data.csv", dtype=str)
    pd.concat([rows] * 5).assign(id=range(1000, 1600)).to_csv("data.csv", index=False)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), limits[1]))
    try:
        started = cli(INIT.replace("project pool", "other data") + " --id id", status=2)
        added = cli("label add project data.csv", status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot use other" in started.err
    assert "full" in started.err
    assert "full" in added.err
    assert status(cli, "rows") == (120,)
    assert set(Path().iterdir()) == files


def test_a_project_cut_short_is_refused(cli):
    start(cli)
    for whole in (Path("project").read_bytes(), (FIXTURES / "v1" / "project.sqlite").read_bytes()):
        for missing in (1, 100, 4096, len(whole) // 2, len(whole) - 200):
            Path("cut").write_bytes(whole[:-missing])
            assert "cut short" in cli("label release cut", status=2).err


def test_no_output_lands_on_a_project(cli):
    start(cli)
    shutil.copy("project", "other")
    for line in (
        "fit data.csv --target label --costs costs.csv --drop id -o other",
        "label ask project -o other",
        "label export project --model other",
        "label status project --report other",
    ):
        assert "is a labeling project" in cli(line, status=2).err


def test_waiting_for_another_writer_is_said_and_can_be_stopped(cli):
    start(cli)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with closing(sqlite3.connect("project", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        signal.alarm(2)
        try:
            with warnings.catch_warnings(action="default"):
                stopped = cli("label release project", status=130)
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, handler)
    assert "waiting for another process" in stopped.err
    assert time.monotonic() - began < 60


def test_a_transaction_that_fails_leaves_no_trace_in_memory(cli):
    start(cli)
    with open_project(Path("project")) as project:
        with pytest.raises(TypeError):
            project.record_answers([Answer(7, "bad"), Answer(999, "bad")])
        project.record_answers([Answer(8, "bad")])
        assert project.ledger.labeled() == [*range(6), 8]
    assert status(cli, "labeled", "spent") == (7, 1)
