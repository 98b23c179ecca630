"""The protocols of backends and probability estimators, and the objects that they are given."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.utils.errors import InputError, unknown

T = TypeVar("T")


State: TypeAlias = dict[str, Any]
"""What a fitted object saves: arrays, CSR matrices, bytes, `Trees`, JSON values, lists, dicts."""


Settings: TypeAlias = dict[str, Any]
"""Hyperparameters, by name."""

TaskKind: TypeAlias = Literal["binary", "multiclass", "regression"]
SpanKind: TypeAlias = Literal["terms", "summary", "embedding", "vector", "codes"]


@dataclass(frozen=True)
class Span:
    """A range of features that all come from one of the user's columns, at position `column`.

    - "terms": a text's sparse features, such as TF-IDF. They come after all others.
    - "summary": a few dense features that stand in for the terms of the same column.
    - "embedding": a text's dense vector.
    - "vector": a vector of the user's own, with NaN where it is missing.
    - "codes": one feature, the code of a category with more than 250 `levels`.
    """

    kind: SpanKind
    start: int
    stop: int
    column: int
    levels: int = 0

    @property
    def features(self) -> slice:
        return slice(self.start, self.stop)


class Data:
    """The feature matrix of all the training rows, which every task of one fit shares.

    `X` is a 2-D float array or a CSR matrix, with NaN for a missing value. The columns listed in
    `categorical` hold codes from 0 to 249. Only a backend or an estimator that says `wide = True`
    is given terms or codes among the `spans`. The others get dense numbers in their place.
    """

    def __init__(
        self, X: Matrix, categorical: tuple[int, ...] = (), spans: tuple[Span, ...] = ()
    ) -> None:
        self.X = X
        self.categorical = categorical
        self.spans = spans
        self._shared: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def spans_of(self, *kinds: SpanKind) -> list[Span]:
        """The spans of those kinds."""
        return [span for span in self.spans if span.kind in kinds]

    @property
    def has_text(self) -> bool:
        """Whether some features are made of free text."""
        return bool(self.spans_of("terms", "embedding"))

    @property
    def narrow(self) -> "Data":
        """The same data without text terms, and so dense. Other features keep their positions."""
        if not (terms := self.spans_of("terms")):
            return self
        spans = tuple(span for span in self.spans if span not in terms)
        X: Any = self.X  # sparse, since it has terms
        return self.share(
            "narrow", lambda: Data(X[:, : terms[0].start].toarray(), self.categorical, spans)
        )

    def share(self, key: Hashable, build: Callable[[], T]) -> T:
        """Cache `build()` under `key` for all the tasks of this process, as for histogram bins."""
        with self._lock:
            if key not in self._shared:
                self._shared[key] = build()
            result: T = self._shared[key]
            return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Data, (self.X, self.categorical, self.spans)


@dataclass(frozen=True)
class Task:
    """One weighted learning problem.

    `rows` are positions in `data.X`, ascending and possibly repeated. `y` and `weights` have an
    entry for each of them. `y` holds class numbers below `n_classes`, or targets for a regression.
    A backend is promised positive weights with a mean of 1, and at least one row of every class.
    Draw any randomness from `seed`, and use no more than `threads` threads. A backend that can stop
    early should, once `time.time()` passes `deadline`.

    Only an estimator that says `soft_labels = True` is given `targets`: (n, K) class probabilities
    to fit, of which `y` is the likeliest. Only a plugin that says `monotone = True` is given
    `monotone`, on two classes. It maps features to 1 if the score must never fall as they rise, and
    to -1 if it must never rise.
    """

    kind: TaskKind
    data: Data
    rows: Ints
    y: NDArray[Any]
    weights: Floats
    n_classes: int = 2
    seed: int = 0
    threads: int = 1
    deadline: float = math.inf
    targets: Floats | None = None
    monotone: Mapping[int, int] = field(default_factory=dict)

    @property
    def X(self) -> Matrix:
        """A copy of the features of `rows`."""
        return self.data.X[self.rows]

    @property
    def leaf_rows(self) -> int:
        """A minimum leaf size that still lets a tree split: the usual 20, or less on few rows."""
        rarest = len(self.y) // 10 if self.kind == "regression" else np.bincount(self.y).min()
        return int(np.clip(rarest // 4, 1, 20))


class Model(Protocol):
    """A backend's fitted model. If it is `Trees`, it gets fast prediction, saving and export.

    Optional:

    - `state() -> State`, for saving, with the backend's `restore`.
    - `work`: about how many nanoseconds a row of a batch takes, estimated from the model's size.
      `auto` charges the members of a blend for it. The default is a booster's: 8,000 a score.
    - `graph(X)`, for `csframe.export`: the same scores, always 2-D, from the ONNX tensor X.
    """

    def predict(self, X: Matrix) -> Floats:
        """Scores: log-odds of class 1 (n,), log-probabilities up to a shift (n, K), or targets."""


class Backend(Protocol):
    """A learner of weighted problems. Its factory takes `backend_params` as keywords.

    `fit` may be called from many threads at once, so it must not change the backend. Optional:

    - `kinds`: the kinds of task that it serves. All three by default.
    - `candidates(kind) -> list[dict]`: hyperparameter settings for `tune=True` to try, the most
      promising first.
    - `shortlist`: the one or two settings that `auto` blends with other backends' on a table of
      three or more classes. By default it takes the first two or three candidates.
    - `comfortable_rows`: `auto` leaves it out of larger problems, unless the user names it.
    - `extremes`: two settings, a sharp one (lightly regularised) and a smooth one, whose models
      pairwise methods may blend in place of a search.
    - `sketch`: settings for a quick, rough fit, which checks such a blend against a constant.
    - `wide`: True if it reads the sparse text terms and the codes of `Data.spans` itself.
    - `monotone`: True if its models keep the constraints of `task.monotone` exactly.
    - `reads_source(X) -> bool`: True to be given the user's own X, as `data.X.native`, in place of
      features.
    - `restore(state) -> Model`: the inverse of the model's `state`.

    To be tried by `auto`, set `in_auto = True` on the registered factory, be that the class or a
    function. It may instead be a function `in_auto(data, n_classes, sharded) -> int` that gives a
    priority, or 0 to stay out. `sharded` says that the rows are a Dask frame. The backend with the
    highest priority is the main one; the built-in ones have 2 to 9, and True counts as 1.
    """

    def fit(self, task: Task) -> Model:
        """Learn one task."""


class ProbabilityModel(Protocol):
    """An estimator's fitted model. Optional:

    - `leaves(X) -> (n, M)`, with `leaf_sizes`: the leaf that a row reaches in each tree, numbered
      across all trees, and the training weight in each leaf. A rule of your own may read them.
    - `decide(X, matrices) -> (n,)`: decisions, if they are not those of least expected cost.
      `matrices` is (1, K, A) or (n, K, A), for K classes and A actions.
    - `held_out`: (n, K) leave-one-out or out-of-fold probabilities of the task's rows, or None.
    - `predict_rows(data, rows)`: `predict_proba(data.X[rows])`, for a model that has a quicker way
      on the data that it was fitted on.
    - `state() -> State`, for saving, with the estimator's `restore`.
    - `graph(X)`, for `csframe.export`: the same probabilities from the ONNX tensor X.
    """

    def predict_proba(self, X: Matrix) -> Floats:
        """One column for each of the task's `n_classes`, seen or not."""


class Estimator(Protocol):
    """An estimator of class probabilities. Its factory takes `estimator_params` as keywords.

    A factory with an argument `backend` is handed the user's, wrapped so that it takes any task.
    An estimator's own task is multiclass, and may lack some classes. Optional: `candidates`,
    `wide`, `monotone` and `restore`, as for a backend, and:

    - `soft_labels = True`: it fits `task.targets` where they are given.
    - `update(previous, task)`: what an active learner calls in place of `fit`, with its last model
      or None, and `task.rows` in the order in which they were labeled. The result must not depend
      on `previous`, which only saves work. An estimator that has it must be `wide`.
    """

    def fit(self, task: Task) -> ProbabilityModel:
        """Learn one task."""


def check_settings(owner: str, settings: Mapping[str, Any], known: Iterable[str]) -> None:
    """Refuse a setting that is not among `known`, and name the closest that is."""
    names = sorted(known)
    for name in settings:
        if name not in names:
            raise InputError(unknown(f"{owner} setting", name, names))
