"""A backend or an estimator together with the user's settings."""

from collections.abc import Callable
from typing import Any, Self

from csframe.protocols.adapters import LearnerAdapter
from csframe.protocols.tasks import Settings
from csframe.registry import registry
from csframe.utils.errors import InputError


class Configured:
    """A `plugin` made by its `factory` with the user's `settings`, which tuning never changes."""

    kind: str

    def __init__(self, name: str, factory: Callable[..., Any], settings: Settings) -> None:
        self.name, self.factory, self.settings = name, factory, settings
        self.plugin = registry.make(self.kind, name, factory, settings)

    @property
    def optional(self) -> LearnerAdapter:
        """The plugin's optional members."""
        return LearnerAdapter.of(self.plugin)

    def candidates(self, kind: str) -> list[Settings]:
        """The distinct hyperparameter settings that the plugin suggests, less the user's own."""
        suggest = self.optional.candidates
        distinct: list[Settings] = []
        for candidate in suggest(kind) if suggest else ():
            free = {key: value for key, value in candidate.items() if key not in self.settings}
            if free not in distinct:
                distinct.append(free)
        return distinct or [{}]

    def require_monotone(self) -> None:
        """Raise unless the plugin keeps monotonic constraints."""
        if not self.optional.monotone:
            raise InputError(
                f"the {self.kind} {self.name!r}, as it is set up, cannot keep monotone constraints;"
                " use the default estimator and the backend 'lightgbm', 'xgboost', 'sklearn' or"
                " 'logistic', by name and with ordinary trees"
            )

    def using(self, candidate: Settings) -> Self:
        """The same plugin with a candidate's settings added."""
        return type(self)(self.name, self.factory, candidate | self.settings) if candidate else self
