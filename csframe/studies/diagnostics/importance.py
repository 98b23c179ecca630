"""Which columns matter, in money? Permutation importance, measured in the real costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.models.explanations.mixing import Mixer
from csframe.models.inputs import Inputs
from csframe.studies.decided import DecidedRows
from csframe.studies.policy import Policy

_MOST_COLUMNS = 1_000
_MOST_DECISIONS = 400_000  # for all the columns together
_MOST_SHUFFLES = 5


@dataclass(frozen=True)
class Importance:
    """How much more a decision costs with `column` shuffled, and the 95% interval of that."""

    column: Any
    worth: float
    low: float
    high: float


def importance(
    rows: DecidedRows, policy: Policy, inputs: Inputs, n_jobs: Any
) -> list[Importance] | None:
    """The columns that the model reads, the most valuable first; None if they are too many."""
    mixer, rng = Mixer.of(policy.model, inputs), np.random.default_rng(0)
    columns = np.unique(np.concatenate(mixer.sources))
    if len(columns) > _MOST_COLUMNS:
        return None
    affordable = _MOST_DECISIONS // len(columns)
    judged = np.sort(rng.permutation(np.flatnonzero(rows.weights))[:affordable])
    weights, policy = rows.weights[judged], policy.on(judged, rows.n_weighted)
    shuffles = min(_MOST_SHUFFLES, affordable // len(judged))
    donors = rng.choice(judged, (shuffles, len(judged)), p=weights / weights.sum())

    def paid(donor: Any, column: int) -> Any:
        mixed = mixer.mixed(judged, donor, lambda at, own: (own != column) & (at >= 0))
        return rows.costs[judged, policy.run(mixed, weights, n_jobs)[0].actions]

    before, found = paid(judged, -1), []
    for column in columns:
        losses = np.mean([paid(donor, column) for donor in donors], axis=0) - before
        worth = float(np.average(losses, weights=weights))
        half = 1.96 * float(np.linalg.norm(weights * (losses - worth)) / weights.sum())
        found.append(Importance(mixer.names[column], worth, worth - half, worth + half))
    return sorted(found, key=lambda one: -one.worth)
