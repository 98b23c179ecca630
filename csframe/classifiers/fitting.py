"""From a training set to a fitted model: the search, the final fit, and any warnings about them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from csframe.classifiers.search.final import Refit, fit_fallback, fit_winner, refit_in_memory
from csframe.classifiers.search.leaderboard import leaderboard
from csframe.classifiers.search.racing import ModelSearch
from csframe.classifiers.search.scoring import HeldOutScorer
from csframe.classifiers.search.strategies import Strategy
from csframe.classifiers.training import TrainingSet
from csframe.core.jit import Bools, Floats, Ints
from csframe.decisions import priors as shares
from csframe.decisions.capacity import Capacity
from csframe.methods.backends.guard import GuardedBackend
from csframe.metrics.paired import paired_z_score
from csframe.models.fitted import FittedModel
from csframe.models.outcomes import Outcome, fit_outcomes
from csframe.protocols.methods import Problem
from csframe.utils import folds
from csframe.utils.aliases import CapacityLike, PriorsLike
from csframe.utils.errors import InputError, listing
from csframe.utils.workers import Workers

_SEARCH_TIME_SHARE = 0.7  # of a time limit; the rest is for the final fit
_MIN_Z_OVER_CONSTANT = 1.0  # a model that beats a constant by fewer standard errors gets a warning
_CAPACITY_TOLERANCE = 0.2  # the fraction of a capacity by which a surcharge may miss it
_DISTINCT_COSTS_WITHOUT_TIES = 500  # among this many distinct expected costs, ties do not matter
_MAX_ROWS_TO_CHECK_SURCHARGES = 20_000


@dataclass(frozen=True)
class Plan:
    """The settings of one fit. `started` and `time_limit` are in seconds.

    If the training set is only a sample of a Dask frame, `refit_on_all(prior_ratio)` gives the
    function that fits the final models.
    """

    strategy: Strategy
    priors: PriorsLike
    capacity: CapacityLike
    n_jobs: int | None
    verbose: bool
    started: float
    time_limit: float
    refit_on_all: Callable[[Floats | None], Refit] | None = None
    warns_if_useless: bool = True


def fit(
    training: TrainingSet,
    plan: Plan,
    backends: list[GuardedBackend],
    splits: list[folds.Fold],
    groups: Ints | None,
) -> tuple[FittedModel, tuple[Ints, Floats]]:
    """Select a model by cross-validation on `splits`, and refit it on all the rows.

    It also returns the rows that were held out, with their out-of-fold probabilities if it has any.
    """
    rows, summary, strategy = training.row_costs, training.summary(), plan.strategy
    priors = prior_ratio = capacity = None
    if plan.priors is not None:
        priors = shares.read_priors(plan.priors, rows.classes)
        prior_ratio = shares.prior_ratio(priors, summary.shares, rows.classes)
    if plan.capacity:
        capacity = Capacity.read(plan.capacity, rows.actions, counts=False)
    problem, outcomes = _with_matrices(training, plan, splits)
    candidates = strategy.candidates(problem, backends, has_capacity=bool(capacity))

    trial = problem if capacity else strategy.trial(problem)
    scorer = HeldOutScorer(trial, prior_ratio, capacity, groups)
    deadline = plan.started + _SEARCH_TIME_SHARE * plan.time_limit
    search = ModelSearch(candidates, scorer, blend=strategy.blends, deadline=deadline)
    fallback = None
    with Workers(problem, plan.n_jobs, plan.verbose) as workers:
        with workers if trial is problem else Workers(trial, plan.n_jobs, plan.verbose) as own:
            search.run(own, splits)
        refit: Refit = partial(refit_in_memory, workers, search, plan.started + plan.time_limit)
        if plan.refit_on_all is not None:
            refit = plan.refit_on_all(prior_ratio)
        winner, predictor = fit_winner(search, refit)
        if strategy.fits_fallback and not winner.output_kind.has_expected_cost:
            fallback = fit_fallback(search, refit)

    board = leaderboard(search)
    if trial is not problem:  # a stand-in's costs are not the user's
        board = [line | {"cost": None} for line in board]
    model = FittedModel(
        classes=rows.classes,
        actions=rows.actions,
        schema=training.schema,
        costs=rows.table,
        decider=predictor,
        gives=winner.output_kind.value,
        training=summary,
        priors=priors,
        capacity=dict(plan.capacity) if plan.capacity else None,
        source=training.source,
        reserve=fallback,
        notes={"leaderboard": board},
    )
    if model.takes_new_costs:
        model = replace(model, outcomes=outcomes)
    model = replace(model, typical=_mean_cost_matrix(model, problem, strategy))
    if capacity is not None:
        model = replace(model, surcharges=_surcharges(model, training, capacity, winner.surcharges))
    if plan.warns_if_useless:
        _warn_if_useless(search, model, stand_in=trial is not problem)
    _warn_of_untried(search)
    return model, search.held_out_probabilities()


def _mean_cost_matrix(model: FittedModel, problem: Problem, strategy: Strategy) -> Floats | None:
    """After a fit on per-row costs, the matrix that the Bayes rule uses when it is given none."""
    if model.costs is not None:
        return None
    if problem.matrices is None:  # (n, A) costs, under which the search used each class's mean
        return problem.matrices_of(np.arange(1)) if model.takes_new_costs else None
    return problem.matrices if strategy.averages_row_matrices else None


def _with_matrices(
    training: TrainingSet, plan: Plan, splits: list[folds.Fold]
) -> tuple[Problem, list[Outcome]]:
    """The problem with the cost matrices that the Bayes rule will have when it decides.

    A cost that depends on an outcome is not known by then. So the outcome is estimated by
    regression, and those models are returned too.
    """
    problem, rows = training.problem, training.row_costs
    if rows.matrices is not None and plan.strategy.averages_row_matrices:
        mean = rows.matrices.mean(axis=0, keepdims=True)
        for k in np.unique(problem.y):
            mean[0, k] = rows.costs[problem.y == k].mean(axis=0)
        return replace(problem, matrices=mean), []
    costs, wanted = rows.table, plan.strategy.may_use_bayes_rule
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
    """The shadow prices that keep the final model within the capacity.

    They are those of the `held_out` rows, unless the final model then misses a share on its own
    rows. That happens if it is unlike the folds' models, or if many rows are equal, since no
    surcharge can give an action to only some of those.
    """
    rows, seed = training.row_costs, training.problem.seed
    some = folds.at_most(_MAX_ROWS_TO_CHECK_SURCHARGES, np.arange(len(rows.y)), rows.y, seed)
    per_row = model.has_probabilities and model.typical is None
    costs = rows.matrices[some] if per_row and rows.matrices is not None else None
    expected = -model.uncapped().scores(training.inputs[some], costs=costs)
    weights = shares.weights_under(model.priors, rows.y, rows.weights, rows.classes)[some]

    def used(surcharges: Floats) -> Floats:
        return shares.shares_of((expected + surcharges).argmin(axis=1), weights, len(model.actions))

    def underused(surcharges: Floats) -> Bools:
        return (surcharges > 0) & (used(surcharges) < (1 - _CAPACITY_TOLERANCE) * capacity.share)

    most = (1 + _CAPACITY_TOLERANCE / 2) * capacity.share
    if held_out is not None and (used(held_out) <= most).all():
        # A model is surer of its own rows than of new ones, so only ties can show a shortfall.
        n_distinct = len(np.unique(expected, axis=0))
        varied = n_distinct > min(len(some) / 2, _DISTINCT_COSTS_WITHOUT_TIES)
        if varied or not underused(held_out).any():
            return held_out
        surcharges = np.minimum(held_out, capacity.surcharges(expected, weights))
    else:
        surcharges = capacity.surcharges(expected, weights)
    for action in np.flatnonzero(underused(surcharges)):
        warnings.warn(
            f"many rows look alike to the model, so row by row {model.actions.tolist()[action]!r}"
            f" goes to {used(surcharges)[action]:.1%} of them, not {capacity.share[action]:.1%};"
            " predict(X, capacity=...) fills the capacity of a batch exactly",
            stacklevel=5,
        )
    return surcharges


def _warn_if_useless(search: ModelSearch, model: FittedModel, *, stand_in: bool) -> None:
    """Warn unless the winner beats a constant decision. A `stand_in`'s costs are not quoted."""
    scorer, losses = search.scorer, search.winner.losses
    if not len(losses):
        return
    action_shares, baseline = scorer.constant_baseline()
    if paired_z_score(losses, baseline) >= _MIN_Z_OVER_CONSTANT:
        return
    verdict = "no cheaper" if losses.sum() >= baseline.sum() else "no cheaper, beyond chance,"
    detail = ""
    if not stand_in:
        detail = (
            f", {listing(model.actions[action_shares > 0].tolist())} ({scorer.cost(losses):.4g} a"
            f" row against {scorer.cost(baseline):.4g})"
        )
    warnings.warn(
        f"on held-out rows the model is {verdict} than a constant decision{detail}. The columns"
        " may say too little, or the rows be too few, for these costs",
        stacklevel=5,
    )


def _warn_of_untried(search: ModelSearch) -> None:
    untried = [one for one, result in search.results.items() if result.status == "out of time"]
    backends: dict[str, dict[str, None]] = {}
    for candidate in untried:
        backends.setdefault(candidate.method.name, {})[candidate.backend.name] = None
    if untried:
        named = "; ".join(f"{method} on {', '.join(on)}" for method, on in backends.items())
        warnings.warn(
            f"the time limit left {len(untried)} of {len(search.results)} candidates untried:"
            f" {named}",
            stacklevel=5,
        )
