"""Choose a text file's encoding, and decode it."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from charset_normalizer import CharsetMatch, from_bytes

from csframe.io.files.source import unpacked
from csframe.utils.errors import InputError

LEGACY = "cp1252"
UNREADABLE = (
    "it is not text in a known encoding; name its own with --encoding, such as cp1250 or latin-1"
)

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_SAMPLE_BYTES = 2**18


def encoding_of(path: Path) -> str | None:
    """The file's encoding: a form of Unicode, or `LEGACY`, or None if it is neither.

    Other code pages are not tried, because guessing among them fails on a third of small tables.
    """
    found = from_bytes(
        _sample(path), threshold=9, cp_isolation=[*_UNICODE, LEGACY], preemptive_behaviour=False
    )
    # Almost any bytes decode as UTF-16, but a wrong decoding has no line breaks.
    matches = [
        one for one in found if one.encoding in ("utf_8", LEGACY) or one.bom or _has_lines(one)
    ]
    return max(matches, key=_plausibility).encoding if matches else None


@contextmanager
def decoded(path: Path, encoding: str) -> Iterator[TextIO]:
    """The file's text, with its line ends as they are and no byte order mark."""
    with unpacked(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding, newline="")
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}; try one such as cp1251") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            raise InputError(
                f"it is not all in the encoding {encoding.replace('_', '-')}; name the right one"
                " with --encoding, or save it as UTF-8"
            ) from None


def _sample(path: Path) -> bytes:
    """Bytes to detect the encoding from: the first block that is not ASCII, or else the start.

    The block is extended so that it does not end inside a character.
    """
    with unpacked(path) as file:
        start = sample = file.read(_SAMPLE_BYTES)
        while sample and sample.isascii():
            sample = file.read(_SAMPLE_BYTES)
        while not sample[-4:].isascii() and len(sample) < 2 * _SAMPLE_BYTES and file.peek(1):  # type: ignore[attr-defined]
            sample += file.read(4)
    return sample or start[:1024]


def _plausibility(match: CharsetMatch) -> tuple[bool, bool]:
    """A sort key that prefers text with line breaks, and then UTF-8.

    charset-normalizer's own ranking is meant for prose, and can take a table full of punctuation
    for Chinese in UTF-16.
    """
    return _has_lines(match), "utf_8" in match.could_be_from_charset


def _has_lines(match: CharsetMatch) -> bool:
    return re.search(r"[^\0][\r\n](?!\0)", str(match)) is not None
