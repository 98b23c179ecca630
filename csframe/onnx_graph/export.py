"""`export`."""

import os
from typing import Any

from csframe.checks.errors import InputError, require_extra
from csframe.models.fitted import FittedModel
from csframe.storage.atomic import check_writable, replacing

_MOST_BYTES = 2**31 - 1  # protobuf's own limit


def export(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as ONNX, from the raw columns to the decision.

    The graph has an input for each column that it reads, or one input `X` for an array. Its outputs
    are `prediction` and, where the model has them, `probabilities` and `expected_cost`. It is run
    and compared with the model before it is written. What cannot be exported, such as a text column
    or your own estimator, is refused by name. It needs the extra `onnx`.
    """
    require_extra("export", "onnx", "onnx", "onnxruntime")
    from csframe.onnx_graph.check import check
    from csframe.onnx_graph.decision import translate

    if not isinstance(model, FittedModel):
        if not hasattr(type(model), "_fitted_model"):
            raise InputError(
                f"export takes one of csframe's own fitted models and then a path; a"
                f" {type(model).__name__} cannot be exported to ONNX"
            )
        if not model.__sklearn_is_fitted__():
            raise InputError("the model is not fitted yet, so there is nothing to export")
        model = model._fitted_model
    check_writable(path)
    graph = translate(model)
    if sum(part.ByteSize() for part in (*graph.graph.node, *graph.graph.initializer)) > _MOST_BYTES:
        raise InputError("the model is over the 2 GB that an ONNX file holds; fit fewer trees")
    serialised = graph.SerializeToString()
    check(serialised, model)
    with replacing(path) as temporary:
        temporary.write_bytes(serialised)
