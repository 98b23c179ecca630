"""The classifier around a plugin's `Trainer`."""

from typing import Any

from csframe.classifiers.expected import ByExpectedCost
from csframe.classifiers.search.entries import Method
from csframe.registry import registry


class PluginClassifier(ByExpectedCost):
    """`method` names the trainer, and `method_params` holds its own arguments."""

    def __init__(
        self,
        *,
        method: str,
        method_params: dict[str, Any] | None = None,
        backend: Any = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: Any = None,
        actions: list[Any] | None = None,
        priors: Any = None,
        capacity: dict[Any, float] | None = None,
        columns: dict[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        tune: bool = True,
        cv: Any = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    @property
    def _name(self) -> str:  # type: ignore[override]
        return str(self.method)

    def _saved_settings(self) -> dict[str, Any]:
        return {
            name: value for name, value in super()._saved_settings().items() if name != "method"
        }

    def _method(self, **settings: Any) -> Method | None:
        return super()._method(**registry.as_settings("method", self.method_params))
