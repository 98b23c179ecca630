"""The classifier that decides by expected cost."""

from dataclasses import replace
from itertools import product
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from csframe.backends.estimator import ConfiguredEstimator
from csframe.checks.errors import InputError, listing
from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.table import CostTable
from csframe.estimators.calibrated import Calibrated
from csframe.inputs.table import Table
from csframe.methods import tuning
from csframe.methods.base import CostClassifier, TrainingSet
from csframe.methods.expected import BayesRule, Blend, Estimated, score_fold
from csframe.methods.problem import Problem, Recipe
from csframe.parallel.blocks import in_blocks
from csframe.parallel.workers import Workers


class ByExpectedCost(CostClassifier):
    """What `bayes` offers beyond other classifiers, and `auto` too when it chose the Bayes rule."""

    __metadata_request__predict: ClassVar = {"costs": True}

    _by_expected_cost = True

    def predict(self, X: Any, costs: Any = None) -> NDArray[Any]:
        """The class to decide for each row.

        `costs` takes the place of the fitted costs: a cost matrix, or (n, K, K) for each row.
        """
        return self.classes_[self._apply(self._fitted.decider.decide, X, costs)]

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`. The likeliest class need not be the cheapest."""
        estimate = self._rule.estimate
        features = self._fitted.encoder.transform(Table(X), type(self).__name__)
        return in_blocks(
            lambda rows: estimate.predict_proba(features[rows]),
            features.shape[0],
            len(self.classes_),
            self.n_jobs,
        )

    def expected_cost(self, X: Any, costs: Any = None) -> Floats:
        """(n, K): what each decision is expected to cost. `costs` is as in `predict`."""
        return -self._apply(self._rule.scores, X, costs)

    @property
    def _rule(self) -> BayesRule:
        decider = self._fitted.decider
        if not isinstance(decider, BayesRule):
            raise InputError(
                "this model does not decide by probabilities, so it cannot take new costs; fit"
                " it again on them, or use the method 'bayes'"
            )
        return decider

    def _predict_given(self, X: Any, costs: Any) -> NDArray[Any]:
        usable = isinstance(self._fitted.decider, BayesRule) and np.ndim(costs) == 3
        return self.predict(X, costs if usable else None)

    def _matrices(self, table: Table, costs: Any) -> Floats | None:
        if costs is None and not isinstance(self._fitted.decider, BayesRule):
            return None
        self._rule  # noqa: B018  (refuses new costs where they would be ignored)
        tariff = self._fitted.tariff
        if costs is not None:
            if forms.is_per_row(costs):
                return forms.per_row(costs, self.classes_, table.n_rows)
            tariff = CostTable.of(forms.as_matrix(costs), self.classes_)
        if tariff is None:
            return self._without_costs()
        refuse_outcomes(tariff)
        return tariff.matrices(tariff.amounts(table))

    def _without_costs(self) -> Floats:
        raise InputError(
            "this model was fitted on a matrix for each row, so it decides by those of the new"
            " rows: call predict(X, costs=...)"
        )


class Bayes(ByExpectedCost):
    """The decision of least expected cost, on probabilities from `estimator`.

    `estimator` names any registered probability estimator, and `estimator_params` holds its
    settings. The default, `calibrated`, calibrates the backend out of fold.
    """

    _name = "bayes"

    def __init__(
        self,
        *,
        backend: Any = None,
        backend_params: dict[str, Any] | None = None,
        cost_matrix: Any = None,
        estimator: str | None = None,
        estimator_params: dict[str, Any] | None = None,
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
        self.estimator = estimator
        self.estimator_params = estimator_params

    def _validate(self, X: Any, y: Any, costs: Any, sample_weight: Any) -> TrainingSet:
        given = super()._validate(X, y, costs, sample_weight)
        if given.tariff is not None:
            refuse_outcomes(given.tariff)
        if given.problem.matrices is None:
            raise InputError(
                "bayes weighs the costs under every class, and (n, K) costs give only those under"
                " the true one. Give (n, K, K) costs, or use 'csovo', 'regression' or 'auto'"
            )
        return given

    def _recipe(self, workers: Workers[Problem]) -> Recipe:
        name = "calibrated" if self.estimator is None else self.estimator
        estimator = ConfiguredEstimator.of(
            name, self.estimator_params, self.backend, self.backend_params
        )
        if isinstance(estimator.plugin, Calibrated):
            return self._calibrated(workers, estimator)
        candidates = estimator.candidates(_kind(workers.shared)) if self.tune else [{}]
        return tuning.choose(workers, [Estimated(estimator.using(c), c) for c in candidates])

    def _calibrated(self, workers: Workers[Problem], estimator: ConfiguredEstimator) -> Recipe:
        """The folds that calibrate each candidate judge it too, so tuning needs none of its own."""
        problem, learner = workers.shared, estimator.plugin.learner
        learner.require("multiclass", problem.n_classes, self._name)
        splits = estimator.plugin.folds(problem.labels)
        if not splits:
            return Estimated(estimator)
        candidates = learner.candidates(_kind(problem)) if self.tune else [{}]
        learners = [learner.using(candidate) for candidate in candidates]
        scores = workers.map(score_fold, list(product(learners, splits)), "Calibrating")
        held = np.concatenate([test for _, test in splits])
        blends, losses = zip(
            *(
                Blend.calibrated(problem, [one], [own], held)
                for one, own in zip(learners, tuning.joined(scores, len(splits)), strict=True)
            ),
            strict=True,
        )
        best = tuning.best(losses)
        recipe: Blend = replace(blends[best], settings=candidates[best])
        return recipe


def _kind(problem: Problem) -> str:
    return "binary" if problem.n_classes == 2 else "multiclass"


def refuse_outcomes(tariff: CostTable) -> None:
    if tariff.outcomes:
        raise InputError(
            f"the Bayes rule needs its costs when it decides, and {listing(tariff.outcomes)} is an"
            " outcome. If it is there by then, list it as known; if not, use 'csovo',"
            " 'regression' or 'auto'"
        )
