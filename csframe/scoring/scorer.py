"""The object behind `csframe.metrics.cost_scorer`."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from csframe.checks.errors import InputError
from csframe.methods.base import CostClassifier
from csframe.metrics import mean_cost


@dataclass(frozen=True)
class CostScorer:
    """Minus the mean cost. scikit-learn's `make_scorer` would not hand on X's cost columns."""

    cost_matrix: Any
    labels: Any

    def __call__(
        self, estimator: Any, X: Any, y: Any, costs: Any = None, sample_weight: Any = None
    ) -> float:
        final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if self.cost_matrix is None and isinstance(final, CostClassifier):
            if final is not estimator and len(estimator) > 1:
                X = estimator[:-1].transform(X)
            return float(final.score(X, y, costs, sample_weight))
        if self.cost_matrix is None and costs is None:
            raise InputError(
                "the scorer has no costs: give cost_scorer a cost_matrix, or route per-row costs to"
                " it with sklearn.set_config(enable_metadata_routing=True)"
            )
        return -mean_cost(
            y,
            estimator.predict(X),
            cost_matrix=self.cost_matrix,
            costs=costs,
            X=X,
            labels=getattr(estimator, "classes_", None) if self.labels is None else self.labels,
            sample_weight=sample_weight,
        )

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="costs", alias=self.cost_matrix is None)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Asked by a search that was given weights while routing is off."""
        return True
