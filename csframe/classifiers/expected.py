"""The methods of a classifier that has expected costs, and perhaps probabilities too."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from csframe.classifiers.base import CostClassifier
from csframe.classifiers.constrained import fit_constrained, fit_out_of_fold
from csframe.classifiers.request import FitRequest
from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.decisions import priors as shares
from csframe.decisions.guarantees import Guarantee, read_guarantees
from csframe.models.fitted import FittedModel
from csframe.models.inputs import as_table
from csframe.protocols.output_kind import OutputKind
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike, TableLike


def _has_probabilities(classifier: "ByExpectedCost") -> bool:
    return classifier._output_kind().has_probabilities


def _has_expected_cost(classifier: "ByExpectedCost") -> bool:
    return classifier._output_kind().has_expected_cost


class ByExpectedCost(CostClassifier):
    """A classifier that may decide by expected cost."""

    __metadata_request__predict: ClassVar = {"costs": True}

    def predict(
        self,
        X: TableLike,
        costs: CostsLike = None,
        *,
        priors: PriorsLike = None,
        capacity: CapacityLike = None,
    ) -> NDArray[Any]:
        """The action for each row. A dict is one row, and a Dask frame gives a lazy series.

        A model with probabilities takes new `priors`, and new `costs`: a cost matrix, or (n, K, A)
        for each row. `capacity` maps actions to a count (an int) or a share (a float) of these
        rows, and gives the cheapest decisions within it and the model's own shares for the rest.
        """
        return self._predict(X, costs, priors=priors, capacity=capacity)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: TableLike, *, priors: PriorsLike = None) -> Floats:
        """The probability of each of `classes_`. The likeliest class need not be the cheapest."""
        model = self._fitted_model
        model.check_order(None, priors)
        inputs = model.features_of(X, type(self).__name__)
        return model.probabilities(inputs, priors=priors, n_jobs=self.n_jobs)

    @available_if(_has_expected_cost)  # type: ignore[untyped-decorator]
    def expected_cost(
        self, X: TableLike, costs: CostsLike = None, *, priors: PriorsLike = None
    ) -> Floats:
        """(n, A): what each action is expected to cost, without any surcharge."""
        model, costs = self._fitted_model.under(costs, priors)
        inputs = model.inputs(X, type(self).__name__)
        return (
            -model.uncapped()
            .unguaranteed()
            .scores(inputs, costs=costs, priors=priors, n_jobs=self.n_jobs)
        )

    def estimate_priors(self, X: TableLike) -> dict[Any, float]:
        """The classes' shares among unlabeled rows, by EM on the model's probabilities.

        It assumes label shift (only the shares have changed), and can be far out: check it.
        """
        model = self._fitted_model
        trained = model.trained_shares
        probabilities = model.probabilities(
            model.features_of(X), priors=trained, n_jobs=self.n_jobs
        )
        found = shares.estimate(probabilities, trained)
        return dict(zip(model.classes.tolist(), found.tolist(), strict=True))

    def _decide_given(self, X: TableLike, costs: CostsLike) -> NDArray[Any]:
        costs, capacity = self._scoring_terms(X, costs)
        return self.predict(X) if costs is None else self.predict(X, costs, capacity=capacity)

    def _scoring_terms(self, X: TableLike, costs: CostsLike) -> tuple[CostsLike, CapacityLike]:
        """The costs and capacity to decide under when scoring: those given, if the model can."""
        model = self._fitted_model
        matrix = forms.is_matrix(costs, len(model.classes), len(as_table(X)))
        usable = matrix or (costs is not None and forms.is_per_row(costs) and model.typical is None)
        fixed = not model.has_probabilities or (model.capacity and model.costs is not None)
        if not usable or fixed:
            return None, None
        return costs, None if model.replayed_on_row_costs and not matrix else model.capacity

    def _output_kind(self) -> OutputKind:
        """What the model gives. Before `fit` that is unknown, so only scores are promised."""
        return self._fitted_model.output_kind if self.__sklearn_is_fitted__() else OutputKind.SCORES


class WithGuarantees(ByExpectedCost):
    """A classifier that takes the arguments `max_rate`, `max_error` and `confidence`."""

    max_rate: Mapping[Any, Mapping[Any, float]] | None = None
    max_error: float | None = None
    confidence: float = 0.95

    @property
    def guarantees_(self) -> list[dict[str, Any]]:
        """A dict for each guaranteed rate, those of `max_rate` first.

        It has the `kind`, the `actual` class and the `action`; the `limit` and the `confidence`;
        the rate `observed` on that many held-out `rows`, and its certified upper `bound`; and the
        `extra_cost` that keeping it added to a decision on those rows.
        """
        return [guarantee.summary() for guarantee in self._fitted_model.guarantees]

    def _needs_replay(self) -> bool:
        return self.max_rate not in (None, {}) or self.max_error is not None

    def _fit_by_replay(self, request: FitRequest) -> FittedModel:
        return fit_constrained(request, self._guarantees(request), fit_out_of_fold)

    def _guarantees(self, request: FitRequest) -> list[Guarantee]:
        rows = request.row_costs
        limits = self.max_rate, self.max_error, self.confidence
        return read_guarantees(*limits, rows.classes, rows.actions)
