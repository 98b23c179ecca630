"""The classifier around a plugin's `Trainer`."""

from typing import Any

from csframe.classifiers.arguments import BackendLike, FoldsLike, SeedLike
from csframe.classifiers.expected import ByExpectedCost
from csframe.protocols.tasks import Settings
from csframe.registry import registry
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike


class PluginClassifier(ByExpectedCost):
    """A classifier for the registered `Trainer` called `method`, made with `method_params`."""

    def __init__(
        self,
        *,
        method: str,
        method_params: dict[str, Any] | None = None,
        backend: BackendLike = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: CostsLike = None,
        actions: list[Any] | None = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        columns: dict[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        tune: bool = True,
        cv: FoldsLike = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: SeedLike = None,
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

    def _method_settings(self) -> Settings:
        return registry.as_settings("method", self.method_params)
