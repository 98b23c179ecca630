"""The prices of a cascade's sources in `compare`.

Any other model that reads a source's columns pays that source's price on every row.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from csframe.classifiers.base import CostClassifier
from csframe.classifiers.building import build
from csframe.classifiers.cascade import Cascade
from csframe.core.jit import Floats
from csframe.data.table import Table
from csframe.models.sources import PricedSource, answered, read_sources
from csframe.utils.aliases import CapacityLike


def sources_among(methods: Iterable[object], given: object, X: Table) -> list[PricedSource]:
    """The `given` sources and the cascades' own. Columns on offer twice get the lower price."""
    offers = [given, *(one.sources for one in methods if isinstance(one, Cascade))]
    every = [source for one in offers if one is not None for source in read_sources(one, X)]
    found: list[PricedSource] = []
    for source in sorted(every, key=lambda source: source.price):
        if not {column for one in found for column in one.columns}.issuperset(source.columns):
            found.append(source)
    return found


def without_sources(capacity: CapacityLike, sources: Sequence[PricedSource]) -> CapacityLike:
    """The limits on the actions alone, for the models that ask nothing."""
    if not sources or not isinstance(capacity, Mapping):
        return capacity
    requests = {source.request for source in sources}
    return {name: limit for name, limit in capacity.items() if name not in requests} or None


def ways_to_ask(
    sources: Sequence[PricedSource], columns: Mapping[Any, Any] | None, settings: dict[str, Any]
) -> dict[str, BaseEstimator | str]:
    """`auto` without the sources' columns, `auto` with them, and the cascade."""
    unread = {column: "ignore" for source in sources for column in source.columns}
    never = build("auto", columns={**(columns or {}), **unread}, **settings)
    return {"never ask": never, "always ask": "auto", "cascade": "cascade"}


def always_bought(model: BaseEstimator, sources: Sequence[PricedSource], X: Table) -> Floats:
    """What each row of X pays for the answers that a fitted model reads without choosing to ask."""
    spent, unread = np.zeros(len(X)), set[Hashable]()
    last = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(last, CostClassifier):
        fitted = last._fitted_model
        unread = {column for source in fitted.sources for column in source.columns}
        if last is model and not fitted.reads_source:
            unread |= set(X.keys) - {key for key, _, _ in fitted.schema.inputs}
    for source in sources:
        if not unread.issuperset(source.columns):
            spent += source.price * answered(X, source.columns)
    return spent
