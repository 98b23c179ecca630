"""Models, learners and projects that a release saved open whole, and work goes on in them.

How labelers' answers are combined may change, and so may the next query. So a disputed row's label
is not pinned, nor any estimate of a labeler's accuracy.
"""

import json
import math
import os
import shutil
import urllib.error

import numpy as np
import polars as pl
import pytest
from labeling_support import desk_of, served
from released import FIXTURES, RELEASES, observing, register_plugins
from released.observing import command, project_books, request, table

import csframe

FOLDERS = [FIXTURES / release.name for release in RELEASES if (FIXTURES / release.name).exists()]
EXPECTED = {folder: json.loads((folder / "expected.json").read_text()) for folder in FOLDERS}
ROUNDING = 1e-5


def each(kind):
    found = [
        pytest.param(folder / key.split()[1], then, id=f"{folder.name}-{key.split()[1]}")
        for folder, entries in EXPECTED.items()
        for key, then in entries.items()
        if key.split()[0] == kind
    ]
    assert found
    return pytest.mark.parametrize(("path", "then"), found)


def assert_holds(now, then, where=""):
    """`now` has all that `then` had, up to rounding. A dict may have gained keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} has lost {key}"
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for at, value in enumerate(then):
            assert_holds(now[at], value, f"{where}/{at}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=ROUNDING, abs=ROUNDING, nan_ok=True), where
    else:
        assert now == then, where


def load(path, trusted=None):
    register_plugins("a91cfee")
    return csframe.load(path.with_suffix(".model"), trusted=trusted)


def resaved(model, folder, trusted=None):
    csframe.save(model, folder / "again.model")
    return csframe.load(folder / "again.model", trusted=trusted)


def rows_for(path, then):
    return pl.read_parquet(path.with_name(then.get("rows", "rows.parquet"))).select(then["columns"])


@each("model")
@pytest.mark.filterwarnings("ignore:.*holds your own scikit-learn object")
def test_a_model_decides_and_explains_as_it_did(path, then, tmp_path):
    model, rows = load(path, then["trusted"]), rows_for(path, then)
    assert_holds(observing.decisions(model, rows), then["decisions"])
    assert_holds(observing.explanations(model, rows), then["explanations"])
    again = resaved(model, tmp_path, then["trusted"])
    assert_holds(observing.decisions(again, rows), then["decisions"])


@each("command")
def test_a_model_decides_as_it_did_at_the_command_line(path, then, cli):
    rows = path.parent / then.get("rows", "rows.csv")
    decided = pl.read_csv(cli(f"predict '{path}.model' '{rows}'").out.encode())
    recorded = pl.read_csv(pl.DataFrame(then["decisions"]).write_csv().encode())
    assert_holds(decided.to_dicts(), recorded.to_dicts())


@each("learner")
def test_a_learner_keeps_its_books_and_goes_on(path, then):
    learner, truth = load(path), np.array(then["truth"])
    assert_holds(observing.books(learner), then["books"])
    assert list(learner.labels_) == then["labels"]

    pending, query = then["books"]["pending"], learner.query(3)
    assert len(query.rows) == 3
    assert all(then["labels"][row] is None and row not in pending for row in query.rows)
    learner.teach(query.rows, truth[query.rows])
    assert learner.spent_ == pytest.approx(then["books"]["spent"] + query.prices.sum())
    if pending:
        learner.teach(pending, truth[pending])
    assert len(learner.pending_) == 0


@each("team")
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_team_keeps_every_answer_payment_and_audit(path, then, saved_again, tmp_path):
    learner = resaved(load(path), tmp_path) if saved_again else load(path)
    assert_holds(observing.books(learner), then["books"])
    for row, label in enumerate(learner.labels_):
        said = [answer for at, _, answer in then["answers"] if at == row]
        assert label in said if row in then["disputed"] else label == then["labels"][row]
    measured = learner.estimate()
    assert measured.low <= then["estimate"] <= measured.high

    for name in then["prices"]:  # an answer that was lost would be new here, and be paid for
        rows, _, labels = zip(*(own for own in then["answers"] if own[1] == name), strict=True)
        learner.teach(list(rows), list(labels), labeler=name)
    assert_holds(observing.books(learner)["labelers"], then["books"]["labelers"])


@each("team")
def test_a_team_goes_on(path, then):
    learner, truth, prices = load(path), np.array(then["truth"]), then["prices"]
    for name in {name for _, name in then["out"]}:
        rows = [row for row, own in then["out"] if own == name]
        learner.teach(rows, truth[rows], labeler=name)
    owed = sum(prices[name] for _, name in then["out"])
    assert learner.spent_ == pytest.approx(then["books"]["spent"] + owed)
    assert len(learner.pending_) == 0

    learner.budget, learner.horizon = None, math.inf
    unlabeled = {row for row, label in enumerate(learner.labels_) if label is None}
    assert unlabeled - {*learner.query(len(truth), labeler="cy").rows} == {*then["skipped"]}
    learner.release(then["skipped"])
    assert unlabeled & {*learner.query(len(truth), labeler="cy").rows} == {*then["skipped"]}


@pytest.fixture
def project(path, tmp_path, monkeypatch):
    """A copy of the project, as `p` in the working folder, with its sheets."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(path.with_suffix(".sqlite"), "p")
    for sheet in path.parent.glob("*-sheet.csv"):
        shutil.copy(sheet, tmp_path)
    os.utime("told-sheet.csv", ns=(observing.TOLD_AT_NS,) * 2)


@each("project")
def test_a_project_keeps_every_answer_payment_ruling_and_audit(path, then, project):
    command("label tell p told-sheet.csv")  # it was told already, and must not undo a correction
    assert_holds(project_books("p"), then["books"])
    labels = observing.project_labels("p")
    assert labels.keys() == {*then["labels"], *then["disputed"]}
    assert_holds(labels, then["labels"])
    status = observing.status("p")
    assert_holds(status["history"][: len(then["history"])], then["history"])
    assert status["cost"]["low"] <= then["cost"]["estimate"] <= status["cost"]["high"]


@each("project")
def test_a_project_takes_the_sheets_that_were_out_and_goes_on(path, then, project):
    books, owed = then["books"], 0
    for name in ("audit-sheet.csv", "bob-sheet.csv"):
        command(f"label tell p {name}")
        owed += sum(books["labelers"][own]["price"] for own in table(name)["labeler"])
    status = observing.status("p")
    assert (status["pending"], status["spent"]) == (0, pytest.approx(books["spent"] + owed))
    assert status["audit"]["answered"] == books["audit"]["drawn"] > books["audit"]["answered"]

    command("label set p --budget inf --horizon inf")
    unlabeled = then["truth"].keys() - observing.project_labels("p").keys()
    assert unlabeled - {*table(command("label ask p -n 999").encode())["id"]} == {*then["skipped"]}
    command("label release p --skipped")
    assert {*table(command("label ask p -n 999").encode())["id"]} == {*then["skipped"]}
    command("label export p --model model")
    rows = shutil.copy(path.with_name("rows.csv"), "rows.csv")
    assert len(table(command(f"predict model {rows}").encode())) == len(table(rows))


@each("project")
def test_a_projects_links_still_let_in_the_same_people(path, then, project):
    pytest.importorskip("flask", reason='the pages need the extra `web`: pip install ".[web]"')
    with served("label serve p --port 0") as (_, address):
        origin = address.partition("/?")[0]
        with pytest.raises(urllib.error.HTTPError, match="403") as refused:
            request(origin + then["links"]["gone"])
        refused.value.close()
        link = origin + then["links"]["cy"]
        request(link, undo=desk_of(request(link)).undo)  # the last answer that cy gave there
    before, after = then["books"]["labelers"]["cy"], observing.status("p")["labelers"]["cy"]
    assert after["answers"] == before["answers"] - 1
    assert after["spent"] == pytest.approx(before["spent"] - before["price"])
