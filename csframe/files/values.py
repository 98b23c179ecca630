"""Read a column of text as numbers, dates, categories or classes."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from csframe.checks.errors import unknown
from csframe.files.sheet import Chunk, folded

Kind = Literal["number", "date", "category"]

MISSING = [
    *("", "?", "-", "--", ".", "\u2013", "\u2014", "\\N", "<NA>", "#N/A"),
    *("N/A", "n/a", "NA", "n.a.", "NaN", "nan", "NaT", "NULL", "null", "None"),
]
# Among numbers these can mean nothing else, in any letter case.
_NO_NUMBER = [
    *{spelling.lower() for spelling in MISSING},
    *("missing", "nil", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
]
_MONEY = r"(?:R\$|US\$|\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_NUMBER = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{other}[0-9]{{2}})*(?:{other}[0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"
    for mark, other in ((".", ","), (",", r"\."))
}
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
    *("%d/%m/%Y", "%m/%d/%Y"),
)
_TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z")
_DATE_SHAPE = (
    r"^(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./ -]\w+[./ -]\d{4}|[A-Za-z]+ \d\d?, \d{4})(?:$|[T ]\d)"
)


class Values:
    """Reads one file's columns, and holds to what earlier rows showed of its conventions.

    `decimal` is the user's word on the decimal mark, if there is one.
    """

    def __init__(self, delimiter: str | None, decimal: str | None = None) -> None:
        self._delimiter, self._decimal = delimiter, decimal
        self._marks: dict[str, str] = {}
        self._days: dict[str, str] = {}

    def kind(self, chunk: Chunk, name: str) -> Kind:
        """What a column holds. One that is nearly all numbers or dates is refused, not guessed."""
        distinct = _present(chunk.cells[name]).drop_nulls().unique()
        if distinct.str.contains(r"^0[0-9]+$").any():
            return "category"  # codes, such as 007
        numeric = _readings(distinct, ".").is_not_null() | _readings(distinct, ",").is_not_null()
        dated = distinct.str.contains(_DATE_SHAPE)
        if numeric.all() or dated.all():
            return "number" if numeric.all() else "date"
        with_unit = distinct.str.contains(r"^[-+]?[0-9][0-9.,]* ?[^0-9+.,]{1,6}$")
        for fits, what in ((numeric | with_unit, "number"), (dated, "date")):
            if fits.sum() > max(10, 2 * (~fits).sum()):
                odd = distinct.filter(~(dated if what == "date" else numeric))
                row = chunk.cells[name].is_in(odd.to_list()).arg_true()[0]
                raise chunk.fault(
                    row,
                    name,
                    f"{chunk.cells[name][row]!r} is not a plain {what}, as the column seems to"
                    " hold. Mend or empty the cell, or name the column with --category",
                )
        return "category"

    def survey(self, chunk: Chunk, names: Iterable[str]) -> None:
        """Note the columns whose decimal mark is beyond doubt; they settle the others'."""
        for name in names:
            if name not in self._marks and chunk.cells[name].str.contains("[.,]").any():
                cells = _present(chunk.cells[name])
                faults = {mark: _readings(cells, mark).null_count() for mark in ".,"}
                if faults["."] != faults[","]:
                    self._marks[name] = min(faults, key=faults.__getitem__)

    def numbers(self, chunk: Chunk, name: str) -> pl.Series:
        cells = _present(chunk.cells[name])
        self.survey(chunk, [name])
        mark = self._decimal or self._marks.get(name) or self._presumed_mark(chunk, cells)
        numbers = _readings(cells, mark)
        bad = cells.is_not_null() & ~numbers.is_finite().fill_null(False)
        if bad.any():
            row = bad.arg_true()[0]
            hint = f" with {mark!r} as the decimal mark" * bool(re.search("[.,]", cells[row]))
            raise chunk.fault(row, name, f"{cells[row]!r} is not a finite number{hint}")
        return numbers

    def dates(self, chunk: Chunk, name: str) -> pl.Series:
        """Seconds since 1970."""
        cells = _present(chunk.cells[name])
        text = cells.str.replace(r"(\d)T(\d)", "${1} ${2}")
        text = text.zip_with(text.str.contains(_DATE_SHAPE), pl.Series([None], dtype=pl.String))
        days = [self._days[name]] if name in self._days else _DAYS
        readings = {day: _seconds(text, day) for day in days}
        fewest = min(seconds.null_count() for seconds in readings.values())
        (day, seconds), *others = [(d, s) for d, s in readings.items() if s.null_count() == fewest]
        if (bad := cells.is_not_null() & seconds.is_null()).any():
            row = bad.arg_true()[0]
            raise chunk.fault(row, name, f"{cells[row]!r} is not a date; write it like 2024-01-31")
        for _, other in others:
            if (differs := seconds != other).any():
                row = differs.arg_true()[0]
                problem = f"{cells[row]!r} could have the day or the month first"
                raise chunk.fault(row, name, f"{problem}; write it like 2024-01-31")
        if not others:
            self._days[name] = day
        return seconds

    def _presumed_mark(self, chunk: Chunk, cells: pl.Series) -> str:
        """For a column that reads both ways, such as 1,234."""
        if len(marks := set(self._marks.values())) == 1:
            return marks.pop()
        doubtful = cells.str.contains("[.,]" if self._delimiter == ";" else ",").fill_null(False)
        if (
            doubtful.any()
            and self._delimiter != ","
            and _readings(cells, ".").filter(doubtful).is_not_null().any()
        ):
            row = doubtful.arg_true()[0]
            raise chunk.fault(
                row,
                cells.name,
                f"{cells[row]!r} is ambiguous: its mark could be for decimals or for thousands."
                " Say which mark is the decimal one with --decimal",
            )
        return "."


def categories(cells: pl.Series, known: Collection[str] = ()) -> pl.Series:
    """The text, with null for a missing value unless that spelling is a `known` category."""
    missing = [spelling for spelling in MISSING if spelling not in known]
    return cells.set(cells.is_in(missing), None)


def match(text: str, choices: Sequence[str]) -> str | None:
    """The choice that `text` is, or else the only one that it could be.

    Letter case, a guard against formulas and a spreadsheet's rewriting of numbers are forgiven.
    """
    if text in choices:
        return text
    fits = [choice for choice in choices if loose(choice) == loose(text)]
    return fits[0] if len(fits) == 1 else None


def loose(text: str) -> str:
    text = folded(text.removeprefix("'"))
    whole = re.fullmatch(r"\+?0*(-?[0-9]+)(?:[.,]0*)?", text)
    return whole[1] if whole else text


def labels(chunk: Chunk, name: str, classes: Sequence[Any], *, partial: bool = False) -> Any:
    """The column as an array of `classes`; with `partial`, None where it is empty."""
    spelt = {str(label): label for label in classes}
    cells, found = chunk.cells[name], {}
    for text in cells.unique(maintain_order=True):
        if (spelling := match(text, list(spelt))) is not None:
            found[text] = spelt[spelling]
        elif text not in MISSING or not partial:
            problem = unknown("class", text, spelt, "Classes") if text else "the class is missing"
            raise chunk.fault((cells == text).arg_true()[0], name, problem)
    return np.array([found.get(text) for text in cells.to_list()], dtype=object)


def _present(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(_NO_NUMBER), None)


def _readings(cells: pl.Series, mark: str) -> pl.Series:
    """The numbers if `mark` is the decimal mark, and null where there is none."""
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and (
        mark == "." or not cells.str.contains(".", literal=True).any()
    ):
        return plain
    text = (
        cells.str.normalize("NFKC")
        .str.replace("[\u2212\u2013]", "-")
        .str.replace(rf"\s*{_MONEY}\s*", "")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^([0-9].*)-$", "-${1}")
        .str.replace("^(?i:true)$", "1")
        .str.replace("^(?i:false)$", "0")
    )
    scale = 1 + 99 * text.str.ends_with("%").cast(pl.Int64)
    text = text.str.replace(r"\s*%$", "").str.replace_all("[ '\u2019]([0-9]{3})", "${1}")
    valid = text.str.contains(_NUMBER[mark]) | text.str.contains("^[-+]?(?i:inf|infinity)$")
    digits = text.str.replace_all("," if mark == "." else r"\.", "").str.replace(",", ".")
    numbers = digits.cast(pl.Float64, strict=False) / scale
    return numbers.set(~valid.fill_null(False), None)


def _seconds(text: pl.Series, day: str) -> pl.Series:
    tries = (text.str.to_datetime(day + time, strict=False).dt.epoch("us") for time in _TIMES)
    return pl.select(pl.coalesce(*tries) / 1e6).to_series()
