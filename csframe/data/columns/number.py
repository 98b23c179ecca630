"""Numeric columns, including text with a decimal comma, thousands, a currency or a percent sign."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from csframe.core.jit import Bools, Floats
from csframe.data.columns import codes
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Parsed
from csframe.utils import limits
from csframe.utils.errors import InputError

_CURRENCY_CODES = (
    "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|HKD|SGD|KRW"
)
_MONEY = rf"(?:[A-Z]{{1,3}}[$¥]|\p{{Sc}}|{_CURRENCY_CODES}|(?:[Kk]r|Rs|S?Fr)\.?|zł|Kč|円|元)"
_NUMBER = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{other}[0-9]{{2}})*(?:{other}[0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$|^[-+]?(?i:inf|infinity)$"
    for mark, other in ((".", ","), (",", r"\."))
}
_MIN_MEASUREMENT_VALUES = 20
_SAMPLE_VALUES = 1_000
_NUMERIC_TYPES = (float, int, np.floating, np.integer, np.bool_)


@dataclass(frozen=True)
class Number(Parsed):
    """A numeric column.

    `decimal` is the decimal mark of the training rows, if they were text. `gaps` lists the strings
    that could not be parsed in training, and count as missing.
    """

    decimal: str | None = None
    gaps: list[str] = field(default_factory=list)

    kind = "number"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        if cells.distinct.is_empty():
            return cells.all_are("number", is_number)
        if _are_codes(cells):
            return False
        try:
            numeric = cells.all_are("number", is_number, lambda t: is_number(t) | codes.has_unit(t))
        except InputError:
            written = cells.values.drop_nulls().unique()
            others = cells.distinct.filter(~is_number(cells.distinct))
            numerals = written.filter(is_number(written))
            if codes.are_codes_not_typos(numerals, others) or _would_merge(cells):
                return False
            raise
        return numeric and not _would_merge(cells)

    @classmethod
    def fit(cls, cells: Cells, gaps: list[str] | None = None) -> Self:
        numbers(cells, gaps=gaps)
        return cls(settled_mark(cells), gaps or [])

    def read(self, cells: Cells) -> list[Floats]:
        return [numbers(cells, self.decimal, self.gaps, self.lenient)]

    def quick(self, cell: object) -> float | None:
        if isinstance(cell, _NUMERIC_TYPES) and not isinstance(cell, np.timedelta64):
            return None if math.isinf(cell) else float(cell)
        return math.nan if cell is None else None


def is_number(text: pl.Series) -> pl.Series:
    """Which strings are numbers, under one decimal mark or the other."""
    by_point = _parse(text, ".").is_not_null()
    return by_point if by_point.all() else by_point | _parse(text, ",").is_not_null()


def numbers(
    cells: Cells,
    trained_mark: str | None = None,
    gaps: list[str] | None = None,
    lenient: bool = False,
) -> Floats:
    """Parse the column as floats.

    `trained_mark` is the decimal mark to assume where the cells allow either. Strings in `gaps`
    count as missing, and so do all that fail to parse if `lenient`.
    """
    if (values := _cast_directly(cells)) is not None:
        return values
    values, mark = cells.stored("number"), "."
    if cells.may_hold_text:
        mark = _decimal_mark(cells, trained_mark)
        parsed = cells.parsed(partial(_parse, mark=mark))
        if lenient and trained_mark not in (None, mark) and cells.unread(parsed).any():
            mark = trained_mark or mark  # neither mark parses every cell, so keep training's
            parsed = cells.parsed(partial(_parse, mark=mark))
        values = np.where(np.isfinite(parsed), parsed, values)
    known_gaps = cells.text.is_in(gaps).fill_null(False).to_numpy() if gaps else None
    excused = values if known_gaps is None else np.where(known_gaps, 0, values)
    if (unread := cells.unread(excused, lenient)).any():
        raise _parse_error(cells, unread, mark)
    return values


def settled_mark(cells: Cells) -> str | None:
    """The decimal mark that the user gave, or that the column's rows so far were read with."""
    origin = cells.table.origin
    return (origin and origin.decimal) or cells.table.conventions.decimal_marks.get(cells.key)


def _are_codes(cells: Cells) -> bool:
    """Whether strings of digits are codes, such as 007, rather than quantities.

    Repeated values of one length also count, if the source could have stored them as numbers.
    """
    text = cells.distinct
    if codes.are_digit_codes(text):
        return True
    if 2 * len(text) > len(cells) or cells.typed.any():
        return False
    return codes.are_long_digits(text) or (
        not cells.spells_gaps
        and codes.are_of_one_length(text)
        and codes.are_of_one_length(cells.values.drop_nulls())
    )


def _would_merge(cells: Cells) -> bool:
    """Whether parsing would merge strings that should stay distinct, such as 1.1 and 1.10.

    A typed source (a frame, Parquet or JSON) could have stored a number, so there any two spellings
    are kept apart, except amounts of money. Measurements stay numbers, with a warning, because a
    category could not learn so many values.
    """
    text, mark = cells.distinct, settled_mark(cells)
    values = _parse(text, mark or ".")
    if mark is None and values.has_nulls():
        values = min(values, _parse(text, ","), key=pl.Series.null_count)
    if values.has_nulls():
        text, values = text.filter(values.is_not_null()), values.drop_nulls()
    if values.n_unique() == len(values):
        return False
    clash = codes.clashing(text, values)
    varied = len(text) > _MIN_MEASUREMENT_VALUES and 2 * len(text) > cells.count
    if not varied and len(text) <= limits.CATEGORIES:
        all_money = text.filter(values.is_duplicated()).str.contains(_MONEY).all()
        return len(clash) > 0 or not (cells.spells_gaps or all_money)
    if clash.is_empty():
        return False
    if codes.are_long_digits(clash):
        return True
    cells.warn(
        "merged",
        f"has both {clash[0]!r} and {clash[1]!r}, which are read as one number; if they differ,"
        f" {cells.remedy('category')}",
    )
    return False


def _cast_directly(cells: Cells) -> Floats | None:
    """The fast path: one cast reads text that holds only bare numbers. Otherwise None."""
    if cells.series.dtype != pl.String:
        return None
    text, mark, gaps = cells.series, settled_mark(cells), cells.series.null_count()
    if mark != "." and (whole := text.cast(pl.Int64, strict=False)).null_count() == gaps:
        return floats(whole)
    bare = text.cast(pl.Float64, strict=False)
    if bare.null_count() > gaps or np.isinf(values := floats(bare)).any():
        return None
    if mark is None and _evident_mark(text.head(_SAMPLE_VALUES)) == ".":
        mark = cells.table.conventions.decimal_marks[cells.key] = "."
    return values if mark == "." else None


def _decimal_mark(cells: Cells, trained_mark: str | None) -> str:
    """Choose the column's decimal mark, and remember it for the file's later chunks."""
    if (mark := settled_mark(cells)) is None:
        marked = cells.distinct.filter(cells.distinct.str.contains("[0-9][.,][0-9]|^[.,][0-9]"))
        mark = _evident_mark(cells.distinct)
        if mark is None and not is_number(marked).any():
            return "."
        mark = mark or _presumed_mark(cells, marked.filter(is_number(marked))[0], trained_mark)
        cells.table.conventions.decimal_marks[cells.key] = mark
    return mark


def _evident_mark(text: pl.Series) -> str | None:
    """The decimal mark under which more of the strings parse, or None on a tie."""
    point, comma = (_parse(text, mark).null_count() for mark in ".,")
    return None if point == comma else "." if point < comma else ","


def _presumed_mark(cells: Cells, ambiguous: str, trained_mark: str | None) -> str:
    """The decimal mark for a column that parses both ways, such as 1,234.

    The evidence is the table's other columns, the file's delimiter and the training rows' mark. If
    that does not settle it for a file, this raises.
    """
    table, origin = cells.table, cells.table.origin
    if origin is None and trained_mark:
        return trained_mark
    marks = set(table.conventions.decimal_marks.values())
    for key in () if marks else table.keys:
        other = Cells(table, key).distinct.head(_SAMPLE_VALUES)
        if is_number(other).all() and (mark := _evident_mark(other)):
            marks.add(mark)
    if len(marks) == 1:
        return marks.pop()
    if origin is None:
        return "."
    # Commas between cells suggest a decimal point, and semicolons a decimal comma.
    hint = {",": ".", ";": ","}.get(origin.delimiter or "")
    if trained_mark and hint in (None, trained_mark):
        return trained_mark
    if not trained_mark and (hint == "." or (hint is None and "," not in ambiguous)):
        return "."
    raise cells.fault(
        cells.holding(ambiguous),
        "is ambiguous: its mark could be for decimals or for thousands. Say which mark is the"
        " decimal one with --decimal",
    )


def _parse_error(cells: Cells, unread: Bools, mark: str) -> InputError:
    row, cell = cells.first(unread)
    marked = isinstance(cell, str) and ("." in cell or "," in cell)
    hint = f" with {mark!r} as the decimal mark" if marked else ""
    if cells.table.origin is None:
        return InputError(
            f"column {cells.key!r} must hold numbers{hint}, but row {row} has {cell!r}"
        )
    remedy = "; correct the cell, or give the file's mark with --decimal" if marked else ""
    return cells.fault(unread, f"is not a finite number{hint}{remedy}")


def _parse(text: pl.Series, mark: str) -> pl.Series:
    """The numbers if `mark` is the decimal mark, and null where there is none."""
    bare = text.cast(pl.Float64, strict=False)
    if bare.null_count() == text.null_count() and (
        mark == "." or not text.str.contains(".", literal=True).any()
    ):
        return bare
    text = (
        text.str.normalize("NFKC")
        .str.replace_all("[\u2212\u2013\u2014]", "-")
        .str.replace(rf"^{_MONEY}\s*-+$|^-+\s*{_MONEY}$", "0")  # an accountant's zero
        .str.replace(rf"^([-+(]?)\s*{_MONEY}\s*|\s*{_MONEY}\s*([-)]?)$", "${1}${2}")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"([0-9])[.,]-+$", "${1}")  # a round price, such as 25,-
        .str.replace(r"^([0-9].*)-$", "-${1}")
        .str.replace("^(?i:true)$", "1")
        .str.replace("^(?i:false)$", "0")
    )
    scale = 1 + 99 * text.str.ends_with("%").cast(pl.Int64)
    text = text.str.replace(r"\s*%$", "").str.replace_all("[ '\u2019]([0-9]{3})", "${1}")
    digits = text.str.replace_all("," if mark == "." else r"\.", "").str.replace(",", ".")
    values = digits.cast(pl.Float64, strict=False) / scale
    return values.set(~text.str.contains(_NUMBER[mark]).fill_null(False), None)
