"""The classifiers that reduce a cost-sensitive problem to weighted ordinary ones."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from csframe.classifiers.base import CostClassifier
from csframe.classifiers.expected import ByExpectedCost
from csframe.core.transform import regrets
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class PairReport:
    """Lin's guarantee on some rows: `regret` is never above `bound`.

    `errors` maps each pair of actions to its mean weighted error, in money; `bound` is twice their
    sum; `regret` is the mean of what the decision cost over the cheapest one.
    """

    errors: dict[tuple[Any, Any], float]
    bound: float
    regret: float


class CSOVO(CostClassifier):
    """Lin's cost-sensitive one-versus-one: each row votes, in each pair, for its cheaper action."""

    _name = "csovo"

    def pair_report(self, X: Any, y: Any, costs: Any = None) -> PairReport:
        """Each pair's weighted error on these rows, and Lin's bound."""
        model = self._fitted_model
        if not hasattr(getattr(model.decider, "model", None), "pair_scores"):
            raise InputError("a model that was pooled over partitions has no one set of pairs")
        rows, [decided] = self._scored(X, y, self.predict(X), costs)
        scores, errors = model.decider.model.pair_scores(model.inputs(X).X), {}
        for score, (i, j) in zip(scores.T, combinations(range(len(model.actions)), 2), strict=True):
            saving = rows.costs[:, i] - rows.costs[:, j]
            wrong = (1 - np.sign(score) * np.sign(saving)) / 2  # a draw is half wrong
            errors[tuple(model.actions[[i, j]].tolist())] = float((wrong * np.abs(saving)).mean())
        regret = float(regrets(rows.costs)[np.arange(len(decided)), decided].mean())
        return PairReport(errors, 2 * sum(errors.values()), regret)


class WAP(CostClassifier):
    """Weighted all-pairs: CSOVO on costs whose steps shrink the further up the ranking they are."""

    _name = "wap"


class OVO(CostClassifier):
    """Plain one-versus-one: CSOVO on 0/1 costs. The real costs serve only `score`.

    Where the actions are not classes, it takes the one that suits the likeliest class.
    """

    _name = "ovo"


class Mixture(CostClassifier):
    """Lin's cost transformation, over a weighted multiclass learner."""

    _name = "mixture"


class CSOVA(CostClassifier):
    """Cost-sensitive one-versus-all: a model for each action, and the highest score wins."""

    _name = "csova"


class FilterTree(CostClassifier):
    """A knockout among the A actions, with A - 1 models."""

    _name = "filter-tree"


class Regression(ByExpectedCost):
    """A regression of each action's cost, and the lowest wins."""

    _name = "regression"
