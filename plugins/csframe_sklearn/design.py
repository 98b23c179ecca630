"""Features for learners that take only plain numbers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from csframe.protocols import Data

Scaling = Literal["none", "range", "standard"]


@dataclass(frozen=True)
class Design:
    """Numbers filled and scaled, followed by an indicator for each category.

    scikit-learn's own transformers would do, but could not be saved as plain arrays.
    """

    categorical: Any
    levels: Any
    fill: Any
    center: Any
    scale: Any

    @classmethod
    def of(cls, data: Data, scaling: Scaling, *, fill: bool = True) -> "Design":
        return data.share(("design", scaling, fill), lambda: cls._fit(data, scaling, fill))

    @classmethod
    def _fit(cls, data: Data, scaling: Scaling, fill: bool) -> "Design":
        categorical = np.array(data.categorical, np.int64)
        if sparse.issparse(data.X):  # never centred, which would fill it in
            zeros = np.zeros(data.X.shape[1])
            size = zeros.copy()
            if scaling != "none":
                np.fmax.at(size, data.X.indices, np.abs(data.X.data))
            filling = zeros if fill else zeros + np.nan
            return cls(categorical, categorical, filling, zeros, np.where(size > 0, size, 1.0))

        levels = np.fmax.reduce(data.X[:, categorical], axis=0, initial=-1).astype(np.int64) + 1
        numbers = np.delete(data.X, categorical, axis=1).astype(np.float64)
        numbers[:, np.isnan(numbers).all(axis=0)] = 0.0
        low, high = np.nanmin(numbers, axis=0), np.nanmax(numbers, axis=0)
        center, scale = np.zeros_like(low), np.ones_like(low)
        if scaling == "range":
            center, scale = (low + high) / 2, (high - low) / 2
        elif scaling == "standard":
            center, scale = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
        filling = np.nanmedian(numbers, axis=0) if fill else np.full(len(low), np.nan)
        return cls(categorical, levels, filling, center, np.where(high > low, scale, 1.0))

    def __call__(self, X: Any) -> Any:
        if sparse.issparse(X):
            if not len(self.categorical) and not self.center.any():
                values = np.where(np.isnan(X.data), self.fill[X.indices], X.data)
                return sparse.csr_matrix(
                    (values / self.scale[X.indices], X.indices, X.indptr), X.shape
                )
            X = X.toarray()
        numbers = np.delete(X, self.categorical, axis=1)
        numbers = (np.where(np.isnan(numbers), self.fill, numbers) - self.center) / self.scale
        indicators = [
            X[:, [at]] == np.arange(count)
            for at, count in zip(self.categorical, self.levels, strict=True)
        ]
        return np.hstack([numbers, *indicators])
