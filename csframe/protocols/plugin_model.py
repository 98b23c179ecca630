"""The wrapper around a model that a plugin has fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix, dense


@dataclass(frozen=True)
class PluginModel:
    """A plugin's fitted model, with the `kind` and `name` of the plugin that can restore it."""

    kind: str
    name: str
    model: Any

    def predict(self, X: Matrix) -> Floats:
        return self._checked(self.model.predict(X), X)

    def predict_proba(self, X: Matrix) -> Floats:
        return self._checked(self.model.predict_proba(X), X)

    @property
    def decide(self) -> Callable[..., Ints]:
        """The model's own `decide`. Without one this raises `AttributeError`, as if absent."""
        decide: Callable[..., Ints] = self.model.decide
        return decide

    def _checked(self, output: object, X: Matrix) -> Floats:
        values = dense(np.asarray(output))
        if len(values) != X.shape[0] or not np.isfinite(values).all():
            raise RuntimeError(
                f"the {self.kind} {self.name!r} must give finite values for each row"
            )
        return values
