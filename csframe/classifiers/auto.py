"""The classifier that chooses its method and backends by cross-validated cost."""

import math
from collections.abc import Mapping
from typing import Any

from csframe.classifiers.arguments import BackendLike, FoldsLike, SeedLike
from csframe.classifiers.expected import WithGuarantees
from csframe.classifiers.search.strategies import AutoSearch, Strategy
from csframe.costs.rows import RowCosts
from csframe.methods.backends.guard import GuardedBackend
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike
from csframe.utils.errors import InputError, amount

_MAX_ROWS_FOR_FIVE_FOLDS = 3_000


class Auto(WithGuarantees):
    """Cross-validate several methods and backends on the same folds, and fit the best or a blend.

    - `backend`: None tries several; a name or an estimator object tries only that one.
    - `cv`: by default 5 folds, or 3 past 3,000 rows.
    - `time_limit`: seconds for the whole fit. A warning names the candidates that it leaves
      untried. A result under a limit can depend on the machine.
    - `monotone`, `max_rate`, `max_error`, `confidence`: as for `Bayes`. Methods and backends that
      cannot keep them are left out.

    After `fit`, `leaderboard_` has a dict for each candidate, the chosen one first. `predict_proba`
    is available if the Bayes rule was chosen, and `expected_cost` if that or a regression was.
    """

    _name = "auto"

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
        time_limit: float | None = None,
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
    def leaderboard_(self) -> list[dict[str, Any]]:
        return list(self._fitted_model.notes["leaderboard"])

    @property
    def best_params_(self) -> dict[str, Any]:
        return {key: self.leaderboard_[0][key] for key in ("method", "backend", "settings")}

    def _strategy(self) -> Strategy:
        return AutoSearch(self.tune, bool(self.sample), needs_probabilities=self._needs_replay())

    def _folds(self, n_rows: int) -> int:
        return 5 if n_rows <= _MAX_ROWS_FOR_FIVE_FOLDS else 3

    def _monotone(self) -> object:
        return self.monotone

    def _time_limit(self) -> float:
        limit = self.time_limit
        return math.inf if limit is None else amount("time_limit", limit, zero=False)

    def _named_backend(self, row_costs: RowCosts) -> GuardedBackend | None:
        if self.backend is None and self.backend_params:
            raise InputError(
                "auto tries several backends; name the backend that backend_params is for"
            )
        return super()._named_backend(row_costs)
