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
# With n labels, at least this share over n of the best constant decision's regret counts as left.
_MIN_REGRET_SHARE = 0.6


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
        expected, n_labels = expected_regret(situation, situation.sample), max(1, len(situation.y))
        # Under skewed costs most of the risk is the price of playing safe, which few labels lower.
        evenness = np.sqrt(margin_ratio(situation.matrices(situation.sample).mean(axis=1)))
        removable = _REDUCIBLE_SHARE * np.mean(
            expected.min(axis=1) * (evenness + margin_ratio(expected))
        )
        # However sure a model is, n labels cannot show that under 1/n of the first risk is left.
        unproven = _MIN_REGRET_SHARE * expected.mean(axis=0).min() / n_labels
        return cls(float(max(removable, unproven)), n_labels)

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
