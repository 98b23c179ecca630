"""Read the class probabilities that a user gives to `decide`."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.data.columns import read
from csframe.data.table import Table
from csframe.utils.errors import InputError, listing

_ROUNDING = 0.02  # by which a row of probabilities, as they were written down, may miss 1
_PREFIX = "probability_"  # of the columns that `csframe predict --probabilities` writes


def read_probabilities(given: Any, classes: Sequence[Any] | None) -> tuple[Floats, list[Any]]:
    """The probabilities as (n, K), and the class of each column.

    `classes` are in the order of unnamed columns. Without them, the classes are numbered.
    """
    order, name = list(classes or ()), getattr(given, "name", None)
    spelt = {prefix + str(label): label for prefix in (_PREFIX, "") for label in order}
    if hasattr(given, "columns") or isinstance(given, Mapping):
        table = Table(given)
        given = np.column_stack([read.numbers(table, key) for key in table.keys])
        if table.n_columns == 1:
            given, name = given[:, 0], table.keys[0]
        elif list(table.keys) != list(range(table.n_columns)):  # pandas' own numbers name nothing
            order = [spelt.get(str(key), key) for key in table.keys]
    elif _is_one_row(given, order):
        raise InputError(
            "this Series is indexed by the classes, but a Series is read as one class's probability"
            " for each row; pass series.to_frame().T"
        )
    try:
        chances = np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError("probabilities must be numbers, with a column for each class") from None
    if chances.ndim == 1:
        both = [1 - chances, chances]
        chances = np.column_stack(both[::-1] if _names_first(name, order or [0, 1]) else both)
    order = order or list(range(chances.shape[-1]))
    if chances.ndim != 2 or not chances.shape[1] == len(set(order)) == len(order):
        raise InputError(
            f"probabilities must have a column for each of {listing(order)}, not shape"
            f" {np.shape(given)}"
        )
    totals = chances @ np.ones(len(order))
    if not (chances.min(initial=0) >= 0 and np.abs(totals - 1).max(initial=0) <= _ROUNDING):
        row = np.argmin((chances >= 0).all(axis=1) & (np.abs(totals - 1) <= _ROUNDING))
        raise InputError(
            f"the probabilities of row {row} are {listing(chances[row].tolist())}; they must lie"
            " between 0 and 1, and add up to 1"
        )
    return chances, order


def _is_one_row(given: Any, classes: list[Any]) -> bool:
    """Whether it is a pandas Series whose index holds the names of the classes."""
    if not hasattr(given, "iloc") or len(given) != len(classes):
        return False
    return any(isinstance(label, str) for label in classes) and set(given.index) == set(classes)


def _names_first(name: Any, classes: list[Any]) -> bool:
    """Whether a lone column is named for the first of two classes. A near miss gets a warning."""
    if name is None or len(classes) != 2:
        return False
    first, second = map(str, classes)
    numbered = not isinstance(name, str | bool | np.bool_) and name == 0  # as pandas does unasked
    if not numbered and first in (str(name), str(name).removeprefix(_PREFIX)):
        return True
    if _mentions(name, first) and not _mentions(name, second):
        warnings.warn(
            f"the probabilities are named {name!r}, but one column is read as the chance of the"
            f" second class, {classes[1]!r}. If it is that of {classes[0]!r}, name it {first!r}",
            stacklevel=4,
        )
    return False


def _mentions(name: Any, label: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", str(name))
    whole = rf"(?<![^\W_]){re.escape(label)}(?![^\W_])"
    return any(re.search(whole, text, re.IGNORECASE) for text in (str(name), words))
