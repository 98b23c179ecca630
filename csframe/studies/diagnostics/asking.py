"""What a cascade's purchases bought: its cost beside never asking, and always asking."""

from dataclasses import dataclass, replace
from typing import Any

from csframe.metrics.interval import Interval
from csframe.models.fitted import Asking
from csframe.models.sources import NEARLY_ALL_ROWS
from csframe.studies.decided import DecidedRows, verdict_of
from csframe.studies.policy import ModelRun


@dataclass(frozen=True)
class AskingCost:
    """The mean cost of one way to ask, split into `purchases` and `mistakes`.

    `mistakes` is all that the actions cost, a flat fee such as a review's too. `saving` is what the
    cascade saves over this way. `shares` has the share of the rows that go to each source.
    """

    name: str
    purchases: float
    mistakes: float
    saving: Interval
    shares: dict[str, float]

    @property
    def mean_cost(self) -> float:
        return self.purchases + self.mistakes

    def row(self) -> dict[str, Any]:
        """Its line in `Evaluation.asking`."""
        own = self.name == "cascade"
        return {
            "name": self.name,
            "mean_cost": self.mean_cost,
            "purchases": self.purchases,
            "mistakes": self.mistakes,
            "difference": 0.0 - self.saving.estimate,
            "difference_low": 0.0 - self.saving.high,
            "difference_high": 0.0 - self.saving.low,
            "verdict": None if own else verdict_of(self.saving),
        } | {f"share_ask {name}": share for name, share in self.shares.items()}


def asking_costs(rows: DecidedRows, run: ModelRun) -> list[AskingCost]:
    """The cascade, never asking and always asking; nothing for another model.

    Always asking is left out unless the rows have the answers that it would buy.
    """
    policy, inputs = run.policy, run.inputs
    if policy is None or inputs is None or inputs.answers is None:
        return []
    ways: list[Asking] = ["never"]
    if min(map(rows.mean, inputs.answers.recorded.T)) >= NEARLY_ALL_ROWS:
        ways.append("always")
    made = {"cascade": run.made}
    for way in ways:
        made[f"{way} ask"] = replace(policy, ask=way).within_capacity(inputs, rows.weights).made

    found, names = [], [source.name for source in policy.model.sources]
    for name, own in made.items():
        assert own.asked is not None
        assert own.spent is not None
        paid = rows.paid(own.actions)
        saving = rows.difference(paid + own.spent, rows.row_cost)
        shares = dict(zip(names, map(rows.mean, own.asked.T), strict=True))
        found.append(AskingCost(name, rows.mean(own.spent), rows.mean(paid), saving, shares))
    return found
