"""The object behind `csframe.metrics.cost_scorer`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from csframe.costs import forms
from csframe.data.labels import plain
from csframe.metrics.keywords import scored
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError, listing


@dataclass(frozen=True)
class CostScorer:
    """A scikit-learn scorer whose score is minus the mean cost.

    It is a class of its own because `make_scorer` would not pass on X, which holds the cost
    columns.
    """

    cost_matrix: CostsLike
    labels: LabelsLike
    actions: LabelsLike | None = None

    def __call__(
        self,
        estimator: BaseEstimator,
        X: TableLike,
        y: LabelsLike,
        costs: CostsLike | None = None,
        sample_weight: NumbersLike | None = None,
    ) -> float:
        final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        ours, labels = hasattr(final, "_decide_given"), getattr(estimator, "classes_", None)
        if not ours or (self.cost_matrix is not None and not final._fitted_model.sources):
            return -self._score_func(y, estimator.predict(X), costs, sample_weight, X, labels)
        X_read = estimator[:-1].transform(X) if final is not estimator and len(estimator) > 1 else X
        if self.cost_matrix is None:
            return float(final.score(X_read, y, self._in_order_of(final, costs), sample_weight))
        decided, spent = final._decide_and_spend(X_read, None)  # a cascade pays for its answers
        mistakes = self._score_func(y, decided, costs, sample_weight, X, labels)
        return -mistakes - float(np.average(spent, weights=sample_weight))

    def _in_order_of(self, classifier: BaseEstimator, costs: CostsLike) -> CostsLike:
        """Reorder unlabeled per-row costs from the scorer's classes and actions to the model's."""
        unnamed = self.labels is None and self.actions is None
        if unnamed or costs is None or hasattr(costs, "columns"):
            return costs
        model = classifier._fitted_model
        classes = model.classes.tolist()
        labels = classes if self.labels is None else [plain(label) for label in self.labels]
        actions = labels if model.actions.tolist() == classes else model.action_order
        actions = actions if self.actions is None else [plain(name) for name in self.actions]
        for kind, own, models in (("labels", labels, classes), ("actions", actions, model.actions)):
            if Counter(own) != Counter(map(plain, models)):
                raise InputError(
                    f"the scorer's {kind} are {listing(own)}, but the model's are"
                    f" {listing([*map(plain, models)])}"
                )
        array = forms.per_row(costs, model.classes, len(costs), actions)
        array = array[..., [*map(model.actions.tolist().index, model.action_order)]]
        return array if array.ndim == 2 else array[:, [*map(labels.index, classes)]]

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask scikit-learn to route each split's weights, and its costs if there is no matrix."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="costs", alias=self.cost_matrix is None)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """A scikit-learn search asks this when it is given weights while routing is off."""
        return True

    # TunedThresholdClassifierCV takes a scorer apart into these three, to try many thresholds.
    _sign = -1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {}

    def _score_func(
        self,
        y_true: LabelsLike,
        y_pred: LabelsLike,
        costs: CostsLike | None = None,
        sample_weight: NumbersLike | None = None,
        X: TableLike | None = None,
        classes: LabelsLike | None = None,
    ) -> float:
        if self.cost_matrix is None and costs is None:
            raise InputError(
                "the scorer has no costs: give cost_scorer a cost_matrix, or route per-row costs to"
                " it with sklearn.set_config(enable_metadata_routing=True)"
            )
        labels = classes if self.labels is None else self.labels
        rows, [made] = scored(
            y_true, [y_pred], self.cost_matrix, costs, X, labels, self.actions, sample_weight
        )
        return rows.mean(rows.paid(made))
