"""The classifier that decides by expected cost."""

from typing import Any

from csframe.classifiers.expected import ByExpectedCost
from csframe.classifiers.search.entries import Method
from csframe.costs.rows import RowCosts
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols import check_settings
from csframe.registry import registry
from csframe.utils.errors import whole_number


class Bayes(ByExpectedCost):
    """The action of least expected cost, on probabilities from `estimator`.

    `estimator` names any registered probability estimator, and `estimator_params` holds its
    settings. The default, `calibrated`, calibrates the backend out of fold. A `backend` in
    scikit-learn's `FrozenEstimator` is only calibrated, and reads your own X.
    """

    _name = "bayes"

    def __init__(
        self,
        *,
        backend: Any = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: Any = None,
        actions: list[Any] | None = None,
        priors: Any = None,
        capacity: dict[Any, float] | None = None,
        columns: dict[Any, Any] | None = None,
        encoder: str = "ngrams",
        encoder_params: dict[str, Any] | None = None,
        estimator: str | None = None,
        estimator_params: dict[str, Any] | None = None,
        tune: bool = True,
        cv: Any = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    @property
    def _calibrated(self) -> bool:
        """Then the folds that judge each recipe calibrate it too."""
        return self.estimator in (None, "calibrated")

    def _method(self, **settings: Any) -> Method | None:
        if self._calibrated:
            return super()._method()
        parts = self.estimator_params, self.backend, self.backend_params
        return super()._method(estimator=ConfiguredEstimator.of(self.estimator, *parts))

    def _named_backend(self, priced: RowCosts) -> GuardedBackend | None:
        return super()._named_backend(priced) if self._calibrated else None

    def _folds(self, n_rows: int) -> int:
        if not self._calibrated:
            return super()._folds(n_rows)
        settings = registry.as_settings("estimator", self.estimator_params)
        check_settings("calibrated", settings, ["cv"])
        return whole_number("cv", settings.get("cv", 5), least=2)

    def _gives(self) -> str:
        return "probabilities"
