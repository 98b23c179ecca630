"""Check an exported graph against its model, on synthetic rows with every kind of value."""

import unicodedata
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
import polars as pl
from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.core.trees import dense
from csframe.data.columns.category import Category
from csframe.data.columns.column import Column
from csframe.io.onnx_graph.categories import is_too_large
from csframe.io.onnx_graph.columns import numeric_levels
from csframe.io.onnx_graph.decision import labels_of
from csframe.models.fitted import FittedModel
from csframe.utils.errors import InputError

_N_ROWS = 500
_MISSING_SHARE = 0.05
_RESPELT_SHARE = 0.3  # of a category's cells, which get padding, another letter case and the like
_TOLERANCE = 1e-6  # relative to each value, plus as much of the output's median size


def check(serialised: bytes, fitted: FittedModel) -> None:
    """Raise unless onnxruntime's outputs match the model's. A tie may go either way."""
    if names := fitted.schema.names:  # the graph's names are all text
        fitted = replace(fitted, schema=replace(fitted.schema, names=[*map(str, names)]))
    X, feed = _synthetic_rows(fitted)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"])
    outputs = [output.name for output in session.get_outputs()]
    onnx_outputs = dict(zip(outputs, session.run(outputs, feed), strict=True))
    with warnings.catch_warnings(action="ignore"):
        inputs = fitted.inputs(X) if fitted.has_probabilities else fitted.features_of(X)
    decisions, scores = fitted.run(inputs), fitted.scores(inputs)

    chosen = (onnx_outputs["prediction"][:, None] == labels_of(fitted)).argmax(axis=1)
    rows = np.arange(_N_ROWS)
    pairs = {"prediction": (scores[rows, chosen], scores[rows, decisions.actions])}
    pairs |= {name: (onnx_outputs[name], getattr(decisions, name)) for name in outputs[1:]}
    for name, (found, wanted) in pairs.items():
        close = np.isclose(
            found, wanted, rtol=_TOLERANCE, atol=_TOLERANCE * np.median(np.abs(wanted))
        )
        if n_wrong := np.count_nonzero(~close.reshape(_N_ROWS, -1).all(axis=1)):
            raise InputError(
                f"the model cannot be exported: onnxruntime {onnxruntime.__version__} gave another"
                f" {name} than csframe on {n_wrong} of {_N_ROWS} rows, so nothing was written"
            )


def _synthetic_rows(fitted: FittedModel) -> tuple[Any, dict[str, Any]]:
    """The same rows twice: as X for the model, and as the graph's inputs.

    Both get the same raw strings, so the check covers the matching of categories too.
    """
    schema, rng = fitted.schema, np.random.default_rng(0)
    shape = _N_ROWS, schema.n_features
    features = rng.normal(size=shape) * 10.0 ** rng.integers(-1, 6, (_N_ROWS, 1))
    if fitted.training is not None:  # mostly the training values, in new combinations
        seen = dense(fitted.training.sample.features)
        mixed = np.take_along_axis(seen, rng.integers(len(seen), size=shape), axis=0)
        features = np.where(rng.random(shape) < 0.9, mixed, features)
    features[rng.random(shape) < _MISSING_SHARE] = np.nan

    if schema.names is None:
        X = np.zeros((_N_ROWS, schema.n_columns))
        for at, column, place in schema.inputs:
            levels = numeric_levels(column)
            X[:, at] = (
                features[:, place.start] if levels is None else _sample_levels(levels, np.nan, rng)
            )
            if levels is not None:
                X[rng.random(_N_ROWS) < _MISSING_SHARE, at] += (
                    0.5  # mostly values that were never seen
                )
        return X, {"X": X}
    both = {
        key: _synthetic_column(column, features[:, place], rng)
        for key, column, place in schema.inputs
    }
    for key in fitted.costs.known if fitted.costs and fitted.has_probabilities else ():
        amounts = (
            np.nan_to_num(both[key][1], nan=1.0) if key in both else rng.lognormal(5, 2, _N_ROWS)
        )
        both[key] = amounts, amounts
    return {key: own[0] for key, own in both.items()}, {k: own[1] for k, own in both.items()}


def _synthetic_column(
    column: Column, features: Floats, rng: np.random.Generator
) -> tuple[Any, Any]:
    """One column's values as the model takes them, and as the graph does."""
    if isinstance(column, Category):
        values = _sample_levels(np.array(column.levels, object), "", rng)
        if not is_too_large(column):
            for row in np.flatnonzero(rng.random(_N_ROWS) < _RESPELT_SHARE):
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


def _sample_levels(
    levels: NDArray[Any], missing: str | float, rng: np.random.Generator
) -> NDArray[Any]:
    return rng.choice(np.append(levels, missing), _N_ROWS)
