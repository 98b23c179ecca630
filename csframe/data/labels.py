"""Validate class labels of any type, and encode them as integers."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Bools, Ints
from csframe.utils import limits
from csframe.utils.aliases import LabelsLike
from csframe.utils.errors import InputError, listing, unknown

UNLABELED = -1


def plain(value: Any) -> Any:
    """Convert a NumPy scalar to its Python value, and leave anything else as it is."""
    return value.item() if isinstance(value, np.generic) else value


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, or a frame library's own missing value."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True


def as_labels(y: LabelsLike, name: str = "y") -> NDArray[Any]:
    """y as a 1-D array in which each label keeps its type."""
    if y is None:
        raise InputError(f"csframe requires {name} to be passed, but the target {name} is None")
    if isinstance(y, range | Iterable) and not hasattr(y, "__array__") and not isinstance(y, str):
        y = np.array(list(y), dtype=object)  # NumPy would turn ["a", nan] into ["a", "nan"]
    labels = np.asarray(y)
    if labels.dtype.kind == "f" and _holds_integers(y):  # nullable integers were cast to float
        labels = np.array(y.to_list(), dtype=object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"{name} must hold one label for each row, not shape {labels.shape}")
    return labels


def _holds_integers(column: object) -> bool:
    """Whether this is a pandas or polars series of an integer dtype."""
    return hasattr(column, "to_list") and "int" in str(getattr(column, "dtype", "")).lower()


def unlabeled(labels: NDArray[Any]) -> Bools:
    """A mask of the labels that are missing (None or NaN)."""
    if labels.dtype.kind == "O":
        return np.fromiter(map(is_missing, labels), bool, len(labels))
    return np.isnan(labels) if labels.dtype.kind == "f" else np.zeros(len(labels), bool)


def sorted_classes(labels: Iterable[Any]) -> NDArray[Any]:
    """The distinct labels, sorted, in an array of their own type."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind != "O":
        classes = np.unique(labels)
    else:
        try:
            distinct = sorted({plain(label) for label in labels})
        except TypeError:
            kinds = listing(sorted({type(label).__name__ for label in labels}))
            raise InputError(f"labels must be all text or all numbers, not {kinds}") from None
        textual = any(isinstance(label, str) for label in distinct)
        classes = np.array(distinct, dtype=object if textual else None)
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise InputError("the labels contain NaN or infinity, which cannot be a class")
    if classes.dtype.kind == "c":
        raise InputError("Complex data not supported: labels must be text or real numbers")
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"the target has {len(classes):,} distinct values, and the limit is"
            f" {limits.CLASSES:,} classes. It is probably an id, free text or a continuous"
            " quantity: choose another column, or group its values into classes"
        )
    return classes


def sorted_actions(actions: Iterable[Any]) -> NDArray[Any]:
    """Like `sorted_classes`, but numbers and strings may mix, as in [0, 1, "review"]."""
    distinct = {plain(action) for action in actions}
    words = {action for action in distinct if isinstance(action, str)}
    if words and words != distinct:
        return np.array([*sorted_classes(distinct - words).tolist(), *sorted(words)], object)
    return sorted_classes(distinct)


def encode(labels: NDArray[Any], classes: NDArray[Any], *, partial: bool = False) -> Ints:
    """Each label's position in `classes`. With `partial`, a missing label is `UNLABELED`."""
    missing = unlabeled(labels)
    if missing.any() and not partial:
        raise InputError(
            f"the label of row {missing.argmax()} is missing (None or NaN); label that row or"
            " leave it out"
        )
    position = {label: k for k, label in enumerate(classes.tolist())}
    present = labels[~missing]
    values, inverse = (
        (present, slice(None))
        if present.dtype.kind == "O"
        else np.unique(present, return_inverse=True)
    )
    codes = np.full(len(labels), UNLABELED, np.int64)
    found = []
    for label in values.tolist():
        try:
            found.append(position[label])
        except (KeyError, TypeError):
            raise InputError(unknown("label", plain(label), position, "Classes")) from None
    codes[~missing] = np.array(found, np.int64)[inverse]
    return codes
