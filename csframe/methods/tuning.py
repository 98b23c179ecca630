"""Choose among recipes by their cost on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.methods.pairwise import Pairs
from csframe.methods.problem import Problem, Recipe
from csframe.parallel.workers import Workers
from csframe.sampling import folds

_FOLDS = 4
_ENOUGH_HELD_OUT = 3_000
_MOST_HELD_OUT = 20_000
_MOST_TRIAL_ROWS = 40_000
_MOST_TRIAL_CLASSES = 12  # past this, pairwise trials use the pairs of _TRIAL_CLASSES of them
_TRIAL_CLASSES = 9
_HOPELESS = 2.5  # standard errors behind the leader


def choose(workers: Workers[Problem], recipes: Sequence[Recipe]) -> Recipe:
    """The recipe of least held-out cost. Those clearly behind drop out after each fold."""
    problem = workers.shared
    rows, among = problem.rows, _trial_classes(problem, recipes[0])
    losses = {at: np.empty(0) for at in range(len(recipes))}
    held_out = 0
    for train, test in folds.stratified(problem.y[rows], _FOLDS, problem.seed):
        if len(losses) == 1 or held_out >= _ENOUGH_HELD_OUT:
            break
        train = folds.at_most(_MOST_TRIAL_ROWS, rows[train], problem.y, problem.seed)
        test = folds.at_most(_MOST_HELD_OUT, rows[test], problem.y, problem.seed)
        held_out += len(test)
        trials = [recipes[at] for at in losses]
        results = workers.map(partial(_try, (train, test), among), trials, "Tuning")
        losses = {at: np.append(losses[at], new) for at, new in zip(losses, results, strict=True)}
        leader = min(losses.values(), key=np.sum)
        losses = {at: own for at, own in losses.items() if lead(leader, own) < _HOPELESS}
    return recipes[list(losses)[best(list(losses.values()))]]


def lead(a: Floats, b: Floats) -> float:
    """By how many standard errors the losses `a` are below `b`, on the same rows."""
    gaps = np.asarray(b, float) - a
    size = float(np.sqrt((gaps**2).sum()))  # the error if they were in truth equal
    return round(float(gaps.sum()) / size, 6) if size > 0 else 0.0


def best(losses: Sequence[Floats], margin: float = 0.5) -> int:
    """The first, unless others lead it by `margin`; then the cheapest of those.

    A few dear mistakes dominate a held-out cost, so a narrow win is mostly luck.
    """
    ahead = [at for at, own in enumerate(losses) if lead(own, losses[0]) > margin]
    return min(ahead, key=lambda at: float(losses[at].sum()), default=0)


def joined(parts: list[Floats], size: int) -> list[Floats]:
    """Each run of `size` parts as one array."""
    return [np.concatenate(parts[start : start + size]) for start in range(0, len(parts), size)]


def _trial_classes(problem: Problem, recipe: Recipe) -> Ints | None:
    present = np.unique(problem.y)
    if not isinstance(recipe, Pairs) or len(present) <= _MOST_TRIAL_CLASSES:
        return None
    return np.sort(np.random.default_rng(problem.seed).choice(present, _TRIAL_CLASSES, False))


def _try(fold: folds.Fold, among: Ints | None, workers: Workers[Problem], recipe: Recipe) -> Floats:
    problem, (train, test) = workers.shared, fold
    if among is not None and isinstance(recipe, Pairs):
        recipe = replace(recipe, among=tuple(among.tolist()))
        test = test[np.isin(problem.y[test], among)]
    decisions = recipe.train(workers, train).decide(problem.data.X[test], problem.matrices_of(test))
    return problem.losses(test, decisions if among is None else among[decisions])
