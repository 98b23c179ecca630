"""The encoder `ngrams`: TF-IDF of word and character n-grams, offline and in any script."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csframe import hookimpl

if TYPE_CHECKING:
    from csframe.protocols import Encoder, Register

CSFRAME_PROTOCOL = 2


@hookimpl
def register_encoders(register: Register) -> None:
    register("ngrams", _ngrams)


def _ngrams(max_features: int = 200_000) -> Encoder:
    from csframe_ngrams.tfidf import NGrams

    return NGrams(max_features)
