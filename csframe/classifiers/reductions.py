"""The classifiers that reduce a cost-sensitive problem to weighted ordinary ones."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from csframe.classifiers.base import CostClassifier
from csframe.classifiers.expected import ByExpectedCost
from csframe.core.transform import regrets
from csframe.utils.aliases import CostsLike, LabelsLike, TableLike
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class PairReport:
    """Lin's regret bound for CSOVO, measured on some rows: `regret` is never above `bound`.

    `errors` maps each pair of actions to its classifier's mean weighted error, in money. `bound` is
    twice their sum. `regret` is the mean of what the decision cost over the cheapest action.
    """

    errors: dict[tuple[Any, Any], float]
    bound: float
    regret: float


class CSOVO(CostClassifier):
    """Lin's cost-sensitive one-versus-one.

    Each pair of actions gets a binary classifier, which learns the cheaper of the two, with rows
    weighted by the difference in cost. The action with the most votes wins.
    """

    _name = "csovo"

    def pair_report(self, X: TableLike, y: LabelsLike, costs: CostsLike = None) -> PairReport:
        """Each pair's weighted error on these rows, and Lin's bound."""
        model = self._fitted_model
        if not hasattr(getattr(model.decider, "model", None), "pair_scores"):
            raise InputError("a model that was averaged over a Dask frame has no one set of pairs")
        rows, [decided] = self._scored(X, y, self.predict(X), costs)
        scores, errors = model.decider.model.pair_scores(model.inputs(X).X), {}
        for score, (i, j) in zip(scores.T, combinations(range(len(model.actions)), 2), strict=True):
            saving = rows.costs[:, i] - rows.costs[:, j]
            wrong = (1 - np.sign(score) * np.sign(saving)) / 2  # a draw is half wrong
            errors[tuple(model.actions[[i, j]].tolist())] = float((wrong * np.abs(saving)).mean())
        regret = float(regrets(rows.costs)[np.arange(len(decided)), decided].mean())
        return PairReport(errors, 2 * sum(errors.values()), regret)


class WAP(CostClassifier):
    """Weighted all-pairs (Beygelzimer and others).

    It is CSOVO on transformed costs: each step up a row's sorted costs is divided by the number of
    actions below it.
    """

    _name = "wap"


class OVO(CostClassifier):
    """Plain one-versus-one: CSOVO on 0/1 costs. The real costs serve only `score`.

    Where the actions are not classes, it takes the one that suits the likeliest class.
    """

    _name = "ovo"


class Mixture(CostClassifier):
    """Lin's cost transformation, over one multiclass classifier.

    Each row becomes several weighted copies with different labels, whose error equals its cost.
    """

    _name = "mixture"


class CSOVA(CostClassifier):
    """Cost-sensitive one-versus-all: a binary classifier for each action. The top score wins."""

    _name = "csova"


class FilterTree(CostClassifier):
    """The filter tree: a knockout tournament among A actions, with A - 1 binary classifiers."""

    _name = "filter-tree"


class Regression(ByExpectedCost):
    """A regression of each action's cost. The action with the lowest prediction wins."""

    _name = "regression"
