"""String normalisation: which spellings are equivalent, and which mean a missing value."""

import re
import unicodedata
from collections.abc import Sequence

from csframe.data.series import spelt

__all__ = ["EDGES", "MISSING", "NO_QUANTITY", "clean", "folded", "loose", "match", "spelt"]

# The whitespace and invisible characters that are trimmed from both ends of a cell.
EDGES = " \t\r\n\x00\u00a0\u200b\u202f\u3000\ufeff"

# How text files write a missing value.
MISSING = [
    *("", "?", "-", "--", ".", "\u2013", "\u2014", "\\N", "<NA>", "#N/A"),
    *("N/A", "n/a", "NA", "n.a.", "NaN", "nan", "NaT", "NULL", "null", "None"),
]

NO_QUANTITY = [
    *sorted({spelling.lower() for spelling in MISSING}),
    *("missing", "nil", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
]
"""Among numbers, dates or durations, these mean a missing value in any letter case."""

_NUMERAL = re.compile(r"\+?(-?)0*([0-9]+)(?:[.,]([0-9]*?)0*)?")


def clean(text: str) -> str:
    """The text trimmed, and in Unicode's composed form (NFC)."""
    return unicodedata.normalize("NFC", text).strip(EDGES)


def folded(text: str) -> str:
    """The text normalised for comparing names without regard to case (NFKC, case-folded)."""
    return unicodedata.normalize("NFKC", text).casefold()


def loose(text: str) -> str:
    """A key for fuzzy matching, which ignores letter case and spacing.

    It also undoes what spreadsheets do to values: "007" and "7.0" give "7", "TRUE" gives "1", and a
    date loses a time of 00:00:00.
    """
    text = " ".join(folded(clean(text).removeprefix("'")).split()).removesuffix(" 00:00:00")
    if numeral := _NUMERAL.fullmatch(text):
        return f"{numeral[1]}{numeral[2]}.{numeral[3] or ''}".removesuffix(".")
    return {"true": "1", "false": "0"}.get(text, text)


def match(text: str, choices: Sequence[str]) -> str | None:
    """The choice equal to `text`, or else the only one with the same `loose` key, or else None."""
    if text in choices:
        return text
    fits = [choice for choice in choices if loose(choice) == loose(text)]
    return fits[0] if len(fits) == 1 else None
