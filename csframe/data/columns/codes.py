"""Tell codes, such as postcodes, phone numbers and versions, from the numbers that they resemble.

Parsing a code as a number can merge two values, and taking it for a mistyped number refuses a valid
file. The functions here take a column's distinct strings.
"""

import polars as pl

_SAMPLE_VALUES = 200
_MAX_TYPOS = 5
_MIN_ROUND_SHARE = 0.03  # about a tenth of versions end in 0; far fewer suggests decimals

_UNITS = (
    r"(?i:[kmc]m|[km]g|ml|lbs?|oz|ft|mi|[kmgt]b|[kmg]?hz|kwh?|hp|cc|yrs?|hrs?|ms|bn|k)"
    r"|mo|in|[mglthdsxy]|[^\w\s+.,/#-]\D{0,3}"
)
_WITH_SUFFIX = r"^[-+]?[0-9][0-9.,]* ?([^0-9+., _-][^0-9+.,]{0,5})$"
_WITH_UNIT = rf"^[-+]?[0-9][0-9.,]* ?(?:{_UNITS})$|^[-+]?[0-9]+[.,][0-9]+ ?\p{{L}}{{1,6}}$"
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")

_ALPHANUMERIC = r"^[\p{Lu}\d][\p{Lu}\d ./#_-]*$|^\w[\w./#-]*$|^\d+ \p{L}{1,2}$"
_PREFIXED = r"^\p{Lu}{1,3}-?\d\d"
_DIGIT_GROUPS = r"^\+?[\d()]+(?:[ ./-]+[\d()]+)+(?: ?(?i:x|ext\.?) ?\d+)?$"
_VERSION = r"^\d+(?:\.\d+){2,}$"
# What a spreadsheet makes of a number that it mistakes for a date.
_MANGLED = r"(?i)(?:^|[^a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:$|[^a-z])"
_PHONE = r"^\+\d{10,15}$|^(?:\+\d{1,3} )?\d{2,4}(?: \d{3,4})* \d{4,8}$|^0\d+(?: \d{3,})+$"
_LIKE_AN_EXPONENT = r"^\d{2,}E\d+$"
_MAJOR_MINOR = r"^\d+(?:\.(?:0|[1-9]\d{0,2}))?$"
_BEYOND_A_FLOAT = r"^\d{16,}$"


def has_unit(text: pl.Series) -> pl.Series:
    """Which strings are a number and a unit: a common one, or a word that most of them share."""
    known = text.str.contains(_WITH_UNIT)
    suffixes = text.str.extract(_WITH_SUFFIX)
    for suffix in suffixes.drop_nulls().mode():
        shared = (suffixes == suffix).fill_null(False)
        is_word = len(suffix) > 1 and not suffix.isupper() and suffix not in _ORDINAL_SUFFIXES
        return known | shared if is_word and 2 * shared.sum() > suffixes.count() else known
    return known


def are_digit_codes(text: pl.Series) -> bool:
    """Whether strings that would all parse as numbers are written as only codes are."""
    if text.str.contains("^0[0-9]+$").any():
        return True
    sample = text.head(_SAMPLE_VALUES)
    if 2 * sample.str.contains(f"{_PHONE}|{_LIKE_AN_EXPONENT}").sum() > len(sample):
        return True
    return sample.str.contains(_MAJOR_MINOR).all() and _are_versions(text)


def are_long_digits(text: pl.Series) -> bool:
    """Whether the strings are all runs of more digits than a float is sure to hold.

    Round ones, such as times in nanoseconds, are quantities.
    """
    return text.str.contains(_BEYOND_A_FLOAT).all() and not text.str.ends_with("000").all()


def are_codes_not_typos(numerals: pl.Series, others: pl.Series) -> bool:
    """Whether the `others`, which are not numbers, are codes like the `numerals` beside them.

    V57 among ICD codes is one, and so is 10001-2345 among ZIP codes. "about 3" and "12 kg" are not.
    """
    alphanumeric = others.str.contains(_ALPHANUMERIC) & others.str.contains(r"\p{L}")
    grouped = others.str.contains(_DIGIT_GROUPS) & (others.str.count_matches(r"\d") >= 7)
    shaped = alphanumeric | grouped | others.str.contains(_VERSION)
    codes = others.filter(
        shaped & others.str.contains(r"\d") & ~has_unit(others) & ~others.str.contains(_MANGLED)
    )
    if codes.is_empty() or 2 * len(codes) < len(others):
        return False
    return (
        len(codes) > _MAX_TYPOS
        or codes.str.contains(_PREFIXED).sum() > 1
        or are_of_one_length(numerals)
    )


def are_of_one_length(text: pl.Series) -> bool:
    """Whether the strings are runs of four digits or more, all equally long."""
    return text.str.contains("^[0-9]{4,}$").all() and text.str.len_bytes().n_unique() == 1


def clashing(text: pl.Series, values: pl.Series) -> pl.Series:
    """Strings that parse to the same one of `values` but may differ in meaning; empty if none do.

    1.1 and 1.10 may differ, and so may 1e3 and 1000, or $5 and €5. 5 and 5.0 do not.
    """
    own = pl.col("text")
    differ = (
        (own.str.contains(rf"^\d+\.\d+$|{_BEYOND_A_FLOAT}").sum() > 1)
        | own.str.contains(r"^\d+[eE]\d+$").any()
        | (own.filter(pl.col("value") != 0).str.extract(r"(\p{Sc})").drop_nulls().n_unique() > 1)
    )
    merged = pl.DataFrame({"text": text, "value": values}).filter(values.is_duplicated())
    groups = merged.group_by("value", maintain_order=True).agg("text", differ=differ)
    return next(iter(groups.filter("differ")["text"]), text.clear())


def _are_versions(text: pl.Series) -> bool:
    """Whether the strings are versions such as 3.9 and 3.10, with consecutive minor numbers."""
    round_minors = text.str.contains(r"\.[1-9]\d?0$").sum()
    if round_minors < _MIN_ROUND_SHARE * len(text) or not text.str.contains(_MAJOR_MINOR).all():
        return False
    minors = text.str.extract(r"\.([1-9]\d*)$").drop_nulls().cast(pl.Int64).unique().sort()
    return bool(minors[0] < 10 and 2 * len(minors) > minors[-1] - minors[0])
