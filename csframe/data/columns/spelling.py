"""When two spellings mean the same, and which mean nothing."""

import re
import unicodedata
from collections.abc import Sequence

from csframe.data.series import spelt

__all__ = ["EDGES", "MISSING", "NO_QUANTITY", "clean", "folded", "loose", "match", "spelt"]

EDGES = " \t\r\n\x00\u00a0\u200b\u202f\u3000\ufeff"

MISSING = [
    *("", "?", "-", "--", ".", "\u2013", "\u2014", "\\N", "<NA>", "#N/A"),
    *("N/A", "n/a", "NA", "n.a.", "NaN", "nan", "NaT", "NULL", "null", "None"),
]

NO_QUANTITY = [
    *sorted({spelling.lower() for spelling in MISSING}),
    *("missing", "nil", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
]
"""Among numbers or dates these can mean nothing but a gap, in any letter case."""

_NUMERAL = re.compile(r"\+?(-?)0*([0-9]+)(?:[.,]([0-9]*?)0*)?")


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(EDGES)


def folded(text: str) -> str:
    """The spelling under which two names that a person would call the same are equal."""
    return unicodedata.normalize("NFKC", text).casefold()


def loose(text: str) -> str:
    """Forgives spaces, letter case, and what a spreadsheet does to numbers, truths and dates."""
    text = " ".join(folded(clean(text).removeprefix("'")).split()).removesuffix(" 00:00:00")
    if numeral := _NUMERAL.fullmatch(text):
        return f"{numeral[1]}{numeral[2]}.{numeral[3] or ''}".removesuffix(".")
    return {"true": "1", "false": "0"}.get(text, text)


def match(text: str, choices: Sequence[str]) -> str | None:
    """The choice that `text` is, or else the only one that it could be."""
    if text in choices:
        return text
    fits = [choice for choice in choices if loose(choice) == loose(text)]
    return fits[0] if len(fits) == 1 else None
