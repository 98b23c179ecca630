"""What a set of decisions cost, and where the cost fell."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe import metrics
from csframe.core.jit import Floats, Ints


@dataclass(frozen=True)
class Evaluation:
    """`counts` and `money` are confusion matrices of rows and of total cost, with rows actual."""

    classes: list[Any]
    cost: metrics.Interval
    savings: float
    constant: Any
    counts: Ints
    money: Floats

    @classmethod
    def of(cls, y: Any, predicted: Any, **costs: Any) -> "Evaluation":
        """`costs` are the keywords of `csframe.metrics`, `labels` among them."""
        keywords = (costs.get(k) for k in ("cost_matrix", "costs", "X", "labels", "sample_weight"))
        bill = metrics._Bill.of(y, [predicted], *keywords)
        size = bill.costs.shape[1]
        cells = bill.y * size + bill.decisions[0]
        counts, money = (
            np.bincount(cells, weights, size * size).reshape(size, size)
            for weights in (None, bill.paid[0] * bill.weights / bill.weights.mean())
        )
        classes = np.asarray(costs["labels"]).tolist()
        return cls(
            classes,
            metrics.cost_interval(y, predicted, **costs),
            metrics.savings(y, predicted, **costs),
            classes[int((bill.weights @ bill.costs).argmin())],
            counts,
            money,
        )

    def content(self) -> dict[str, Any]:
        return {
            "rows": int(self.counts.sum()),
            "mean_cost": self.cost.estimate,
            "low": self.cost.low,
            "high": self.cost.high,
            "savings": self.savings,
            "best_constant": self.constant,
            "classes": self.classes,
            "confusion": self.counts,
            "cost_by_cell": self.money,
        }
