"""The protocols of text encoders, which turn free text into features."""

from typing import Protocol

from csframe.core.trees import Matrix


class TextModel(Protocol):
    """A fitted encoder. Optional: `state() -> State`, for saving, with the encoder's `restore`."""

    def transform(self, texts: list[str]) -> Matrix:
        """A row for each text, of about unit length: a dense array, or a sparse matrix of terms.

        A row depends on its own text alone. A missing text comes as "".
        """


class Encoder(Protocol):
    """A way to turn text into features. Its factory takes `encoder_params` as keywords.

    It is fitted once for each column of text, and never sees a label. Optional:

    - `beside`: the name of another encoder, whose features the column gets too.
    - `restore(state) -> TextModel`: the inverse of the model's `state`.
    """

    def fit(self, texts: list[str], seed: int) -> TextModel:
        """Learn what there is to learn from the texts, such as a vocabulary."""
