"""Whether each guaranteed rate held on labeled rows, and what keeping it cost there."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.decisions.binomial import lower_bound, upper_bound
from csframe.decisions.guarantees import Guarantee
from csframe.metrics.interval import Interval
from csframe.studies.decided import DecidedRows
from csframe.studies.policy import ModelRun

_ONE_SIDED_CONFIDENCE = 0.975  # of each end of a 95% interval


@dataclass(frozen=True)
class GuaranteeCheck:
    """A guarantee's `rate` among the `rows` that it is about, and its `extra_cost` a row."""

    guarantee: Guarantee
    rows: int
    rate: Interval
    extra_cost: Interval

    @property
    def verdict(self) -> str:
        """One of "held", "within chance" (over the limit, but barely), "broken" and "no rows"."""
        if not self.rows:
            return "no rows"
        if self.rate.estimate <= self.guarantee.limit:
            return "held"
        return "broken" if self.rate.low > self.guarantee.limit else "within chance"

    def row(self) -> dict[str, Any]:
        """Its line in `Evaluation.guarantees`."""
        promised = self.guarantee.summary()
        return {name: promised[name] for name in ("kind", "actual", "action", "limit")} | {
            "observed": self.rate.estimate,
            "low": self.rate.low,
            "high": self.rate.high,
            "rows": self.rows,
            "verdict": self.verdict,
            "extra_cost": self.extra_cost.estimate,
        }


def check_guarantees(rows: DecidedRows, run: ModelRun) -> list[GuaranteeCheck]:
    """A check of each of the model's guarantees, on the decisions in `run`."""
    guarantees = () if run.policy is None else run.policy.model.guarantees
    return [
        GuaranteeCheck(one, *_rate(rows, one), _extra_cost(rows, run, one)) for one in guarantees
    ]


def _rate(rows: DecidedRows, guarantee: Guarantee) -> tuple[int, Interval]:
    """The number of rows that a guarantee is about, and their rate with its 95% interval.

    The interval is Clopper-Pearson's. Weights and groups lower the sample size, by Kish's formula.
    """
    masks = guarantee.masks(rows.classes, rows.actions)
    counted, against = (rows.weights * mask[rows.y, rows.decisions] for mask in masks)
    if not counted.any():
        return 0, Interval(math.nan, math.nan, math.nan)
    units = counted if rows.groups is None else np.bincount(rows.groups, counted)
    rate, size = float(against.sum() / counted.sum()), float(units.sum() ** 2 / (units @ units))
    terms = rate * size, size, _ONE_SIDED_CONFIDENCE
    return int(np.count_nonzero(counted)), Interval(rate, lower_bound(*terms), upper_bound(*terms))


def _extra_cost(rows: DecidedRows, run: ModelRun, guarantee: Guarantee) -> Interval:
    """The cost less that of the same model without this guarantee's surcharge."""
    policy, inputs = run.policy, run.inputs
    if not guarantee.surcharge or policy is None or inputs is None:
        return Interval(0.0, 0.0, 0.0)
    others = [one for one in policy.model.guarantees if one is not guarantee]
    # A capacity's surcharges were found along with this one, so they are found again.
    model, batch = replace(policy.model, guarantees=others), bool(policy.capacity)
    made = replace(policy, model=model, batch=batch).run(inputs, rows.weights, run.n_jobs)
    return rows.difference(rows.row_cost, made.with_purchases(rows.paid(made.actions)))
