"""Inference of column kinds: codes stay codes, and an ambiguous value gets a warning."""

import re
import string
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from tables import everything
from test_columns import NAN, either_source, file, frame, kind, values

import csframe
from csframe import InputError
from csframe.data.columns import released
from csframe.data.columns.schema import Schema
from csframe.data.table import Table
from csframe.io.files.leaks import gives_away

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
SYMBOLS = {"#": string.digits, "%": string.digits[1:], "@": string.ascii_uppercase}
SYMBOLS["~"] = string.ascii_lowercase


def drawn(shapes, n_values, seed=0):
    """Strings of those shapes: # is a digit, % one but 0, @ a capital and ~ a small letter."""
    rng = np.random.default_rng(seed)

    def symbol(mark):
        choices = SYMBOLS.get(mark, mark)
        return choices[rng.integers(len(choices))]

    return ["".join(map(symbol, shapes[n % len(shapes)])) for n in range(n_values)]


@either_source
@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10"],
        ["3.8", "3.9", "3.10", "3.11"],
        ["007", "7"],
        ["1e3", "1000"],
        ["1.5", "01.5"],
        ["250", "250.0", "250.00", "401.9"],
        ["$5", "€5"],
        ["12345678901234567890", "12345678901234567891"],
        [f"{major}.{minor}" for major in range(20) for minor in range(15)],
        [*(f"1.{minor}" for minor in range(1, 15)), "beta"],
    ],
)
def test_values_that_differ_stay_apart(source, cells):
    assert kind(source(cells * 3)) == "category"
    assert len(np.unique(values(source(cells * 3)))) == len(cells)


@given(st.lists(st.from_regex(r"[-+]?[01]{1,2}([.,e][01]{1,3})?%?", fullmatch=True), min_size=2))
def test_a_frames_distinct_strings_have_distinct_features(cells):
    with warnings.catch_warnings(action="ignore"):
        features = values(frame(cells * 2))
    assert len(np.unique(features)) == len(set(cells))


@either_source
def test_measurements_stay_numbers_however_they_are_rounded(source):
    tenths = [f"{n / 10}" for n in range(1, 400)]
    assert kind(source([*tenths, "3", "$4.50"])) == "number"
    with pytest.warns(UserWarning, match=r"both '2.1' and '2.10', which are read as one number"):
        assert kind(source([*tenths, "2.10"])) == "number"


def test_a_files_whole_numbers_may_have_a_point_or_not():
    assert kind(file(["1", "1.0", "2", "2.00"] * 9)) == "number"


def test_a_new_version_is_not_taken_for_an_old_one():
    with pytest.warns(UserWarning, match="never saw, such as '2.10'"):
        codes = values(frame(["1.1", "1.10", "2.1", "3.20"]), frame(["2.10", "3.2"]))
    assert_array_equal(codes, [NAN, 3])


CODES = {
    "customer": ["%###-@@@@@"],
    "customer in small letters": ["%###-~~~~~", "%###~~~~~"],
    "ZIP and ZIP+4": ["%####"] * 49 + ["%####-####"],
    "part": ["%###_ab"],
    "lot": ["%##/@"],
    "batch": ["%##E#"],
    "UK": ["@@% %@@", "@%# %@@"],
    "Dutch": ["%### @@", "%###@@", "%### ~~"],
    "Canadian among US": ["%####"] * 9 + ["@%@ %@%"],
    "phone": ["%#########"] * 8 + ["%##-###-####", "(%##) ###-####"],
    "phone with spaces": ["%## ### ####"],
    "international phone": ["+4%##########"],
    "SKU": ["%####"] * 5 + ["%####@", "%###-XL"],
    "invoice": ["5#####"] * 49 + ["C5#####"],
    "seat": ["%#@"],
    "ICD-9": ["%##.#", "%##"] * 9 + ["V##.#", "E9##"],
    "ICD-10": ["@##.#"],
    "release": ["%.%"] * 4 + ["%.#.#"],
    "account": ["4%################"],
}


@either_source
@pytest.mark.parametrize("shapes", CODES.values(), ids=CODES)
def test_a_code_is_not_a_broken_number(source, shapes):
    cells = drawn(shapes, 100) * 2
    assert kind(source(cells)) == "category"
    assert len(np.unique(values(source(cells)))) == len(set(cells))


@pytest.mark.parametrize(
    "shapes",
    [
        *(["%#.#"] * 49 + [typo] for typo in ("1O5", "1.2.3", "about 3", "<5", "10-12")),
        ["%#.#"] * 9 + ["%-Feb"],
        ["%####"] * 49 + ["45000 or so"],
        *([f"%#{unit}"] for unit in (" kg", "KG", " sq ft", " rooms", "°C", ".#M")),
    ],
)
def test_a_broken_number_is_not_a_code(shapes):
    with pytest.raises(InputError, match="is not a plain number"):
        kind(file(drawn(shapes, 100)))


def test_values_beyond_a_scale_are_not_one_gap():
    cells = ["<1", *map(str, range(1, 15)), "15+"] * 3
    with pytest.warns(UserWarning, match="taken for a category"):
        assert len(np.unique(values(frame(cells)))) == 16


@either_source
@pytest.mark.parametrize(
    ("train", "new"),
    [
        (["1", "2", "3"], "4+"),
        (["1", "2", "3"], "inf"),
        (["$1.50", "$2.25"], "free"),
        (["true", "false"], "maybe"),
        (["2024-01-13", "2024-01-14"], "unknown"),
        (["2024-01-13", "2024-01-14"], "01/02/2024"),
        (["10:30:00", "11:45:00"], "noon"),
        ([f"[{n}, 1]" for n in range(30)], "[1]"),
    ],
)
def test_a_model_of_a_frames_strings_decides_any_string(source, train, new):
    with pytest.warns(UserWarning, match=re.escape(f"such as {new!r}; it counts as missing")):
        first, second = values(frame(train), source([train[0], new]))
    assert (first, np.isnan(second)) == (values(frame(train))[0], True)
    with pytest.raises(InputError, match="'x'"):
        values(file(train), source([train[0], new]))


def test_stored_or_declared_numbers_refuse_other_text():
    for train, declared in (([1, 2], None), (["1", "2"], {"x": "number"})):
        with pytest.raises(InputError, match="must hold numbers"):
            values(frame(train), frame(["4+"]), columns=declared)


def test_odd_cells_do_not_change_the_decimal_mark():
    with pytest.warns(UserWarning, match="'2,5', '3,5'"):
        read = values(frame(["1.5", "2.5"]), frame(["1.500", "1.5", "2,5", "3,5"]))
    assert_array_equal(read, [1.5, 1.5, NAN, NAN])


def test_a_very_long_text_is_cut():
    with pytest.warns(UserWarning, match="over 100,000 characters in row 1"):
        assert kind(frame(["the card was declined", "parcel lost " * 10_000])) == "text"


def test_a_format_1_category_matches_as_that_release_did():
    schema = released.schema(1, ["x"], [], {0: [" van", "1.1", "7", "car"]})
    cells = ["car", " van", "CAR", "7.0", "1.10"]
    with pytest.warns(UserWarning, match="never saw, such as 'CAR'"):
        assert_array_equal(schema.transform(frame(cells)).ravel(), [3, 0, NAN, NAN, NAN])
    with pytest.warns(UserWarning, match="never saw, such as '1.10'"):
        assert_array_equal(schema.transform(file(cells)).ravel(), [3, 0, 3, 2, NAN])
    assert schema.extended(frame(["CAR"])).transform(frame(["CAR"]))[0, 0] == 4


def test_a_format_1_model_saved_again_still_matches_exactly(tmp_path):
    csframe.save(csframe.load(FIXTURES / "v1-columns" / "python.model"), tmp_path / "again")
    model, X = csframe.load(tmp_path / "again"), everything(20)[0]
    with pytest.warns(UserWarning, match="never saw, such as 'PUBLIC'"):
        unseen = model.predict_proba(X.assign(plan="PUBLIC"))
    assert_array_equal(unseen, model.predict_proba(X.assign(plan=None)))


@either_source
@pytest.mark.parametrize(
    "form", ["%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%I.%M\u202f%p", "%H:%M", "%H:%M:%SZ", "%Hh%M"]
)
def test_clock_times(source, form):
    seconds = np.arange(0, 86_400, 420)
    written = [(datetime(2024, 1, 1) + timedelta(seconds=int(s))).strftime(form) for s in seconds]
    assert_array_equal(values(source(written)), seconds)


@either_source
@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["3:53:50 PM", "12 a.m.", "12pm", "9:30"], [57_230, 0, 43_200, 34_200]),
        (["4:30", "59:10", "1:02:00"], [270, 3_550, 3_720]),
        (["4:30", "4:31.5"], [270, 271.5]),
        ([*(f"{n}.25" for n in range(40, 60)), "1:02.25"], np.r_[40:60, 62] + 0.25),
        (["4:30", "14:02:10"], [16_200, 50_530]),
        ([f"{n} days" for n in range(20)], 86_400 * np.arange(20)),
    ],
)
def test_a_column_settles_whether_two_fields_are_hours_or_minutes(source, cells, seconds):
    assert_array_equal(values(source(cells)), seconds)
    assert values(source(cells), source(cells[:1]))[0] == seconds[0]


@either_source
def test_a_word_among_times_is_a_gap(source):
    table = source([*(f"3:{minute:02} PM" for minute in range(60)), "TBD"])
    with pytest.warns(UserWarning, match="'TBD' is not a plain duration.* count as missing"):
        assert_array_equal(values(table), [*range(54_000, 57_600, 60), NAN])


def test_hours_or_minutes_in_doubt_are_told():
    with pytest.warns(UserWarning, match="'4:30', which could be .* read as minutes and seconds"):
        assert_array_equal(values(frame(["4:30", "1:02:00"])), [270, 3_720])
    with pytest.warns(UserWarning, match="'59:10', a form that the training rows lacked"):
        assert values(frame(["1:02:00", "2:10:05"]), frame(["59:10"]))[0] == 3_550
    with pytest.warns(UserWarning, match="'1:02:00', a form that the training rows lacked"):
        values(frame(["4:30", "59:10"]), frame(["1:02:00"]))
    assert values(frame(["04:30", "19:10"]), frame(["01:02:00"]))[0] == 3_720


TOKYO = pd.Series(pd.date_range("2024-01-13", periods=3, freq="5h", tz="Asia/Tokyo"))
LOCAL = TOKYO.dt.tz_localize(None)


@pytest.mark.parametrize("zoned", [TOKYO, TOKYO.astype(str), [datetime(2024, 1, 1, tzinfo=UTC)]])
@pytest.mark.parametrize("naive", [LOCAL, LOCAL.astype(str), list(LOCAL), ["2024-01-13"]])
def test_a_time_zone_that_comes_or_goes_is_told(zoned, naive):
    with pytest.warns(UserWarning, match="'x' has times without a time zone"):
        values(frame(zoned), frame(naive))
    with pytest.warns(UserWarning, match="'x' has times with a time zone, though"):
        values(frame(naive), file(zoned))
    with pytest.warns(UserWarning, match="with a time zone and times without"):
        values(frame([*zoned, *naive]))
    values(frame(zoned), frame(TOKYO))
    values(frame(naive), frame([*LOCAL, None]))


@pytest.mark.parametrize(
    "cells",
    [
        drawn(["BAKERY %#####", "FUEL %#####", "POS %### TAXI"], 300),
        pd.Series(drawn(["my ~~~~ card was lost", "where is my ~~~~"], 300), dtype="category"),
    ],
)
def test_descriptions_are_text(cells):
    assert kind(frame(cells)) == "text"


def test_the_advice_on_a_dropped_column_rescues_it():
    def rows(seed):
        return {"ref": drawn(["EU-%#####", "US-%#####"], 300, seed), "other": [0.5] * 300}

    with pytest.warns(UserWarning, match="'ref' looks like an id, so it is left out") as caught:
        Schema.fit(Table(rows(0)))
    [advised] = re.findall(r"columns=\{'ref': '(\w+)'\}", str(caught[0].message))
    y = np.arange(300) % 2
    model = csframe.build("bayes", tune=False, columns={"ref": advised}).fit(rows(0), y)
    assert_array_equal(model.predict(rows(1)), y)


def test_an_ordinary_table_is_read_alike_from_a_file_and_from_frames(cli):
    hours = np.random.default_rng(0).integers(24, size=300)
    table = {
        "customer": drawn(["%###-@@@@@"], 300),
        "postcode": drawn(["%### @@"], 30) * 10,
        "phone": drawn(["%#########"] * 9 + ["%##-###-####"], 300),
        "app": ["2.1", "2.10", "2.9"] * 100,
        "called": [f"{h % 12 or 12}:{n % 60:02}:50 {'AP'[h // 12]}M" for n, h in enumerate(hours)],
        "charges": drawn(["%##.##"] * 29 + [" "], 300),
    }
    y = np.where(hours >= 15, "bad", "good")
    pd.DataFrame(table).assign(label=y).to_csv("data.csv", index=False)
    with warnings.catch_warnings(action="default"):
        said = cli("fit data.csv --target label --costs costs.csv -o model --method bayes").err
    assert re.findall("'(.*)' looks like an id.* --text", said) == ["customer", "phone"]
    model = csframe.load("model")
    assert " ".join(model.columns_.values()) == "ignore category ignore category duration number"
    for X in (pd.DataFrame(table), pl.DataFrame(table), pd.DataFrame(table).to_dict("records")):
        assert (model.predict(X) == y).mean() > 0.97
        with pytest.warns(UserWarning, match="looks like an id"):
            assert Schema.fit(Table(X)).kinds == model.columns_


@pytest.mark.parametrize(("n_rows", "n_rare"), [(300, 8), (1_000, 20), (60, 30)])
def test_only_a_column_that_tells_the_label_gives_it_away(n_rows, n_rare):
    labels = pl.Series(["yes"] * n_rare + ["no"] * (n_rows - n_rare))
    for seed, n_values in enumerate([2, 6, 25, 100, 10**6] * 4):
        codes = np.random.default_rng(seed).integers(n_values, size=n_rows)
        assert not gives_away(pl.Series(codes).cast(pl.String), labels)
        assert not gives_away(pl.Series(codes / 2), labels)
    row = pl.Series(np.arange(n_rows))
    for copy in (labels, (row % 3).cast(pl.String) + labels, labels + row.cast(pl.String)):
        assert gives_away(copy, labels)


def test_a_copy_of_the_label_is_a_leak_however_rare_the_class():
    labels = pl.Series(["fraud"] * 3 + ["fine"] * 297)
    assert gives_away((labels == "fraud").cast(float), labels)
    assert not gives_away((labels == "fraud").cast(float).reverse(), labels)


def test_a_twelve_hour_time_may_name_utc_as_a_24_hour_one_may():
    times = frame(["4:49 PM UTC", "16:49 UTC", "12:10 am GMT"])
    assert Schema.fit(Table(times)).transform(Table(times))[:, 0].tolist() == [60_540, 60_540, 600]
