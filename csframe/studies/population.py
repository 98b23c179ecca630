"""All the rows that a study was given, of which only some may have a known outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.costs.table import CostTable
from csframe.data.rows import Rows, same_length
from csframe.data.table import Table
from csframe.utils.aliases import CostsLike

Number = TypeVar("Number", bound=np.generic)


@dataclass(frozen=True)
class Population:
    """Every row's weight and group. `labeled` and `unlabeled` are positions among the rows.

    `unlabeled_costs` is what each action would cost on the unlabeled rows under each class:
    (rows, classes, actions), or (1, classes, actions) if they share a matrix. It is None where
    that is not known, as when a cost is itself an outcome.
    """

    weights: Floats
    groups: Ints | None
    labeled: Ints
    unlabeled: Ints
    unlabeled_costs: Floats | None = None

    @property
    def complete(self) -> bool:
        """Whether every row has a known outcome."""
        return len(self.unlabeled) == 0

    def of_labeled(self, values: NDArray[Number]) -> NDArray[Number]:
        """The labeled rows' part of an array that has a value for every row."""
        return values if self.complete else values[self.labeled]


@dataclass(frozen=True)
class Choices:
    """The action that a model or a rule gave every row, and what it spent on information."""

    name: str
    actions: Ints
    purchases: Floats | None = None


def costed_rows(
    labels: NDArray[Any],
    X: Table,
    matrix: CostMatrix | CostTable | None,
    costs: CostsLike | None,
    classes: NDArray[Any] | None,
    actions: Sequence[Any] | None,
    everyone: Population,
) -> RowCosts:
    """The labeled rows with the cost of each action. The others' costs are not read."""
    if not everyone.complete:
        if costs is not None:
            same_length(y=len(labels), costs=len(costs))
            costs = Rows(costs, len(labels))[everyone.labeled].native
        labels, X = labels[everyone.labeled], Table(X.take(everyone.labeled))
    return RowCosts.of(
        labels,
        cost_matrix=matrix,
        costs=costs,
        X=X,
        classes=classes,
        actions=actions,
        sample_weight=everyone.of_labeled(everyone.weights),
    )
