"""Today's objects, from the records of a fitted model in format 1."""

from dataclasses import replace
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.core.trees import Trees
from csframe.costs.table import CostTable
from csframe.methods.backends.models import Mean
from csframe.methods.filter_tree import Knockout
from csframe.methods.regression import Costs
from csframe.methods.vote import Vote
from csframe.models.fitted import FittedModel
from csframe.protocols.plugin_model import PluginModel


def cost_table(constant: Floats, terms: dict[str, Floats], outcomes: list[str]) -> CostTable:
    """It did not name its classes, so the record that holds it puts them in."""
    numbers = np.arange(len(constant))
    return CostTable(numbers, numbers, constant, terms, outcomes)


def vote(pairs: Any, n_classes: int) -> PluginModel:
    return PluginModel("method", "csovo", Vote(pairs, n_classes))


def knockout(matches: Any, n_classes: int) -> PluginModel:
    return PluginModel("method", "filter-tree", Knockout(matches, n_classes))


def ranking(model: Any, scale: float) -> PluginModel:
    """A regression's scale was negative, so these are scores all the same."""
    return PluginModel("method", "regression", Costs(model, Trees.constant(0.0), scale))


def committee(deciders: list[Any]) -> Mean:
    return Mean(deciders)


def bayes_rule(estimate: PluginModel) -> PluginModel:
    return replace(estimate)


def fitted(
    classes: Any, encoder: Any, tariff: CostTable | None, decider: Any, notes: dict[str, Any]
) -> FittedModel:
    by_probabilities = isinstance(decider, PluginModel) and decider.kind == "estimator"
    unnamed = dict.fromkeys(("method", "backend", "cost")) | {"settings": notes["best_params"]}
    return FittedModel(
        classes,
        classes,
        encoder,
        None if tariff is None else replace(tariff, classes=classes, actions=classes),
        decider,
        "probabilities" if by_probabilities else "scores",
        typical=np.array(notes["mean_matrix"]) if "mean_matrix" in notes else None,
        notes={"leaderboard": notes.get("leaderboard", [unnamed])},
    )
