"""Fit a race's winner on all the rows."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from csframe.classifiers.search.entries import Entry
from csframe.classifiers.search.race import Race
from csframe.classifiers.search.standings import Standing
from csframe.core.jit import Floats
from csframe.protocols.methods import Problem
from csframe.utils.workers import Workers

_GROWTH = 1.3  # the power of its rows by which a fit's time grows, on the safe side


Train = Callable[[list[Entry]], list[Any]]
"""Gives each entry's model of all the rows, or the error that it raised."""


def fit_winner(race: Race, train: Train) -> tuple[Standing, Any]:
    """The winner and its model. A member that fails is left out, and the race judged again."""
    fitted: dict[Entry, Any] = {}
    while wanted := [entry for entry in race.winner.members if entry not in fitted]:
        for entry, model in zip(wanted, train(wanted), strict=True):
            if isinstance(model, Exception):
                race.disqualify(entry, model)
            else:
                fitted[entry] = model
    models = [fitted[entry] for entry in race.winner.members]
    return race.winner, race.winner.combine(models, race.judge.problem.n_classes)


def fit_reserve(race: Race, train: Train) -> tuple[str, Any] | None:
    """The best that has expected costs, for what a winner without them cannot do."""
    usable = (e for e, own in race.records.items() if own.status in ("finished", "dropped"))
    for standing in (*race.standings, *(Standing([entry]) for entry in usable)):
        if standing.gives != "scores":
            models = train(standing.members)
            if not any(isinstance(model, Exception) for model in models):
                return standing.gives, standing.combine(models, race.judge.problem.n_classes)
    return None


def in_memory(
    workers: Workers[Problem], race: Race, deadline: float, entries: list[Entry]
) -> list[Any]:
    """A `Train`. Where time is too short, it gives the model of an entry's last fold."""
    records, rows = [race.records[entry] for entry in entries], len(workers.shared.y)
    kept = [record.model for record in records]
    if any(model is None for model in kept):
        deadline = np.inf
    else:
        seconds = [record.seconds / len(record.outputs) for record in records]
        needed = max(*seconds, sum(seconds) / workers.cores) * (rows / race.fold_rows) ** _GROWTH
        if time.time() + needed > deadline:
            return kept
    models = workers.map_or_lend(
        partial(_fit, race.judge.prior_ratio, deadline), entries, "Fitting"
    )
    late = (isinstance(model, TimeoutError) for model in models)
    return [old if over else new for old, new, over in zip(kept, models, late, strict=True)]


def _fit(
    prior_ratio: Floats | None, deadline: float, workers: Workers[Problem], entry: Entry
) -> Any:
    try:
        model = entry.train(workers, np.flatnonzero(workers.shared.weights), prior_ratio, deadline)
    except Exception as error:
        return error
    return TimeoutError() if time.time() > deadline else model  # it may have been cut short
