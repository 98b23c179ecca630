"""Refit the winner of a search on all the rows."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from csframe.classifiers.search.candidates import Candidate
from csframe.classifiers.search.racing import ModelSearch
from csframe.classifiers.search.scoring import ScoredEnsemble
from csframe.core.jit import Floats
from csframe.protocols.methods import Problem
from csframe.protocols.tasks import Model
from csframe.utils.workers import Workers

_FIT_TIME_EXPONENT = 1.3  # a cautious guess: a fit's time grows as this power of its rows

Refit: TypeAlias = Callable[[list[Candidate]], list[Model | Exception]]
"""A function that gives each candidate's model of all the rows, or the error that it raised."""


def fit_winner(search: ModelSearch, refit: Refit) -> tuple[ScoredEnsemble, Model]:
    """The winner and its model. If a member fails, the rest are ranked again without it."""
    fitted: dict[Candidate, Model] = {}
    while wanted := [member for member in search.winner.members if member not in fitted]:
        for candidate, model in zip(wanted, refit(wanted), strict=True):
            if isinstance(model, Exception):
                search.disqualify(candidate, model)
            else:
                fitted[candidate] = model
    models = [fitted[member] for member in search.winner.members]
    return search.winner, search.winner.combine(models, search.scorer.problem.n_classes)


def fit_fallback(search: ModelSearch, refit: Refit) -> tuple[str, Model] | None:
    """Fit a fallback model that gives expected costs, and return it after its `gives`.

    A winner that gives only scores needs it for a capacity, new costs or new priors.
    """
    usable = (c for c, result in search.results.items() if result.status in ("finished", "dropped"))
    for scored in (*search.ranking, *(ScoredEnsemble([candidate]) for candidate in usable)):
        if scored.output_kind.has_expected_cost:
            models = [m for m in refit(scored.members) if not isinstance(m, Exception)]
            if len(models) == len(scored.members):
                n_classes = search.scorer.problem.n_classes
                return scored.output_kind.value, scored.combine(models, n_classes)
    return None


def refit_in_memory(
    workers: Workers[Problem], search: ModelSearch, deadline: float, candidates: list[Candidate]
) -> list[Model | Exception]:
    """A `Refit`. If the time is too short, it gives the models of the last fold."""
    results = [search.results[candidate] for candidate in candidates]
    kept = [result.model for result in results]
    if any(model is None for model in kept):
        deadline = np.inf
    else:
        seconds = [result.seconds / len(result.outputs) for result in results]
        growth = (len(workers.shared.y) / search.fold_rows) ** _FIT_TIME_EXPONENT
        if time.time() + max(*seconds, sum(seconds) / workers.cores) * growth > deadline:
            return kept
    fit = partial(_fit, search.scorer.prior_ratio, deadline)
    models = workers.map_or_lend(fit, candidates, "Fitting")
    late = (isinstance(model, TimeoutError) for model in models)
    return [old if over else new for old, new, over in zip(kept, models, late, strict=True)]


def _fit(
    prior_ratio: Floats | None, deadline: float, workers: Workers[Problem], candidate: Candidate
) -> Model | Exception:
    rows = np.flatnonzero(workers.shared.weights)
    try:
        model = candidate.train(workers, rows, prior_ratio, deadline)
    except Exception as error:
        return error
    return TimeoutError() if time.time() > deadline else model  # it may have been cut short
