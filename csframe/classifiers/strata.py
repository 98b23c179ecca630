"""Stratify a Dask frame, so that its sample and its shards cover every class and category."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix, dense

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_MAX_COUNTED_LEVELS = 1_000  # a column with more distinct values is not stratified
_PEEKED_ROWS = 5_000
_SAMPLE_ROWS_PER_CLASS, _SAMPLE_ROWS_PER_CATEGORY = 1_000, 100
_MAX_RARE_CATEGORY_SHARE = 0.25  # of the sample, for all the rare categories together
_MIN_ROWS_PER_SHARD = 50  # a class or category with fewer is given whole to every shard
_MAX_COMPARED_FEATURES = 100
_TAIL_QUANTILES = np.array([0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3])
_FALSE_ALARM_RATE = 0.01
_TOLERATED_RATIO = 1.25  # of a shard's rows of some kind to its fair share, or the reverse


def count_values(part: "DataFrame", columns: Iterable[Any]) -> dict[Any, Any]:
    """A partition's value counts for each of `columns`; None for one with too many values."""

    def counted(column: "Series") -> dict[Hashable, int] | None:
        try:
            if column.iloc[:_PEEKED_ROWS].nunique() > _MAX_COUNTED_LEVELS:
                return None
            counts = column.value_counts()
        except TypeError:  # its cells are lists or vectors
            return None
        return counts[counts > 0].to_dict() if (counts > 0).sum() <= _MAX_COUNTED_LEVELS else None

    return {name: counted(part[name]) for name in columns}


@dataclass(frozen=True)
class Strata:
    """The strata of the label and of each column with few values.

    `counts` has each value's rows in the whole frame, and `quotas` the rows that the sample should
    have of each value.
    """

    counts: dict[Any, dict[Any, int]]
    quotas: dict[Any, float]

    @classmethod
    def of(cls, parts: list[dict[Any, Any]], label: str, sample_share: float) -> "Strata":
        """From each partition's `count_values`. The sample takes `sample_share` of the rows."""
        counts: dict[Any, dict[Any, int]] = {}
        for name in parts[0]:
            if all(part[name] is not None for part in parts):
                total: dict[Any, int] = {}
                for value, count in (item for part in parts for item in part[name].items()):
                    total[value] = total.get(value, 0) + count
                if total and (name == label or len(total) <= _MAX_COUNTED_LEVELS):
                    counts[name] = total
        size = sample_share * sum(counts[label].values())
        spare = _MAX_RARE_CATEGORY_SHARE * size / max(1, len(counts) - 1)
        quotas = {
            name: min(_SAMPLE_ROWS_PER_CATEGORY, spare / len(own)) for name, own in counts.items()
        }
        return cls(counts, quotas | {label: min(_SAMPLE_ROWS_PER_CLASS, size / len(counts[label]))})

    def min_probabilities(self, rows: "DataFrame") -> Floats:
        """Each row's least probability of being sampled, for the quotas to be met."""
        probabilities = np.zeros(len(rows))
        for name, quota in self.quotas.items():
            probabilities = np.fmax(probabilities, quota / self._sizes(rows, name))
        return np.minimum(probabilities, 1)

    def rare(self, rows: "DataFrame", n_shards: int) -> Bools:
        """The rows of a class or category too small to share out. The sample has them all."""
        rare = np.zeros(len(rows), bool)
        for name, quota in self.quotas.items():
            most = min(quota, _MIN_ROWS_PER_SHARD * n_shards)
            if min(self.counts[name].values()) <= most:
                rare |= self._sizes(rows, name) <= most
        return rare

    def _sizes(self, rows: "DataFrame", name: Hashable) -> Floats:
        """How many rows of the frame share each row's value; NaN where that is missing."""
        codes, values = rows[name].factorize()
        sizes = np.array([*(self.counts[name].get(value, np.nan) for value in values), np.nan])
        own: Floats = sizes[codes]
        return own


def evenly_dealt(X: Matrix, y: Ints, shards: Ints, n_shards: int) -> bool:
    """Whether a sample's rows lie in their `shards` as a shuffle might have left them.

    The rows of each class, and of each class within each bin of a feature, get a binomial test. So
    a small cluster in one shard shows, though it would hardly move that shard's means.
    """
    from scipy.stats import binom

    shares = np.bincount(shards, minlength=n_shards) / len(shards)
    if shares.max() > 2 * shares.min():  # the shards' models count alike
        return False
    features = (dense(X[:, [at]])[:, 0] for at in range(min(X.shape[1], _MAX_COMPARED_FEATURES)))
    least, n_tests = 1.0, 0
    for bins in (0, *map(_bins, features)):
        kinds = np.unique(bins * (y.max() + 1) + y, return_inverse=True)[1]
        found = np.bincount(kinds * n_shards + shards, minlength=(kinds.max() + 1) * n_shards)
        found = found.reshape(-1, n_shards)
        totals = found.sum(axis=1, keepdims=True)
        ratios = found / (totals * shares)
        for off, tail, counts in (
            (ratios < 1 / _TOLERATED_RATIO, binom.cdf, found),
            (ratios > _TOLERATED_RATIO, binom.sf, found - 1),
        ):
            kind, shard = np.nonzero(off)
            least = tail(counts[off], totals[kind, 0], shares[shard]).min(initial=least)
        n_tests += found.size
    return bool(least * n_tests > _FALSE_ALARM_RATE)


def _bins(feature: Floats) -> Ints:
    """A bin for each value if there are few, or else quantile bins that are narrow in the tails."""
    edges = np.unique(feature)
    if len(edges) > _MAX_COUNTED_LEVELS:
        edges = np.nanquantile(feature, [*_TAIL_QUANTILES, 0.5, *(1 - _TAIL_QUANTILES[::-1]), 1.0])
    return np.searchsorted(edges, feature)
