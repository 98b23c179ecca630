"""What plugins implement, and what they are handed.

Each protocol has one or two required members. Optional ones are listed in its docstring, and
later versions only add to those. A plugin that needs a later version than 1 says so with a
module-level `CSFRAME_PROTOCOL`.
"""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.errors import InputError, amount, unknown, whole_number
from csframe.hookspecs import Register
from csframe.registry import PROTOCOL_VERSION as VERSION
from csframe.trees import Matrix, Trees, dense

__all__ = [
    "VERSION",
    "Appraisal",
    "Backend",
    "Data",
    "Estimator",
    "LabelingCost",
    "Market",
    "Method",
    "Model",
    "ProbabilityModel",
    "Register",
    "Rule",
    "Situation",
    "State",
    "Task",
    "Trees",
    "amount",
    "check_settings",
    "dense",
    "whole_number",
]

T = TypeVar("T")

State: TypeAlias = dict[str, Any]
"""What a fitted object saves: arrays, CSR matrices, bytes, `Trees`, JSON values, lists, dicts."""


class Data:
    """The features of all the rows that one fit can draw on.

    `X` is a 2-D float array or a CSR matrix, with NaN for a missing value. The columns listed in
    `categorical` hold codes from 0 to 249.
    """

    def __init__(self, X: Matrix, categorical: tuple[int, ...] = ()) -> None:
        self.X = X
        self.categorical = categorical
        self._shared: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def share(self, key: Hashable, build: Callable[[], T]) -> T:
        """Call `build` once in each process and give every task its result, such as bins."""
        with self._lock:
            if key not in self._shared:
                self._shared[key] = build()
            result: T = self._shared[key]
            return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Data, (self.X, self.categorical)


@dataclass(frozen=True)
class Task:
    """One weighted learning problem.

    `rows` are positions in `data.X`, ascending and possibly repeated; `y` and `weights` stand
    beside them. `y` holds class numbers below `n_classes`, or targets for a regression. A backend
    is promised positive weights with a mean of 1, and at least one row of every class. Draw any
    randomness from `seed`, and use no more than `threads` threads.
    """

    kind: Literal["binary", "multiclass", "regression"]
    data: Data
    rows: Ints
    y: Floats
    weights: Floats
    n_classes: int = 2
    seed: int = 0
    threads: int = 1

    @property
    def X(self) -> Matrix:
        """A copy of the features of `rows`."""
        return self.data.X[self.rows]

    @property
    def leaf_rows(self) -> int:
        """A least leaf size that still lets a tree split: the usual 20, or fewer on few rows."""
        rarest = len(self.y) // 10 if self.kind == "regression" else np.bincount(self.y).min()
        return int(np.clip(rarest // 4, 1, 20))


class Model(Protocol):
    """What a backend fits. Returning `Trees` gives the fast vote and saving with no more code.

    Optional: `state() -> State`, for saving, with the backend's `restore`.
    """

    def predict(self, X: Matrix) -> Floats:
        """Scores: log-odds of class 1 (n,), log-probabilities up to a shift (n, K), or targets."""


class Backend(Protocol):
    """A learner of weighted problems. Its factory takes `backend_params` as keywords.

    `fit` may be called from many threads at once, so it must not change the backend. Optional:

    - `kinds`: the kinds of task that it serves. All three by default.
    - `candidates(kind) -> list[dict]`: settings for `tune=True` to try, the likeliest first.
    - `comfortable_rows`: the size of problem past which `auto`, choosing freely, leaves it out.
    - `restore(state) -> Model`: the inverse of the model's `state`.
    """

    def fit(self, task: Task) -> Model:
        """Learn one task."""


class ProbabilityModel(Protocol):
    """What an estimator fits. Optional:

    - `leaves(X) -> (n, M)`, with `leaf_sizes`: the leaf that a row reaches in each tree, numbered
      across all trees, and the training weight in each leaf.
    - `decide(X, matrices) -> (n,)`: decisions, if they are not those of least expected cost.
      `matrices` is (1, K, K) or (n, K, K).
    - `state() -> State`, for saving, with the estimator's `restore`.
    """

    def predict_proba(self, X: Matrix) -> Floats:
        """One column for each of the task's `n_classes`, seen or not."""


class Estimator(Protocol):
    """An estimator of class probabilities. Its factory takes `estimator_params` as keywords.

    A factory with an argument `backend` is handed the user's, wrapped so that it takes any task.
    An estimator's own task is multiclass, and may lack some classes. Optional: `candidates` and
    `restore`, as for a backend.
    """

    def fit(self, task: Task) -> ProbabilityModel:
        """Learn one task."""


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
    lowest, as (1, K, K) or (n, K, K). `refit(row, k)` gives the model as it would be if that row
    were labeled k. `holdout` is None or (X, y, matrices), and `horizon` is the user's setting.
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


@dataclass(frozen=True)
class Appraisal:
    """A rule's verdict on each candidate.

    The highest `merit`, which is zero or more, is asked first. `gains` is the money that a label
    would save on each future decision. With `spread`, a row loses merit as it resembles one that
    is already asked.
    """

    merit: Floats
    gains: Floats | None = None
    spread: bool = True


class Rule(Protocol):
    """A way to choose rows to label. Its factory takes `rule_params` as keywords.

    Optional:

    - `stops = True`: ask a row only if its gain over the horizon covers its price, free rows first.
    - `blind = True`: it needs no model, and so can serve before two classes are seen.
    """

    def appraise(self, situation: Situation) -> Appraisal:
        """Judge every candidate."""


class Method(Protocol):
    """A cost-sensitive scikit-learn classifier. Its factory takes `build`'s keywords.

    To serve `compare` and the command line it takes `cost_matrix`, `backend`, `random_state`,
    `n_jobs` and `verbose`.
    """

    def fit(self, X: Any, y: Any, costs: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the user's own X and y."""

    def predict(self, X: Any) -> Any:
        """The label to decide for each row."""


def check_settings(owner: str, settings: Mapping[str, Any], known: Any) -> None:
    """Refuse a setting that is not among `known`, and name the closest that is."""
    for name in settings:
        if name not in known:
            raise InputError(unknown(f"{owner} setting", name, sorted(known)))
