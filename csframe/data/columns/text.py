"""Free text, which an encoder plugin turns into features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.data.columns.cells import Cells
from csframe.data.columns.column import Block, Column
from csframe.data.columns.spelling import MISSING
from csframe.data.table import is_sparse
from csframe.protocols import Encoder
from csframe.protocols.adapters import EncoderAdapter
from csframe.protocols.plugin_model import PluginModel
from csframe.registry import registry
from csframe.utils import limits

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_SVD_COMPONENTS = 100
_SVD_MAX_TERMS = 10_000
_SVD_MAX_ROWS = 10_000
# Scripts that put no space between words have about one word in two or four characters.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{1,4}"
_WORDS = (r"\S*\p{L}\S*", r"\b\p{L}[\p{L}\p{M}]+\b")  # with a letter, and of letters alone
_WHOLE_WORD = r"(?:^|\s)\p{L}{3,}[\s*#:,]|\s\p{L}{3,}$"
_MIN_DESCRIPTIONS = 20
_SAMPLE_VALUES = 1_000


@dataclass(frozen=True)
class Encoding:
    """One fitted text encoder, which gives `width` features.

    Sparse features also get a dense summary, for learners that need few features. It is latent
    semantic analysis: the heaviest `terms`, projected on their leading singular vectors,
    `components`.
    """

    encoder: PluginModel
    width: int
    terms: Ints | None = None
    components: Floats | None = None

    @classmethod
    def fit(cls, name: str, encoder: Encoder, texts: list[str], seed: int) -> Self:
        fitted = PluginModel("encoder", name, encoder.fit(texts, seed))
        first = fitted.model.transform(texts[:1])
        if not is_sparse(first):
            return cls(fitted, np.shape(first)[-1])
        rows = np.random.default_rng(seed).permutation(len(texts))[:_SVD_MAX_ROWS]
        sample = cls(fitted, first.shape[1])._encode([texts[row] for row in rows])
        return cls(fitted, first.shape[1], *_truncated_svd(sample, seed))

    @property
    def blocks(self) -> list[Block]:
        if self.components is None:
            return [Block("embedding", self.width)]
        return [Block("summary", self.components.shape[1]), Block("terms", self.width)]

    def read(self, texts: list[str]) -> list[Matrix]:
        X = self._encode(texts)
        return [X] if self.components is None else [X[:, self.terms] @ self.components, X]

    def _encode(self, texts: list[str]) -> Matrix:
        X = self.encoder.model.transform(texts)
        X = X.tocsr().astype(np.float32, copy=False) if is_sparse(X) else np.asarray(X, np.float32)
        if X.shape != (len(texts), self.width) or not np.isfinite(X.sum()):
            raise RuntimeError(
                f"the encoder {self.encoder.name!r} must give {self.width} finite values for a text"
            )
        return X


@dataclass(frozen=True)
class Text(Column):
    """A free-text column, with one or two encoders. A missing text is read as an empty one."""

    encodings: list[Encoding]

    kind = "text"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        """Whether the values are free text. The more words they have, the less they need vary."""
        values = cells.values.drop_nulls()
        distinct = values.unique(maintain_order=True)
        some = distinct.gather_every(1 + len(distinct) // _SAMPLE_VALUES)
        if some.is_empty():
            return False
        spaced = some.str.replace_all(_UNSPACED, " word ")
        words, plain = (spaced.str.count_matches(word).to_numpy().mean() for word in _WORDS)
        varied = 2 * len(distinct) > len(values)
        return bool(
            words >= 5
            or (words >= 3 and len(distinct) > 30)
            or (varied and (min(words, plain) > 1.75 or _are_descriptions(some)))
        )

    @classmethod
    def fit(
        cls,
        cells: Cells,
        name: str = "ngrams",
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> Self:
        """Fit the encoder `name`, and the companion that its member `beside` names, if any."""
        encoders = {name: registry.create("encoder", name, settings)}
        if beside := EncoderAdapter.of(encoders[name]).beside:
            encoders[beside] = registry.create("encoder", beside)
        texts = _texts(cells)
        return cls([Encoding.fit(own, encoder, texts, seed) for own, encoder in encoders.items()])

    @property
    def blocks(self) -> list[Block]:
        return [block for encoding in self.encodings for block in encoding.blocks]

    def read(self, cells: Cells) -> list[Matrix]:
        texts = _texts(cells)
        features = [X for encoding in self.encodings for X in encoding.read(texts)]
        written = np.array(list(map(bool, texts)), bool)
        if len(self.encodings) == 1 and not isinstance(terms := features[-1], np.ndarray):
            no_known_term = terms.getnnz(axis=1)[written] == 0
            if 2 * no_known_term.sum() > len(no_known_term):
                cells.warn("unseen", "mostly has text in which the model knows no word")
        return features


def _are_descriptions(distinct: pl.Series) -> bool:
    """Whether the values are repeated words beside varying numbers, as in BAKERY 287809."""
    words = distinct.str.extract(f"({_WHOLE_WORD})").drop_nulls().str.replace_all(r"\P{L}", "")
    return (
        len(distinct) >= _MIN_DESCRIPTIONS
        and 2 * len(words) > len(distinct)
        and 1 < words.n_unique() <= len(words) / 2
    )


def _texts(cells: Cells) -> list[str]:
    """The column as strings, cut to the length limit, with "" for a missing value."""
    texts = cells.values.replace(MISSING, "").fill_null("")
    if (long := texts.str.len_chars() > limits.CELL_LENGTH).any():
        cells.warn(
            "long",
            f"has a text of over {limits.CELL_LENGTH:,} characters in row {long.arg_max()}; the"
            " rest of such a text is not read",
        )
        texts = texts.str.head(limits.CELL_LENGTH)
    return texts.to_list()


def _truncated_svd(X: "csr_matrix", seed: int) -> tuple[Ints, Floats]:
    """The indices of the terms with the largest squared weight, and their SVD components."""
    from sklearn.utils.extmath import randomized_svd

    weight = np.bincount(X.indices, X.data**2, X.shape[1])
    terms = np.sort(np.argsort(-weight, kind="stable")[:_SVD_MAX_TERMS])
    width = min(_SVD_COMPONENTS, X.shape[0], len(terms))
    _, sizes, components = randomized_svd(X[:, terms], width, n_iter=2, random_state=seed % 2**32)
    rank = max(1, np.count_nonzero(sizes > 1e-3 * sizes[0]))  # the rest is rounding error
    return terms, np.ascontiguousarray(components[:rank].T, np.float32)
