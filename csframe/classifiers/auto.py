"""The classifier that chooses its method and backends by cross-validated cost."""

import math
from typing import Any

from csframe.classifiers.expected import ByExpectedCost
from csframe.costs.rows import RowCosts
from csframe.methods.backends.guard import GuardedBackend
from csframe.utils.errors import InputError, amount


class Auto(ByExpectedCost):
    """Race methods and backends on the same folds, and fit the cheapest or a blend.

    - `backend`: None tries several; a name or an estimator object tries only that one.
    - `cv`: by default 3 to 5 folds, by the data's size.
    - `time_limit`: seconds for the whole fit, which warns of what they leave untried. A result
      under a limit can depend on the machine.

    After `fit`, `leaderboard_` has a dict for each candidate, the chosen one first.
    `predict_proba` is there if the Bayes rule was chosen, and `expected_cost` if that or a
    regression was.
    """

    _name = "auto"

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
        time_limit: float | None = None,
        tune: bool = True,
        cv: Any = None,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    @property
    def leaderboard_(self) -> list[dict[str, Any]]:
        return list(self._fitted_model.notes["leaderboard"])

    @property
    def best_params_(self) -> dict[str, Any]:
        return {key: self.leaderboard_[0][key] for key in ("method", "backend", "settings")}

    def _method(self, **settings: Any) -> None:
        return None

    def _folds(self, n_rows: int) -> int:
        return 5 if n_rows <= 3000 else 3

    def _time_limit(self) -> float:
        limit = self.time_limit
        return math.inf if limit is None else amount("time_limit", limit, zero=False)

    def _named_backend(self, priced: RowCosts) -> GuardedBackend | None:
        if self.backend is None and self.backend_params:
            raise InputError(
                "auto tries several backends; name the backend that backend_params is for"
            )
        return super()._named_backend(priced)

    def _backends(self, suitable: list[str]) -> list[GuardedBackend]:
        return [GuardedBackend.of(name) for name in suitable]
