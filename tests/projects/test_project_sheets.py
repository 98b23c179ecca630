"""Sheets that go out to a spreadsheet and come back: no label may land on a row not shown."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labeling_support import INIT, ask, filled, read, start, status, tell

from csframe.projects.reformatting import same_value


def test_a_round_trip_through_a_spreadsheet(cli):
    truth = start(cli, "--id id --price 2 --budget 21")
    first, second = filled(cli, truth), filled(cli, truth, 9)
    assert list(first) == ["id", "city", "income[0]", "job:type", "amount", "key", "label"]
    assert len({*first["id"], *second["id"]}) == 10
    assert status(cli, "labeled", "pending", "spent", "stop_reason") == (6, 10, 0, "budget")

    # As a spreadsheet gives it back: ids as numbers, its own order, case and decimal mark.
    back = first.assign(id=first["id"].astype(int), label=first["label"].str.upper(), paid="1,5")
    tell(cli, back[::-1], sep=";", encoding="utf-16")
    before = Path("project").read_bytes()
    assert "5 unchanged" in tell(cli, back.drop(columns="key"), sep=";").err
    assert Path("project").read_bytes() == before
    assert status(cli, "labeled", "pending", "spent") == (11, 5, 7.5)

    tell(cli, second.assign(label=["skip", "", "", "", "good"]))
    assert "3 rows" in cli("label release project").err
    assert "1 corrected" in tell(cli, second[4:].assign(label="bad")).err
    assert status(cli, "labeled", "pending", "skipped", "spent") == (12, 0, 1, 9.5)
    exported = read(cli("label export project").out).set_index("id")["label"]
    assert exported[first["id"]].tolist() == first["label"].tolist()


@pytest.mark.parametrize(
    ("ending", "load"), [("xlsx", pd.read_excel), ("parquet", pd.read_parquet)]
)
def test_a_sheet_goes_out_and_comes_back_in_other_formats(cli, ending, load):
    start(cli)
    cli(f"label ask project -n 4 -o sheet.{ending}")
    sheet = load(f"sheet.{ending}").assign(label="bad")
    (sheet.to_excel if ending == "xlsx" else sheet.to_parquet)(f"sheet.{ending}", index=False)
    assert "4 new" in cli(f"label tell project sheet.{ending}").err
    assert status(cli, "pending") == (0,)


def test_a_sheet_opens_whatever_its_text_or_else_nothing_is_pending(cli):
    data = pd.read_csv("data.csv", dtype=str)
    data.assign(note="a\ufffe\uffff\x01_x000D_b", long="a" * 40_000).to_csv("data.csv", index=False)
    start(cli, "--id id --show note --show long")
    assert "32,767 characters" in cli("label ask project -o sheet.xlsx", status=2).err
    assert (status(cli, "pending"), Path("sheet.xlsx").exists()) == ((0,), False)

    Path("project").unlink()
    start(cli, "--id id --show note --drop long")
    cli("label ask project -n 4 -o sheet.xlsx")
    pd.read_excel("sheet.xlsx", dtype=str).assign(label="bad").to_excel("sheet.xlsx", index=False)
    assert "4 new" in cli("label tell project sheet.xlsx").err


def test_one_bad_line_changes_nothing_and_is_named(cli):
    sheet = filled(cli, start(cli)).assign(paid="")
    before = Path("project").read_bytes()
    for change, message in [
        ({"label": "godo"}, "did you mean 'good'"),
        ({"id": "999"}, "unknown id '999'"),
        ({"id": "999", "key": ""}, "unknown id '999'"),
        ({"key": "r7-bbbbbb"}, "not one of this project's"),
        ({"key": "r99999999999-bbbbbb"}, "not one of this project's"),
        ({"paid": "-1"}, "negative"),
        ({"paid": "lots"}, "not a finite number"),
        ({"city": "Rome", "amount": "1", "income[0]": "99"}, "the other cells"),
    ]:
        bad = sheet.copy()
        bad.loc[3, list(change)] = list(change.values())
        error = tell(cli, bad, status=2).err
        assert "line 5" in error
        assert message in error
    twice = pd.concat([sheet.assign(label="good"), sheet.assign(label="bad")])
    assert "different answer" in tell(cli, twice, status=2).err
    assert Path("project").read_bytes() == before


def notes(cli, ids):
    """A project whose rows differ only by a number in a text, and a sheet of most of them."""
    texts = [f"Order {n} has not arrived at my door" for n in range(len(ids))]
    pd.DataFrame({"id": ids, "note": texts, "shop": "north"}).to_csv("pool.csv", index=False)
    cli(f"{INIT} --id id --category note --horizon inf")
    sheet = ask(cli, f"-n {len(ids) * 2 // 3}")
    return sheet.assign(label=np.resize(["good", "bad", "bad"], len(sheet)))


def labels_by_note(cli):
    return dict(read(cli("label export project").out)[["note", "label"]].to_numpy())


def test_a_sheet_whose_ids_have_left_their_rows_is_refused(cli):
    sheet = notes(cli, [str(n) for n in range(12)])
    old = sheet.drop(columns="key")
    moved = {name: np.roll(sheet[name], 1) for name in ("id", "key", "note")}
    unasked = sorted(set(map(str, range(12))) - set(sheet["id"]))
    for spoilt in [
        *(one.assign(**{name: moved[name]}) for one in (sheet, old) for name in ("id", "note")),
        sheet.assign(key=moved["key"]),
        sheet.assign(id=moved["id"], key=moved["key"]),
        *(one[:4].assign(id=unasked) for one in (sheet, old, old[["id", "shop", "label"]])),
        old[["id", "label"]][:4].assign(id=unasked),
    ]:
        assert "sorted alone or renumbered" in tell(cli, spoilt, status=2).err
    assert labels_by_note(cli) == {}

    mended = old.assign(note=old["note"].str.replace("door", "front door"))
    tell(cli, mended)
    assert labels_by_note(cli) == dict(sheet[["note", "label"]].to_numpy())


def test_an_id_that_a_spreadsheet_made_into_another_is_refused(cli):
    sheet = notes(cli, [f"{n}.1{zero}" for n in range(6) for zero in ("", "0")])
    saved = sheet.assign(id=sheet["id"].astype(float))
    assert "delete their column" in tell(cli, saved, status=2).err
    for old in (saved.drop(columns="key"), saved[["id", "label"]]):
        tell(cli, old[sheet["id"].str.endswith("0")][:1], status=2)
    tell(cli, saved.drop(columns="id"))
    assert labels_by_note(cli) == dict(sheet[["note", "label"]].to_numpy())


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize(
    ("spelling", "saved"),
    [
        ("12345678901{}", lambda text: f"{float(text):.5E}"),
        ("12345678901234567{}", lambda text: text[:15] + "000"),
        ("1{}E3", lambda text: f"{float(text):.2E}"),
        ("3-1{}", lambda text: f"{text[2:]}-Mar"),
    ],
)
def test_ids_that_a_spreadsheet_rewrites_still_find_their_rows(cli, spelling, saved, keyed):
    sheet = notes(cli, [spelling.format(n) for n in range(6)])
    tell(cli, sheet.assign(id=sheet["id"].map(saved)).drop(columns=[] if keyed else "key"))
    assert labels_by_note(cli) == dict(sheet[["note", "label"]].to_numpy())


@pytest.mark.parametrize(
    ("sent", "returned", "kind", "same"),
    [
        ("1.234,56", "1234.56", "number", True),
        ("$1,234.567", "1,234.57", "number", True),
        ("(12)", "-12", "number", True),
        ("15%", "0.15", "number", True),
        ("EUR 5", "5,00", "number", True),
        ("2024-01-31 15:04:00", "1/31/24 3:04 PM", "date", True),
        ("31 January 2024", "2024-01-31 00:00:00", "date", True),
        ("2024-01-31", "45322", "date", True),
        ("true", "TRUE", "category", True),
        ("1000", "1001", "number", False),
        ("12", "-12", "number", False),
        ("0.51", "0.52", "number", False),
        ("2024-01-31", "1/30/2024", "date", False),
        ("A12", "B12", "category", False),
        ("order 12 is late", "order 13 is late", "text", False),
    ],
)
def test_what_a_spreadsheet_may_do_to_a_cell(sent, returned, kind, same):
    assert same_value(sent, returned, kind) == same


def test_labels_from_elsewhere_go_in_by_id_while_no_sheet_is_out(cli):
    truth = start(cli)
    assert "3 new" in tell(cli, truth[10:13].reset_index()).err
    ask(cli, "-n 1")
    assert "never handed out" in tell(cli, truth[13:].reset_index(), status=2).err
    assert "111 new" in cli("label tell project data.csv").err


def test_an_old_sheet_does_not_undo_a_correction(cli):
    start(cli)
    row = ask(cli, "-n 1")
    row.assign(label="good", paid=20).to_csv("old.csv", index=False)
    cli("label tell project old.csv")
    tell(cli, row.assign(label="bad"))
    assert "1 unchanged" in cli("label tell project old.csv").err
    assert "1 corrected" in tell(cli, row.assign(label="good")).err
    assert status(cli, "spent") == (20,)


@pytest.mark.parametrize("label", ["good", "godo", "skip"])
def test_a_filled_sheet_is_not_written_over_until_it_is_told(cli, label):
    start(cli)
    for _ in range(2):  # an empty one may be
        cli("label ask project -n 2 -o filled.csv")
    sheet = pd.read_csv("filled.csv", dtype=str).assign(label=[label, ""])
    sheet.to_csv("filled.csv", index=False)
    for command in ("ask project -o", "export project -o", "export project --model"):
        assert "has not imported" in cli(f"label {command} filled.csv", status=2).err
    assert status(cli, "pending") == (4,)
    tell(cli, sheet.replace("godo", "good"))
    cli("label ask project -o filled.csv")


def test_a_sheet_that_cannot_be_written_hands_nothing_out(cli):
    start(cli)
    cli("label ask project -o sheet.xls", status=2)
    assert status(cli, "pending") == (0,)


def test_ids_that_look_like_formulas_go_out_inert_and_come_back(cli):
    Path("pool.csv").write_text('id,key,paid\n=A1,@SUM(1),1\n-x,"+cmd",0\n')
    cli(f"{INIT} --id id --category key")
    sheet = ask(cli).sort_values("id")
    assert list(sheet) == ["id", "key", "paid", "sheet key", "label"]
    assert sheet[["id", "key"]].to_numpy().tolist() == [["'-x", "'+cmd"], ["'=A1", "'@SUM(1)"]]
    assert "2 new" in tell(cli, sheet.assign(label="good")).err
    assert status(cli, "spent") == (2,)
