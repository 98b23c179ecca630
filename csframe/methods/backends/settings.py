"""A plugin with the user's settings, and those that a search may try."""

from collections.abc import Callable
from typing import Any

from csframe.registry import registry


class Configured:
    """A backend or an estimator with the user's settings, and the settings that tuning may try."""

    kind: str

    def __init__(self, name: str, factory: Callable[..., Any], settings: dict[str, Any]) -> None:
        self.name, self.factory, self.settings = name, factory, settings
        self.plugin = registry.make(self.kind, name, factory, settings)

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        """The plugin's distinct suggestions, less any setting that the user has fixed."""
        distinct: list[dict[str, Any]] = []
        for candidate in getattr(self.plugin, "candidates", lambda _: [])(kind):
            free = {key: value for key, value in candidate.items() if key not in self.settings}
            if free not in distinct:
                distinct.append(free)
        return distinct or [{}]

    def using(self, candidate: dict[str, Any]) -> Any:
        return type(self)(self.name, self.factory, candidate | self.settings) if candidate else self
