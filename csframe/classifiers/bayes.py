"""The classifier that decides by expected cost."""

from collections.abc import Mapping
from typing import Any

from csframe.classifiers.arguments import BackendLike, FoldsLike, SeedLike
from csframe.classifiers.expected import WithGuarantees
from csframe.costs.rows import RowCosts
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols import check_settings
from csframe.protocols.output_kind import OutputKind
from csframe.protocols.tasks import Settings
from csframe.registry import registry
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike
from csframe.utils.errors import whole_number


class Bayes(WithGuarantees):
    """The Bayes decision rule: take the action of least expected cost under class probabilities.

    `estimator` names any registered probability estimator, and `estimator_params` holds its
    settings. The default, `calibrated`, calibrates the backend out of fold. A `backend` in
    scikit-learn's `FrozenEstimator` is only calibrated, never refitted, and reads your own X.

    `monotone` sets monotonic constraints, for two classes. With `{"debt": "default"}`, the
    probability of `default` never falls as the column `debt` rises and the others stay as they are.

    `max_rate={"fraud": {"approve": 0.05}}` guarantees that at most 5% of the rows that are truly
    `fraud` get `approve`. `max_error=0.02` guarantees that at most 2% of the rows whose action is a
    class get the wrong one. On rows like the training rows, all such rates hold together with
    probability `confidence`. They are certified on held-out rows that the model never sees.
    """

    _name = "bayes"

    def __init__(
        self,
        *,
        backend: BackendLike = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: CostsLike = None,
        actions: list[Any] | None = None,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
        columns: dict[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        estimator: str | None = None,
        estimator_params: dict[str, Any] | None = None,
        tune: bool = True,
        cv: FoldsLike = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: SeedLike = None,
        verbose: bool = False,
        monotone: Mapping[Any, Any] | None = None,
        max_rate: Mapping[Any, Mapping[Any, float]] | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
    ) -> None:
        self._keep(locals())

    @property
    def _calibrated(self) -> bool:
        """Whether the search calibrates the backend itself, on the folds that also tune it."""
        return self.estimator in (None, "calibrated")

    def _method_settings(self) -> Settings:
        if self._calibrated:
            return {}
        parts = self.estimator_params, self.backend, self.backend_params
        return {"estimator": ConfiguredEstimator.of(self.estimator, *parts)}

    def _named_backend(self, row_costs: RowCosts) -> GuardedBackend | None:
        return super()._named_backend(row_costs) if self._calibrated else None

    def _folds(self, n_rows: int) -> int:
        if not self._calibrated:
            return super()._folds(n_rows)
        settings = registry.as_settings("estimator", self.estimator_params)
        check_settings("calibrated", settings, ["cv"])
        return whole_number("cv", settings.get("cv", 5), least=2)

    def _monotone(self) -> object:
        return self.monotone

    def _output_kind(self) -> OutputKind:
        return OutputKind.PROBABILITIES
