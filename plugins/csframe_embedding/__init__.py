"""The encoder `embedding`: a pretrained sentence embedding model, run by ONNX Runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csframe import hookimpl

if TYPE_CHECKING:
    from csframe.protocols import Encoder, Register

CSFRAME_PROTOCOL = 2


@hookimpl
def register_encoders(register: Register) -> None:
    register("embedding", _embedding)


def _embedding(model: object = "Xenova/all-MiniLM-L6-v2", ngrams: bool = True) -> Encoder:
    from csframe_embedding.encoder import Embedding

    return Embedding(model, ngrams)
