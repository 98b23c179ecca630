"""What a model's output means: the parsed form of the string `gives`."""

from enum import Enum
from typing import cast

from csframe.core.jit import Floats
from csframe.core.trees import Matrix
from csframe.protocols.tasks import Model, ProbabilityModel


class OutputKind(Enum):
    """The meaning of a model's columns. Plugins and saved files hold the value, as `gives`."""

    SCORES = "scores"
    """A score for each action. The highest wins."""
    COSTS = "costs"
    """The expected cost of each action, in money."""
    LOGITS = "logits"
    """An uncalibrated log-probability for each class."""
    PROBABILITIES = "probabilities"
    """A probability for each class, from `predict_proba`."""

    @property
    def has_probabilities(self) -> bool:
        """Whether there are class probabilities, after any calibration, for the Bayes rule."""
        return self in (OutputKind.LOGITS, OutputKind.PROBABILITIES)

    @property
    def has_expected_cost(self) -> bool:
        return self is not OutputKind.SCORES

    @property
    def needs_calibration(self) -> bool:
        return self is OutputKind.LOGITS

    @property
    def calibrated(self) -> "OutputKind":
        """The kind of the finished model, in which logits have become probabilities."""
        return OutputKind.PROBABILITIES if self.needs_calibration else self

    def width(self, n_classes: int, n_actions: int) -> int:
        """The number of columns in the output."""
        return n_classes if self.has_probabilities else n_actions

    def predict(self, model: Model | ProbabilityModel, X: Matrix) -> Floats:
        """The output of a model of this kind, from whichever method gives it."""
        if self is OutputKind.PROBABILITIES:
            return cast(ProbabilityModel, model).predict_proba(X)
        return cast(Model, model).predict(X)
