"""The classifier that chooses its method and backends by cross-validated cost."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from csframe.backends.guard import GuardedBackend
from csframe.checks.errors import InputError, amount
from csframe.core.jit import Floats
from csframe.methods import race
from csframe.methods.bayes import ByExpectedCost
from csframe.methods.expected import BayesRule
from csframe.parallel.workers import Workers
from csframe.sampling import folds

DEFAULT_BACKENDS = ("lightgbm", "extra-trees", "svm", "logistic")


def _chose_bayes(model: "Auto") -> bool:
    return model.__sklearn_is_fitted__() and isinstance(model._fitted.decider, BayesRule)


class Auto(ByExpectedCost):
    """Race methods and backends on the same folds, and fit the cheapest or a blend.

    - `backend`: None tries several; a name or an estimator object tries only that one.
    - `cv`: a number of folds or a scikit-learn splitter. By default 3 to 5, by the data's size.
    - `time_limit`: seconds to aim for. No trial starts after half of it, to leave time for the
      final fit; a result under a limit can therefore depend on the machine.

    After `fit`, `leaderboard_` has a dict for each candidate, the chosen one first.
    `predict_proba` and `expected_cost` are there if the Bayes rule was chosen.
    """

    _name = "auto"

    def __init__(
        self,
        *,
        backend: Any = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: Any = None,
        cv: Any = None,
        time_limit: float | None = None,
        tune: bool = True,
        sample: str | bool = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            backend=backend,
            backend_params=backend_params,
            cost_matrix=cost_matrix,
            tune=tune,
            sample=sample,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.cv = cv
        self.time_limit = time_limit

    def fit(
        self, X: Any, y: Any, costs: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """As for any method. Rows that share one of `groups` stay on one side of every split."""
        limit = (
            np.inf if self.time_limit is None else amount("time_limit", self.time_limit, zero=False)
        )
        deadline = race.now() + limit / 2
        given = self._validate(X, y, costs, sample_weight)
        problem = given.problem
        notes: dict[str, Any] = {}
        if given.tariff is None and problem.matrices is not None:
            # predict(X) has no costs to go by, so the Bayes rule must compete on their mean.
            problem, notes["mean_matrix"] = problem.with_mean_matrix()

        cv = self.cv if self.cv is not None else 5 if len(problem.y) <= 3000 else 3
        splits = folds.from_cv(cv, X, problem.y, groups, problem.seed)
        entries = race.entries(problem, self._learners(), tune=self.tune, sample=bool(self.sample))
        workers = Workers(problem, self.n_jobs, self.verbose)
        recipe, leaderboard = race.run(workers, entries, splits, deadline)
        notes["leaderboard"] = leaderboard
        notes["best_params"] = {k: leaderboard[0][k] for k in ("method", "backend", "settings")}
        return self._keep(given, recipe.train(workers, problem.rows), notes)

    @property
    def leaderboard_(self) -> list[dict[str, Any]]:
        return list(self._fitted.notes["leaderboard"])

    @available_if(_chose_bayes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        return super().predict_proba(X)

    @available_if(_chose_bayes)  # type: ignore[untyped-decorator]
    def expected_cost(self, X: Any, costs: Any = None) -> Floats:
        """(n, K): what each decision is expected to cost."""
        return super().expected_cost(X, costs)

    def _predict_given(self, X: Any, costs: Any) -> Any:
        return self.predict(X)

    def _without_costs(self) -> Floats:
        return np.array(self._fitted.notes["mean_matrix"])

    def _learners(self) -> list[GuardedBackend]:
        if self.backend is not None:
            return [GuardedBackend.of(self.backend, self.backend_params)]
        if self.backend_params:
            raise InputError(
                "auto tries several backends; name the backend that backend_params is for"
            )
        return [GuardedBackend.of(name) for name in DEFAULT_BACKENDS]
