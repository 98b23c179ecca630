import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from datetime import date, datetime, timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csframe import CostMatrix, InputError
from csframe.data.columns import read
from csframe.data.columns.cells import Cells
from csframe.io.files import decoding, delimited, jsonlines
from csframe.io.files import parquet as parquet_format
from csframe.io.files.costs import read_costs
from csframe.io.files.output import write_rows, writing
from csframe.io.files.reader import DataFile
from csframe.io.files.training import TrainingFile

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


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


def book_of(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def workbook(text, margin=()):
    rows = [
        [*margin, *(float(c) if "." in c else c or None for c in line.split(","))]
        for line in text.splitlines()
    ]
    return saved(book_of([["A title"], [], *rows]))


def json_lines(text):
    rows = csv.DictReader(io.StringIO(text))
    return "".join(
        json.dumps({key: float(c) if "." in c else c for key, c in row.items() if c}) + "\n"
        for row in rows
    )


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
    "bzip2": lambda t: bz2.compress(t.encode()),
    "xz of utf-16": lambda t: lzma.compress(t.encode("utf-16")),
    "xlsx": workbook,
    "xlsx from column B": lambda t: workbook(t, [None]),
    "json lines": json_lines,
    "json lines in utf-16": lambda t: json_lines(t).encode("utf-16"),
    "parquet": parquet,
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "utf-16 without a bom": lambda t: t.encode("utf-16-le"),
    "utf-32 without a bom": lambda t: t.encode("utf-32-be"),
    "windows line ends": lambda t: t.replace("\n", "\r\n"),
    "every cell quoted": lambda t: "\n".join(
        '"' + line.replace(",", '","') + '"' for line in t.splitlines()
    ),
    "a code fence": lambda t: f"```csv\n{t}```\n",
    "a source below": lambda t: t + "Source: our survey" + "," * t.split()[0].count(","),
    "a source below a sheet": lambda t: workbook(t + "\nAs of last March\nDraft"),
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
    file = DataFile(written(content), decimal=options.pop("decimal", None))
    matrix = read_costs(written(COSTS, "costs"))
    return TrainingFile.read(file, "label", matrix, **options)


def frame(content, **options):
    return DataFile(written(content), **options).read().frame


@pytest.mark.filterwarnings("ignore:file")
@pytest.mark.parametrize("variant", ANY_TABLE | DATA_ONLY)
def test_data_as_people_save_it(variant):
    data = dataset((ANY_TABLE | DATA_ONLY)[variant](CLEAN))
    amounts = pl.Series(read.numbers(data.X, "amount"), nan_to_null=True)
    code, city = (Cells(data.X, name).values for name in ("code", "city"))
    assert list(zip(code, amounts, read.times(data.X, "day"), city, strict=True)) == ROWS
    assert (data.X.names, list(data.y)) == (["code", "amount", "day", "city"], ["NA", "None", "NA"])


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
        ("actual;a;b\na;0;1\nb;1.500 + 0,5 * amount;0", "0.5 * amount + 1500"),
        ("actual;a;b\na;0;1\nb;1.500 + 0.5 * amount;0", "0.5 * amount + 1.5"),
        ("actual;a;b\na;0;1\nb;0,125 * x2 + 1.000,5 €;0", "0.125 * x2 + 1000.5"),
        ("actual;a;b\na;2,5;1\nb;0.75 * `1,5 kg`;0", "0.75 * `1,5 kg`"),
        ('actual,a,b\na,0,1\nb,"$1,200 + 2 * Q1 2024",0', "2 * `Q1 2024` + 1200"),
        ("actual,a,b\na,0,1\nb,15% * Loan Amount,0", "0.15 * `Loan Amount`"),
        ("actual,a,b\na,0,1\nb,(2 + 3) - 1,0", 4),
        ("decision,a,b\na,0,5\nb,1,0", 5),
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


def zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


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
        (MANY + "Total,", "row of totals"),
        ("x,label\n" + "a" * 100_001 + ",NA", "longer than the limit"),
        ("x,label\n" + "a" * 200_000 + ",NA", "longer than the limit"),
        (",".join(map(str, range(20_001))), "20,001 columns"),
        ("x,label\n" + "".join(f"1,{n}\n" for n in range(50_000)), "probably an id"),
        (("x,label\n" + "ö,NA\n" * 99_999).encode() + b"\xf6,NA", "not all in the encoding utf-8"),
        (b"x,label\n\x81\x8d,NA", "--encoding"),
        (MANY + "A remark", "line 32 has 1 cells"),
        (MANY.replace("7.5,NA", "7.5"), "line 9 has 1 cells"),
        ('{"x": 1, "label": "NA"}\n{"x": 2,', "line 2 is not JSON"),
        ('{"x": 1, "label": "NA"}\n\n[2]', "line 3 is not a JSON object"),
        ('[{"x": 1, "label": "NA"}]', "one JSON document"),
        (b"\x28\xb5\x2f\xfd", "Zstandard"),
        (bz2.compress(MANY.encode())[:-20], "cut short"),
        (zipped("data.csv", MANY), "zip file of 'data.csv'"),
        (saved(book_of([["x", "label"], ["=1+1", "NA"]])), "cell A2 holds a formula"),
        (gzip.compress(MANY.encode())[:-20], "cut short"),
        (b"PK\x03\x04broken", "not an .xlsx"),
        (b"PAR1broken", "cannot be read"),
        (b"\xd0\xcf\x11\xe0old", "old .xls"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_names_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        dataset(content)


def test_chunks_join_up_and_keep_their_line_numbers(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(parquet_format, "_PART_CELLS", 8)
    monkeypatch.setattr(jsonlines, "_PART_CELLS", 8)
    for content in (MANY, parquet(MANY), json_lines(MANY)):
        assert len(list(DataFile(written(content)).chunks())) > 1
        assert list(read.numbers(dataset(content).X, "x")) == [n + 0.5 for n in range(30)]
    with pytest.raises(InputError, match="line 35"):
        dataset(MANY.replace("\n3.5,", '\n"3.5\n\n",') + "\n1,typo")


CELLS = st.text(
    ["a", "é", "1", " ", ",", ";", "\t", '"', "\n", "\r", "`", "'", "=", "-"], max_size=5
)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(30, 200),
)
def test_any_csv_gives_the_cells_that_were_written(tmp_path_factory, rows, mark, quoting, block):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    rows = [(f"x{a}x", str(n), f" {b}".replace("'", "")) for n, (a, b) in enumerate(rows)]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"sep={mark}\n")
        csv.writer(file, delimiter=mark, quoting=quoting).writerows([("a", "n", "b"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_CHARACTERS", block)
        found = DataFile(path).read().frame.rows()
    assert found == [(a, n, b.strip() or None) for a, n, b in rows]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]
)
@pytest.mark.parametrize(
    "cell", ["plain", "1,5 € ½", "ÉÈÀÙ", "日本語", "привет", "😀→≥", "\x1b[2Jé"]
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_unicode_needs_no_flag(encoding, cell, end):
    assert frame(f"a;b\n£;{cell}{end}".encode(encoding)).rows() == [("£", cell)]


def test_the_first_accent_may_come_late_or_across_the_end_of_the_sample(monkeypatch):
    text = MANY + "1,Köln €€€€"
    for size in (16, 20, 24, 28):
        monkeypatch.setattr(decoding, "_SAMPLE_BYTES", size)
        assert frame(text)[-1, 1] == "Köln €€€€"
        with pytest.warns(UserWarning, match="Windows-1252"):
            assert frame(text.encode("cp1252"))[-1, 1] == "Köln €€€€"


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Москва"), ("cp1250", "Łódź")])
def test_another_code_page_is_read_when_it_is_named(encoding, word):
    content = f"actual,{word},b\n{word},0,1\nb,5,0".encode(encoding)
    with pytest.warns(UserWarning, match="--encoding"):
        frame(content)
    assert frame(content, encoding=encoding)[0, 0] == word
    for costs in (content, content.decode(encoding)):
        assert read_costs(written(costs), encoding=encoding)["b", word] == 5
    with pytest.raises(InputError, match="unknown encoding"):
        frame(content, encoding="klingon")


@pytest.mark.filterwarnings("ignore:file")
@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("a,,c,label\nx,y,z,good\np,q,r,bad", ["a", "column 2", "c", "label"], 2),
        ("a,,,label\n1,2,3,good\n4,5,6,bad", ["a", "column 2", "column 3", "label"], 2),
        ("a,label,\nx,good,u\np,good,v", ["a", "label", "column 3"], 2),
        ("Loans,March,2024\na,b,c,label\n1,2,3,good", ["a", "b", "c", "label"], 1),
        ("Person,,Loan,\nage,city,sum,label\n1,x,3,good", ["age", "city", "sum", "label"], 1),
        ("Report,,Date:,today\na,b,c,label\n1,2,3,good", ["a", "b", "c", "label"], 1),
        ("x,label\n1,good\n2,bad\nFigures are in euros,", ["x", "label"], 2),
        ("x,y,label\nNew York,1,good\n\nAll rights reserved,,", ["x", "y", "label"], 1),
        ("text,label\nit broke,bug\nno refund yet,\nNote: call me,", ["text", "label"], 3),
        ("id,x\n1,5\n2,", ["id", "x"], 2),
        (",".join(f"c{n}" for n in range(1001)) + "\n" + "1," * 1000 + "1", None, 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_table_is_found_among_what_surrounds_it(text, columns, count):
    rows = [[cell or None for cell in line.split(",")] for line in text.splitlines()]
    for content in (text, saved(book_of(rows))):
        found = frame(content)
        assert (found.columns, len(found)) == (columns or rows[0], count)


@pytest.mark.parametrize("mark", ",;\t|")
@pytest.mark.parametrize("inner", ["\tat line", "a, b, c", "x; y;", "| a | b |", 'say "a";"b"'])
def test_the_text_of_a_quoted_cell_does_not_choose_the_delimiter(mark, inner):
    rows = [("1", "\n".join(["trace", *[inner] * 250, "end"]), "bug"), ("2", "fine", "other")]
    text = io.StringIO()
    csv.writer(text, delimiter=mark).writerows([("id", "text", "label"), *rows])
    assert frame(text.getvalue()).rows() == rows


@pytest.mark.parametrize("byte", [0x81, 0x8D, 0x8F, 0x90, 0x9D])
@pytest.mark.parametrize("padding", ["", "s", "ss", "sss", "\0", "s\0"])
def test_a_byte_that_windows_1252_lacks_asks_for_the_encoding(byte, padding):
    content = (MANY + "1,café" + padding).encode("cp1252") + bytes([byte])
    with pytest.raises(InputError, match=r"^file: [ -~]{,100}--encoding[ -~]{,40}$"):
        dataset(content)
    assert len(frame(content, encoding="latin-1")) == 31


def test_a_message_never_prints_a_misread_file():
    for content, encoding in [(MANY * 20, "utf-16-le"), (MANY.encode("utf-16-le"), "utf-8")]:
        with pytest.raises(InputError) as caught:
            DataFile(written(content), encoding=encoding).find("label", "--target")
        assert len(str(caught.value)) < 200
        assert "\\x00" not in str(caught.value)


def test_a_fence_inside_a_cell_is_kept():
    cell = "it says\n```\nerror\n```\nand stops"
    assert frame(f'text,label\n"{cell}",bug\n').rows() == [(cell, "bug")]


@pytest.mark.parametrize("mark", "\t|")
def test_stray_quotes_join_no_rows(mark):
    rows = [("1", '"open'), ("2", "between"), ("3", 'close"'), ("4", '"Hi" she said')]
    assert frame("\n".join(map(mark.join, [("id", "text"), *rows]))).rows() == rows


def test_repeated_and_odd_headings():
    content = "note,^a.*$,note,*,label\nx,1,y,2,NA\n"
    data = dataset(content, drop=["note"])
    assert [read.numbers(data.X, name)[0] for name in data.X.names] == [1, 2]
    with pytest.raises(InputError, match="2 columns are called 'note'"):
        DataFile(written(content)).find("note", "--keep")


def test_a_cost_table_may_end_in_a_class_called_total():
    assert (
        read_costs(written("actual,partial,total\npartial,0,1\ntotal,9,0"))["total", "partial"] == 9
    )


def test_stored_numbers_are_never_parsed():
    stored = pl.DataFrame({"x": [1.125, 2.375], "y": ["2,5", "3,5"]})
    stored.write_parquet("typed")
    mixed = saved(book_of([["x"], [1.125], [2.375], ["2,5"]]))
    for content in (Path("typed").read_bytes(), stored.write_ndjson(), mixed):
        for decimal in (None, ","):
            numbers = DataFile(written(content), decimal=decimal).read().amounts("x")
            assert list(numbers) == [1.125, 2.375, 2.5][: len(numbers)]


def test_what_pandas_stored_keeps_its_type():
    pd.DataFrame(
        {
            "code": pd.Categorical(["1", "2"]),
            "branch": pd.Categorical([10, 20]),
            "size": pd.Categorical(["large", "small"], ["small", "mid", "large"], ordered=True),
            "country": ["NA", "DE"],
            "wait": pd.to_timedelta([1, 2], "h"),
            "month": pd.PeriodIndex(["2024-02", None], freq="M"),
            "label": ["NA", "None"],
        },
        index=pd.Index([7, 3], name="key"),
    ).to_parquet("typed")
    data = dataset(Path("typed").read_bytes())
    X = data.X.native
    assert X.row(0) == ("1", "10", "large", "NA", timedelta(hours=1), datetime(2024, 2, 1))
    assert X.dtypes[:3] == [pl.Categorical, pl.Categorical, pl.Enum(["small", "mid", "large"])]
    assert (X[1, "month"], data.rows.texts("key").to_list()) == (None, ["7", "3"])


def test_a_folder_of_parquet():
    for year in (2023, 2024):
        Path(f"parts/year={year}").mkdir(parents=True)
        pl.DataFrame({"x": [year - 2000]}).write_parquet(f"parts/year={year}/0.parquet")
    Path("parts/_SUCCESS").touch()
    assert DataFile(Path("parts")).read().frame.rows() == [(23, 2023), (24, 2024)]


def test_the_sheet_is_the_visible_one_or_the_one_named():
    book = book_of([["lookup"], [1]])
    book.active.sheet_state = "hidden"
    for title in ("Loans", "Old"):
        book.create_sheet(title).append([title])
        book[title].append([1])
    with pytest.warns(UserWarning, match="reading 'Loans'. --sheet"):
        assert frame(saved(book)).columns == ["Loans"]
    assert frame(saved(book), sheet="old").columns == ["Old"]
    with pytest.raises(InputError, match="did you mean 'Loans'"):
        frame(saved(book), sheet="Lons")


@pytest.mark.filterwarnings("ignore:file")
def test_merged_cells_are_filled_but_a_title_is_no_header():
    rows = [["Loans"], ["region", "a", "b"], ["north", 1, 2], [None, 3], ["Source: us"]]
    found = frame(saved(book_of(rows, ["A1:C1", "A3:A4", "B4:C4", "A5:C5"])))
    assert found.rows(named=True) == [
        {"region": "north", "a": 1, "b": 2},
        {"region": "north", "a": 3, "b": 3},
    ]


@pytest.mark.parametrize(
    ("stored", "value"), [("<v>2</v>", 2), ("<v>0</v>", None), ("<v/>", None), ("", None)]
)
def test_a_formula_gives_its_stored_value_or_is_refused(stored, value):
    source = zipfile.ZipFile(io.BytesIO(saved(book_of([["x"], ["=1+1"]]))))
    with zipfile.ZipFile("book", "w") as target:
        for name in source.namelist():
            xml = re.sub(rb"(?<=</f>).*?(?=</c>)", stored.encode(), source.read(name))
            target.writestr(name, xml)
    if value is None:
        with pytest.raises(InputError, match="A2 holds a formula"):
            DataFile(Path("book"))
    else:
        assert DataFile(Path("book")).read().frame.item() == value


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_what_is_written_reads_back_the_same(ending):
    texts = ["-$5.00", "=1+1", "'=kept", "a\rb", "a\r\nb", 'say "hi", ok', "@x", "007", "\x1b[2J"]
    rows = [(text, -n - 0.5, date(2024, 1, n + 1), 10**17 + n) for n, text in enumerate(texts)]
    write_rows(path := Path(f"out.{ending}"), ["=text", "x", "day", "x"], rows)
    back = DataFile(path).read()
    assert back.frame.columns == ["=text", "x", "day", "x (2)"]
    assert [back.texts(name).to_list() for name in back.frame.columns] == [
        list(map(str, column)) for column in zip(*rows, strict=True)
    ]


def test_what_a_sheet_cannot_hold_is_written_as_text_that_reads_back():
    texts = [f"a{chr(code)}b" for code in (*range(32), 0x7F, 0xFDD0, 0xFFFE, 0xFFFF, 0x1FFFE)]
    texts += ["_x000D_", "a_x0020_b", "_x005F_x0041_", "_x0041\x01b"]
    write_rows(
        Path("out.xlsx"), ["a\ufffeb", "x", "day"], [(t, -1e999, date(1850, 1, 2)) for t in texts]
    )
    back = DataFile(Path("out.xlsx")).read().frame
    assert back.columns[0] == "a\ufffeb"
    assert back.rows() == [(text, "-inf", "1850-01-02") for text in texts]


def test_no_text_is_written_as_a_formula():
    for ending in ("csv", "xlsx"):
        with writing(Path(f"out.{ending}")) as write:
            write(pl.DataFrame({"=a": ["=b"], "n": ["-1.5"]}))
            write(pl.DataFrame({"=a": ["+c"], "n": ["2"]}))
    assert Path("out.csv").read_text() == "'=a,n\n'=b,-1.5\n'+c,2\n"
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells] == ["s"] * 6


LOANS = CostMatrix({"bad": {"good": 5}, "good": {"bad": 1}})


@pytest.mark.parametrize(
    ("index", "columns", "transposed"),
    [
        ("response", "truth", True),
        ("truth", "response", False),
        (None, "actual", True),
        (None, "Predicted class", False),
        ("y_pred", "y_true", True),
        ("actual \\ predicted", None, False),
        (None, None, False),
    ],
)
def test_a_cost_frame_is_oriented_by_the_names_of_its_axes(index, columns, transposed):
    costs = pd.DataFrame([[0, 5], [1, 0]], ["bad", "good"], ["bad", "good"])
    costs = (costs.T if transposed else costs).rename_axis(index=index, columns=columns)
    assert CostMatrix(costs) == LOANS


def test_a_cost_frame_whose_axes_disagree_is_refused():
    costs = pd.DataFrame([[0, 5], [1, 0]]).rename_axis(index="truth", columns="actual")
    with pytest.raises(InputError, match="both axes"):
        CostMatrix(costs)


def test_a_frame_of_costs_reads_as_its_file_does():
    text = 'actual,approve,refuse,review\n1,"$1,200 + 15% * sum",0,€15\n0,0,(20),15\n'
    cells = {"approve": "1200 + 0.15 * sum", "refuse": 0, "review": 15}
    rows = [{"approve": 0, "refuse": -20, "review": 15}, cells]
    assert read_costs(written(text)) == CostMatrix({"0": rows[0], "1": rows[1]})
    for costs in (pl.read_csv("file"), pd.read_csv("file"), pd.read_csv("file", index_col=0)):
        assert CostMatrix(costs) == CostMatrix(dict(enumerate(rows)))


def test_a_numbered_index_can_be_the_classes():
    costs = pd.DataFrame({"approve": [0, 9], "refuse": [2, 0], "review": [1, 1]})
    assert (CostMatrix(costs).labels, CostMatrix(costs)[1, "approve"]) == ((0, 1), 9)
    assert CostMatrix(pd.DataFrame([["a", 1], [5, 0]]))[0, 0] == "a"
