"""Build the query context (`Situation`) that a query strategy is handed."""

from functools import cache, partial

import numpy as np

from csframe.active.backtest import backtest
from csframe.active.run import LabelingRun
from csframe.core.jit import Floats, Ints
from csframe.protocols import ProbabilityModel, Situation
from csframe.utils.cores import cores_for

MAX_CANDIDATES = 10_000
"""A query scores every open row, or a sample of this many from a larger pool."""


def situation_of(run: LabelingRun, rows: Ints, prices: Floats, size: int = 1) -> Situation:
    """What a rule needs to choose `size` of the `rows`. `prices` covers the whole pool."""
    labeled, y = run.aggregation.rows, run.aggregation.y
    rng = np.random.default_rng([run.seed, len(labeled), len(rows)])
    if len(rows) > (count := max(MAX_CANDIDATES, 4 * size)):
        drawn = rng.choice(rows, count, replace=False)
        # A uniform sample alone would miss the few very cheap rows of a large pool.
        cheap = rows[prices[rows] < np.quantile(prices[drawn], 0.01)]
        cheapest = cheap[np.argsort(prices[cheap], kind="stable")[: count // 10]]
        rows = np.union1d(drawn, cheapest)
    estimator = run.estimator()

    def refit(row: int, k: int) -> ProbabilityModel:
        at = np.searchsorted(labeled, row)
        task = run.task(np.insert(labeled, at, row), np.insert(y, at, k))
        model: ProbabilityModel = estimator.fit(task).model
        return model

    return Situation(
        data=run.pool.data,
        model=run.model().model,
        labeled=labeled,
        y=y,
        candidates=rows,
        prices=prices[rows],
        sample=run.sample(),
        matrices=run.pool.regrets,
        refit=refit,
        holdout=run.holdout,
        horizon=None if run.settings.horizon is None else run.limits()[1],
        rng=rng,
        threads=cores_for(run.settings.n_jobs),
        actions_are_classes=run.pool.costs.actions.tolist() == run.classes.tolist(),
        backtest=cache(partial(backtest, run)),
    )
