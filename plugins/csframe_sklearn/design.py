"""The design matrix, for learners that take only finite numbers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from csframe.protocols import Data, dense, one_hot
from csframe_sklearn.arrays import Floats, Ints, Matrix

Scaling = Literal["none", "range", "standard"]

# A text weighs as much as this many numbers, which lets the same settings serve text and tables.
_TEXT_WEIGHT = 50.0
_MAX_DENSE_LEVELS = 250


@dataclass(frozen=True)
class Design:
    """Imputes and scales numbers, one-hot encodes categories, and appends the terms of texts.

    scikit-learn's own transformers would do, but could not be saved as plain arrays.
    """

    categorical: Ints
    levels: Ints
    fill: Floats
    center: Floats
    scale: Floats
    n_terms: int = 0

    @classmethod
    def of(cls, data: Data, scaling: Scaling, *, fill: bool = True) -> "Design":
        """The design of `data`, made once for all its tasks. Without `fill`, NaN stays."""
        return data.share(("design", scaling, fill), lambda: cls._fit(data, scaling, fill))

    @classmethod
    def _fit(cls, data: Data, scaling: Scaling, fill: bool) -> "Design":
        codes = [span.start for span in data.spans_of("codes")]
        categorical, X = np.array(sorted([*data.categorical, *codes]), np.int64), data.narrow.X
        if not isinstance(X, np.ndarray):  # never centred, which would fill it in
            zeros = np.zeros(X.shape[1])
            size = zeros.copy()
            if scaling != "none":
                np.fmax.at(size, X.indices, np.abs(X.data))
            filling = zeros if fill else zeros + np.nan
            return cls(categorical, categorical, filling, zeros, np.where(size > 0, size, 1.0))

        levels = np.fmax.reduce(X[:, categorical], axis=0, initial=-1).astype(np.int64) + 1
        numbers = np.delete(X, categorical, axis=1).astype(np.float64)
        numbers[:, np.isnan(numbers).all(axis=0)] = 0.0
        low, high = np.nanmin(numbers, axis=0), np.nanmax(numbers, axis=0)
        center, scale = np.zeros_like(low), np.ones_like(low)
        if scaling == "range":
            center, scale = (low + high) / 2, (high - low) / 2
        elif scaling == "standard":
            center, scale = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
        scale = np.where(high > low, scale, 1.0)

        n_terms = data.X.shape[1] - X.shape[1]
        for span in data.spans_of("embedding", "summary") if scaling != "none" else ():
            own = np.arange(span.start, span.stop) - np.searchsorted(categorical, span.start)
            # One scale for a whole vector keeps its geometry. A summary adds nothing to terms.
            spread = np.sqrt(numbers[:, own].var(axis=0).sum() / _TEXT_WEIGHT) or 1.0
            center[own] = numbers[:, own].mean(axis=0)
            scale[own] = np.inf if span.kind == "summary" and n_terms else spread
        filling = np.nanmedian(numbers, axis=0) if fill else np.full(len(low), np.nan)
        return cls(categorical, levels, filling, center, scale, n_terms)

    @property
    def width(self) -> int:
        """How many features come before the terms."""
        return len(self.center) + len(self.categorical)

    def __call__(self, X: Matrix) -> Matrix:
        if not isinstance(X, np.ndarray) and not (
            self.n_terms or len(self.categorical) or self.center.any()
        ):
            values = np.where(np.isnan(X.data), self.fill[X.indices], X.data)
            return type(X)((values / self.scale[X.indices], X.indices, X.indptr), X.shape)
        narrow = X if isinstance(X, np.ndarray) and not self.n_terms else dense(X[:, : self.width])
        numbers = np.delete(narrow, self.categorical, axis=1)
        numbers = (np.where(np.isnan(numbers), self.fill, numbers) - self.center) / self.scale
        codes = narrow[:, self.categorical]
        if not self.n_terms and self.levels.max(initial=0) <= _MAX_DENSE_LEVELS:
            return self._with_indicators(numbers, codes)

        from scipy import sparse

        parts = [numbers, *map(one_hot, codes.T, self.levels)]
        if self.n_terms:
            parts.append(X[:, self.width :] * _TEXT_WEIGHT**0.5)
        dtype = np.float32 if self.n_terms else np.float64
        return sparse.hstack([sparse.csr_matrix(part, dtype=dtype) for part in parts], "csr")

    def _with_indicators(self, numbers: Floats, codes: Floats) -> Floats:
        """The numbers, then the one-hot columns. A missing or unknown code has only zeros."""
        n_rows, n_numbers = numbers.shape
        starts = n_numbers + self.levels.cumsum() - self.levels
        joined = np.zeros((n_rows, n_numbers + self.levels.sum()))
        joined[:, :n_numbers] = numbers
        rows, columns = ((codes >= 0) & (codes < self.levels)).nonzero()
        joined[rows, starts[columns] + codes[rows, columns].astype(np.int64)] = 1
        return joined
