"""The protocols of active learning: query strategies (`Rule`) and the prices of labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.protocols.tasks import Data, ProbabilityModel


@dataclass(frozen=True)
class Market:
    """The pricing context: what a `LabelingCost` may use to price the rows of `data`.

    `column(name)` gives a numeric column of the user's X. The other fields serve adaptive models:
    `probabilities()` gives the current class probabilities of all rows, and `paid` is what the
    labels of `paid_rows` really cost.
    """

    data: Data
    column: Callable[[str | int], Floats]
    probabilities: Callable[[], Floats]
    paid_rows: Ints
    paid: Floats
    seed: int = 0


class LabelingCost(Protocol):
    """A model of what labels cost. Its factory takes `labeling_cost_params` as keywords.

    Optional:

    - `adaptive = True`: price the whole pool anew as labels come in, not each row once.
    - `columns`: the columns of X that hold prices, which are then not features.
    """

    def prices(self, market: Market) -> Floats:
        """A finite price, zero or more, for each row."""


@dataclass(frozen=True)
class Backtest:
    """What the latest `labels` showed of a model of the `earlier` ones. With none, it is neutral.

    `regret` is what that model's decisions really lost on those rows, and `regret_ratio` is that
    over its own forecast. `improvement` is how much cheaper a decision has become since, by the
    present model's probabilities.
    """

    labels: int = 0
    earlier: int = 0
    regret: float = 0.0
    regret_ratio: float = 1.0
    improvement: float = 0.0


@dataclass(frozen=True)
class Situation:
    """The query context: what a `Rule` may use to score the `candidates`.

    All rows are positions in `data.X`, and `prices` has one entry for each candidate. The `labeled`
    rows have the class numbers `y`, and `model` is fitted on them. `sample` is a random sample that
    represents the rows to be decided. `matrices(rows)` gives those rows' regret matrices, which are
    their costs less the lowest cost for each true class, as (1, K, A) or (n, K, A) for K classes
    and A actions. `refit(row, k)` gives the model as it would be if that row were labeled k.
    `holdout` is None or (X, y, matrices), and `horizon` is the user's number of future decisions.
    `backtest()` says what the latest labels yielded.
    """

    data: Data
    model: ProbabilityModel
    labeled: Ints
    y: Ints
    candidates: Ints
    prices: Floats
    sample: Ints
    matrices: Callable[[Ints], Floats]
    refit: Callable[[int, int], ProbabilityModel]
    holdout: tuple[Matrix, Ints, Floats] | None
    horizon: float | None
    rng: np.random.Generator
    threads: int = 1
    actions_are_classes: bool = True
    backtest: Callable[[], Backtest] = Backtest


@dataclass(frozen=True)
class Appraisal:
    """A rule's acquisition scores, one for each candidate.

    The candidate of highest `merit`, which is zero or more, is asked first. `gains` is the money
    that each label would save on each future decision.

    Two fields keep a batch diverse. With `spread`, a row loses merit the more it resembles one that
    has been asked. A rule can instead give `revise(rows)`, which is called once with each row that
    is pending or newly picked, and returns the updated merits.
    """

    merit: Floats
    gains: Floats | None = None
    spread: bool = True
    revise: Callable[[Ints], Floats] | None = None


class Rule(Protocol):
    """A query strategy, which chooses rows to label. Its factory takes `rule_params` as keywords.

    Optional:

    - `stops = True`: ask a row only if its gain over the horizon covers its price, free rows first.
    - `blind = True`: the rule uses no model, so it also serves before two classes are seen.
    - `starts = True`: the rule uses the model, but has its own way to ask before two classes are
      seen.
    """

    def appraise(self, situation: Situation) -> Appraisal:
        """Score every candidate."""
