import gzip
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csframe import CostMatrix, InputError
from csframe.files import sheet
from csframe.files.costs import read_costs
from csframe.files.dataset import Dataset

CLEAN = """code,amount,day,city,label
007,1234.5,2024-01-15,Köln,NA
008,-20.25,2024-02-03,Lyon,None
010,,2024-03-25,,NA
"""
COSTS = "actual,NA,None\nNA,0,1.5\nNone,1000,0\n"
ROWS = [
    ("007", 1234.5, 1705276800, "Köln"),
    ("008", -20.25, 1706918400, "Lyon"),
    ("010", None, 1711324800, None),
]


def european(text):
    return text.replace(",", ";").replace(".", ",")


def workbook(text):
    book = openpyxl.Workbook()
    book.active.append(["A title"])
    book.active.append([])
    for line in text.splitlines():
        book.active.append([float(c) if "." in c else c or None for c in line.split(",")])
    book.save("made.xlsx")
    return Path("made.xlsx").read_bytes()


def parquet(text):
    pl.read_csv(
        text.encode(), schema_overrides={"code": pl.String}, try_parse_dates=True
    ).write_parquet("made")
    return Path("made").read_bytes()


ANY_TABLE = {
    "clean": lambda t: t,
    "tabs": lambda t: t.replace(",", "\t"),
    "semicolons and decimal commas": european,
    "gzip": lambda t: gzip.compress(t.encode()),
    "xlsx": workbook,
    "parquet": parquet,
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "utf-16 without a bom": lambda t: t.encode("utf-16-le"),
    "windows-1252": lambda t: t.encode("cp1252"),
    "old mac line ends": lambda t: t.replace("\n", "\r"),
    "a title": lambda t: f"Export, March\n\n{t}".replace(", March", " of March"),
    "a padded title": lambda t: f"Export,,\n,,\n{t}",
    "a separator line": lambda t: f"sep=;\n{european(t)}",
    "empty rows": lambda t: t.replace("\n", "\n\n ,,\n"),
    "stray spaces": lambda t: t.replace(",", " , "),
    "an empty last column": lambda t: t.replace("\n", ",\n"),
    "separate accents": lambda t: t.replace("ö", "o\u0308"),
}
DATA_ONLY = {
    "currency": lambda t: t.replace("1234.5", '"$1,234.50"').replace("-20.25", "($20.25)"),
    "thousands points": lambda t: european(t).replace("1234,5", "1.234,5 €"),
    "thousands spaces": lambda t: european(t).replace("1234,5", "1\u00a0234,5"),
    "a typographic minus": lambda t: t.replace("-20", "\u221220"),
    "spelt missing values": lambda t: t.replace("010,,", "010,n/a,").replace(",,NA", ",NULL,NA"),
    "labels in another case": lambda t: t.replace("None", "NONE"),
    "headings in another case": lambda t: t.replace("label", "Label"),
    "days first": lambda t: (
        t.replace("2024-01-15", "15/01/2024")
        .replace("2024-02-03", "03/02/2024")
        .replace("2024-03-25", "25/03/2024")
    ),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(content, name="file"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def dataset(content, **options):
    return Dataset.read(written(content), "label", written(COSTS, "costs"), **options)


@pytest.mark.filterwarnings("ignore:file")
@pytest.mark.parametrize("variant", ANY_TABLE | DATA_ONLY)
def test_data_as_people_save_it(variant):
    read = dataset((ANY_TABLE | DATA_ONLY)[variant](CLEAN))
    assert (read.X.rows(), read.y.tolist()) == (ROWS, ["NA", "None", "NA"])


@pytest.mark.filterwarnings("ignore:file")
@pytest.mark.parametrize("variant", ANY_TABLE)
def test_costs_as_people_save_them(variant):
    assert read_costs(written(ANY_TABLE[variant](COSTS))) == CostMatrix(
        [[0, 1.5], [1000, 0]], ["NA", "None"]
    )


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("predicted,a,b\na,0,5\nb,1,0", 5),
        ('Actual,a,b\nB,"$1,200",-\nA,,1', 1200),
        ("actual;a;b\na;0;1,5\nb;0,75 * amount;0", "0.75 * amount"),
        ("actual,a,b\na,0,1\nb,e,0", "e"),
        ("actual,a,b\na,0,1\nb,EUR 12,0", 12),
        ("actual,a,b\na,0,1\nb,2e3,0", 2000),
    ],
)
def test_cost_cells(text, cost):
    assert read_costs(written(text))["b", "a"] == cost


def test_another_corner_is_read_as_actual_and_says_so():
    with pytest.warns(UserWarning, match="taking bad for good costs 5"):
        read_costs(written(",good,bad\ngood,0,1\nbad,5,0"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("actual,a,b\na,0,\nb,1,0", "actual 'a', predicted 'b' is missing"),
        ("actual,a,b\na,0,NaN\nb,1,0", "actual 'a', predicted 'b' is missing"),
        ("actual,a,b\na,0,1\nc,1,0", "must name the same"),
        ("actual,a,b\na,0,1\na,1,0\nb,1,0", "once each"),
        ("actual;a;b\na;0;1.000\nb;1;0", "'1.000' is ambiguous"),
        ("0,1\n5,0", "not a cost table"),
    ],
)
def test_bad_cost_tables(text, message):
    with pytest.raises(InputError, match=message):
        read_costs(written(text))


@settings(max_examples=300)
@given(
    st.integers(0, len(COSTS)),
    st.integers(0, 3),
    st.binary(max_size=3) | st.text(',;"\n\t -.0e*(`$', max_size=4).map(str.encode),
)
@pytest.mark.filterwarnings("ignore")
def test_any_damage_to_a_cost_table_is_read_or_refused(tmp_path_factory, at, cut, junk):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(COSTS.encode()[:at] + junk + COSTS.encode()[at + cut :])
    try:
        matrix = read_costs(path)
    except InputError:
        return
    assert len(matrix) == 2


MANY = "x,label\n" + "".join(f"{n}.5,NA\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("x,label\n", "no rows"),
        ("x,x,label\n1,2,NA", "2 columns are called 'x'"),
        ("x,lable\n1,NA", "did you mean 'lable'"),
        (
            "x,label\n1,NA\n2,Nome",
            "line 3, column 'label': unknown class 'Nome'; did you mean 'None'",
        ),
        ("x,label\n1,NA\n2,", "line 3, column 'label': the class is missing"),
        (MANY + "1,NA,3", "line 32 has 3 cells"),
        (MANY + '1,"NA\n2,NA', "line 32 has a quotation mark"),
        (MANY + "about 3,NA", "line 32, column 'x': 'about 3' is not a plain number"),
        (MANY.replace(".5", " kg"), "not a plain number"),
        (MANY + "inf,NA", "line 32, column 'x': 'inf' is not a finite number"),
        (MANY + '"2,5",NA', "line 32, column 'x': '2,5' is not a finite number"),
        (MANY + "Total,", "row of totals"),
        ("x;label\n1.234;NA\n5;None", "'1.234' is ambiguous"),
        ("x,label\n01/02/2024,NA", "day or the month first"),
        ("x,label\n" + "a" * 100_001 + ",NA", "longer than the limit"),
        ("x,label\n" + "a" * 200_000 + ",NA", "longer than the limit"),
        (",".join(map(str, range(20_001))), "20,001 columns"),
        ("x,label\n" + "".join(f"1,{n}\n" for n in range(50_000)), "probably an id"),
        ("x,label\nKöln Zürich,NA\n".encode() + "Köln,NA".encode("cp1252"), "mixes UTF-8"),
        (gzip.compress(MANY.encode())[:-20], "cut short"),
        (b"PK\x03\x04broken", "not an .xlsx"),
        (b"PAR1broken", "cannot be read"),
        (b"\xd0\xcf\x11\xe0old", "old .xls"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_bad_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        dataset(content)


def test_doubt_about_the_decimal_mark_is_settled_by_another_column_or_the_user():
    assert dataset("x;z;label\n1.234;0,5;NA").X["x"][0] == 1234
    assert dataset("x;label\n1.234;NA", decimal=".").X["x"][0] == 1.234


def test_chunks_join_up_and_keep_their_line_numbers(monkeypatch):
    monkeypatch.setattr(sheet, "_CHUNK_CELLS", 8)
    for content in (MANY, parquet(MANY)):
        assert dataset(content).X["x"].to_list() == [n + 0.5 for n in range(30)]
    with pytest.raises(InputError, match="line 33"):
        dataset(MANY + "\n1,typo")
