"""Convert the records of a format 1 model into today's objects."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.core.trees import Trees
from csframe.costs.table import CostTable
from csframe.data.columns.schema import Schema
from csframe.methods.backends.models import ColumnStack, Mean
from csframe.methods.filter_tree import Knockout
from csframe.methods.regression import Costs
from csframe.methods.vote import Vote
from csframe.models.fitted import FittedModel
from csframe.protocols.output_kind import OutputKind
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Model


def cost_table(constant: Floats, terms: dict[str, Floats], outcomes: list[str]) -> CostTable:
    """Format 1 did not name the table's classes. They are numbered, until `fitted` names them."""
    numbers = np.arange(len(constant))
    return CostTable(numbers, numbers, constant, terms, outcomes)


def vote(pairs: Trees | ColumnStack, n_classes: int) -> PluginModel:
    return PluginModel("method", "csovo", Vote(pairs, n_classes))


def knockout(matches: Model, n_classes: int) -> PluginModel:
    return PluginModel("method", "filter-tree", Knockout(matches, n_classes))


def ranking(model: Model, scale: float) -> PluginModel:
    """A format 1 regression had a negative `scale`, so it gives scores and not costs."""
    return PluginModel("method", "regression", Costs(model, Trees.constant(0.0), scale))


def committee(deciders: list[Model]) -> Mean:
    return Mean(deciders)


def bayes_rule(estimate: PluginModel) -> PluginModel:
    return replace(estimate)


def fitted(
    classes: NDArray[Any],
    encoder: Schema,
    tariff: CostTable | None,
    decider: Model,
    notes: dict[str, Any],
) -> FittedModel:
    by_probabilities = isinstance(decider, PluginModel) and decider.kind == "estimator"
    unnamed = dict.fromkeys(("method", "backend", "cost")) | {"settings": notes["best_params"]}
    return FittedModel(
        classes,
        classes,
        encoder,
        None if tariff is None else replace(tariff, classes=classes, actions=classes),
        decider,
        (OutputKind.PROBABILITIES if by_probabilities else OutputKind.SCORES).value,
        typical=np.array(notes["mean_matrix"]) if "mean_matrix" in notes else None,
        notes={"leaderboard": notes.get("leaderboard", [unnamed])},
    )
