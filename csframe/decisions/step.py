"""The one place where a model's probabilities become actions, by the Bayes decision rule."""

from dataclasses import dataclass, replace

import numpy as np

from csframe.core.decisions import cheapest, expected_cost
from csframe.core.jit import Bools, Floats, Ints, for_steps
from csframe.core.trees import Matrix, dense
from csframe.decisions.priors import with_priors
from csframe.protocols.tasks import ProbabilityModel


@dataclass(frozen=True)
class Decisions:
    """The decisions on some rows, and what they were based on, where the model has it.

    `actions` holds positions among the actions. `expected_cost`, (n, A), includes no surcharge, and
    `matrices` are the costs it was computed from. `shadow_prices` are set if the actions were
    allocated within the capacity of a batch.

    A cascade also gives the sources that each row `asked`, (n, S), what it `spent` on them, and
    which of those left it `unanswered`.
    """

    actions: Ints
    expected_cost: Floats | None = None
    probabilities: Floats | None = None
    matrices: Floats | None = None
    shadow_prices: Floats | None = None
    asked: Bools | None = None
    spent: Floats | None = None
    unanswered: Bools | None = None

    def charged(self, cells: Floats | None) -> Floats:
        """The expected costs, with the (K, A) surcharges `cells` added to the cost matrices."""
        assert self.expected_cost is not None
        if cells is None:
            return self.expected_cost
        assert self.probabilities is not None
        return self.expected_cost + self.probabilities @ cells

    def with_purchases(self, costs: Floats) -> Floats:
        """One cost for each row, plus what that row spent on answers."""
        return costs if self.spent is None else costs + self.spent

    def shares(self, weights: Floats, n_actions: int) -> Floats:
        """The share of the rows that gets each action, and then that goes to each source."""
        used = np.bincount(self.actions, weights, n_actions)
        if self.asked is not None:
            used = np.append(used, weights @ self.asked)
        shares: Floats = used / weights.sum()
        return shares


@dataclass(frozen=True)
class Surcharges:
    """What is added to the costs to steer decisions, but is never paid. Infinity means never.

    A capacity surcharges `actions`, (A,), and `sources`, (S,). A guarantee surcharges `cells` of
    the cost matrix, (K, A).
    """

    actions: Floats | None = None
    sources: Floats | None = None
    cells: Floats | None = None

    @classmethod
    def of(cls, charges: Floats | None, n_actions: int, cells: Floats | None) -> "Surcharges":
        """From one array of `charges`: those of the actions, and then those of any sources."""
        if charges is None:
            return cls(cells=cells)
        return cls(charges[:n_actions], charges[n_actions:], cells)

    def open_costs(self, matrices: Floats) -> Floats:
        """The cost matrices with their surcharges, and without the actions that are never taken."""
        if self.cells is not None:
            matrices = matrices + self.cells
        if self.actions is None:
            return matrices
        return (matrices + self.actions)[:, :, np.isfinite(self.actions)]


def by_probabilities(
    probabilities: Floats,
    matrices: Floats,
    prior_ratio: Floats | None = None,
    surcharges: Floats | None = None,
    cells: Floats | None = None,
) -> Decisions:
    """Take the action of least expected cost under `matrices`, (1, K, A) or (n, K, A).

    The probabilities are first corrected for label shift by `prior_ratio`. For the choice only,
    `surcharges` are added to the actions' costs, and `cells` to the matrices.
    """
    probabilities = with_priors(dense(probabilities), prior_ratio)
    steps = probabilities.size * matrices.shape[2] + 10
    costs = dense(matrices)
    expected = for_steps(expected_cost, steps)(probabilities, costs)
    charged = expected if surcharges is None else expected + surcharges
    if cells is not None:
        charged = charged + probabilities @ cells
    actions = for_steps(cheapest, steps)(charged, probabilities, costs)
    return Decisions(actions, expected, probabilities, matrices)


def by_model(
    model: ProbabilityModel,
    X: Matrix,
    matrices: Floats,
    prior_ratio: Floats | None = None,
    surcharges: Floats | None = None,
    cells: Floats | None = None,
) -> Decisions:
    """As `by_probabilities`, with a model's probabilities. Its own `decide` wins, if it has one."""
    probabilities = np.asarray(model.predict_proba(X))
    if probabilities.shape != (X.shape[0], matrices.shape[1]):
        raise RuntimeError("a probability estimator must give a column for each class")
    decisions = by_probabilities(probabilities, matrices, prior_ratio, surcharges, cells)
    if not hasattr(model, "decide"):
        return decisions
    # Multiplying a class's prior is the same as multiplying its row of costs.
    matrices = matrices if cells is None else matrices + cells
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
