"""Hold a graph to its model, on rows made up to reach every kind of value."""

import unicodedata
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
import polars as pl

from csframe.core.jit import Floats
from csframe.core.trees import dense
from csframe.data.columns.category import Category
from csframe.data.columns.column import Column
from csframe.io.onnx_graph.categories import is_too_large
from csframe.io.onnx_graph.columns import numeric_levels
from csframe.io.onnx_graph.decision import labels_of
from csframe.models.fitted import FittedModel
from csframe.utils.errors import InputError

_ROWS = 500
_MISSING = 0.05
_RESPELT = 0.3  # the share of a category's cells
_CLOSE = 1e-6  # of the largest value of its kind


def check(serialised: bytes, fitted: FittedModel) -> None:
    """Raise unless onnxruntime gives what the model gives. A tie may go either way."""
    if names := fitted.schema.names:  # the graph's names are all text
        fitted = replace(fitted, schema=replace(fitted.schema, names=[*map(str, names)]))
    X, feed = _made_up(fitted)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])
    outputs = [output.name for output in session.get_outputs()]
    theirs = dict(zip(outputs, session.run(outputs, feed), strict=True))
    with warnings.catch_warnings(action="ignore"):
        inputs = fitted.inputs(X) if fitted.has_probabilities else fitted.features_of(X)
    decisions, scores = fitted.run(inputs), fitted.scores(inputs)

    chosen = (theirs["prediction"][:, None] == labels_of(fitted)).argmax(axis=1)
    rows = np.arange(_ROWS)
    pairs = {"prediction": (scores[rows, chosen], scores[rows, decisions.actions])}
    pairs |= {name: (theirs[name], getattr(decisions, name)) for name in outputs[1:]}
    for name, (found, wanted) in pairs.items():
        close = np.isclose(found, wanted, rtol=_CLOSE, atol=_CLOSE * np.median(np.abs(wanted)))
        if not close.all():
            raise InputError(
                f"the model cannot be exported: onnxruntime {onnxruntime.__version__} gave another"
                f" {name} than csframe on {np.count_nonzero(~close.reshape(_ROWS, -1).all(axis=1))}"
                f" of {_ROWS} rows, so nothing was written"
            )


def _made_up(fitted: FittedModel) -> tuple[Any, dict[str, Any]]:
    """The same rows as the model takes them, and as the graph does. Both get the raw strings."""
    schema, rng = fitted.schema, np.random.default_rng(0)
    shape = _ROWS, schema.n_features
    features = rng.normal(size=shape) * 10.0 ** rng.integers(-1, 6, (_ROWS, 1))
    if fitted.training is not None:  # mostly the training values, in new combinations
        seen = dense(fitted.training.sample.features)
        mixed = np.take_along_axis(seen, rng.integers(len(seen), size=shape), axis=0)
        features = np.where(rng.random(shape) < 0.9, mixed, features)
    features[rng.random(shape) < _MISSING] = np.nan

    if schema.names is None:
        X = np.zeros((_ROWS, schema.n_columns))
        for at, column, place in schema.inputs:
            levels = numeric_levels(column)
            X[:, at] = features[:, place.start] if levels is None else _drawn(levels, np.nan, rng)
            if levels is not None:
                X[rng.random(_ROWS) < _MISSING, at] += 0.5  # mostly values that were never seen
        return X, {"X": X}
    both = {key: _column(column, features[:, place], rng) for key, column, place in schema.inputs}
    for key in fitted.costs.known if fitted.costs and fitted.has_probabilities else ():
        amounts = (
            np.nan_to_num(both[key][1], nan=1.0) if key in both else rng.lognormal(5, 2, _ROWS)
        )
        both[key] = amounts, amounts
    return {key: own[0] for key, own in both.items()}, {k: own[1] for k, own in both.items()}


def _column(column: Column, features: Floats, rng: np.random.Generator) -> tuple[Any, Any]:
    if isinstance(column, Category):
        values = _drawn(np.array(column.levels, object), "", rng)
        if not is_too_large(column):
            for row in np.flatnonzero(rng.random(_ROWS) < _RESPELT):
                values[row] = _respelt(values[row], rng)
        return values.tolist(), values
    if column.kind == "vector":
        return pl.Series(features), features
    values = features[:, 0].copy()
    if column.kind == "number":
        return values, values
    values = values.clip(-1e10, 1e10).round()
    stored = pl.Datetime("ms") if column.kind == "date" else pl.Duration("ms")
    return pl.Series(1000 * values, nan_to_null=True).cast(pl.Int64).cast(stored), values


def _respelt(level: str, rng: np.random.Generator) -> str:
    """The level as a caller might send it, or a value near it that the model never saw."""
    spellings = [
        *(f"{level}   ", f"\t{level}\u00a0", unicodedata.normalize("NFD", level)),
        *(level.lower(), level.upper(), f"{level}.5", f"{level}x", "NA"),
    ]
    return spellings[rng.integers(len(spellings))]


def _drawn(levels: Any, missing: Any, rng: np.random.Generator) -> Any:
    return rng.choice(np.append(levels, missing), _ROWS)
