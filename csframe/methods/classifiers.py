"""The classifiers that reduce a cost-sensitive problem to weighted ordinary ones."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from csframe.backends.guard import GuardedBackend
from csframe.core.jit import Floats
from csframe.core.pairs import wap_values
from csframe.core.transform import regrets
from csframe.costs import forms
from csframe.inputs.labels import as_labels, encode
from csframe.inputs.rows import same_length
from csframe.inputs.table import Table
from csframe.methods import pairwise, reductions, tuning
from csframe.methods.base import CostClassifier
from csframe.methods.problem import Problem, Recipe
from csframe.parallel.workers import Workers


@dataclass(frozen=True)
class PairReport:
    """Lin's guarantee on some rows: `regret` is never above `bound`.

    `errors` maps each pair of classes to its mean weighted error, in money; `bound` is twice their
    sum; `regret` is the mean of what the decision cost over the cheapest one.
    """

    errors: dict[tuple[Any, Any], float]
    bound: float
    regret: float


class _Pairwise(CostClassifier):
    """A model for each pair of classes, trained on the differences between its two `_values`."""

    def _values(self, problem: Problem) -> Floats:
        raise NotImplementedError

    def _recast(self, problem: Problem) -> Problem:
        return replace(problem, values=self._values(problem))

    def _recipe(self, workers: Workers[Problem]) -> Recipe:
        problem = workers.shared
        pairwise.check_pair_count(problem.n_classes)
        learner = GuardedBackend.of(self.backend, self.backend_params)
        learner.require("binary", 2, self._name)
        recipes = pairwise.recipes(problem, learner, tune=self.tune, sample=bool(self.sample))
        return tuning.choose(workers, recipes)


class CSOVO(_Pairwise):
    """Lin's cost-sensitive one-versus-one: each row votes, in each pair, for its cheaper class."""

    _name = "csovo"

    def _values(self, problem: Problem) -> Floats:
        return problem.regrets

    def pair_report(self, X: Any, y: Any, costs: Any = None) -> PairReport:
        """Each pair's weighted error on these rows, and Lin's bound."""
        table, codes = Table(X), encode(as_labels(y), self.classes_)
        same_length(X=table.n_rows, y=len(codes))
        if costs is None:
            row_costs = self._tariff().row_costs(table, codes)
        else:
            row_costs = forms.of_true_class(forms.per_row(costs, self.classes_, len(codes)), codes)
        vote = self._fitted.decider
        assert isinstance(vote, pairwise.Vote)
        scores = vote.pair_scores(self._fitted.encoder.transform(table))
        errors = {}
        for score, (i, j) in zip(scores.T, combinations(range(vote.n_classes), 2), strict=True):
            saving = row_costs[:, i] - row_costs[:, j]
            wrong = (1 - np.sign(score) * np.sign(saving)) / 2  # a draw is half wrong
            errors[tuple(self.classes_[[i, j]].tolist())] = float((wrong * np.abs(saving)).mean())
        decided = encode(self.predict(X), self.classes_)
        regret = float(regrets(row_costs)[np.arange(len(codes)), decided].mean())
        return PairReport(errors, 2 * sum(errors.values()), regret)


class WAP(_Pairwise):
    """Weighted all-pairs: CSOVO on costs whose steps shrink the further up the ranking they are."""

    _name = "wap"

    def _values(self, problem: Problem) -> Floats:
        return wap_values(problem.regrets)


class OVO(_Pairwise):
    """Plain one-versus-one: CSOVO on 0/1 costs. The real costs serve only `score`."""

    _name = "ovo"

    def _values(self, problem: Problem) -> Floats:
        return (1 - np.eye(problem.n_classes, dtype=np.float32)).take(problem.y, axis=0)

    def _recast(self, problem: Problem) -> Problem:
        blind = self._values(problem)  # in tuning too
        return replace(problem, regrets=blind, values=blind)


class _Reduced(CostClassifier):
    _train: ClassVar[reductions.Train]
    _kind: ClassVar[str] = "binary"

    def _recipe(self, workers: Workers[Problem]) -> Recipe:
        learner = GuardedBackend.of(self.backend, self.backend_params)
        learner.require(self._kind, workers.shared.n_classes, self._name)
        candidates = learner.candidates(self._kind) if self.tune else [{}]
        train = type(self)._train
        return tuning.choose(
            workers, [reductions.Reduction(train, learner.using(c), c) for c in candidates]
        )


class Mixture(_Reduced):
    """Lin's cost transformation, over a weighted multiclass learner."""

    _name, _kind, _train = "mixture", "multiclass", reductions.mixture


class CSOVA(_Reduced):
    """Cost-sensitive one-versus-all: a model for each class, and the highest score wins."""

    _name, _train = "csova", reductions.csova


class FilterTree(_Reduced):
    """A knockout among the classes, with K - 1 models."""

    _name, _train = "filter-tree", reductions.filter_tree


class Regression(_Reduced):
    """A regression of each decision's cost, and the lowest wins."""

    _name, _kind, _train = "regression", "regression", reductions.regression
