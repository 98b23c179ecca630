"""The object behind `csframe.metrics.cost_scorer`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from csframe.costs import forms
from csframe.data.labels import plain
from csframe.metrics.keywords import scored
from csframe.utils.errors import InputError, listing


@dataclass(frozen=True)
class CostScorer:
    """Minus the mean cost. scikit-learn's `make_scorer` would not hand on X's cost columns."""

    cost_matrix: Any
    labels: Any
    actions: Any = None

    def __call__(
        self, estimator: Any, X: Any, y: Any, costs: Any = None, sample_weight: Any = None
    ) -> float:
        final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if self.cost_matrix is None and hasattr(final, "_decide_given"):  # it knows its own costs
            if final is not estimator and len(estimator) > 1:
                X = estimator[:-1].transform(X)
            return float(final.score(X, y, self._in_order_of(final, costs), sample_weight))
        labels = getattr(estimator, "classes_", None)
        return -self._score_func(y, estimator.predict(X), costs, sample_weight, X, labels)

    def _in_order_of(self, classifier: Any, costs: Any) -> Any:
        """Bare per-row costs, from the scorer's `labels` and `actions` to a classifier's order."""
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

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="costs", alias=self.cost_matrix is None)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Asked by a search that was given weights while routing is off."""
        return True

    # TunedThresholdClassifierCV takes a scorer apart into these three, to try many thresholds.
    _sign = -1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {}

    def _score_func(
        self,
        y_true: Any,
        y_pred: Any,
        costs: Any = None,
        sample_weight: Any = None,
        X: Any = None,
        classes: Any = None,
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
