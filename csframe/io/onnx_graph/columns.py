"""The graph's inputs, one for each column, and the features that the schema makes of them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from csframe.core.jit import Floats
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
_SECONDS_PER_DAY = 86_400
_DAYS_IN_400_YEARS = 146_097
_DAYS_FROM_YEAR_0 = 719_468  # from 1 March of the year 0 to 1 January 1970


def features(schema: Schema, graph: Graph) -> Tensor:
    """The feature matrix, as `Schema.transform` computes it."""
    for key, column, _ in schema.inputs:
        if column.kind == "text":
            raise InputError(
                f"the text column {key!r} cannot be exported to ONNX; fit a model without it, or"
                " encode it yourself and give the model the vectors"
            )
    if schema.names is None:
        return _array_features(schema, graph.input("X", float, schema.n_columns))
    return joined([_column_features(graph, key, column) for key, column, _ in schema.inputs])


def number(schema: Schema, graph: Graph, key: Hashable) -> Tensor:
    """The input for a cost column, with shape (n_rows, 1)."""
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


def _input(graph: Graph, key: Hashable, dtype: type, *shape: int) -> Tensor:
    if str(key) in ("", *OUTPUTS):
        raise InputError(
            f"the column {key!r} cannot be an input of the graph, whose outputs are"
            f" {', '.join(OUTPUTS)}; give it another name and fit again"
        )
    return graph.input(str(key), dtype, *shape)


def _column_features(graph: Graph, key: Hashable, column: Column) -> Tensor:
    if isinstance(column, Category):
        return categories.of_strings(_input(graph, key, str).reshape(1), column)
    if isinstance(column, Vector):
        return _input(graph, key, float, column.length)
    values = _input(graph, key, float).reshape(1)
    return _date_features(values, column.parts) if isinstance(column, Date) else values


def _array_features(schema: Schema, X: Tensor) -> Tensor:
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
        if isinstance(column, Category) and levels is not None:
            own = categories.of_numbers(own, column, levels)
        parts.append(own)
    return joined(parts)


def numeric_levels(column: Column) -> Floats | None:
    """A category's levels as numbers, or None unless they all are numbers."""
    if not isinstance(column, Category):
        return None
    try:
        levels = [float(level) for level in column.levels]
    except ValueError:
        return None
    return np.array(levels) if list(map(spelt, levels)) == column.levels else None


def _date_features(seconds: Tensor, parts: list[str]) -> Tensor:
    """The seconds since 1970, followed by the calendar `parts` of the date.

    This is Howard Hinnant's `civil_from_days` algorithm. The calendar repeats every 400 years, and
    years are counted from March so that a leap day comes last.
    """
    days = _floor_div(seconds, _SECONDS_PER_DAY)
    in_era = _modulo(days + _DAYS_FROM_YEAR_0, _DAYS_IN_400_YEARS)
    leap_days = _floor_div(in_era, 1_460) - _floor_div(in_era, 36_524) + _floor_div(in_era, 146_096)
    year = _floor_div(in_era - leap_days, 365)
    in_year = in_era - (year * 365 + _floor_div(year, 4) - _floor_div(year, 100))
    month = _floor_div(in_year * 5 + 2, 153)
    known = {
        "hour": _floor_div(_modulo(seconds, _SECONDS_PER_DAY), 3_600),
        "weekday": _modulo(days + 3, 7),
        "month": _modulo(month + 2, 12),
        "day": in_year - _floor_div(month * 153 + 2, 5),
    }
    return seconds.beside([known[part] for part in parts])


def _floor_div(values: Tensor, divisor: int) -> Tensor:
    return (values / divisor).op("Floor")


def _modulo(values: Tensor, divisor: int) -> Tensor:
    return values - _floor_div(values, divisor) * divisor
