"""Read the class probabilities that a user gives to `decide`."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.data.columns import read
from csframe.data.table import Table
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing

_SUM_TOLERANCE = 0.02  # by which a row of rounded probabilities may miss a sum of 1
_COLUMN_PREFIX = "probability_"  # of the columns that `csframe predict --probabilities` writes


def read_probabilities(given: TableLike, classes: Sequence[Any] | None) -> tuple[Floats, list[Any]]:
    """The probabilities as (n, K), and the class of each column.

    `classes` are in the order of unnamed columns. Without them, the classes are numbered.
    """
    order, name = list(classes or ()), getattr(given, "name", None)
    spelt = {prefix + str(label): label for prefix in (_COLUMN_PREFIX, "") for label in order}
    if hasattr(given, "columns") or isinstance(given, Mapping):
        table = Table(given)
        given = np.column_stack([read.numbers(table, key) for key in table.keys])
        if table.n_columns == 1:
            given, name = given[:, 0], table.keys[0]
        elif list(table.keys) != list(range(table.n_columns)):  # not pandas' default headings
            order = [spelt.get(str(key), key) for key in table.keys]
    elif _is_one_row(given, order):
        raise InputError(
            "this Series is indexed by the classes, but a Series is read as one class's probability"
            " for each row; pass series.to_frame().T"
        )
    try:
        probabilities = np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError("probabilities must be numbers, with a column for each class") from None
    if probabilities.ndim == 1:
        both = [1 - probabilities, probabilities]
        probabilities = np.column_stack(both[::-1] if _names_first(name, order or [0, 1]) else both)
    order = order or list(range(probabilities.shape[-1]))
    if probabilities.ndim != 2 or not probabilities.shape[1] == len(set(order)) == len(order):
        raise InputError(
            f"probabilities must have a column for each of {listing(order)}, not shape"
            f" {np.shape(given)}"
        )
    totals = probabilities @ np.ones(len(order))
    if not (
        probabilities.min(initial=0) >= 0 and np.abs(totals - 1).max(initial=0) <= _SUM_TOLERANCE
    ):
        row = np.argmin((probabilities >= 0).all(axis=1) & (np.abs(totals - 1) <= _SUM_TOLERANCE))
        raise InputError(
            f"the probabilities of row {row} are {listing(probabilities[row].tolist())}; they must"
            " lie between 0 and 1, and add up to 1"
        )
    return probabilities, order


def _is_one_row(given: TableLike, classes: list[Any]) -> bool:
    """Whether it is a pandas Series whose index holds the names of the classes."""
    if not hasattr(given, "iloc") or len(given) != len(classes):
        return False
    return any(isinstance(label, str) for label in classes) and set(given.index) == set(classes)


def _names_first(name: object, classes: list[Any]) -> bool:
    """Whether a lone column is named for the first of two classes. A near miss gets a warning."""
    if name is None or len(classes) != 2:
        return False
    first, second = map(str, classes)
    numbered = not isinstance(name, str | bool | np.bool_) and name == 0  # pandas' default name
    if not numbered and first in (str(name), str(name).removeprefix(_COLUMN_PREFIX)):
        return True
    if _mentions(name, first) and not _mentions(name, second):
        warnings.warn(
            f"the probabilities are named {name!r}, but one column is read as the probability of"
            f" the second class, {classes[1]!r}. If it is that of {classes[0]!r}, name it"
            f" {first!r}",
            stacklevel=4,
        )
    return False


def _mentions(name: object, label: str) -> bool:
    """Whether `label` is one of the words of `name`, in snake case, camel case or plain text."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", str(name))
    whole = rf"(?<![^\W_]){re.escape(label)}(?![^\W_])"
    return any(re.search(whole, text, re.IGNORECASE) for text in (str(name), words))
