"""From a training set to a fitted model: the search, the final fit, and what to say of them."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from csframe.classifiers.search.entries import Entry, Method
from csframe.classifiers.search.field import auto_entries
from csframe.classifiers.search.final import Train, fit_reserve, fit_winner, in_memory
from csframe.classifiers.search.leaderboard import leaderboard
from csframe.classifiers.search.race import Race
from csframe.classifiers.search.standings import Judge, lead
from csframe.classifiers.training import TrainingSet
from csframe.core.jit import Bools, Floats, Ints
from csframe.decisions import priors as shares
from csframe.decisions.capacity import Capacity
from csframe.methods.backends.guard import GuardedBackend
from csframe.models.fitted import FittedModel
from csframe.models.outcomes import Outcome, fit_outcomes
from csframe.protocols.methods import Problem
from csframe.utils import folds
from csframe.utils.errors import InputError, listing
from csframe.utils.workers import Workers

_SEARCH_SHARE = 0.7  # of a time limit
_CLEARLY = 1.0  # standard errors, by which a model should beat a constant
_SLACK = 0.2  # of a capacity's share, by which a surcharge may miss it
_MANY_KINDS = 500  # distinct expected costs, among which ties no longer matter
_MOST_CHECKED = 20_000  # training rows


@dataclass(frozen=True)
class Plan:
    """What to search: one `method` on one backend, or with None all that `auto` would.

    Where the training set is only a sample, `train_on_all` makes the final models.
    """

    method: Method | None
    backends: list[GuardedBackend]
    tune: bool
    sample: bool
    priors: Any
    capacity: Any
    n_jobs: Any
    verbose: bool
    started: float
    time_limit: float
    train_on_all: Any = None


def fit(
    training: TrainingSet, plan: Plan, splits: list[folds.Fold], groups: Ints | None
) -> FittedModel:
    priced, summary = training.priced, training.summary()
    priors = prior_ratio = capacity = None
    if plan.priors is not None:
        priors = shares.read_priors(plan.priors, priced.classes)
        prior_ratio = shares.prior_ratio(priors, summary.shares, priced.classes)
    if plan.capacity:
        capacity = Capacity.read(plan.capacity, priced.actions, counts=False)
    problem, outcomes = _with_matrices(training, plan, splits)
    entries = _entries(problem, plan)

    trial = problem if plan.method is None or capacity else plan.method.trial(problem)
    deadline = plan.started + _SEARCH_SHARE * plan.time_limit
    judge = Judge(trial, prior_ratio, capacity, groups)
    race = Race(entries, judge, blend=plan.method is None, deadline=deadline)
    deadline, reserve = plan.started + plan.time_limit, None
    with Workers(problem, plan.n_jobs, plan.verbose) as workers:
        with workers if trial is problem else Workers(trial, plan.n_jobs, plan.verbose) as racers:
            race.run(racers, splits)
        train: Train = partial(in_memory, workers, race, deadline)
        if plan.train_on_all is not None:
            train = partial(plan.train_on_all, prior_ratio=prior_ratio)
        winner, decider = fit_winner(race, train)
        if plan.method is None and winner.gives == "scores":
            reserve = fit_reserve(race, train)

    board = leaderboard(race)
    if trial is not problem:  # its costs were not the user's
        board = [line | {"cost": None} for line in board]
    model = FittedModel(
        classes=priced.classes,
        actions=priced.actions,
        schema=training.schema,
        costs=priced.table,
        decider=decider,
        gives=winner.gives,
        training=summary,
        priors=priors,
        capacity=dict(plan.capacity) if capacity else None,
        outcomes=outcomes if "probabilities" in (winner.gives, reserve and reserve[0]) else [],
        typical=problem.matrices if plan.method is None and priced.table is None else None,
        source=training.source,
        reserve=reserve,
        notes={"leaderboard": board},
    )
    if capacity is not None:
        model = replace(model, surcharges=_surcharges(model, training, capacity, winner.surcharges))
    _warn_if_useless(race, model, stand_in=trial is not problem)
    _warn_of_untried(race)
    return model


def _entries(problem: Problem, plan: Plan) -> list[Entry]:
    if plan.method is None:
        options = {"tune": plan.tune, "sample": plan.sample, "in_money": bool(plan.capacity)}
        return auto_entries(problem, plan.backends, **options)
    if plan.capacity and plan.method.gives == "scores":
        raise InputError(
            f"a capacity needs expected costs, and {plan.method.name} gives none; use the method"
            " 'auto', 'bayes' or 'regression'"
        )
    return plan.method.entries(problem, plan.backends[0])


def _with_matrices(
    training: TrainingSet, plan: Plan, splits: list[folds.Fold]
) -> tuple[Problem, list[Outcome]]:
    """The problem with the costs that the Bayes rule would have when it decides."""
    problem, priced = training.problem, training.priced
    if priced.matrices is not None and plan.method is None:
        # predict(X) has no costs to go by, so the Bayes rule must compete on their mean.
        mean = priced.matrices.mean(axis=0, keepdims=True)
        for k in np.unique(problem.y):
            mean[0, k] = priced.costs[problem.y == k].mean(axis=0)
        return replace(problem, matrices=mean), []
    costs, wanted = priced.table, plan.method is None or plan.method.by_probabilities
    if costs is None or not costs.terms or (costs.outcomes and not wanted):
        return problem, []
    if (gaps := np.argwhere(~np.isfinite(training.inputs.amounts))).size:
        if wanted:
            raise InputError(
                f"the cost column {costs.known[gaps[0, 1]]!r} is missing in row"
                f" {training.origins[gaps[0, 0]]}, and the Bayes rule needs it whatever the class;"
                " fill it in or leave the row out"
            )
        return problem, []
    data = training.schema.data(training.inputs.features)
    with Workers(data, plan.n_jobs, plan.verbose) as workers:
        labeled = problem.y, problem.weights, splits, problem.seed
        outcomes, held_out = fit_outcomes(workers, costs, training.outcomes, *labeled)
    return replace(problem, matrices=costs.matrices(training.inputs.amounts, held_out)), outcomes


def _surcharges(
    model: FittedModel, training: TrainingSet, capacity: Capacity, held_out: Floats | None
) -> Floats:
    """Those of the held-out rows, unless the final model would break a share on its own rows.

    It can where it is unlike the folds' models, or where many rows are equal, since no surcharge
    can give an action to only some of those.
    """
    priced = training.priced
    rows = folds.at_most(_MOST_CHECKED, np.arange(len(priced.y)), priced.y, training.problem.seed)
    own = model.has_probabilities and model.typical is None
    costs = priced.matrices[rows] if own and priced.matrices is not None else None
    expected = -model.uncapped().scores(training.inputs[rows], costs=costs)
    weights = shares.weights_under(model.priors, priced.y, priced.weights, priced.classes)[rows]

    def used(surcharges: Floats) -> Floats:
        return shares.shares_of((expected + surcharges).argmin(axis=1), weights, len(model.actions))

    def short(surcharges: Floats) -> Bools:
        return (surcharges > 0) & (used(surcharges) < (1 - _SLACK) * capacity.share)

    if held_out is not None and (used(held_out) <= (1 + _SLACK / 2) * capacity.share).all():
        # A model is surer of its own rows than of new ones, so only ties can show a shortfall.
        varied = len(np.unique(expected, axis=0)) > min(len(rows) / 2, _MANY_KINDS)
        if varied or not short(held_out).any():
            return held_out
        surcharges = np.minimum(held_out, capacity.surcharges(expected, weights))
    else:
        surcharges = capacity.surcharges(expected, weights)
    for action in np.flatnonzero(short(surcharges)):
        warnings.warn(
            f"many rows look alike to the model, so row by row {model.actions.tolist()[action]!r}"
            f" goes to {used(surcharges)[action]:.1%} of them, not {capacity.share[action]:.1%};"
            " predict(X, capacity=...) fills the capacity of a batch exactly",
            stacklevel=4,
        )
    return surcharges


def _warn_if_useless(race: Race, model: FittedModel, *, stand_in: bool) -> None:
    judge, losses = race.judge, race.winner.losses
    if not len(losses):
        return
    mix, blind = judge.constant()
    if lead(losses, blind) >= _CLEARLY:
        return
    verdict = "no cheaper" if losses.sum() >= blind.sum() else "no cheaper, beyond chance,"
    detail = ""
    if not stand_in:
        detail = (
            f", {listing(model.actions[mix > 0].tolist())} ({judge.cost(losses):.4g} a row against"
            f" {judge.cost(blind):.4g})"
        )
    warnings.warn(
        f"on held-out rows the model is {verdict} than a constant decision{detail}. The columns"
        " may say too little, or the rows be too few, for these costs",
        stacklevel=4,
    )


def _warn_of_untried(race: Race) -> None:
    untried: dict[str, dict[str, None]] = {}
    for entry, record in race.records.items():
        if record.status == "out of time":
            untried.setdefault(entry.method.name, {})[entry.backend.name] = None
    if untried:
        named = "; ".join(f"{method} on {', '.join(on)}" for method, on in untried.items())
        count = sum(record.status == "out of time" for record in race.records.values())
        warnings.warn(
            f"the time limit left {count} of {len(race.records)} candidates untried: {named}",
            stacklevel=4,
        )
