"""The one place where a model's probabilities become actions, by the Bayes decision rule."""

from dataclasses import dataclass, replace

import numpy as np

from csframe.core.decisions import cheapest, expected_cost
from csframe.core.jit import Floats, Ints, for_steps
from csframe.core.trees import Matrix, dense
from csframe.decisions.priors import with_priors
from csframe.protocols.tasks import ProbabilityModel


@dataclass(frozen=True)
class Decisions:
    """The decisions on some rows, and what they were based on, where the model has it.

    `actions` holds positions among the actions. `expected_cost`, (n, A), includes no surcharge, and
    `matrices` are the costs it was computed from. `shadow_prices` are set if the actions were
    allocated within the capacity of a batch.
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
    """Take the action of least expected cost under `matrices`, (1, K, A) or (n, K, A).

    The probabilities are first corrected for label shift by `prior_ratio`. `surcharges` are added
    to the actions' costs for the choice only.
    """
    probabilities = with_priors(dense(probabilities), prior_ratio)
    steps = probabilities.size * matrices.shape[2] + 10
    costs = dense(matrices)
    expected = for_steps(expected_cost, steps)(probabilities, costs)
    charged = expected if surcharges is None else expected + surcharges
    actions = for_steps(cheapest, steps)(charged, probabilities, costs)
    return Decisions(actions, expected, probabilities, matrices)


def by_model(
    model: ProbabilityModel,
    X: Matrix,
    matrices: Floats,
    prior_ratio: Floats | None = None,
    surcharges: Floats | None = None,
) -> Decisions:
    """As `by_probabilities`, with a model's probabilities. Its own `decide` wins, if it has one."""
    probabilities = np.asarray(model.predict_proba(X))
    if probabilities.shape != (X.shape[0], matrices.shape[1]):
        raise RuntimeError("a probability estimator must give a column for each class")
    decisions = by_probabilities(probabilities, matrices, prior_ratio, surcharges)
    if not hasattr(model, "decide"):
        return decisions
    # Multiplying a class's prior is the same as multiplying its row of costs.
    charged = matrices if surcharges is None else _charged(matrices, surcharges)
    own = np.asarray(
        model.decide(X, charged if prior_ratio is None else charged * prior_ratio[:, None])
    )
    return replace(decisions, actions=own)


def _charged(matrices: Floats, surcharges: Floats) -> Floats:
    """The costs plus surcharges, kept finite: an action of capacity 0 just costs the most."""
    closed = np.isinf(surcharges)
    charged: Floats = matrices + np.where(closed, 0.0, surcharges)
    if closed.any():
        largest = np.abs(charged[:, :, ~closed]).max(axis=(1, 2), keepdims=True)
        charged[:, :, closed] = np.where(largest > 0, 2 * largest, 1.0)
    return charged


def joined(blocks: list[Decisions]) -> Decisions:
    """Concatenate the decisions on consecutive blocks of rows."""
    if len(blocks) == 1:
        return blocks[0]
    parts = {
        name: None if first is None else np.concatenate([getattr(b, name) for b in blocks])
        for name, first in vars(blocks[0]).items()
    }
    if (shared := blocks[0].matrices) is not None and len(shared) == 1:
        parts["matrices"] = shared
    return Decisions(**parts)  # type: ignore[arg-type]
