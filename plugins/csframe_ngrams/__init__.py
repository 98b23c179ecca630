"""The encoder `ngrams`: TF-IDF of words and of pieces of words, offline and in any script."""

from typing import Any

from csframe import hookimpl

CSFRAME_PROTOCOL = 2


@hookimpl
def register_encoders(register: Any) -> None:
    register("ngrams", _ngrams)


def _ngrams(max_features: int = 200_000) -> Any:
    from csframe_ngrams.tfidf import NGrams

    return NGrams(max_features)
