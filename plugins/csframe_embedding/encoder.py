"""The encoder, and the record of the exact model that it used."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from csframe import InputError
from csframe.protocols import State
from csframe_embedding import loading, recipe


class Embedding:
    """The encoder `embedding`. `model` is a folder, or a name on the Hugging Face hub.

    A text that is longer than the model takes is cut into windows, whose vectors are averaged.
    A sentence model misses rare words and names, so with `ngrams` the text also gets TF-IDF
    features.
    """

    def __init__(self, model: object, ngrams: bool) -> None:
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"model must be a name on the hub or a folder, not {model!r}")
        self.model = str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
        self.beside = "ngrams" if ngrams else None

    def fit(self, texts: list[str], seed: int) -> "Pretrained":
        network, revision = loading.named(self.model)
        network.embed([])  # so that a model which cannot be run is refused here
        prompt = recipe.prompt(network.folder, self.model)
        return Pretrained(self.model, revision, files=network.digests, prompt=prompt, whole=True)

    def restore(self, state: State) -> "Pretrained":
        return Pretrained(**state)


@dataclass(frozen=True)
class Pretrained:
    """The name of a sentence model, and the `prompt` that goes before each text.

    The weights are not saved. `files` has the SHA-256 of every file that is read, to make sure that
    those found later are the same. A model saved in format 2 has `digest` in its place, which is
    the SHA-256 of the ONNX file and then tokenizer.json. It also lacks `whole`, and so reads only
    as much of a text as the network takes at once.
    """

    model: str
    revision: str | None
    digest: str | None = None
    files: dict[str, str] | None = None
    prompt: str = ""
    whole: bool = False

    def transform(self, texts: list[str]) -> NDArray[np.float32]:
        network = loading.saved(self.model, self.revision, self.digest or self.files or {})
        windows = [network.windows(text, self.prompt) if self.whole else [text] for text in texts]
        vectors = network.embed([own and self.prompt + own for each in windows for own in each])
        if len(vectors) == len(texts):
            return vectors
        counts = np.array(list(map(len, windows)))
        sums = np.add.reduceat(vectors, counts.cumsum() - counts)
        sums[counts > 1] /= np.linalg.norm(sums[counts > 1], axis=1, keepdims=True).clip(1e-12)
        return sums

    def state(self) -> State:
        return dict(vars(self))
