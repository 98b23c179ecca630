"""`auto`'s search: candidates go fold by fold, and the hopeless drop out."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from csframe.backends.guard import GuardedBackend
from csframe.checks import limits
from csframe.checks.errors import InputError
from csframe.core.jit import Floats, Ints
from csframe.methods import pairwise, reductions, tuning
from csframe.methods.expected import Blend, score_fold
from csframe.methods.problem import Problem, Recipe
from csframe.methods.reductions import Averaged, Reduction
from csframe.parallel.workers import Workers
from csframe.sampling import folds

_ENOUGH_HELD_OUT = 30_000  # more rows than this would change no choice
_MOST_TRIAL_ROWS = 100_000
_LEAST_SHARE = 0.03  # of a blend's weight, to be worth fitting
_HOPELESS = 2.0  # standard errors behind the leader
_UPSET = 2.0  # standard errors by which another must beat the blend, which varies least

now = time.time  # the clock that a cluster's machines share


@dataclass
class Entry:
    """A candidate and its record. Without a `recipe` it is the Bayes rule on `learner`."""

    method: str
    learner: GuardedBackend
    settings: dict[str, Any]
    recipe: Recipe | None = None
    scores: list[Floats] = field(default_factory=list)
    seconds: float = 0.0
    cost: float | None = None
    status: str = "finished"


@dataclass(frozen=True)
class Standing:
    """What the held-out rows say of some entries taken together."""

    members: list[Entry]
    recipe: Recipe
    losses: Floats


def entries(
    problem: Problem, learners: list[GuardedBackend], *, tune: bool, sample: bool
) -> list[Entry]:
    """The candidates, the likeliest first, since a time limit cuts from the end."""
    n_rows, n_classes = len(problem.y), problem.n_classes
    n_pairs = n_classes * (n_classes - 1) // 2
    kind = "binary" if n_classes == 2 else "multiclass"
    bayes = problem.matrices is not None

    def settings(learner: GuardedBackend, kind: str, most: int) -> list[dict[str, Any]]:
        return learner.candidates(kind)[:most] if tune else [{}]

    def candidates(learner: GuardedBackend, main: bool) -> Iterator[Entry]:
        # A kernel's time grows with the square of a problem's rows.
        largest = (
            getattr(learner.plugin, "comfortable_rows", np.inf) if len(learners) > 1 else np.inf
        )
        if bayes and learner.serves(kind) and 2 * n_rows / n_classes <= largest:
            for c in settings(learner, kind, 3 if n_rows <= 3000 or n_classes == 2 else 2):
                yield Entry("bayes", learner.using(c), c)
        # Where the Bayes rule can run, its rivals seldom win, so they get the main backend only.
        if (bayes and not main) or n_rows > largest:
            return
        if learner.serves("regression"):
            for c in settings(learner, "regression", 1 if bayes else 3):
                yield Entry(
                    "regression", learner, c, Reduction(reductions.regression, learner.using(c))
                )
        if learner.serves("binary"):
            if n_pairs <= (100 if bayes else limits.PAIRS):
                pairs = pairwise.recipes(problem, learner, tune=tune, sample=sample)
                for recipe in pairs[: 2 if bayes else 6 if main else 3]:
                    yield Entry("csovo", learner, recipe.settings, recipe)
            if main and n_classes > 2:
                for c in settings(learner, "binary", 1):
                    yield Entry("csova", learner, c, Reduction(reductions.csova, learner.using(c)))

    each = [list(candidates(learner, learner is learners[0])) for learner in learners]
    ranked = sorted((rank, at) for at, own in enumerate(each) for rank in range(len(own)))
    return [each[at][rank] for rank, at in ranked]


def run(
    workers: Workers[Problem], field: list[Entry], splits: list[folds.Fold], deadline: float
) -> tuple[Recipe, list[dict[str, Any]]]:
    """The recipe to fit on all rows, and the leaderboard."""
    problem, running = workers.shared, field
    held = np.empty(0, np.int64)
    standings: list[Standing] = []
    for number, (train, test) in enumerate(splits):
        test = folds.at_most(_ENOUGH_HELD_OUT, test[problem.weights[test] > 0], problem.y, number)
        if len(test) == 0:
            continue
        fold = folds.at_most(_MOST_TRIAL_ROWS, train, problem.y, number), test
        # The very first trial runs whatever the time, so that there is something to choose.
        trials = [
            (e.recipe or e.learner, deadline if standings or e is not field[0] else np.inf)
            for e in running
        ]
        results = workers.map(partial(_try, fold), trials, f"Fold {number + 1} of {len(splits)}")
        if standings and None in results:
            break
        running = [
            entry for entry, result in zip(running, results, strict=True) if _book(entry, result)
        ]
        if not running:
            raise InputError(f"no candidate could be fitted; the first {field[0].status}")
        held = np.concatenate([held, test])
        standings = _standings(problem, running, held)
        if len(held) >= _ENOUGH_HELD_OUT or number == len(splits) - 1:
            break
        running = _survivors(standings)

    if not standings:  # too few rows to hold any out
        first = field[0]
        recipe = first.recipe or Blend([first.learner], np.ones(1), np.zeros(problem.n_classes))
        return recipe, [_line([first], None, "chosen")]
    winner = standings[
        tuning.best([s.losses for s in standings], _UPSET if problem.matrices is not None else 0.5)
    ]
    others = [e for e in field if len(winner.members) > 1 or e is not winner.members[0]]
    others.sort(key=lambda e: (e.status != "finished", np.inf if e.cost is None else e.cost))
    board = [_line(winner.members, problem.mean_cost(held, winner.losses), "chosen")]
    return winner.recipe, board + [_line([e], e.cost, e.status) for e in others]


def _try(fold: folds.Fold, workers: Workers[Problem], trial: tuple[Any, float]) -> Any:
    """The held-out scores and the seconds taken; None if time is up; or why it was refused."""
    (subject, deadline), started = trial, now()
    if started > deadline:
        return None
    try:
        if isinstance(subject, GuardedBackend):
            scores = score_fold(workers, (subject, fold))
        else:
            scores = subject.train(workers, fold[0]).scores(workers.shared.data.X[fold[1]], None)
    except InputError as error:
        return str(error)
    return scores, now() - started


def _book(entry: Entry, result: Any) -> bool:
    if not isinstance(result, tuple):
        entry.status = "out of time" if result is None else f"failed: {result}"
        return False
    entry.scores.append(result[0])
    entry.seconds += result[1]
    return True


def _standings(problem: Problem, running: list[Entry], held: Ints) -> list[Standing]:
    """The blend first, then each entry alone."""

    def judge(members: list[Entry]) -> Standing:
        scores = [np.concatenate(entry.scores) for entry in members]
        if members[0].recipe is None:
            learners = [entry.learner for entry in members]
            return Standing(members, *Blend.calibrated(problem, learners, scores, held))
        recipes = [entry.recipe for entry in members if entry.recipe]
        losses = problem.losses(held, np.mean(scores, axis=0).argmax(axis=1))
        return Standing(members, Averaged(recipes) if len(recipes) > 1 else recipes[0], losses)

    alone = [judge([entry]) for entry in running]
    for standing in alone:
        standing.members[0].cost = problem.mean_cost(held, standing.losses)
    alone.sort(key=lambda standing: standing.losses.sum())

    if bayes := [entry for entry in running if entry.recipe is None]:
        blend = judge(bayes)
        assert isinstance(blend.recipe, Blend)
        useful = blend.recipe.weights >= _LEAST_SHARE * blend.recipe.weights.sum()
        return [judge([e for e, keep in zip(bayes, useful, strict=True) if keep]), *alone]
    # Regressions are all in money, so they can be averaged; so can votes.
    alike = [s.members[0] for s in alone if s.members[0].method == alone[0].members[0].method]
    return [judge(alike[:3]), *alone]


def _survivors(standings: list[Standing]) -> list[Entry]:
    """Those in the blend, and those not clearly behind it."""
    blend, *alone = standings
    leader = min(standings, key=lambda standing: standing.losses.sum())
    survivors = []
    for standing in alone:
        entry = standing.members[0]
        in_blend = any(entry is member for member in blend.members)
        if in_blend or tuning.lead(leader.losses, standing.losses) < _HOPELESS:
            survivors.append(entry)
        else:
            entry.status = "dropped"
    return survivors


def _line(members: list[Entry], cost: float | None, status: str) -> dict[str, Any]:
    backends = [entry.learner.name for entry in members]
    settings = [entry.settings for entry in members]
    return {
        "method": members[0].method,
        "backend": " + ".join(dict.fromkeys(backends)),
        "settings": settings[0]
        if len(members) == 1
        else {"blend": [list(m) for m in zip(backends, settings, strict=True)]},
        "cost": cost,
        "folds": len(members[0].scores),
        "seconds": sum(entry.seconds for entry in members),
        "status": status,
    }
