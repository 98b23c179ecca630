"""The result of `evaluate`, and its page: the verdict, and then a section for each question."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from csframe.core.jit import Floats
from csframe.decisions.capacity import Capacity
from csframe.studies.decided import verdict_of
from csframe.studies.diagnostics.calibration import Calibration, calibration
from csframe.studies.diagnostics.capacity import CapacityCurve, capacity_curves
from csframe.studies.diagnostics.drift import Drift, drift
from csframe.studies.diagnostics.importance import Importance, importance
from csframe.studies.diagnostics.sensitivity import SensitivityCase, sensitivity
from csframe.studies.diagnostics.thresholds import Thresholds, thresholds
from csframe.studies.evidence import Evidence
from csframe.studies.reports import (
    asking,
    caveats,
    costs,
    guarantees,
    headline,
    plots,
    questions,
    rivals,
    segments,
)
from csframe.studies.reports.base import Result, frame
from csframe.studies.reports.page import MAX_LINES, Grid, Page, Plot, Section
from csframe.studies.reports.provenance import cost_content, cost_section, spelled
from csframe.studies.reports.words import Money
from csframe.utils.errors import InputError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS = ("cost", "thresholds", "capacity", "calibration", "drift")


class Evaluation(Result):
    """What a model's decisions cost.

    Its one row has `rows`, `mean_cost` with its interval `low` to `high`, `savings` over the
    constant baseline with `savings_low` and `savings_high`, and a `verdict`: "saves", "within
    chance" or "loses". With a `volume` it has `total_cost` and `total_savings` too, and for a
    cascade `purchases` and `mistakes`, which add up to `mean_cost`. `model` says what was
    evaluated, and `warnings` why the figures may mislead.

    The diagnostics are worked out when first asked for, and are None where the model lacks the
    probabilities or the expected costs that they need. `to_json` has them all.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.decided, self._evidence, self._run = evidence.decided, evidence, evidence.run
        self.model = self._facts()
        content = self.decided.content()
        names = ("rows", "mean_cost", "low", "high", "savings", "savings_low", "savings_high")
        row: dict[str, Any] = {name: content[name] for name in names} | {
            "verdict": verdict_of(self.decided.saving)
        }
        for own in evidence.asking[:1]:
            row |= {"purchases": own.purchases, "mistakes": own.mistakes}
        if (volume := evidence.volume) is not None:
            totals = {"total_cost": row["mean_cost"], "total_savings": row["savings"]}
            row |= {"volume": volume} | {name: volume * mean for name, mean in totals.items()}
        self.rows = [row]
        self.warnings = list(caveats.of_evaluation(evidence, self.drift, Money()))

    @property
    def against(self) -> pl.DataFrame | None:
        """A line for each rival, or None if there are none.

        It has `name`, the rival's `mean_cost`, the model's cost less that as `difference` with its
        paired interval `difference_low` to `difference_high`, a `verdict` on the model, and the
        number of rows `changed`. If some outcomes are unknown, the first four are of the labeled
        rows; `unknown` counts the changed rows without one; and the difference over all the rows
        lies from `bound_low` to `bound_high`. The verdict is "unknown" if those lie around 0.
        """
        return frame(self._rival_rows)

    @property
    def changes(self) -> pl.DataFrame | None:
        """The rows that the model decides differently from each rival, by kind.

        It has the rival's `name`, `rival_decision`, `decision`, the `actual` class, `rows`, and the
        total `difference` in cost. Where the outcome is unknown, so are `actual` and `difference`.
        """
        return frame(rivals.change_rows(self._evidence.rivals))

    @property
    def segments(self) -> pl.DataFrame | None:
        """A line for each segment of `by`, or None without it.

        It has `column`, `value`, `rows`, `mean_cost` with its interval `low` to `high`, each
        action's share as `share_<action>`, and a `verdict` on its cost beside the other segments':
        "higher", "lower", "within chance" or "small".
        """
        return frame(self._segment_rows)

    @property
    def segment_details(self) -> pl.DataFrame | None:
        """Every figure by segment with its interval, for the model and for each `rival`.

        `measure` is "cost", "difference" (the model's less the rival's), the "share" of an
        `action`, or "mistake": the share of the class `actual` that gets it, for the six costliest
        kinds. `stands_out` is "higher" or "lower" where a gap is beyond chance.
        """
        return frame(self._segment_details)

    @property
    def asking(self) -> pl.DataFrame | None:
        """For a cascade, a line for it, for never asking and for always asking; or else None.

        It has `name`; `mean_cost`, split into `purchases` and `mistakes`; `difference`, its
        interval and `verdict` as in `against`; and each source's share as `share_ask <name>`.
        """
        return frame([one.row() for one in self._evidence.asking])

    @property
    def guarantees(self) -> pl.DataFrame | None:
        """A line for each guaranteed rate, or None if the model has none.

        It has `kind`, `actual`, `action` and `limit`; the rate `observed` on that many `rows`, with
        its interval `low` to `high`; a `verdict`, which is "held", "within chance", "broken" or "no
        rows"; and the `extra_cost` that keeping it adds to a decision on these rows.
        """
        return frame([one.row() for one in self._evidence.guarantees])

    @cached_property
    def importance(self) -> list[Importance] | None:
        """Each column's permutation importance in money, the largest first."""
        run = self._run
        if run.policy is None or run.inputs is None:
            return None
        return importance(self.decided, run.policy, run.inputs, run.n_jobs)

    @cached_property
    def thresholds(self) -> Thresholds | None:
        """With two classes, the probabilities at which the decision changes."""
        return thresholds(self.decided, self._run.with_guarantee_surcharges, self._surcharges)

    @cached_property
    def sensitivity(self) -> list[SensitivityCase]:
        """The cost and the saving if one cost is a third, or three times, its stated value."""
        made = replace(
            self._run.made, expected_cost=self._run.with_guarantee_surcharges.expected_cost
        )
        return sensitivity(self.decided, made, self._capacity_used)

    @cached_property
    def capacity_curves(self) -> list[CapacityCurve] | None:
        """The cost against the limit on an action."""
        if (expected := self._run.with_guarantee_surcharges.expected_cost) is None:
            return None
        return capacity_curves(self.decided, expected, self._capacity_used)

    @cached_property
    def calibration(self) -> Calibration | None:
        """Whether classes occur as often as the probabilities say."""
        probabilities = self._run.made.probabilities
        return None if probabilities is None else calibration(self.decided, probabilities)

    @cached_property
    def drift(self) -> Drift | None:
        """The real cost against the expected one, or else that of held-out training rows."""
        policy, made, rows = self._run.policy, self._run.made, self.decided
        if policy is None:
            return None
        model, shares = policy.model, policy.model.priors
        if made.probabilities is not None:
            shares = rows.weights @ made.probabilities / rows.weights.sum()
        elif shares is None and model.training is not None:
            shares = model.training.shares
        held_out = model.chosen.get("cost")
        if made.expected_cost is not None and policy.costs_known:
            expected = made.with_purchases(made.expected_cost[np.arange(rows.n_rows), made.actions])
        elif held_out is not None and policy.as_fitted and self._evidence.everyone.complete:
            expected = np.full(rows.n_rows, held_out)
        else:
            return None
        n_trained = max(1, model.training.n_rows) if model.training else math.inf
        return drift(rows, expected, shares, n_trained)

    def plot(self, name: str = "cost") -> "Figure":
        """The `cost` beside the rivals' and the constant baseline's; or `thresholds`, `capacity`,
        `calibration` or `drift`.
        """
        if name not in _PLOTS:
            raise InputError(unknown("plot", name, _PLOTS))
        return self._plot(name, Money())

    def plot_confusion(self) -> "Figure":
        """Where the cost falls in the confusion matrix."""
        return plots.confusion(self.decided, Money())

    def _plot(self, name: str, money: Money) -> "Figure":
        rows, probabilities = self.decided, self._run.made.probabilities
        if name == "cost":
            others = {rival.name: rival.decided.cost for rival in self._evidence.rivals}
            bars = [rows.cost, *others.values(), rows.interval(rows.costs @ rows.constant_shares)]
            bounds = np.array([(one.estimate, one.low, one.high) for one in bars])
            names = ["the model", *others, "no model"]
            return plots.costs(names, bounds, [one is rows.cost for one in bars], money)
        if name == "thresholds" and self.thresholds and probabilities is not None:
            return plots.thresholds(self.thresholds, rows, probabilities)
        if name == "capacity" and self.capacity_curves:
            return plots.capacity(self.capacity_curves, money)
        if name == "calibration" and self.calibration:
            return plots.calibration(self.calibration)
        if name == "drift" and self.drift:
            return plots.drift(self.drift, money)
        raise InputError(f"this model gives nothing to plot as {name}; the report says why")

    @property
    def _surcharges(self) -> Floats:
        charged = self._run.surcharges
        return np.zeros(len(self.decided.actions)) if charged is None else charged

    @property
    def _capacity_used(self) -> Capacity:
        """The limits, with each one that binds set to the share that the action really got."""
        rows = self.decided
        limits = rows.capacity or Capacity.read({}, rows.actions)
        binding = (self._surcharges > 0) & np.isfinite(limits.share)
        return replace(limits, share=np.where(binding, rows.action_shares, limits.share))

    @property
    def _rival_rows(self) -> list[dict[str, Any]]:
        return [rivals.row(rival, self._evidence.volume) for rival in self._evidence.rivals]

    @property
    def _segment_rows(self) -> list[dict[str, Any]]:
        return [segments.row(segment, self._evidence) for segment in self._evidence.segments]

    @property
    def _segment_details(self) -> list[dict[str, Any]]:
        return [asdict(one) for segment in self._evidence.segments for one in segment.measures]

    @property
    def _own_tables(self) -> dict[str, list[dict[str, Any]]]:
        """The lines that only a cascade, or a model with guarantees, has."""
        return {
            "asking": [one.row() for one in self._evidence.asking],
            "guarantees": [one.row() for one in self._evidence.guarantees],
        }

    def _facts(self) -> dict[str, Any]:
        weighted = {"priors": priors} if (priors := self._evidence.priors) else {}
        if (policy := self._run.policy) is None:
            return {"method": self._evidence.model_name} | weighted
        charged = zip(self.decided.actions.tolist(), self._surcharges.tolist(), strict=True)
        slots = {action: worth for action, worth in charged if action in (policy.capacity or ())}
        return policy.facts() | weighted | ({"surcharges": slots} if slots else {})

    def _grids(self) -> list[Grid]:
        tables = self.rows, *self._own_tables.values(), self._rival_rows, self._segment_rows
        return [Grid.of(rows) for rows in tables if rows]

    def _content(self) -> dict[str, Any]:
        names = "model warnings importance thresholds sensitivity capacity_curves calibration drift"
        tables = {
            "against": self._rival_rows,
            "changes": rivals.change_rows(self._evidence.rivals),
            "segments": self._segment_rows,
            "segment_details": self._segment_details,
        }
        return (
            self.decided.content()
            | self.rows[0]
            | {name: getattr(self, name) for name in names.split()}
            | tables
            | self._own_tables
            | {"costs": cost_content(self.decided.table), "version": version("csframe")}
        )

    def _page(self, data: str | None, money: Money) -> Page:
        evidence = self._evidence
        n_rows = f"{len(evidence.everyone.weights):,}"
        if not evidence.everyone.complete:
            n_rows += f" ({self.decided.n_rows:,} with a known outcome)"
        verdicts = [self.rows[0]["verdict"], *(rival.verdict for rival in evidence.rivals)]
        return Page(
            f"What the model's decisions cost on {data or 'these rows'}",
            headline.verdict(evidence, money),
            headline.highlights(evidence, money),
            [section for section in self._sections(money) if section is not None],
            "Intervals are at 95%. They hold for new rows that are like these, if a decision does"
            " not change a row's outcome.",
            list(caveats.of_evaluation(evidence, self.drift, money)),
            doubtful=bool(self.warnings) or set(verdicts) != {"saves"},
            provenance={"data": data or "passed from Python", "rows": n_rows} | spelled(self.model),
            money=money,
        )

    def _sections(self, money: Money) -> Iterator[Section | None]:
        evidence, rows = self._evidence, self.decided

        def plot(name: str, caption: str) -> Plot:
            return Plot(caption, partial(self._plot, name, money))

        if evidence.rivals:
            yield rivals.overview(evidence, money)
        yield from (rivals.changes(rival, evidence, money) for rival in evidence.rivals)
        yield headline.saving(evidence, plot("cost", "Costs, with their 95% intervals"), money)
        yield asking.section(evidence.asking, rows.n_rows, money)
        yield guarantees.section(evidence, money)
        yield from segments.sections(evidence, money)
        yield costs.where_it_falls("Where does the cost fall?", rows, money)
        yield costs.by_class(rows, money)
        yield questions.columns(self.importance, money)
        surcharges, chart = self.model.get("surcharges", {}), plot("thresholds", "Probabilities")
        section = questions.thresholds(self.thresholds, surcharges, chart, money)
        yield section and guarantees.with_surcharges(section, evidence.guarantees, money)
        yield questions.sensitivity(self.sensitivity, rows.savings, money)
        if rows.capacity or len(rows.actions) <= MAX_LINES:
            chart = plot("capacity", "Cost against capacity")
            yield questions.capacity(self.capacity_curves, chart, money)
        yield questions.calibration(self.calibration, plot("calibration", "A reliability diagram"))
        yield questions.drift(self.drift, plot("drift", "Expected and real cost"), money)
        yield cost_section(rows.table, money, rows.order)
