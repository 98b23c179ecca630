"""Columns of a data file that each hold one labeler's answers, such as an LLM's or a rule's."""

import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from csframe.active.ledger import Event, LabelEvent
from csframe.data.columns import read
from csframe.data.columns.spelling import MISSING, match
from csframe.io.files.reader import DataFile
from csframe.io.files.rows import Rows
from csframe.projects.project import OWNER, labeler_name
from csframe.utils.errors import InputError, listing


def parse(file: DataFile, options: Iterable[str]) -> dict[str, str | None]:
    """Turn each COLUMN[:CONFIDENCE_COLUMN] into {column: its confidence column or None}.

    A column's own name may hold a colon, so the file decides where to split.
    """
    columns: dict[str, str | None] = {}
    for text in options:
        splits = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == ":"]
        if file.lookup(text) or not splits:
            name, confidence = file.find(text, "--answers"), None
        else:
            left, right = next((one for one in splits[::-1] if file.lookup(one[0])), splits[-1])
            name, confidence = file.find(left, "--answers"), file.find(right, "--answers")
        if labeler_name(name).casefold() == OWNER:
            raise InputError(f"{OWNER!r} is the name of the owner's own answers; rename the column")
        if columns.setdefault(name, confidence) != confidence:
            raise InputError(f"--answers names {name!r} twice")
    return columns


def events(
    file: DataFile, rows: Rows, columns: Mapping[str, str | None], classes: Sequence[str]
) -> list[LabelEvent]:
    """Return the answers in those of the `columns` that the file has. They are all free.

    An event's row is its position in the file. An empty cell is no answer, and one that is no class
    is kept as an unusable answer.
    """
    found: list[LabelEvent] = []
    for name, confidence in columns.items():
        if (column := file.lookup(name)) is None:
            continue
        texts = read.spellings(rows.table(), column).fill_null("").to_list()
        stated = confidences(rows, file.lookup(confidence) if confidence else None)
        labels = {text: match(text, classes) for text in dict.fromkeys(texts)}
        unusable = [text for text, label in labels.items() if not label and text not in MISSING]
        if unusable and not any(labels.values()):
            raise InputError(
                f"{file.path}: no answer in {column!r} is a class. It has {listing(unusable, 5)},"
                f" and the classes are {listing(classes)}"
            )
        count = 0
        for row, text in enumerate(texts):
            if (label := labels[text]) is not None:
                found.append(LabelEvent(row, Event.ANSWERED, label, name, confidence=stated[row]))
            elif text not in MISSING:
                found.append(LabelEvent(row, Event.UNUSABLE, text, name))
                count += 1
        if count:
            warnings.warn(
                f"{count:,} of the answers in {column!r} are no class, and are not used:"
                f" {listing(unusable, 5)}",
                stacklevel=1,
            )
    return found


def confidences(rows: Rows, column: str | None) -> list[float | None]:
    """Return a column of confidences, on any scale, with None for an empty cell or no column."""
    values = read.numbers(rows.table(), column) if column else np.full(len(rows), np.nan)
    if column and np.isinf(values).any():
        raise rows.fault(int(np.isinf(values).argmax()), column, "it is not a finite number")
    return [None if np.isnan(value) else value for value in values.tolist()]
