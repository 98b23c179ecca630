"""Training rows in a Dask frame, which no process ever holds whole.

The search runs on a sample that favours the rows with most at stake. Its winner is then trained on
shards, each a few partitions, by the workers that hold them, and those models are averaged.
Every shard gets all the rows of a rare class or category, at a part of their weight.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.classifiers.search.entries import Entry
from csframe.classifiers.strata import Strata, count_values, evenly_dealt
from csframe.classifiers.training import TrainingSet, problem_of
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs import forms
from csframe.costs.rows import RowCosts
from csframe.costs.table import CostTable
from csframe.data.columns import read
from csframe.data.columns.schema import Schema
from csframe.data.labels import as_labels, sorted_classes
from csframe.data.table import Table, is_sparse
from csframe.methods.backends.models import mean
from csframe.models.fitted import FittedModel
from csframe.protocols.methods import Problem
from csframe.utils.errors import InputError
from csframe.utils.seeds import child_seed
from csframe.utils.weights import standardised
from csframe.utils.workers import Workers

_LABEL, _WEIGHT, _KEY = "csframe label", "csframe weight", "csframe key"
_TEXT = "text"  # the column that a series of texts becomes
_FEW_ROWS = 5_000  # so few are simply collected
_SAMPLE = 100_000
_MOST_ALWAYS_SHUFFLED = 250_000  # rows; so few are shuffled in no time
_SHARD_SHARE = 0.12  # of a worker thread's free memory, for a shard's features
_LIBRARIES = 450e6  # bytes of a worker's memory that are not free
_UNKNOWN_MEMORY = 2**31

Encoded = tuple[Matrix, RowCosts] | None


def is_dask(X: Any) -> bool:
    return "dask" in sys.modules and hasattr(X, "map_partitions")


@dataclass(frozen=True)
class Sample:
    """Some `rows` of a `Partitions.frame`, and the number of the partition that each is from."""

    rows: Any
    partitions: Ints


@dataclass(frozen=True)
class Partitions:
    """`frame` has the labels and weights beside the user's columns, and no row of weight 0.

    With `bare`, X was a series of texts, which is the frame's one column.
    """

    frame: Any
    n_rows: int
    strata: Strata
    costs: CostTable
    bare: bool
    seed: int

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any, matrix: Any, seed: int) -> "Partitions":
        import dask

        for name, column in {
            "y": y,
            **({} if weights is None else {"sample_weight": weights}),
        }.items():
            if not (is_dask(column) and column.ndim == 1 and column.npartitions == X.npartitions):
                raise InputError(
                    f"X is a Dask frame, so {name} must be a Dask series with the same partitions,"
                    ' such as frame["label"]'
                )
        bare = X.ndim == 1
        X = X.to_frame(_TEXT) if bare else X
        discrete = [name for name, dtype in X.dtypes.items() if dtype.kind in "OUbiu"]
        parts = _joined(_beside, X[discrete], y, weights).to_delayed()
        labels, counts = zip(*dask.compute(*map(dask.delayed(_count), parts)), strict=True)
        classes = forms.settle_classes(as_labels([*set().union(*labels)]), matrix)
        n_rows = sum(count for own in counts for count in own[_LABEL].values())
        if n_rows == 0:
            raise InputError("the Dask frame has no rows, or none with a sample weight above zero")
        strata = Strata.of(list(counts), _LABEL, _sample_share(n_rows))
        frame = _joined(_weighted_beside, X, y, weights)
        return cls(frame, n_rows, strata, CostTable.of(matrix, classes), bare, seed)

    @property
    def few(self) -> bool:
        return self.n_rows <= _FEW_ROWS

    def sample(self) -> tuple[Any, RowCosts, Sample]:
        """Some rows, weighted to stand for all: as an X, with their costs, and for `trainer`."""
        import dask
        import pandas as pd

        terms = dask.delayed(replace(self, frame=None), traverse=False)
        parts = enumerate(self.frame.to_delayed())
        drawn = dask.compute(*(dask.delayed(_draw)(terms, part, at) for at, part in parts))
        # An empty partition may have other types, to which it would convert the rest.
        rows = pd.concat(filter(len, drawn), ignore_index=True)
        X, priced = self._priced(rows)
        partitions = np.repeat(np.arange(len(drawn)), [*map(len, drawn)])
        return X[_TEXT] if self.bare else X, priced, Sample(rows, partitions)

    def trainer(self, training: TrainingSet, sample: Sample) -> Any:
        """A function that gives an entry's model of all the rows."""
        import dask

        dealt = self._shards(training, sample.partitions[training.origins])
        rare = sample.rows[self.strata.rare(sample.rows, len(dealt))]
        rare = rare.assign(**{_WEIGHT: rare[_WEIGHT] / len(dealt)})
        terms = dask.delayed((replace(self, frame=None), training.schema), traverse=False)
        shared = dask.delayed(_encode((self, training.schema), rare), traverse=False)
        shards = [
            [shared, *(dask.delayed(_encode_common)(terms, part, len(dealt)) for part in parts)]
            for parts in dealt
        ]

        def train(entries: list[Entry], prior_ratio: Floats | None) -> list[Any]:
            work = dask.delayed((entries, prior_ratio), traverse=False)
            jobs = (dask.delayed(_train)(terms, work, at, *own) for at, own in enumerate(shards))
            trained = [models for models in dask.compute(*jobs) if models]
            return [mean(list(models)) for models in zip(*trained, strict=True)]

        return train

    def _shards(self, training: TrainingSet, partitions: Ints) -> list[list[Any]]:
        """The rows shuffled into shards, or the partitions dealt out if that does as well."""
        problem = training.problem
        # Of a sparse matrix, the size is that of the cells that it stores.
        row_bytes = 8 * training.inputs.features.size / len(partitions)
        count = max(2, int(np.ceil(self.n_rows * row_bytes / (_SHARD_SHARE * _thread_memory()))))
        dealt = min(count, self.frame.npartitions)
        worth_sparing = self.n_rows > _MOST_ALWAYS_SHUFFLED and 2 * dealt > count
        if worth_sparing and evenly_dealt(
            problem.data.narrow.X, problem.y, partitions % dealt, dealt
        ):
            parts = self.frame.to_delayed()
            return [parts[first::dealt] for first in range(dealt)]
        meta = self.frame._meta.assign(**{_KEY: 0})
        keyed = self.frame.map_partitions(_keyed, self.seed, meta=meta)
        return [[part] for part in keyed.shuffle(_KEY, npartitions=count).to_delayed()]

    def _priced(self, rows: Any) -> tuple[Any, RowCosts]:
        X = rows.drop(columns=[_LABEL, _WEIGHT, _KEY], errors="ignore")
        labels, weights = as_labels(rows[_LABEL]), rows[_WEIGHT]
        return X, RowCosts.of(labels, cost_matrix=self.costs, X=X, sample_weight=weights)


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


def _sample_share(n_rows: int) -> float:
    return 1.0 if n_rows <= _FEW_ROWS else min(0.4, _SAMPLE / n_rows)


def _joined(join: Any, X: Any, y: Any, weights: Any) -> Any:
    return X.map_partitions(join, y, weights, meta=_beside(X._meta, y._meta, None))


def _beside(X: Any, y: Any, weights: Any) -> Any:
    return X.assign(**{_LABEL: y.array, _WEIGHT: 1.0 if weights is None else weights.array})


def _weighted_beside(X: Any, y: Any, weights: Any) -> Any:
    return _weighted(_beside(X, y, weights))


def _weighted(part: Any) -> Any:
    """The rows whose weight is not 0. A negative or missing weight stays, to be refused."""
    kept = (part[_WEIGHT] != 0).to_numpy(bool, na_value=True)
    return part if kept.all() else part[kept]


def _count(part: Any) -> tuple[list[Any], dict[Any, Any]]:
    """A partition's distinct labels, and the value counts of its rows that have a weight."""
    if part[_LABEL].hasnans:
        raise InputError("some labels in y are missing; label those rows or leave them out")
    labels = sorted_classes(part[_LABEL].unique().tolist()).tolist()
    part = _weighted(part)
    by_label = part[_LABEL].value_counts()
    counts = count_values(part, part.columns.drop([_LABEL, _WEIGHT]))
    return labels, counts | {_LABEL: by_label[by_label > 0].to_dict()}


def _keyed(part: Any, seed: int, partition_info: Any = None) -> Any:
    rng = np.random.default_rng([seed, partition_info["number"]])
    return part.assign(**{_KEY: rng.integers(2**62, size=len(part))})


def _draw(source: Partitions, part: Any, number: int) -> Any:
    """Half of the chances are even, and half follow what a row's decision could cost."""
    if source.few or not len(part):
        return part
    X, priced = source._priced(part)
    stakes = np.ptp(priced.costs[:, _best_actions(source.costs, X)], axis=1) * priced.weights
    chances = _sample_share(source.n_rows) * (1 + stakes / (stakes.mean() or 1.0)) / 2
    chances = np.clip(chances, source.strata.least_chances(part), 1)
    kept = np.random.default_rng([source.seed, number]).random(len(part)) < chances
    return part[kept].assign(**{_WEIGHT: (priced.weights / chances)[kept]})


def _best_actions(costs: CostTable, X: Any) -> Ints:
    """The cheapest actions for some class, at the rows' mean amounts. No dominated one is."""
    matrix = costs.constant
    for name, term in costs.terms.items():
        amounts = read.numbers(Table(X), name)
        known = amounts[np.isfinite(amounts)]
        matrix = matrix + term * (known.mean() if len(known) else 0.0)
    return np.flatnonzero((matrix == matrix.min(axis=1, keepdims=True)).any(axis=0))


def _thread_memory() -> float:
    """The least that a thread of the cluster has free."""
    from distributed import get_client

    try:
        workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
    except ValueError:  # no cluster, so Dask's own threads
        workers = ()
    limits = [(w["memory_limit"], w["nthreads"]) for w in workers if w["memory_limit"]]
    free = (max(limit - _LIBRARIES, limit / 4) / threads for limit, threads in limits)
    return min(free, default=_UNKNOWN_MEMORY)


def _encode_common(terms: tuple[Partitions, Schema], part: Any, n_shards: int) -> Encoded:
    """`_encode`, without the rare rows, which every shard gets from the sample."""
    rare = terms[0].strata.rare(part, n_shards)
    return _encode(terms, part[~rare] if rare.any() else part)


def _encode(terms: tuple[Partitions, Schema], part: Any) -> Encoded:
    """A partition's features, so that its frame can be dropped before the next is read."""
    source, schema = terms
    if not len(part):
        return None
    part = part.sort_values(_KEY) if _KEY in part else part  # a shuffle leaves any order
    X, priced = source._priced(part)
    with warnings.catch_warnings(action="ignore"):  # of categories that the sample lacked
        return schema.transform(Table(X)), priced


def _train(terms: tuple[Partitions, Schema], work: Any, number: int, *parts: Any) -> list[Any]:
    from scipy import sparse

    (source, schema), (entries, prior_ratio) = terms, work
    if not any(parts):
        return []
    features, rows = zip(*filter(None, parts), strict=True)
    X = sparse.vstack(features, "csr") if is_sparse(features[0]) else np.concatenate(features)
    y, costs, weights = map(
        np.concatenate, zip(*((p.y, p.costs, p.weights) for p in rows), strict=True)
    )
    priced = replace(rows[0], y=y, costs=costs, weights=standardised(weights))
    problem = problem_of(schema.data(X), priced, child_seed(source.seed, number))

    def train(workers: Workers[Problem], entry: Entry) -> Any:
        return entry.train(workers, np.arange(len(y)), prior_ratio)

    return Workers(problem).map(train, entries)
