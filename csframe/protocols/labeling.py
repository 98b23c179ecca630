"""What labeling costs and rules are handed, and what they give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.protocols.tasks import Data, ProbabilityModel


@dataclass(frozen=True)
class Market:
    """What a labeling cost may look at to price the rows of `data`.

    `column(name)` gives a numeric column of the user's X. The rest is for adaptive models:
    `probabilities()` gives the current estimates for all rows, and `paid` is what the labels of
    `paid_rows` really cost.
    """

    data: Data
    column: Callable[[Any], Floats]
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
class Situation:
    """What a rule may look at to appraise the `candidates`, whose `prices` stand beside them.

    All rows are positions in `data.X`. `labeled` rows have the class numbers `y`. `sample` stands
    for the rows to be decided in future. `matrices(rows)` gives their costs less each cost row's
    lowest, as (1, K, A) or (n, K, A) for K classes and A actions. `refit(row, k)` gives the model
    as it would be if that row were labeled k. `holdout` is None or (X, y, matrices), and `horizon`
    is the user's setting.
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


@dataclass(frozen=True)
class Appraisal:
    """A rule's verdict on each candidate.

    The highest `merit`, which is zero or more, is asked first. `gains` is the money that a label
    would save on each future decision. With `spread`, a row loses merit as it resembles one that
    is already asked. Or the rule says how: `revise(rows)` is told of rows as they go out, pending
    or picked, each once, and gives the merits that are then left.
    """

    merit: Floats
    gains: Floats | None = None
    spread: bool = True
    revise: Callable[[Ints], Floats] | None = None


class Rule(Protocol):
    """A way to choose rows to label. Its factory takes `rule_params` as keywords.

    Optional:

    - `stops = True`: ask a row only if its gain over the horizon covers its price, free rows first.
    - `blind = True`: it needs no model, and so can serve before two classes are seen.
    - `starts = True`: it uses the model, but knows what to ask before two classes are seen.
    """

    def appraise(self, situation: Situation) -> Appraisal:
        """Judge every candidate."""
