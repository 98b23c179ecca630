"""The probability estimator `bagged`."""

from dataclasses import dataclass, replace

import numpy as np

from csframe.core.jit import Floats
from csframe.core.trees import Matrix
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.stacking import softmax
from csframe.protocols import Model, Task
from csframe.utils.errors import whole_number
from csframe.utils.seeds import child_seed
from csframe.utils.workers import Workers


class Bagged:
    """Bagging of any backend by the Bayesian bootstrap, with `n_estimators` members."""

    wide = True  # the features are narrowed later, if the backend needs that

    def __init__(self, backend: GuardedBackend, n_estimators: int = 10) -> None:
        self.learner = backend
        self.n_estimators = whole_number("n_estimators", n_estimators)

    @property
    def monotone(self) -> bool:
        return self.learner.optional.monotone

    def fit(self, task: Task) -> "Bag":
        self.learner.require("multiclass", task.n_classes, "the estimator 'bagged'")
        models = Workers(task, task.threads).map(self._fit_member, range(self.n_estimators))
        return Bag(models, doubt=1 / (len(task.y) + 2))

    def _fit_member(self, workers: Workers[Task], member: int) -> Model:
        """Fit one member on random weights. Every row keeps some, so no member loses a class.

        A row's weight follows from its position, so one more label changes no other row's weight.
        """
        task = workers.shared
        seed = child_seed(task.seed, member)
        draws = np.random.default_rng(seed).exponential(size=task.rows.max(initial=0) + 1)
        weights = task.weights * draws[task.rows]
        return self.learner.fit(replace(task, weights=weights, seed=seed, threads=workers.cores))


@dataclass(frozen=True)
class Bag:
    """The members' mean probabilities, smoothed: the share `doubt` goes to all classes alike."""

    models: list[Model]
    doubt: float

    def predict_proba(self, X: Matrix) -> Floats:
        mean = np.mean([softmax(model.predict(X)) for model in self.models], axis=0)
        probabilities: Floats = (1 - self.doubt) * mean + self.doubt / mean.shape[1]
        return probabilities
