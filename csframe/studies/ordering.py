"""The order in which a reader expects classes, actions and segments to be listed."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from csframe.costs.matrix import CostMatrix, written_order
from csframe.models.fitted import FittedModel
from csframe.utils.aliases import LabelsLike


def user_order(
    y: LabelsLike, matrix: CostMatrix | None, model: FittedModel | None = None
) -> list[Any]:
    """The classes and actions as the user ordered them: in y's type, or else in the cost table."""
    dtype = getattr(y, "dtype", None)
    ordered = isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False)
    levels = list(y.dtype.categories) if ordered else []
    return [
        *levels,
        *written_order(matrix),
        *(model.notes.get("written_order", ()) if model else ()),
    ]


def reading_order(names: Sequence[Any], written: Sequence[Any] = ()) -> list[int]:
    """The positions of `names`: first those that are in `written`, in that order, then the rest.

    The rest are in natural order, in which "week 2" comes before "week 10".
    """
    place = {str(name): at for at, name in reversed(list(enumerate(written)))}

    def key(at: int) -> tuple[int, list[Any]]:
        name = names[at]
        parts = re.split(r"([0-9]{1,18})", name) if isinstance(name, str) else ["", name]
        natural = [float(part) if odd % 2 else part for odd, part in enumerate(parts)]
        return place.get(str(name), len(written)), natural

    return sorted(range(len(names)), key=key)
