"""Learn a vocabulary of n-grams, and turn texts into TF-IDF features."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from csframe.protocols import State, whole_number
from csframe_ngrams import terms

_SAMPLE_CHARACTERS = 10_000_000  # the vocabulary is learned from a sample of this length
_BATCH_CHARACTERS = 1_000_000


class NGrams:
    """The encoder `ngrams`. Half of `max_features` go to word n-grams, half to character ones."""

    def __init__(self, max_features: int) -> None:
        self.max_features = whole_number("max_features", max_features, least=2)

    def fit(self, texts: list[str], seed: int) -> "TfIdf":
        shuffled = [texts[row] for row in np.random.default_rng(seed).permutation(len(texts))]
        texts = _batches(shuffled, _SAMPLE_CHARACTERS)[0]
        words = terms.words(texts)
        grams, distinct = terms.with_pairs(words), _distinct(words)
        pieces = terms.pieces(distinct)
        all_grams, all_pieces = _distinct(grams), _distinct(pieces)
        gram_counts = _counts(grams, len(texts), _numbered(all_grams))
        word_counts = _counts(words, len(texts), _numbered(distinct))
        piece_counts = word_counts @ _counts(pieces, len(distinct), _numbered(all_pieces))
        return TfIdf(
            Vocabulary.commonest(all_grams, gram_counts, self.max_features // 2),
            Vocabulary.commonest(all_pieces, piece_counts, self.max_features // 2),
        )

    def restore(self, state: State) -> "TfIdf":
        return TfIdf(Vocabulary(**state["grams"]), Vocabulary(**state["pieces"]))


@dataclass(frozen=True)
class Vocabulary:
    """The `terms`, joined by newlines, and the inverse document frequency `idf` of each."""

    terms: str
    idf: NDArray[np.float32]

    @classmethod
    def commonest(cls, names: pl.Series, counts: sparse.csr_matrix, max_terms: int) -> Self:
        """Keep the `max_terms` terms that occur in the most texts."""
        if names.is_empty():  # no term is empty, so this one feature stays zero
            return cls("", np.ones(1, np.float32))
        texts_with = np.bincount(counts.indices, minlength=len(names))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[:max_terms])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + texts_with[kept]))
        return cls("\n".join(names.gather(kept)), idf.astype(np.float32))

    @cached_property
    def known(self) -> dict[str, int]:
        """Each term's column."""
        return _numbered(self.terms.split("\n"))

    def weighted(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Turn counts into sublinear TF-IDF, in place.

        Each row gets a squared length of 1/2, so that two vocabularies side by side give unit
        length.
        """
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        lengths = np.sqrt(2 * np.ravel(counts.power(2).sum(axis=1)))
        counts.data /= np.repeat(lengths, np.diff(counts.indptr))
        return counts

    def __reduce__(self) -> tuple[object, ...]:
        return Vocabulary, (self.terms, self.idf)


@dataclass(frozen=True)
class TfIdf:
    """A fitted encoder, with vocabularies of word n-grams and of character n-grams."""

    grams: Vocabulary
    pieces: Vocabulary

    def transform(self, texts: list[str]) -> sparse.csr_matrix:
        batches = map(self._transform, _batches(texts, _BATCH_CHARACTERS))
        return sparse.vstack(list(batches), format="csr")

    def state(self) -> State:
        return {name: {"terms": own.terms, "idf": own.idf} for name, own in vars(self).items()}

    def _transform(self, texts: list[str]) -> sparse.csr_matrix:
        words = terms.words(texts)
        distinct = _distinct(words)
        grams = _counts(terms.with_pairs(words), len(texts), self.grams.known)
        word_counts = _counts(words, len(texts), _numbered(distinct))
        pieces = word_counts @ _counts(terms.pieces(distinct), len(distinct), self.pieces.known)
        pieces.sort_indices()
        halves = [self.grams.weighted(grams), self.pieces.weighted(pieces)]
        return sparse.hstack(halves, format="csr")


def _batches(texts: list[str], characters: int) -> list[list[str]]:
    """Split the texts, in order, into batches of about that many `characters`."""
    batch = np.cumsum([0, *map(len, texts[:-1])]) // characters
    starts = [0, *(np.flatnonzero(np.diff(batch)) + 1)]
    return [texts[a:b] for a, b in zip(starts, [*starts[1:], len(texts)], strict=True)]


def _distinct(found: pl.DataFrame) -> pl.Series:
    return found["term"].drop_nulls().unique().sort()


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def _counts(found: pl.DataFrame, n_rows: int, known: dict[str, int]) -> sparse.csr_matrix:
    """A sparse matrix of how often each row has each of the `known` terms."""
    numbers = np.fromiter(map(known.get, found["term"].to_list(), repeat(-1)), np.int32, len(found))
    where = found["row"].to_numpy()[numbers >= 0], numbers[numbers >= 0]
    return sparse.csr_matrix((np.ones(len(where[0]), np.float32), where), (n_rows, len(known)))
