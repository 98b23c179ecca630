"""The encoder `embedding`: a pretrained sentence model, run by ONNX Runtime."""

from typing import Any

from csframe import hookimpl

CSFRAME_PROTOCOL = 2


@hookimpl
def register_encoders(register: Any) -> None:
    register("embedding", _embedding)


def _embedding(model: Any = "Xenova/all-MiniLM-L6-v2", ngrams: bool = True) -> Any:
    from csframe_embedding.encoder import Embedding

    return Embedding(model, ngrams)
