"""The encoder, and the record of the exact model that it used."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csframe import InputError
from csframe.protocols import State
from csframe_embedding import network


class Embedding:
    """A sentence model misses rare words and names, so by default the n-grams go beside it."""

    def __init__(self, model: Any, ngrams: bool) -> None:
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"model must be a name on the hub or a folder, not {model!r}")
        self.model = str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
        self.beside = "ngrams" if ngrams else None

    def fit(self, texts: list[str], seed: int) -> "Pretrained":
        loaded = network.load(self.model, None)
        return Pretrained(self.model, loaded.revision, loaded.digest)

    def restore(self, state: State) -> "Pretrained":
        return Pretrained(**state)


@dataclass(frozen=True)
class Pretrained:
    """The weights are not saved; `digest` makes sure that those found later are the same."""

    model: str
    revision: str | None
    digest: str

    def transform(self, texts: list[str]) -> Any:
        loaded = network.load(self.model, self.revision)
        if loaded.digest != self.digest:
            raise InputError(
                f"the embedding model {self.model!r} is not the one that was fitted with, whose"
                f" SHA-256 is {self.digest}; put that one back, or fit again"
            )
        return loaded.embed(texts)

    def state(self) -> State:
        return dict(vars(self))
