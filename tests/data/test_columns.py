"""What a column or a cell means. No model is fitted here."""

import pickle
import warnings
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import loans

from csframe import InputError
from csframe.data.columns import read
from csframe.data.columns.schema import Schema
from csframe.data.origin import Origin
from csframe.data.table import Table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAN = np.nan
JANUARY_13 = datetime(2024, 1, 13, tzinfo=UTC).timestamp()


def frame(cells):
    return Table({"x": cells})


def file(cells, delimiter=",", **options):
    columns = cells if isinstance(cells, dict) else {"x": cells}
    lines = np.arange(len(columns["x"])) + 2
    return Table(columns, Origin("data.csv", lines, delimiter, **options))


def values(train, new=None, **options):
    """The first feature."""
    return Schema.fit(train, **options).transform(train if new is None else new)[:, 0]


def kind(table):
    return Schema.fit(table).kinds["x"]


either_source = pytest.mark.parametrize("source", [frame, file])


@either_source
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "?", " 2.5 ", "N/A", "#DIV/0!", None], [1, NAN, 2.5, NAN, NAN, NAN]),
        ([1.125, "?", 2], [1.125, NAN, 2]),
        (["A$1", "NZ$ 2.50", "-HK$3", "US$4", "£5"], [1, 2.5, -3, 4, 5]),
        (["kr 1,50", "2,25 kr.", "1 200,00 zł", "25,-", "SEK -3"], [1.5, 2.25, 1200, 25, -3]),
        (["$ -", " $ (1,200.50)", "$-5.00", "-$5.00", "- €"], [0, -1200.5, -5, -5, 0]),
        (["12%", "5-", "\u22123", "1'000", "1,00,000", "2e3"], [0.12, -5, -3, 1000, 1e5, 2000]),
        (["TRUE", "false", True], [1, 0, 1]),
        ([Decimal("1.10"), None], [1.1, NAN]),
        ([1.125, 2.375, "2,5"], [1.125, 2.375, 2.5]),
    ],
)
def test_numbers(source, cells, expected):
    assert kind(source(cells)) == "number"
    assert_array_equal(values(source(cells)), expected)


def test_a_stored_number_is_never_parsed():
    assert_array_equal(values(file([1.125, "1.125"], None, decimal=",")), [1.125, 1125])


@pytest.mark.parametrize(
    ("train", "new", "expected"),
    [
        (file(["1.500"], ";", decimal=","), file(["2.500"], ";"), 2500),
        (file(["1,5"], ";"), frame(["2.500"]), 2500),
        (file(["1,5"], ";"), file(["2.5"], ","), 2.5),
        (file(["1,5"], ";"), file(["2.500"], ",", decimal="."), 2.5),
        (frame([1.5]), file({"x": ["2.500"], "other": ["0,5"]}, ";"), 2500),
        (frame([1.5]), file(["2,500"], ","), 2500),
        (file(["1,5"], ";"), file(["2.500"], ","), None),
        (file(["1.5"], ","), file(["2.500"], ";"), None),
        (frame([1.5]), file(["2,500"], "\t"), None),
    ],
)
def test_a_mark_that_could_be_for_thousands(train, new, expected):
    if expected is not None:
        assert values(train, new)[0] == expected
    else:
        with pytest.raises(InputError, match=r"line 2, column 'x': .* ambiguous.* --decimal"):
            values(train, new)


@pytest.mark.parametrize(
    ("trained", "first", "later"),
    [(1.5, "1.500", "12,5"), (1.5, "1,500", "12,5"), (date(2020, 1, 1), "13/01/24", "01/13/24")],
)
def test_one_file_has_one_reading(trained, first, later):
    schema, chunk = Schema.fit(frame([trained])), file([first])
    schema.transform(chunk)
    with pytest.raises(InputError, match=f"line 130000, column 'x': '{later}'"):
        schema.transform(Table({"x": [later]}, chunk.origin.at([130_000])))


@either_source
@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *((day, 0) for day in ("01/13/24", "13/1/2024", "13-Jan-24", "13-01-2024", "13.01.2024")),
        *((day, 0) for day in ("January 13, 2024", "Sat, 13th Jan 2024", "2024/1/13", "13.01.24")),
        ("2024年1月13日", 0),
        ("01/13/2024 03:04 PM", 15 + 4 / 60),
        ("1/13/24 12:30 am", 0.5),
        ("2024-01-13 06:00:00 UTC", 6),
        ("2024-01-13T06:00:00.000Z", 6),
        ("2024-01-13T06:00:00+0530", 0.5),
        ("2024-01-12 23:30:00-00:30", 0),
    ],
)
def test_dates(source, text, hours):
    assert kind(source([text, "?"])) == "date"
    assert_array_equal(values(source([text, "?"])), [JANUARY_13 + round(3600 * hours), NAN])


def test_a_date_gives_the_parts_that_vary():
    moments = pd.Series(pd.date_range("1969-11-28", periods=60, freq="101h"))
    X = Schema.fit(frame(moments)).transform(frame(moments))
    parts = [moments.dt.hour, moments.dt.day_of_week, moments.dt.month - 1, moments.dt.day - 1]
    assert_array_equal(X[:, 1:], np.transpose(parts))
    assert Schema.fit(frame(moments.dt.date)).n_features == 4


def test_the_order_of_day_and_month_is_remembered_or_refused():
    assert values(file(["01/13/2024"]), file(["02/01/2024"]))[0] == JANUARY_13 + 19 * 86_400
    for doubtful in (["01/02/2024"], [f"24-01-{day}" for day in range(13, 30)]):
        with pytest.raises(InputError, match=r"line 2, column 'x': .* first; write it like"):
            Schema.fit(file(doubtful))


MOMENTS = pd.Series(pd.to_datetime(["2024-01-13 06:30:00.25", None, "1969-07-01 00:00:00.00"]))
IN_UTC = MOMENTS.dt.tz_localize("UTC")
LENGTHS = pd.Series(pd.to_timedelta(["1 days 02:03:04.5", None, "-1h", "90s"]))


@pytest.mark.parametrize(
    ("stored", "other"),
    [
        (MOMENTS, MOMENTS.astype(str)),
        (MOMENTS, MOMENTS.astype(object)),
        (IN_UTC, IN_UTC.dt.tz_convert("Asia/Tokyo")),
        (IN_UTC, IN_UTC.dt.tz_convert("Asia/Tokyo").astype(str)),
        (IN_UTC, pl.from_pandas(IN_UTC).dt.convert_time_zone("CET")),
        (MOMENTS.dt.to_period("M"), ["2024-01-01", None, "1969-07-01"]),
        (LENGTHS, LENGTHS.astype(str)),
        (LENGTHS, ["1 day, 2:03:04.500000", "", "-1 day, 23:00:00", "0:01:30"]),
        (LENGTHS, ["P1DT2H3M4.5S", None, "-PT1H", "PT90S"]),
        (LENGTHS, ["1d 2h 3m 4s 500ms", None, "-1 hour", timedelta(seconds=90)]),
        (pl.Series([time(14, 30)]), ["14:30"]),
    ],
)
def test_times_are_the_same_stored_or_written(stored, other):
    assert kind(frame(stored)) == kind(file(other)) != "category"
    for fitted in (frame(stored), file(other)):
        assert_array_equal(*(Schema.fit(fitted).transform(t) for t in (frame(stored), file(other))))


@pytest.mark.skipif(not hasattr(pl, "Extension"), reason="this polars cannot hold a period")
def test_periods_that_polars_took_from_pandas():
    periods = pd.DataFrame({"x": MOMENTS.dt.to_period("Q")})
    assert_array_equal(values(Table(pl.from_pandas(periods))), values(Table(periods)))


VECTORS = np.random.default_rng(0).normal(size=(30, 3)).round(3)


@pytest.mark.parametrize(
    "cells",
    [
        list(VECTORS),
        VECTORS.tolist(),
        pl.Series(VECTORS),
        pl.Series(VECTORS.tolist()),
        list(map(str, VECTORS)),
        list(map(str, VECTORS.tolist())),
    ],
)
def test_vectors(cells):
    schema = Schema.fit(frame(cells))
    assert schema.kinds == {"x": "vector"}
    assert_array_equal(schema.transform(frame(cells)), VECTORS)
    assert_array_equal(schema.transform(file(["[1, 2, 3]", None])), [[1, 2, 3], [NAN] * 3])
    with pytest.raises(InputError, match=r"row 0, column 'x': .* not a vector of 3 numbers"):
        schema.transform(frame([[1, 2]]))


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["10001", "94110"] * 2,
        pd.Series(["1", "2.5"], dtype="category"),
        ["SW1A 1AA", "M1 1AE"],
        ["(0, 5]", "[5, 10]"],
        ["1.2.3", "1.10.12"],
        ["5m", "10m"],
        ["half an emoji \ud83d", "a", "a", "a"],
        list(Enum("Plan", "free pro")),
        ["2011-12", "2012-13"],
        ["existing paid back", "no credits taken", "delayed"] * 9,
    ],
)
def test_what_stays_a_category(cells):
    assert kind(frame(cells)) == "category"


@pytest.mark.parametrize(
    "cells",
    [
        ["card declined", "parcel lost", None],
        ["I was charged twice for this", "where on earth is my parcel"] * 50,
        ["我的卡被拒绝了", "包裹还没有到达"],
        ["บัตรของฉันถูกปฏิเสธ", "พัสดุยังมาไม่ถึง"],
        ["मेरा कार्ड अस्वीकार हुआ", "पार्सल नहीं आया"],
    ],
)
def test_what_is_text(cells):
    assert kind(frame(cells)) == "text"


def test_na_is_a_gap_only_where_the_source_has_no_other():
    assert_array_equal(values(file(["NA", "ZA"])), [NAN, 0])
    assert_array_equal(values(file(["NA", "ZA"], None, stored=True)), [0, 1])
    assert_array_equal(values(frame(["NA", "ZA"]), file(["NA", "null", ""])), [0, NAN, NAN])


@either_source
@pytest.mark.parametrize("n_others", [0, 500])
@pytest.mark.parametrize(
    ("level", "spelling"),
    [
        ("Private", " Private"),
        ("Private", "PRIVATE"),
        ("Köln", "Ko\u0308ln"),
        ("0100", 100),
        ("1.10", 1.1),
        ("True", 1),
        ("0", False),
    ],
)
def test_a_spelling_that_fits_one_level_is_that_level(source, n_others, level, spelling):
    train = frame([level, *(f"v{n}" for n in range(n_others))])
    codes = values(train, source([spelling, level]), columns={"x": "category"})
    assert codes.tolist() == [0, 0]


@either_source
def test_unseen_values_get_a_warning(source):
    with pytest.warns(UserWarning, match="'x' has values that the model never saw, such as 'HID'"):
        assert_array_equal(values(frame(["hid", "hId"]), source(["HID", "hid"])), [NAN, 1])
    many = frame([f"v{n}" for n in range(300)] * 2)
    values(many, source(["v1", "v2", "new"]))
    with pytest.warns(UserWarning, match="'x' mostly has values"):
        values(many, source(["v1", "new", "newer"]))
    with pytest.warns(UserWarning, match="'x' mostly has text in which the model knows no word"):
        values(frame(["card declined", "parcel lost"]), source(["посылка"]))


@pytest.mark.parametrize("cells", [[1.5], ["a"], ["the card was declined"], [date(2020, 1, 1)]])
def test_a_lost_column_gets_a_warning(cells):
    with pytest.warns(UserWarning, match="'x' has no value in 10 rows"):
        values(frame(cells), frame([None] * 10))
    with pytest.warns(UserWarning, match="'x' has no values, so nothing is learned"):
        assert kind(Table({"x": [None], "other": cells})) == "ignore"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (range(300), "number"),
        ([f"A{n}" for n in range(30)], "category"),
        ([f"A{n}" for n in range(300)], "ignore"),
    ],
)
def test_an_id_gets_a_warning_and_a_number_is_kept(cells, expected):
    table = {"x": cells, "other": [0.5] * len(cells)}
    with pytest.warns(UserWarning, match="'x' looks like an id"):
        assert kind(Table(table)) == expected
    Schema.fit(Table(table), columns={"x": "category"})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([f"{n}.5" for n in range(30)] + ["about 3"], "number"),
        ([f"{n % 15} kg" for n in range(30)], "category"),
        (["01/02/2024", "03/04/2024"], "category"),
        ([f"2024-01-13 {hour}:00 EST" for hour in range(12)], "category"),
    ],
)
def test_doubt_refuses_a_file_and_warns_of_a_frame(cells, expected):
    with pytest.raises(InputError, match=r"data.csv, line \d+, column 'x': "):
        kind(file(cells))
    with pytest.warns(UserWarning, match=r"row \d+, column 'x': "):
        schema = Schema.fit(frame(cells))
    assert schema.kinds["x"] == expected
    assert np.isfinite(schema.transform(frame(cells))).sum() >= len(cells) - 1


def test_ordered_levels_are_ranks():
    sizes = ["S", "M", "L", "XL"]
    for cells in (
        pd.Series(pd.Categorical(["M", "S"], sizes, ordered=True)),
        pl.Series(["M", "S"], dtype=pl.Enum(sizes)),
    ):
        assert_array_equal(values(frame(cells), file(["XL", "s"])), [3, 0])
    assert_array_equal(values(frame(["M", "S"]), columns={"x": sizes}), [1, 0])
    assert_array_equal(values(frame(["10", "9", "?"]), columns={"x": "ordered"}), [1, 0, NAN])


def test_a_new_ordered_level_lies_by_its_neighbours():
    def sizes(*levels):
        return frame(pl.Series(levels, dtype=pl.Enum(levels)))

    assert_array_equal(values(sizes("S", "L"), sizes("XS", "S", "M", "L", "XL")), [0, 0, 0.5, 1, 1])
    assert_array_equal(values(frame([1, 3]), file(["2", "5"]), columns={"x": "ordered"}), [0.5, 1])
    with pytest.warns(UserWarning, match="never saw, such as 'XL'"):
        assert_array_equal(values(sizes("S", "L"), file(["XL"])), [NAN])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"y": "text"}}, "a column that X lacks"),
        ({"columns": {"x": "categorical"}}, "did you mean 'category'"),
        ({"columns": ["x"]}, "must be a dict"),
        ({"columns": {"x": "number"}}, "must hold numbers, but row 0 has 'a'"),
        ({"columns": {"x": "date"}}, "'a' is not a date"),
        ({"columns": {"x": "duration"}}, "'a' is not a duration"),
        ({"columns": {"x": "vector"}}, "'a' is not a vector"),
        ({"columns": {"x": "ordered"}}, "list its levels"),
        ({"columns": {"x": ["a", "a"]}}, "must be distinct"),
        ({"columns": {"x": "ignore"}}, "0 feature"),
        ({"encoder": "ngram"}, "did you mean 'ngrams'"),
        ({"encoder_params": {"max_feature": 9}}, "did you mean 'max_features'"),
    ],
)
def test_bad_overrides(options, message):
    with pytest.raises(InputError, match=message):
        Schema.fit(frame(["a", "b"]), **options)


def test_a_row_is_read_the_same_alone_and_in_any_form():
    X = loans(40)[0].assign(flag=np.arange(40) % 2 == 0).rename(columns={"city": "^c.*$"})
    schema = Schema.fit(Table(X))
    whole, records = schema.transform(Table(X)), X.to_dict("records")
    for form in (records, X.to_dict("list"), pl.from_pandas(X), pl.from_pandas(X).to_arrow()):
        assert_array_equal(schema.transform(Table(form)), whole)
        assert_array_equal(
            schema.transform(Table(Table(form).take(np.array([5, 2])))), whole[[5, 2]]
        )
    for row, record in enumerate(records):
        for form in (record, X[row : row + 1], X[X.columns[::-1]][row : row + 1]):
            assert_array_equal(schema.transform(Table(form)), whole[[row]])
    assert schema.transform(Table(X[:0])).shape == (0, 5)


def test_features_know_their_columns():
    table = Table(
        {
            "body": ["card declined", "parcel lost"],
            "skip": [1, 2],
            "day": [date(2024, 1, 1), date(2024, 1, 8)],
            "v": [[1, 2], [3, 4]],
        }
    )
    schema = Schema.fit(table, ["skip"])
    data = schema.data(schema.transform(table))
    assert schema.sources()[:7].tolist() == [0, 0, 2, 2, 3, 3, 0]
    assert [span.kind for span in data.spans] == ["summary", "vector", "terms"]
    assert_array_equal(data.narrow.X[:, 3:], [[0, 1, 2], [7, 3, 4]])
    empty = schema.transform(Table(dict.fromkeys(table.names)))
    assert_array_equal(schema.blank().toarray(), empty.toarray())
    assert schema.transform(Table(table.take(np.arange(0)))).shape == (0, schema.n_features)


def test_a_blank_row_of_text_alone_holds_floats():
    assert Schema.fit(frame(["card declined", "parcel lost"])).blank().dtype.kind == "f"


def test_new_categories_leave_old_codes_alone():
    schema = Schema.fit(frame(["b", "c"])).extended(frame(["a", "C"]))
    assert schema.transform(frame(["a", "b", "c"])).ravel().tolist() == [2, 0, 1]


def test_a_files_rows_keep_their_lines_when_taken_or_pickled():
    rows = pickle.loads(pickle.dumps(file([1.5, "2,5", "oops"]))).take(np.array([2, 0]))
    with pytest.raises(InputError, match="line 4, column 'x': 'oops'"):
        read.numbers(rows, "x")


def test_columns_that_are_not_features():
    assert read.labels(file([1.0, "2", None]), "x", [1, 2], partial=True).tolist() == [1, 2, None]
    assert read.times(file(["13/01/2024"]), "x")[0] == JANUARY_13
    with pytest.raises(InputError, match="line 3, column 'x': the value is missing"):
        read.numbers(file(["$1", "?"]), "x", gaps=False)


CELLS = st.one_of(
    st.text("0123456789.,-+:/ $%()[]eTP", max_size=11),
    st.text(max_size=4),
    *(st.none(), st.floats(), st.integers(), st.booleans(), st.dates(), st.timedeltas()),
    st.lists(st.floats(-9, 9), max_size=2),
)


@either_source
@given(st.lists(CELLS, min_size=1, max_size=4), st.lists(CELLS, min_size=1, max_size=2))
def test_any_cells_are_read_or_refused(source, train, new):
    with warnings.catch_warnings(action="ignore"):
        try:
            schema = Schema.fit(source(train))
            X = schema.transform(source(new))
        except InputError:
            return
    assert X.shape == (len(new), schema.n_features)
