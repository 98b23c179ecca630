"""The one step from a model's probabilities to actions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.decisions import cheapest, expected_cost
from csframe.core.jit import Floats, Ints, for_steps
from csframe.core.trees import Matrix, dense
from csframe.decisions.priors import with_priors


@dataclass(frozen=True)
class Decisions:
    """`actions` holds positions among the actions. The rest is None where a model lacks it.

    `expected_cost`, (n, A), is without any surcharge. `matrices` are the costs that it weighed.
    `shadow_prices` are there if the actions were fitted into the capacity of a batch.
    """

    actions: Ints
    expected_cost: Floats | None = None
    probabilities: Floats | None = None
    matrices: Floats | None = None
    shadow_prices: Floats | None = None


def by_probabilities(
    probabilities: Floats,
    matrices: Floats,
    prior_ratio: Floats | None = None,
    surcharges: Floats | None = None,
) -> Decisions:
    """The Bayes rule on (1, K, A) or (n, K, A) costs, after any label shift correction."""
    probabilities = with_priors(dense(probabilities), prior_ratio)
    steps = probabilities.size * matrices.shape[2] + 10
    costs = dense(matrices)
    expected = for_steps(expected_cost, steps)(probabilities, costs)
    charged = expected if surcharges is None else expected + surcharges
    actions = for_steps(cheapest, steps)(charged, probabilities, costs)
    return Decisions(actions, expected, probabilities, matrices)


def by_model(
    model: Any,
    X: Matrix,
    matrices: Floats,
    prior_ratio: Floats | None = None,
    surcharges: Floats | None = None,
) -> Decisions:
    """The same on a `ProbabilityModel`, which may have its own way to decide."""
    probabilities = np.asarray(model.predict_proba(X))
    if probabilities.shape != (X.shape[0], matrices.shape[1]):
        raise RuntimeError("a probability estimator must give a column for each class")
    decisions = by_probabilities(probabilities, matrices, prior_ratio, surcharges)
    if not hasattr(model, "decide"):
        return decisions
    # To weigh a class more is to make each of its costs that much larger.
    charged = matrices if surcharges is None else _charged(matrices, surcharges)
    own = np.asarray(
        model.decide(X, charged if prior_ratio is None else charged * prior_ratio[:, None])
    )
    return replace(decisions, actions=own)


def _charged(matrices: Floats, surcharges: Floats) -> Floats:
    """The costs with their surcharges, all finite: a closed action costs more than any other."""
    closed = np.isinf(surcharges)
    charged: Floats = matrices + np.where(closed, 0.0, surcharges)
    if closed.any():
        largest = np.abs(charged[:, :, ~closed]).max(axis=(1, 2), keepdims=True)
        charged[:, :, closed] = np.where(largest > 0, 2 * largest, 1.0)
    return charged


def joined(blocks: list[Decisions]) -> Decisions:
    """The decisions on consecutive blocks of rows, as one."""
    if len(blocks) == 1:
        return blocks[0]
    parts = {
        name: None if first is None else np.concatenate([getattr(b, name) for b in blocks])
        for name, first in vars(blocks[0]).items()
    }
    if (shared := blocks[0].matrices) is not None and len(shared) == 1:
        parts["matrices"] = shared
    return Decisions(**parts)  # type: ignore[arg-type]
