"""The learning curve from which `value` stops, and says how many more labels look worth buying."""

import math
from dataclasses import dataclass

import numpy as np

from csframe.active.rules import expected_regret
from csframe.core.decisions import margin_ratio
from csframe.core.jit import Floats
from csframe.protocols import Situation

# The share of a row's expected regret that labels can remove: up to this much if its costs are
# symmetric, and as much again if its two best actions nearly tie.
_REDUCIBLE_SHARE = 0.3
# A model credits itself with part of its own noise, so only this share of an improvement counts.
_REAL_IMPROVEMENT_SHARE = 0.8
_PRIOR_LABELS = 20  # a backtest on this many labels weighs as much as the model's own word
# With n labels, at least this share over n of the best constant decision's regret counts as left.
_MIN_REGRET_SHARE = 0.6
_RARE_SHARE = 0.25  # a class is rare with under this share of an even split of the labels
_UNSEEN_ROWS = 3  # by the rule of three, a class that n labels missed may have 3/n of the rows
_RARE_REGRET_SHARE = 2.0


@dataclass(frozen=True)
class Outlook:
    """More `labels` that look worth their `cost`, and their `saving` over the horizon."""

    labels: int
    saving: float
    cost: float


@dataclass(frozen=True)
class LearningCurve:
    """A 1/n learning curve for the part of a decision's expected regret that labels can remove.

    That part is `removable` now, at `age` labels, and `removable * age / (age + m)` after m more.
    """

    removable: float
    age: float

    @classmethod
    def of(cls, situation: Situation) -> "LearningCurve":
        """The curve that the model's regret, the backtest and the rarest class allow for."""
        n_labels, rare = max(1, len(situation.y)), float(rare_regrets(situation).max())
        if len(np.unique(situation.y)) < 2:
            return cls(rare, n_labels)
        expected, tested = expected_regret(situation, situation.sample), situation.backtest()
        # Under skewed costs most of the risk is the price of playing safe, which few labels lower.
        evenness = np.sqrt(margin_ratio(situation.matrices(situation.sample).mean(axis=1)))
        reducible = np.mean(expected.min(axis=1) * (evenness + margin_ratio(expected)))
        removable = _REDUCIBLE_SHARE * tested.regret_ratio * reducible
        if tested.labels:
            # On this curve, the labels since the earlier model removed removable * labels/earlier.
            shown = _REAL_IMPROVEMENT_SHARE * tested.improvement * tested.earlier / tested.labels
            removable += (shown - removable) * tested.labels / (tested.labels + _PRIOR_LABELS)
        # However sure a model is, n labels cannot show that under 1/n of the first risk is left.
        unproven = _MIN_REGRET_SHARE * expected.mean(axis=0).min() / n_labels
        return cls(float(max(removable, unproven + rare)), n_labels)

    def gain(self) -> float:
        """What the next label saves on each decision."""
        return self.removable / self.age

    def gains(self, count: int) -> Floats:
        """What each of the next `count` labels saves on each decision."""
        return self.removable * self.age / (self.age + np.arange(count)) ** 2

    def outlook(self, price: float, horizon: float, available: int) -> Outlook:
        """Labels are bought for as long as the slope, times the `horizon`, covers the `price`."""
        at_stake = horizon * self.removable if self.removable else 0.0
        last = math.sqrt(at_stake * self.age / price) - self.age if price else math.inf
        labels = available if last >= available else max(0, math.floor(last) + 1)
        saving = at_stake * labels / (self.age + labels) if labels else 0.0
        return Outlook(labels, saving, labels * price)


def rare_regrets(situation: Situation) -> Floats:
    """For each class, the regret that it may hide if it is rare, whatever the model believes.

    A model with one or two examples of a class, or none, is sure that there are no others. So this
    goes by the counts alone: the most that missing the class could cost, fading as it is found.
    """
    costs = situation.matrices(situation.sample).mean(axis=0)
    n_labels, counts = max(1, len(situation.y)), np.bincount(situation.y, minlength=len(costs))
    shares = (counts + _UNSEEN_ROWS) / (n_labels + _UNSEEN_ROWS)
    at_stake = np.minimum(shares * costs.max(axis=1), (shares / shares.sum() @ costs).min())
    rarity = np.maximum(1 - counts * len(costs) / (_RARE_SHARE * n_labels), 0)
    regrets: Floats = _RARE_REGRET_SHARE * rarity * at_stake / (counts + 1) ** 1.5
    return regrets
