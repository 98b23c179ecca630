"""Training rows in a Dask frame, which no process ever holds whole.

The search runs on a sample that favours the rows with most at stake. Its winner is then trained on
shards, each a few partitions, by the workers that hold them, and those models are averaged.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.backends.models import mean
from csframe.checks.errors import InputError
from csframe.columns.schema import Schema
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.priced import PricedRows
from csframe.costs.table import CostTable
from csframe.inputs.labels import as_labels
from csframe.inputs.table import Table, is_sparse
from csframe.models.fitted import FittedModel
from csframe.models.training import TrainingSet, problem_of
from csframe.parallel.workers import Workers
from csframe.protocols.methods import Problem
from csframe.sampling.seeds import child_seed
from csframe.search.entries import Entry
from csframe.trees.flat import Matrix

_LABEL, _WEIGHT, _KEY = "csframe label", "csframe weight", "csframe key"
_FEW_ROWS = 5_000  # so few are simply collected
_SAMPLE = 100_000
_OF_A_CLASS = 1_000  # rows in the sample, if it has them
_SHARD_SHARE = 0.12  # of a worker thread's free memory, for a shard's features
_LIBRARIES = 450e6  # bytes of a worker's memory that are not free
_UNKNOWN_MEMORY = 2**31
_UNLIKE = 0.02  # of a feature's or a class's variance lying between the shards


def is_dask(X: Any) -> bool:
    return "dask" in sys.modules and hasattr(X, "map_partitions")


@dataclass(frozen=True)
class Partitions:
    """`frame` has the labels and weights beside the user's columns. `counts` is by label."""

    frame: Any
    counts: dict[Any, int]
    costs: CostTable
    seed: int

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any, matrix: Any, seed: int) -> "Partitions":
        for name, column in (("y", y), ("sample_weight", weights)):
            if column is not None and not (is_dask(column) and column.npartitions == X.npartitions):
                raise InputError(
                    f"X is a Dask frame, so {name} must be a Dask series with the same partitions,"
                    ' such as frame["label"]'
                )
        frame = X.map_partitions(_beside, y, weights, meta=_beside(X._meta, y._meta, None))
        counts = y.value_counts(dropna=False, split_out=1).compute()
        if (counts := counts[counts > 0]).index.hasnans:
            raise InputError("some labels in y are missing; label those rows or leave them out")
        classes = forms.settle_classes(as_labels(counts.index.tolist()), matrix)
        return cls(frame, counts.to_dict(), CostTable.of(matrix, classes), seed)

    @property
    def n_rows(self) -> int:
        return sum(self.counts.values())

    @property
    def few(self) -> bool:
        return self.n_rows <= _FEW_ROWS

    def sample(self) -> tuple[Any, PricedRows, Ints]:
        """Some rows, weighted to stand for all, and the partition that each is from."""
        import dask
        import pandas as pd

        share = 1.0 if self.few else min(0.4, _SAMPLE / self.n_rows)
        terms = dask.delayed(replace(self, frame=None), traverse=False)
        parts = enumerate(self.frame.to_delayed())
        drawn = dask.compute(*(dask.delayed(_draw)(terms, part, at, share) for at, part in parts))
        rows = pd.concat(drawn, ignore_index=True)
        return *self._priced(rows), np.repeat(np.arange(len(drawn)), [*map(len, drawn)])

    def trainer(self, training: TrainingSet, origins: Ints) -> Any:
        """A function that gives an entry's model of all the rows."""
        import dask

        terms = dask.delayed((replace(self, frame=None), training.schema), traverse=False)
        shards = [
            [dask.delayed(_encode)(terms, part) for part in parts]
            for parts in self._shards(training, origins)
        ]

        def train(entries: list[Entry], tilt: Floats | None) -> list[Any]:
            work = dask.delayed((entries, tilt), traverse=False)
            jobs = (dask.delayed(_train)(terms, work, at, *own) for at, own in enumerate(shards))
            trained = [models for models in dask.compute(*jobs) if models]
            return [mean(list(models)) for models in zip(*trained, strict=True)]

        return train

    def _shards(self, training: TrainingSet, origins: Ints) -> list[list[Any]]:
        """Partitions dealt out in turn; or, where the rows are in some order, shuffled first."""
        features = training.inputs.features
        row_bytes = 8 * features.size / len(origins)  # of a sparse matrix, the cells that it stores
        count = max(2, int(np.ceil(self.n_rows * row_bytes / (_SHARD_SHARE * _thread_memory()))))
        dealt = min(count, self.frame.npartitions)
        if 2 * dealt > count and _alike(training, origins % dealt):
            parts = self.frame.to_delayed()
            return [parts[first::dealt] for first in range(dealt)]
        meta = self.frame._meta.assign(**{_KEY: 0})
        keyed = self.frame.map_partitions(_keyed, self.seed, meta=meta)
        return [[part] for part in keyed.shuffle(_KEY, npartitions=count).to_delayed()]

    def _priced(self, rows: Any) -> tuple[Any, PricedRows]:
        X = rows.drop(columns=[_LABEL, _WEIGHT, _KEY], errors="ignore")
        labels, weights = as_labels(rows[_LABEL]), rows[_WEIGHT]
        return X, PricedRows.of(labels, cost_matrix=self.costs, X=X, sample_weight=weights)


def predict_lazily(model: FittedModel, X: Any, terms: dict[str, Any]) -> Any:
    """A Dask series of the model's decisions."""
    import dask

    meta = _predict(X._meta, (model, terms))
    return X.map_partitions(_predict, dask.delayed((model, terms), traverse=False), meta=meta)


def _predict(part: Any, work: tuple[FittedModel, dict[str, Any]]) -> Any:
    import pandas as pd

    model, terms = work
    chosen = model.run(model.inputs(part), n_jobs=1, **terms).actions if len(part) else slice(0)
    return pd.Series(model.actions[chosen], part.index, model.actions.dtype, "prediction")


def _beside(X: Any, y: Any, weights: Any) -> Any:
    return X.assign(**{_LABEL: y.array, _WEIGHT: 1.0 if weights is None else weights.array})


def _keyed(part: Any, seed: int, partition_info: Any = None) -> Any:
    rng = np.random.default_rng([seed, partition_info["number"]])
    return part.assign(**{_KEY: rng.integers(2**62, size=len(part))})


def _draw(source: Partitions, part: Any, number: int, share: float) -> Any:
    """Half of the chances are even, and half follow what a row's decision could cost."""
    if share == 1 or not part[_WEIGHT].any():
        return part if share == 1 else part.iloc[:0]
    _, priced = source._priced(part)
    stakes = np.ptp(priced.costs, axis=1) * priced.weights
    sizes = np.array([source.counts.get(label, 1) for label in priced.classes.tolist()])
    chances = share * (1 + stakes / (stakes.mean() or 1.0)) / 2
    floor = min(_OF_A_CLASS, share * source.n_rows / len(sizes)) / sizes[priced.y]
    chances = np.clip(chances, np.minimum(floor, 1), 1)
    kept = np.random.default_rng([source.seed, number]).random(len(part)) < chances
    return part[kept].assign(**{_WEIGHT: (priced.weights / chances)[kept]})


def _alike(training: TrainingSet, shards: Ints) -> bool:
    """Whether the sample's classes and features are about the same in every shard."""
    priced, X = training.priced, training.problem.data.narrow.X
    weights, mass = priced.weights, np.bincount(shards, priced.weights)
    columns = [priced.y == k for k in np.unique(priced.y)]
    columns += list(np.nan_to_num(X.T[:100])) if isinstance(X, np.ndarray) else []
    for column in columns:
        deviation = column - np.average(column, weights=weights)
        between = np.bincount(shards, weights * deviation) ** 2 / np.maximum(mass, 1e-300)
        if between.sum() > (_UNLIKE + 3 * len(mass) / len(shards)) * (weights @ deviation**2):
            return False
    return True


def _thread_memory() -> float:
    """The least that a thread of the cluster has free."""
    from distributed import get_client

    try:
        workers = get_client().scheduler_info()["workers"].values()
    except ValueError:  # no cluster, so Dask's own threads
        workers = ()
    limits = [(w["memory_limit"], w["nthreads"]) for w in workers if w["memory_limit"]]
    free = (max(limit - _LIBRARIES, limit / 4) / threads for limit, threads in limits)
    return min(free, default=_UNKNOWN_MEMORY)


def _encode(terms: tuple[Partitions, Schema], part: Any) -> tuple[Matrix, PricedRows] | None:
    """A partition's features, so that its frame can be dropped before the next is read."""
    source, schema = terms
    if not part[_WEIGHT].any():
        return None
    part = part.sort_values(_KEY) if _KEY in part else part  # a shuffle leaves any order
    X, priced = source._priced(part)
    with warnings.catch_warnings(action="ignore"):  # of categories that the sample lacked
        return schema.transform(Table(X)), priced


def _train(terms: tuple[Partitions, Schema], work: Any, number: int, *parts: Any) -> list[Any]:
    from scipy import sparse

    (source, schema), (entries, tilt) = terms, work
    if not any(parts):
        return []
    features, rows = zip(*filter(None, parts), strict=True)
    X = sparse.vstack(features, "csr") if is_sparse(features[0]) else np.concatenate(features)
    y, costs, weights = map(
        np.concatenate, zip(*((p.y, p.costs, p.weights) for p in rows), strict=True)
    )
    priced = replace(rows[0], y=y, costs=costs, weights=weights)
    problem = problem_of(schema.data(X), priced, child_seed(source.seed, number))

    def train(workers: Workers[Problem], entry: Entry) -> Any:
        return entry.train(workers, np.flatnonzero(weights), tilt)

    return Workers(problem).map(train, entries)
