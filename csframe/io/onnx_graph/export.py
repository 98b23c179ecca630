"""`csframe.export`: write a fitted model as an ONNX file."""

import json
import os
import warnings
from typing import Any

from csframe.data.columns.category import Category
from csframe.models.fitted import FittedModel
from csframe.utils.atomic import check_writable, replacing
from csframe.utils.errors import InputError, require_extra

_MAX_FILE_BYTES = 2**31 - 1  # protobuf's own limit


def export(model: object, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as ONNX, from the raw columns to the decision.

    The graph has an input for each column that it reads, or one input `X` for an array. Its outputs
    are `prediction` and, where the model has them, `probabilities` and `expected_cost`. It is run
    and compared with the model before it is written. What cannot be exported, such as a text column
    or your own estimator, is refused by name. It needs the extra `onnx`.
    """
    require_extra("export", "onnx", "onnx", "onnxruntime")
    from csframe.io.onnx_graph import categories, columns
    from csframe.io.onnx_graph.check import check
    from csframe.io.onnx_graph.decision import translate

    model = _fitted_model(model)
    check_writable(path)
    graph = translate(model)
    inputs = columns.described(model.schema, [own.name for own in graph.graph.input])
    graph.metadata_props.add(key="inputs", value=json.dumps(inputs))
    if (
        sum(part.ByteSize() for part in (*graph.graph.node, *graph.graph.initializer))
        > _MAX_FILE_BYTES
    ):
        raise InputError("the model is over the 2 GB that an ONNX file holds; fit fewer trees")
    serialised = graph.SerializeToString()
    check(serialised, model)
    for key, column, _ in model.schema.inputs if model.schema.names else ():
        if isinstance(column, Category) and categories.is_too_large(column):
            warnings.warn(
                f"column {key!r} has so many values that the ONNX file matches them only exactly,"
                " whereas predict ignores padding and letter case. Send them without padding,"
                " spelt as the file's metadata lists them under 'inputs'",
                UserWarning,
                stacklevel=2,
            )
    with replacing(path) as temporary:
        temporary.write_bytes(serialised)


def _fitted_model(model: Any) -> FittedModel:
    if isinstance(model, FittedModel):
        return model
    if not hasattr(type(model), "_fitted_model"):
        raise InputError(
            f"export takes one of csframe's own fitted models and then a path; a"
            f" {type(model).__name__} cannot be exported to ONNX"
        )
    if not model.__sklearn_is_fitted__():
        raise InputError("the model is not fitted yet, so there is nothing to export")
    fitted: FittedModel = model._fitted_model
    return fitted
