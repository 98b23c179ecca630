"""The graph's inputs, one for each column, and the features that the schema makes of them."""

from typing import Any

import numpy as np

from csframe.data.columns.category import Category
from csframe.data.columns.column import Column
from csframe.data.columns.date import Date
from csframe.data.columns.schema import Schema
from csframe.data.columns.spelling import spelt
from csframe.data.columns.vector import Vector
from csframe.io.onnx_graph import categories
from csframe.io.onnx_graph.graph import Graph, Tensor, joined
from csframe.utils.errors import InputError

OUTPUTS = ("prediction", "probabilities", "expected_cost")
_UNITS = {"date": "seconds since 1970-01-01 UTC", "duration": "seconds"}
_DAY = 86_400
_DAYS_IN_400_YEARS = 146_097
_FROM_MARCH_OF_YEAR_0 = 719_468  # days until 1970


def features(schema: Schema, graph: Graph) -> Tensor:
    """(n, features), as `Schema.transform` gives them."""
    for key, column, _ in schema.inputs:
        if column.kind == "text":
            raise InputError(
                f"the text column {key!r} cannot be exported to ONNX; fit a model without it, or"
                " encode it yourself and give the model the vectors"
            )
    if schema.names is None:
        return _of_array(schema, graph.input("X", float, schema.n_columns))
    return joined([_read(graph, key, column) for key, column, _ in schema.inputs])


def number(schema: Schema, graph: Graph, key: Any) -> Tensor:
    """(n, 1): a column that the costs use."""
    if schema.names is None or schema.kinds.get(key, "ignore") not in ("number", "ignore"):
        raise InputError(f"the cost column {key!r} cannot be exported unless it is a plain number")
    return _input(graph, key, float).reshape(1)


def described(schema: Schema, names: list[str]) -> dict[str, dict[str, Any]]:
    """What each of the graph's inputs takes, for the file's metadata."""
    if schema.names is None:
        return {"X": {"kind": "array", "columns": list(schema.kinds.values())}}
    inputs: dict[str, dict[str, Any]] = {name: {"kind": "number"} for name in names}
    for key, column, _ in schema.inputs:
        inputs[str(key)]["kind"] = column.kind
        if isinstance(column, Category):
            inputs[str(key)] |= categories.described(column)
        elif column.kind in _UNITS:
            inputs[str(key)]["unit"] = _UNITS[column.kind]
    return inputs


def _input(graph: Graph, key: Any, dtype: type, *shape: int) -> Tensor:
    if str(key) in ("", *OUTPUTS):
        raise InputError(
            f"the column {key!r} cannot be an input of the graph, whose outputs are"
            f" {', '.join(OUTPUTS)}; give it another name and fit again"
        )
    return graph.input(str(key), dtype, *shape)


def _read(graph: Graph, key: Any, column: Column) -> Tensor:
    if isinstance(column, Category):
        return categories.of_strings(_input(graph, key, str).reshape(1), column)
    if isinstance(column, Vector):
        return _input(graph, key, float, column.length)
    values = _input(graph, key, float).reshape(1)
    return _with_parts(values, column.parts) if isinstance(column, Date) else values


def _of_array(schema: Schema, X: Tensor) -> Tensor:
    if all(column.kind == "number" for _, column, _ in schema.inputs):
        return X.columns(schema.features) if schema.withheld else X
    parts = []
    for at, column, _ in schema.inputs:
        levels = numeric_levels(column)
        if column.kind != "number" and levels is None:
            raise InputError(
                f"column {at} of the array is a {column.kind}, and the graph's one input X holds"
                " only numbers; fit the model on a data frame to export it"
            )
        own = X.columns([at])
        parts.append(
            categories.of_numbers(own, column, levels) if isinstance(column, Category) else own
        )
    return joined(parts)


def numeric_levels(column: Column) -> Any:
    """A category's values as numbers, if that is what they all are."""
    if not isinstance(column, Category):
        return None
    try:
        levels = [float(level) for level in column.levels]
    except ValueError:
        return None
    return np.array(levels) if list(map(spelt, levels)) == column.levels else None


def _with_parts(seconds: Tensor, parts: list[str]) -> Tensor:
    """The calendar repeats every 400 years, and is counted from March so that leap days end it."""
    days = _whole(seconds, _DAY)
    in_era = _rest(days + _FROM_MARCH_OF_YEAR_0, _DAYS_IN_400_YEARS)
    leap_days = _whole(in_era, 1_460) - _whole(in_era, 36_524) + _whole(in_era, 146_096)
    year = _whole(in_era - leap_days, 365)
    in_year = in_era - (year * 365 + _whole(year, 4) - _whole(year, 100))
    month = _whole(in_year * 5 + 2, 153)
    known = {
        "hour": _whole(_rest(seconds, _DAY), 3_600),
        "weekday": _rest(days + 3, 7),
        "month": _rest(month + 2, 12),
        "day": in_year - _whole(month * 153 + 2, 5),
    }
    return seconds.beside([known[part] for part in parts])


def _whole(values: Tensor, divisor: int) -> Tensor:
    return (values / divisor).op("Floor")


def _rest(values: Tensor, divisor: int) -> Tensor:
    return values - _whole(values, divisor) * divisor
