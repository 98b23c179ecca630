"""Numbers, stored or written with either decimal mark, thousands, a currency or a percent sign."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from csframe.core.jit import Bools, Floats
from csframe.data.columns import codes
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Parsed
from csframe.utils import limits
from csframe.utils.errors import InputError

_CODES = "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|HKD|SGD|KRW"
_MONEY = rf"(?:[A-Z]{{1,3}}[$¥]|\p{{Sc}}|{_CODES}|(?:[Kk]r|Rs|S?Fr)\.?|zł|Kč|円|元)"
_NUMBER = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{other}[0-9]{{2}})*(?:{other}[0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$|^[-+]?(?i:inf|infinity)$"
    for mark, other in ((".", ","), (",", r"\."))
}
_FEWEST_MEASUREMENTS = 20
_GLANCE = 1_000
_STORED = (float, int, np.floating, np.integer, np.bool_)


@dataclass(frozen=True)
class Number(Parsed):
    """`decimal` is the mark of the text that it was fitted on, and `gaps` its words for a gap."""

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

    def quick(self, cell: Any) -> float | None:
        if isinstance(cell, _STORED) and not isinstance(cell, np.timedelta64):
            return None if math.isinf(cell) else float(cell)
        return math.nan if cell is None else None


def is_number(text: pl.Series) -> pl.Series:
    """Which strings are numbers, under one decimal mark or the other."""
    by_point = _parse(text, ".").is_not_null()
    return by_point if by_point.all() else by_point | _parse(text, ",").is_not_null()


def numbers(
    cells: Cells, usual: str | None = None, gaps: list[str] | None = None, lenient: bool = False
) -> Floats:
    """The column as floats. `usual` is the decimal mark to expect where the cells leave doubt."""
    if (values := _plain(cells)) is not None:
        return values
    values, mark = cells.stored("number"), "."
    if cells.may_hold_text:
        mark = _decimal_mark(cells, usual)
        parsed = cells.parsed(partial(_parse, mark=mark))
        if lenient and usual not in (None, mark) and cells.unread(parsed).any():
            mark = usual or mark  # cells that fit no one mark are no reason to leave the usual one
            parsed = cells.parsed(partial(_parse, mark=mark))
        values = np.where(np.isfinite(parsed), parsed, values)
    known_gaps = cells.text.is_in(gaps).fill_null(False).to_numpy() if gaps else None
    excused = values if known_gaps is None else np.where(known_gaps, 0, values)
    if (unread := cells.unread(excused, lenient)).any():
        raise _refusal(cells, unread, mark)
    return values


def settled_mark(cells: Cells) -> str | None:
    """The decimal mark that the user gave, or that the column's rows so far were read with."""
    origin = cells.table.origin
    return (origin and origin.decimal) or cells.table.conventions.decimal_marks.get(cells.key)


def _are_codes(cells: Cells) -> bool:
    """Such as 007; or digits of one length that recur, where they could have been stored."""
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
    """Whether parsing would make one number of strings that are better kept apart as categories.

    A source with types of its own could have stored a number, so there every spelling counts
    but those of money. Measurements stay numbers, since a category could not learn so many values.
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
    varied = len(text) > _FEWEST_MEASUREMENTS and 2 * len(text) > cells.count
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


def _plain(cells: Cells) -> Floats | None:
    """Most columns of text hold nothing but bare numbers, which one cast reads."""
    if cells.series.dtype != pl.String:
        return None
    text, mark, gaps = cells.series, settled_mark(cells), cells.series.null_count()
    if mark != "." and (whole := text.cast(pl.Int64, strict=False)).null_count() == gaps:
        return floats(whole)
    bare = text.cast(pl.Float64, strict=False)
    if bare.null_count() > gaps or np.isinf(values := floats(bare)).any():
        return None
    if mark is None and _evident_mark(text.head(_GLANCE)) == ".":
        mark = cells.table.conventions.decimal_marks[cells.key] = "."
    return values if mark == "." else None


def _decimal_mark(cells: Cells, usual: str | None) -> str:
    if (mark := settled_mark(cells)) is None:
        marked = cells.distinct.filter(cells.distinct.str.contains("[0-9][.,][0-9]|^[.,][0-9]"))
        mark = _evident_mark(cells.distinct)
        if mark is None and not is_number(marked).any():
            return "."
        mark = mark or _presumed_mark(cells, marked.filter(is_number(marked))[0], usual)
        cells.table.conventions.decimal_marks[cells.key] = mark
    return mark


def _evident_mark(text: pl.Series) -> str | None:
    """The mark under which more of the strings are numbers."""
    point, comma = (_parse(text, mark).null_count() for mark in ".,")
    return None if point == comma else "." if point < comma else ","


def _presumed_mark(cells: Cells, doubtful: str, usual: str | None) -> str:
    """For a column that reads both ways, such as 1,234."""
    table, origin = cells.table, cells.table.origin
    if origin is None and usual:
        return usual
    marks = set(table.conventions.decimal_marks.values())
    for key in () if marks else table.keys:
        other = Cells(table, key).distinct.head(_GLANCE)
        if is_number(other).all() and (mark := _evident_mark(other)):
            marks.add(mark)
    if len(marks) == 1:
        return marks.pop()
    if origin is None:
        return "."
    # A file's delimiter speaks for a mark, and so does the file that the model was fitted on.
    hint = {",": ".", ";": ","}.get(origin.delimiter or "")
    if usual and hint in (None, usual):
        return usual
    if not usual and (hint == "." or (hint is None and "," not in doubtful)):
        return "."
    raise cells.fault(
        cells.holding(doubtful),
        "is ambiguous: its mark could be for decimals or for thousands. Say which mark is the"
        " decimal one with --decimal",
    )


def _refusal(cells: Cells, unread: Bools, mark: str) -> InputError:
    row, cell = cells.first(unread)
    marked = isinstance(cell, str) and ("." in cell or "," in cell)
    hint = f" with {mark!r} as the decimal mark" if marked else ""
    if cells.table.origin is None:
        return InputError(
            f"column {cells.key!r} must hold numbers{hint}, but row {row} has {cell!r}"
        )
    remedy = "; mend the cell, or give the file's mark with --decimal" if marked else ""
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
