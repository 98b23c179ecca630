"""Permutation importance, measured in the real cost of the decisions."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.models.explanations.mixing import Mixer
from csframe.models.inputs import Inputs
from csframe.studies.decided import DecidedRows
from csframe.studies.policy import Policy

MAX_COLUMNS = 1_000
_MAX_SHUFFLED_ROWS = 400_000  # for all the columns together
_MAX_SHUFFLES = 5


@dataclass(frozen=True)
class Importance:
    """How much more a decision costs with `column` shuffled, and the 95% interval of that."""

    column: Hashable
    worth: float
    low: float
    high: float


def importance(
    rows: DecidedRows, policy: Policy, inputs: Inputs, n_jobs: int | None
) -> list[Importance] | None:
    """Every column that the model reads, the most important first; None if they are too many."""
    mixer, rng = Mixer.of(policy.model, inputs), np.random.default_rng(0)
    columns = np.unique(np.concatenate(mixer.sources))
    if len(columns) > MAX_COLUMNS:
        return None
    affordable = _MAX_SHUFFLED_ROWS // len(columns)
    sample = np.sort(rng.permutation(np.flatnonzero(rows.weights))[:affordable])
    weights, policy = rows.weights[sample], policy.on(sample, rows.n_weighted)
    shuffles = min(_MAX_SHUFFLES, affordable // len(sample))
    donors = rng.choice(sample, (shuffles, len(sample)), p=weights / weights.sum())

    def paid(donor: Ints, column: int) -> Floats:
        mixed = mixer.mixed(sample, donor, lambda at, own: (own != column) & (at >= 0))
        made = policy.run(mixed, weights, n_jobs)
        return made.with_purchases(rows.costs[sample, made.actions])

    before, found = paid(sample, -1), []
    for column in columns:
        losses = np.mean([paid(donor, column) for donor in donors], axis=0) - before
        worth = float(np.average(losses, weights=weights))
        half = 1.96 * float(np.linalg.norm(weights * (losses - worth)) / weights.sum())
        found.append(Importance(mixer.names[column], worth, worth - half, worth + half))
    return sorted(found, key=lambda one: -one.worth)
