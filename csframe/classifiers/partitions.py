"""Fit and predict on a Dask frame, which no process holds whole unless it is small.

The search runs on an importance sample that favours the rows with most at stake. Its winner is then
fitted on each shard, a few partitions, by the worker that holds it, and those models are averaged.
Every shard gets all the rows of a rare class or category, at a part of their weight.
"""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from csframe.classifiers.search.candidates import Candidate
from csframe.classifiers.search.final import Refit
from csframe.classifiers.strata import Strata, count_values, evenly_dealt
from csframe.classifiers.training import TrainingSet, problem_of
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.costs.table import CostTable
from csframe.data.columns import read
from csframe.data.columns.schema import Schema
from csframe.data.labels import as_labels, sorted_classes
from csframe.data.table import Table, is_sparse
from csframe.methods.backends.models import mean
from csframe.models.fitted import FittedModel
from csframe.protocols.methods import Problem
from csframe.protocols.tasks import Model
from csframe.utils.aliases import PriorsLike
from csframe.utils.errors import InputError
from csframe.utils.seeds import child_seed
from csframe.utils.weights import standardised
from csframe.utils.workers import Workers

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame
    from dask.dataframe import Series as DaskSeries
    from pandas import DataFrame, Series

_LABEL, _WEIGHT, _KEY = "csframe label", "csframe weight", "csframe key"
_TEXT = "text"  # the column that a series of texts becomes
_SAMPLE_ROWS = 100_000
# Shards would only raise the cost of a small frame, so it is collected and fitted in memory.
_MAX_ALWAYS_COLLECTED_ROWS = 5_000
_MAX_COLLECTED_CELLS = 5_000_000
_MAX_ALWAYS_SHUFFLED_ROWS = 250_000  # so few are shuffled in no time
_SHARD_MEMORY_SHARE = 0.12  # of a worker thread's free memory, for a shard's features
_LIBRARY_BYTES = 450e6  # of a worker's memory
_DEFAULT_THREAD_BYTES = 2**31

Encoded: TypeAlias = tuple[Matrix, RowCosts] | None


def is_dask(X: object) -> bool:
    return "dask" in sys.modules and hasattr(X, "map_partitions")


@dataclass(frozen=True)
class Sample:
    """Some `rows` of a `Partitions.frame`, and the number of the partition that each is from."""

    rows: "DataFrame"
    partitions: Ints


@dataclass(frozen=True)
class Partitions:
    """A Dask frame of training rows, with what one pass over it has counted.

    `frame` has the labels and weights beside the user's columns, and no row of weight 0. With
    `bare`, X was a series of texts, which is the frame's one column.
    """

    frame: "DaskFrame"
    n_rows: int
    sample_share: float
    strata: Strata
    costs: CostTable
    bare: bool
    seed: int

    @classmethod
    def of(
        cls,
        X: "DaskFrame",
        y: "DaskSeries",
        weights: "DaskSeries | None",
        matrix: CostMatrix | None,
        seed: int,
    ) -> "Partitions":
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
        parts = _joined(_with_labels, X[discrete], y, weights).to_delayed()
        labels, counts = zip(*dask.compute(*map(dask.delayed(_count), parts)), strict=True)
        classes = forms.settle_classes(as_labels([*set().union(*labels)]), matrix)
        n_rows = sum(count for own in counts for count in own[_LABEL].values())
        if n_rows == 0:
            raise InputError("the Dask frame has no rows, or none with a sample weight above zero")
        share = _sample_share(n_rows, len(X.columns))
        strata = Strata.of(list(counts), _LABEL, share)
        frame = _joined(_weighted_with_labels, X, y, weights)
        return cls(frame, n_rows, share, strata, CostTable.of(matrix, classes), bare, seed)

    @property
    def fits_in_memory(self) -> bool:
        return self.sample_share == 1

    def sample(self) -> tuple[Any, RowCosts, Sample]:
        """Draw rows that are weighted to stand for all: their X, their costs, and their origin."""
        import dask
        import pandas as pd

        terms = dask.delayed(replace(self, frame=None), traverse=False)
        parts = enumerate(self.frame.to_delayed())
        drawn = dask.compute(*(dask.delayed(_draw)(terms, part, at) for at, part in parts))
        # An empty partition may have other types, to which it would convert the rest.
        rows = pd.concat(filter(len, drawn), ignore_index=True)
        X, row_costs = self._with_costs(rows)
        partitions = np.repeat(np.arange(len(drawn)), [*map(len, drawn)])
        return X[_TEXT] if self.bare else X, row_costs, Sample(rows, partitions)

    def refitter(self, training: TrainingSet, sample: Sample) -> Callable[[Floats | None], Refit]:
        """Given the prior ratio, the result fits candidates on every shard and averages them."""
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

        def refit(
            prior_ratio: Floats | None, candidates: list[Candidate]
        ) -> list[Model | Exception]:
            work = dask.delayed(
                (candidates, prior_ratio, training.problem.monotone), traverse=False
            )
            jobs = (dask.delayed(_train)(terms, work, at, *own) for at, own in enumerate(shards))
            trained = [models for models in dask.compute(*jobs) if models]
            return [mean(list(models)) for models in zip(*trained, strict=True)]

        return lambda prior_ratio: partial(refit, prior_ratio)

    def _shards(self, training: TrainingSet, partitions: Ints) -> list[list[Any]]:
        """The partitions of each shard, after a shuffle unless the rows already lie at random."""
        problem = training.problem
        # Of a sparse matrix, the size is that of the cells that it stores.
        row_bytes = 8 * training.inputs.features.size / len(partitions)
        count = max(
            2, int(np.ceil(self.n_rows * row_bytes / (_SHARD_MEMORY_SHARE * _thread_memory())))
        )
        dealt = min(count, self.frame.npartitions)
        worth_sparing = self.n_rows > _MAX_ALWAYS_SHUFFLED_ROWS and 2 * dealt > count
        if worth_sparing and evenly_dealt(
            problem.data.narrow.X, problem.y, partitions % dealt, dealt
        ):
            parts = self.frame.to_delayed()
            return [parts[first::dealt] for first in range(dealt)]
        meta = self.frame._meta.assign(**{_KEY: 0})
        keyed = self.frame.map_partitions(_keyed, self.seed, meta=meta)
        return [[part] for part in keyed.shuffle(_KEY, npartitions=count).to_delayed()]

    def _with_costs(self, rows: "DataFrame") -> tuple[Any, RowCosts]:
        X = rows.drop(columns=[_LABEL, _WEIGHT, _KEY], errors="ignore")
        labels, weights = as_labels(rows[_LABEL]), rows[_WEIGHT]
        return X, RowCosts.of(labels, cost_matrix=self.costs, X=X, sample_weight=weights)


def predict_lazily(model: FittedModel, X: "DaskFrame", priors: PriorsLike) -> "DaskSeries":
    """A Dask series of the model's decisions."""
    import dask

    meta = _predict(X._meta, (model, priors))
    return X.map_partitions(_predict, dask.delayed((model, priors), traverse=False), meta=meta)


def _predict(part: "DataFrame", work: tuple[FittedModel, PriorsLike]) -> "Series":
    import pandas as pd

    model, priors = work
    chosen = (
        model.run(model.inputs(part), priors=priors, n_jobs=1).actions if len(part) else slice(0)
    )
    return pd.Series(model.choices[chosen], part.index, model.choices.dtype, "prediction")


def _sample_share(n_rows: int, n_columns: int) -> float:
    small = n_rows <= _SAMPLE_ROWS and n_rows * n_columns <= _MAX_COLLECTED_CELLS
    return 1.0 if small or n_rows <= _MAX_ALWAYS_COLLECTED_ROWS else min(0.4, _SAMPLE_ROWS / n_rows)


def _joined(
    join: Callable[..., "DataFrame"], X: "DaskFrame", y: "DaskSeries", weights: "DaskSeries | None"
) -> "DaskFrame":
    return X.map_partitions(join, y, weights, meta=_with_labels(X._meta, y._meta, None))


def _with_labels(X: "DataFrame", y: "Series", weights: "Series | None") -> "DataFrame":
    return X.assign(**{_LABEL: y.array, _WEIGHT: 1.0 if weights is None else weights.array})


def _weighted_with_labels(X: "DataFrame", y: "Series", weights: "Series | None") -> "DataFrame":
    return _weighted(_with_labels(X, y, weights))


def _weighted(part: "DataFrame") -> "DataFrame":
    """The rows whose weight is not 0. A negative or missing weight stays, to be refused."""
    kept = (part[_WEIGHT] != 0).to_numpy(bool, na_value=True)
    return part if kept.all() else part[kept]


def _count(part: "DataFrame") -> tuple[list[Any], dict[Any, Any]]:
    """A partition's distinct labels, and the value counts of its rows that have a weight."""
    if part[_LABEL].hasnans:
        raise InputError("some labels in y are missing; label those rows or leave them out")
    labels = sorted_classes(part[_LABEL].unique().tolist()).tolist()
    part = _weighted(part)
    by_label = part[_LABEL].value_counts()
    counts = count_values(part, part.columns.drop([_LABEL, _WEIGHT]))
    return labels, counts | {_LABEL: by_label[by_label > 0].to_dict()}


def _keyed(part: "DataFrame", seed: int, partition_info: Any = None) -> "DataFrame":
    """The partition with a random key for each row, by which to shuffle it."""
    rng = np.random.default_rng([seed, partition_info["number"]])
    return part.assign(**{_KEY: rng.integers(2**62, size=len(part))})


def _draw(source: Partitions, part: "DataFrame", number: int) -> "DataFrame":
    """Sample a partition: half uniformly, and half in proportion to each row's range of costs."""
    if source.fits_in_memory or not len(part):
        return part
    X, row_costs = source._with_costs(part)
    stakes = np.ptp(row_costs.costs[:, _best_actions(source.costs, X)], axis=1) * row_costs.weights
    probabilities = source.sample_share * (1 + stakes / (stakes.mean() or 1.0)) / 2
    probabilities = np.clip(probabilities, source.strata.min_probabilities(part), 1)
    kept = np.random.default_rng([source.seed, number]).random(len(part)) < probabilities
    return part[kept].assign(**{_WEIGHT: (row_costs.weights / probabilities)[kept]})


def _best_actions(costs: CostTable, X: "DataFrame") -> Ints:
    """The actions that are the cheapest for some class, at the rows' mean amounts."""
    matrix = costs.constant
    for name, term in costs.terms.items():
        amounts = read.numbers(Table(X), name)
        known = amounts[np.isfinite(amounts)]
        matrix = matrix + term * (known.mean() if len(known) else 0.0)
    return np.flatnonzero((matrix == matrix.min(axis=1, keepdims=True)).any(axis=0))


def _thread_memory() -> float:
    """The least memory, in bytes, that a thread of the cluster has free."""
    from distributed import get_client

    try:
        workers = get_client().scheduler_info(n_workers=-1)["workers"].values()
    except ValueError:  # no cluster, so Dask's own threads
        workers = ()
    limits = [(w["memory_limit"], w["nthreads"]) for w in workers if w["memory_limit"]]
    free = (max(limit - _LIBRARY_BYTES, limit / 4) / threads for limit, threads in limits)
    return min(free, default=_DEFAULT_THREAD_BYTES)


def _encode_common(terms: tuple[Partitions, Schema], part: "DataFrame", n_shards: int) -> Encoded:
    """`_encode`, without the rare rows, which every shard gets from the sample."""
    rare = terms[0].strata.rare(part, n_shards)
    return _encode(terms, part[~rare] if rare.any() else part)


def _encode(terms: tuple[Partitions, Schema], part: "DataFrame") -> Encoded:
    """A partition's features, so that its frame can be dropped before the next is read."""
    source, schema = terms
    if not len(part):
        return None
    part = part.sort_values(_KEY) if _KEY in part else part  # a shuffle leaves any order
    X, row_costs = source._with_costs(part)
    with warnings.catch_warnings(action="ignore"):  # of categories that the sample lacked
        return schema.transform(Table(X)), row_costs


def _train(
    terms: tuple[Partitions, Schema],
    work: tuple[list[Candidate], Floats | None, Mapping[int, int]],
    number: int,
    *parts: Encoded,
) -> list[Model]:
    """Each candidate's model of one shard, which is made of `parts`."""
    from scipy import sparse

    (source, schema), (candidates, prior_ratio, monotone) = terms, work
    if not any(parts):
        return []
    features, rows = zip(*filter(None, parts), strict=True)
    X = sparse.vstack(features, "csr") if is_sparse(features[0]) else np.concatenate(features)
    y, costs, weights = map(
        np.concatenate, zip(*((p.y, p.costs, p.weights) for p in rows), strict=True)
    )
    row_costs = replace(rows[0], y=y, costs=costs, weights=standardised(weights))
    problem = problem_of(schema.data(X), row_costs, child_seed(source.seed, number))
    problem = replace(problem, monotone=monotone)

    def train(workers: Workers[Problem], candidate: Candidate) -> Model:
        return candidate.train(workers, np.arange(len(y)), prior_ratio)

    return Workers(problem).map(train, candidates)
