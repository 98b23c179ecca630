"""A distance space for rows, for the estimators and rules that rely on their similarity."""

import threading
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from csframe.core.distances import squared_distances, squared_lengths
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix, dense
from csframe.protocols.tasks import Data

_MAX_SAMPLE_ROWS = 4_000
_MAX_CACHED_ROWS = 6_000  # the distances among this many texts take 144 MB
_MAX_SPARSE_TABLE_COLUMNS = 500  # a sparse matrix with more columns is taken for a text's terms
_MIN_EMBEDDING_COLUMNS = 64  # rows of unit length with this many columns are taken for embeddings


@dataclass(frozen=True)
class Space:
    """A scaling of the features in which Euclidean distances are meaningful.

    The features are split into parts. The terms of each text, each vector, and each category with
    very many values are a part each, with rows of unit length. The plain columns make the last
    part, called the table. In every part, the squared distance between unrelated rows is about 2.

    `vars(space)` can be saved as it is.
    """

    FARTHEST: ClassVar[float] = 400.0  # numbers are clipped this many spreads from their center

    terms: list[list[int]]  # each text's first feature, and one past its last
    vectors: list[list[int]]
    vector_means: list[Floats]
    codes: list[list[int]]  # each category's feature, and its number of levels
    categories: list[list[int]]
    numbers: Ints
    center: Floats
    spread: Floats
    with_gaps: Ints  # the positions in `numbers` of the features with missing values
    table_scale: float = 1.0

    @classmethod
    def of(cls, data: Data) -> "Space":
        """The space fitted to all rows of `data`, labeled or not. It is computed once."""
        return data.share("space", lambda: cls._measured(data))

    @classmethod
    def points(cls, data: Data, rows: Ints) -> list[Matrix]:
        """The `parts` of those rows of `data`."""
        if cache := distance_cache(data):
            return [part[rows] for part in cache.parts]
        return cls.of(data).parts(data.X[rows])

    @classmethod
    def distances(cls, data: Data, rows: Ints, others: Ints) -> list[Floats]:
        """For each part, the squared distances from the `rows` of `data` to the `others`.

        Among a few thousand texts, a row's distances are computed only the first time that it is
        one of the `others`. So pass the rows that recur, such as the labeled ones, as `others`.
        """
        if cache := distance_cache(data):
            return cache.distances(rows, others)
        return list(map(squared_distances, cls.points(data, rows), cls.points(data, others)))

    @property
    def has_table(self) -> bool:
        """Whether there are plain numeric or categorical columns."""
        return len(self.numbers) + len(self.categories) > 0

    @property
    def is_table(self) -> bool:
        """Whether the table is the only part."""
        return not (self.terms or self.vectors or self.codes)

    def parts(self, X: Matrix) -> list[Matrix]:
        """The rows of X in each part: dense for vectors and the table, and otherwise CSR."""
        parts = [_unit(_sparse(X[:, start:stop])) for start, stop in self.terms]
        for (start, stop), mean in zip(self.vectors, self.vector_means, strict=True):
            parts.append(_unit(np.nan_to_num(dense(X[:, start:stop]) - mean)))
        parts += [one_hot(dense(X[:, [at]])[:, 0], levels) for at, levels in self.codes]
        if self.has_table or not parts:
            parts.append(self.table(X) * self.table_scale)
        return parts

    def table(self, X: Matrix) -> Floats:
        """The plain columns, robustly standardised, with indicators for categories and for NaN."""
        numbers = dense(X[:, self.numbers])
        # The inverse hyperbolic sine is linear near the center and compresses outliers.
        reach = self.FARTHEST * self.spread
        scaled = 2 * np.arcsinh((numbers - self.center).clip(-reach, reach) / self.spread / 2)
        columns = [np.nan_to_num(scaled), np.isnan(numbers[:, self.with_gaps])]
        codes = dense(X[:, [at for at, _ in self.categories]]).T
        for column, (_, levels) in zip(codes, self.categories, strict=True):
            columns.append((column[:, None] == np.arange(levels)) * 2**0.5)
        return np.hstack(columns)

    @classmethod
    def _measured(cls, data: Data) -> "Space":
        X, width = data.X, data.X.shape[1]
        if X.shape[0] > _MAX_SAMPLE_ROWS:
            X = X[np.random.default_rng(0).choice(X.shape[0], _MAX_SAMPLE_ROWS, replace=False)]
        terms = [[span.start, span.stop] for span in data.spans_of("terms")]
        vectors = [[span.start, span.stop] for span in data.spans_of("embedding", "vector")]
        if not data.spans and not data.categorical:  # the user may have encoded the text already
            if not isinstance(X, np.ndarray) and width > _MAX_SPARSE_TABLE_COLUMNS:
                terms = [[0, width]]
            elif width >= _MIN_EMBEDDING_COLUMNS and _has_unit_rows(dense(X)):
                vectors = [[0, width]]

        plain = np.ones(width, bool)
        for start, stop in [*terms, *vectors, *([span.start, span.stop] for span in data.spans)]:
            plain[start:stop] = False
        plain[list(data.categorical)] = False
        numbers = dense(X[:, np.flatnonzero(plain)])
        codes = dense(data.X[:, list(data.categorical)])
        levels = np.fmax.reduce(codes, axis=0, initial=0).astype(int) + 1
        space = cls(
            terms,
            vectors,
            [_mean(dense(X[:, start:stop])) for start, stop in vectors],
            [[span.start, span.levels] for span in data.spans_of("codes")],
            [[int(at), int(count)] for at, count in zip(data.categorical, levels, strict=True)],
            np.flatnonzero(plain),
            *_center_and_spread(numbers),
            np.flatnonzero(np.isnan(numbers).any(axis=0)),
        )
        variance = float(space.table(X).var(axis=0).sum())
        return replace(space, table_scale=(variance or 1.0) ** -0.5)


class DistanceCache:
    """The parts of all rows, and the distances between their terms as far as they were needed.

    A product of sparse rows does not depend on the rows that it is computed with, so the cache
    changes no result. Dense parts are quick, and are not cached.
    """

    def __init__(self, data: Data) -> None:
        space, n_rows = Space.of(data), data.X.shape[0]
        self.parts = space.parts(data.X)
        self._stored = np.empty((len(space.terms), n_rows, n_rows), np.float32)
        self._is_stored = np.zeros(n_rows, bool)
        self._lock = threading.Lock()

    def distances(self, rows: Ints, others: Ints) -> list[Floats]:
        with self._lock:
            if len(new := np.unique(others[~self._is_stored[others]])):
                for stored, part in zip(self._stored, self.parts, strict=False):
                    stored[new] = squared_distances(part, part[new]).T
                self._is_stored[new] = True
        of_terms = [stored[others].take(rows, axis=1).T.copy() for stored in self._stored]
        rest = self.parts[len(of_terms) :]
        return of_terms + [squared_distances(part[rows], part[others]) for part in rest]


def distance_cache(data: Data) -> DistanceCache | None:
    """The cache of `data`, or None if it has no text or too many rows."""
    if not Space.of(data).terms or data.X.shape[0] > _MAX_CACHED_ROWS:
        return None
    return data.share("distances", lambda: DistanceCache(data))


def _center_and_spread(numbers: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and a robust estimate of its standard deviation."""
    known = np.where(np.isnan(numbers).all(axis=0), 0.0, numbers).clip(-1e100, 1e100)
    if not known.size:
        return np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
    least, low, median, high, most = np.nanquantile(known, [0, 0.05, 0.5, 0.95, 1], axis=0)
    return median, np.select([high > low, most > least], [high - low, most - least], 3.0) / 3


def _mean(vectors: Floats) -> Floats:
    """The mean of the vectors that have no missing value."""
    whole = vectors[np.isfinite(vectors).all(axis=1)]
    mean: Floats = whole.sum(axis=0) / max(1, len(whole))
    return mean


def _has_unit_rows(X: Floats) -> bool:
    return bool(np.allclose(squared_lengths(X), 1, atol=0.01))


def _unit(points: Matrix) -> Matrix:
    """Rows scaled to a length of 1, or left at 0."""
    lengths = np.sqrt(squared_lengths(points))
    lengths[lengths == 0] = 1
    if isinstance(points, np.ndarray):
        return (points / lengths[:, None]).astype(np.float32)
    points.data /= np.repeat(lengths, np.diff(points.indptr))
    return points.astype(np.float32, copy=False)


def _sparse(X: Matrix) -> Matrix:
    from scipy import sparse

    points = sparse.csr_matrix(X, copy=True)
    points.data[np.isnan(points.data)] = 0
    return points


def one_hot(codes: Floats, levels: int) -> Matrix:
    """One-hot encode category codes as CSR. A missing or unseen code gives a row of zeros."""
    from scipy import sparse

    rows = np.flatnonzero(codes < levels)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_matrix((ones, (rows, codes[rows].astype(int))), (len(codes), levels))
