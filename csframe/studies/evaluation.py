"""`evaluate`: what a fitted model's decisions cost on labeled rows, and why."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.rows import RowCosts
from csframe.costs.scaling import REMEDY, altered_columns
from csframe.data.labels import as_labels
from csframe.data.rows import same_length
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import weights_under
from csframe.decisions.step import Decisions
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs, as_table
from csframe.studies.decided import DecidedRows, positions
from csframe.studies.diagnostics.calibration import Calibration, calibration
from csframe.studies.diagnostics.capacity import CapacityCurve, capacity_curves
from csframe.studies.diagnostics.drift import Drift, drift
from csframe.studies.diagnostics.importance import Importance, importance
from csframe.studies.diagnostics.overlap import seen_share
from csframe.studies.diagnostics.sensitivity import Misjudged, sensitivity
from csframe.studies.diagnostics.thresholds import Thresholds, thresholds
from csframe.studies.policy import Policy
from csframe.studies.reports import evaluation as report
from csframe.studies.reports.page import Page
from csframe.studies.reports.words import money, percent
from csframe.studies.result import MisleadingResult, Result
from csframe.utils.errors import InputError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRIFTED = 0.25  # of the expected cost, by which the real one must exceed it to be warned of


@dataclass(frozen=True)
class _Run:
    """How the decisions were made. Of another library's model, only `made.actions` is known."""

    made: Decisions
    surcharges: Floats
    facts: dict[str, Any]
    policy: Policy | None = None
    inputs: Inputs | None = None
    seen: float = 0.0
    n_jobs: int | None = None
    altered: Sequence[str] = ()


class Evaluation(Result):
    """What a model's decisions cost.

    Its one row has `rows`, `mean_cost` with its interval `low` to `high`, `savings` with
    `savings_low` and `savings_high`, and a `verdict`: "saves", "within chance" or "loses".
    `model` says what was judged, and `warnings` why the figures may mislead.

    The other attributes are worked out when first asked for, and are None where the model lacks
    the probabilities or the expected costs that they need. `to_json` has them all.
    """

    def __init__(self, decided: DecidedRows, run: _Run) -> None:
        self.decided, self._run, self.model = decided, run, run.facts
        content, saving = decided.content(), decided.saving
        names = ("rows", "mean_cost", "low", "high", "savings", "savings_low", "savings_high")
        verdict = "saves" if saving.low > 0 else "loses" if saving.high < 0 else "within chance"
        self.rows = [{name: content[name] for name in names} | {"verdict": verdict}]
        self.warnings = list(self._doubts())

    @cached_property
    def importance(self) -> list[Importance] | None:
        """What each column is worth to a decision, the most first."""
        run = self._run
        if run.policy is None or run.inputs is None:
            return None
        return importance(self.decided, run.policy, run.inputs, run.n_jobs)

    @cached_property
    def thresholds(self) -> Thresholds | None:
        """With two classes, the probabilities at which the decision changes."""
        return thresholds(self.decided, self._run.made, self._run.surcharges)

    @cached_property
    def sensitivity(self) -> list[Misjudged]:
        """The cost and the saving if one cost is a third, or three times, what was guessed."""
        return sensitivity(self.decided, self._run.made, self._room)

    @cached_property
    def capacity_curves(self) -> list[CapacityCurve] | None:
        """The cost against the room for an action."""
        expected = self._run.made.expected_cost
        return None if expected is None else capacity_curves(self.decided, expected, self._room)

    @cached_property
    def calibration(self) -> Calibration | None:
        """Whether things happen as often as the probabilities say."""
        chances = self._run.made.probabilities
        return None if chances is None else calibration(self.decided, chances)

    @cached_property
    def drift(self) -> Drift | None:
        """The real cost against the expected one, or else that of held-out training rows."""
        policy, made, rows = self._run.policy, self._run.made, self.decided
        if policy is None:
            return None
        model, shares = policy.model, policy.model.priors
        if made.probabilities is not None:
            shares = np.average(made.probabilities, 0, rows.weights)
        elif shares is None and model.training is not None:
            shares = model.training.shares
        held_out = model.chosen.get("cost")
        if made.expected_cost is not None and policy.costs_known:
            expected = made.expected_cost[np.arange(rows.n_rows), made.actions]
        elif held_out is not None and policy.as_fitted:
            expected = np.full(rows.n_rows, held_out)
        else:
            return None
        n_trained = max(1, model.training.n_rows) if model.training else math.inf
        return drift(rows, expected, shares, n_trained)

    def plot(self, name: str = "cost") -> "Figure":
        """The `cost` beside that without a model; or `thresholds`, `capacity`, `calibration` or
        `drift`.
        """
        from csframe.studies.reports import plots

        if name == "cost":
            rows = self.decided
            both = rows.cost, rows.interval(rows.costs @ rows.blind)
            bounds = np.array([(one.estimate, one.low, one.high) for one in both])
            return plots.costs(["with the model", "without"], bounds, [True, False])
        drawn = ("thresholds", "capacity", "calibration", "drift")
        if name not in drawn:
            raise InputError(unknown("plot", name, ("cost", *drawn)))
        found = getattr(self, "capacity_curves" if name == "capacity" else name)
        if not found or (name == "thresholds" and not found.histogram):
            raise InputError(f"this model gives nothing to plot as {name}; the report says why")
        figure: Figure = getattr(plots, name)(found)
        return figure

    def plot_confusion(self) -> "Figure":
        """Where the cost falls in the confusion matrix."""
        from csframe.studies.reports import plots

        return plots.confusion(self.decided)

    @property
    def _room(self) -> Capacity:
        """The capacity as it was used: a surcharge keeps to a share only roughly."""
        rows = self.decided
        limits = rows.capacity or Capacity.read({}, rows.actions)
        charged = (self._run.surcharges > 0) & np.isfinite(limits.share)
        return replace(limits, share=np.where(charged, rows.action_shares, limits.share))

    def _doubts(self) -> Iterator[str]:
        if seen := self._run.seen:
            yield (
                f"the model has seen {percent(seen)} of these rows in training, so it will cost"
                " more on new ones; evaluate it on rows that it has not seen"
            )
        found = self.drift
        if found and found.gap.low > 0 and found.gap.estimate > _DRIFTED * abs(found.expected):
            yield (
                f"the model expected a decision to cost {money(found.expected)}, and it cost"
                f" {money(self.decided.cost.estimate)}: these rows may have drifted from those"
                " that it learned from, or it may be too sure of itself"
            )
        yield from self.decided.overruns("the model")
        yield from self.decided.few_groups()
        for name in self._run.altered:
            yield (
                f"the Pipeline's steps change the cost column {name!r}, so these costs are not in"
                f" money. {REMEDY}"
            )

    def _content(self) -> dict[str, Any]:
        names = "model warnings importance thresholds sensitivity capacity_curves calibration drift"
        found = {name: getattr(self, name) for name in names.split()}
        return self.decided.content() | self.rows[0] | found

    def _page(self) -> Page:
        return report.page(self)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    cost_matrix: Any = None,
    costs: Any = None,
    actions: Sequence[Any] | None = None,
    sample_weight: Any = None,
    priors: Mapping[Any, float] | None = None,
    capacity: Mapping[Any, float] | None = None,
    groups: Any = None,
    n_jobs: int | None = None,
) -> Evaluation:
    """Judge a fitted model on labeled rows that it has not seen, and warn if it has.

    The costs are the model's own, unless `cost_matrix` or per-row `costs` replace them, as they
    must for another library's classifier. A model with probabilities then decides by the new ones.
    The same goes for `priors`, to which the rows are weighted too. A `capacity` is met exactly on
    these rows, and the baseline keeps to it, or to the model's own. Where the rows have
    weights, a share is one of their total weight. Intervals resample `groups`.
    """
    labels = as_labels(y)
    same_length(X=as_table(X).n_rows, y=len(labels))
    if len(labels) == 0:
        raise InputError("there are no rows to evaluate")
    if groups is not None:
        same_length(y=len(labels), groups=len(groups))
    fitted, read = _last_step(model, X)
    if fitted is not None and actions is None:
        cost_matrix = fitted.matrix_of(cost_matrix)
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    own = matrix is None and costs is None
    if own and (fitted is None or fitted.costs is None):
        raise InputError("this model holds no cost matrix; pass cost_matrix= or per-row costs=")
    if fitted is not None:
        fitted.check_order(costs if actions is None else None, priors)
        if costs is not None and actions is None:
            actions = fitted.action_order
    rows = RowCosts.of(
        labels,
        cost_matrix=fitted.costs if fitted and own else matrix,
        costs=costs,
        X=as_table(read if own else X),
        classes=fitted.classes if fitted else None,
        actions=actions,
        sample_weight=sample_weight,
    )
    rows = replace(rows, weights=weights_under(priors, rows.y, rows.weights, rows.classes))
    if fitted is None:
        made = Decisions(positions("the model", np.ravel(model.predict(X)), rows))
        run = _Run(made, np.zeros(len(rows.actions)), {"method": type(model).__name__})
    else:
        run = _decide(Policy.of(fitted, rows, matrix, priors, capacity), read, rows, n_jobs)
        if read is not X and run.policy is not None:
            run = replace(run, altered=altered_columns(run.policy.model.costs, X, read))
    limits = run.policy.capacity if run.policy else capacity
    decided = DecidedRows(
        **vars(rows),
        decisions=run.made.actions,
        n_rows=len(labels),
        capacity=Capacity.read(limits, rows.actions) if limits else None,
        groups=None if groups is None else np.asarray(groups),
    )
    result = Evaluation(decided, run)
    for message in result.warnings:
        warnings.warn(message, MisleadingResult, stacklevel=2)
    return result


def _last_step(model: Any, X: Any) -> tuple[FittedModel | None, Any]:
    """The csframe model that makes the decisions, if one does, and X as it reaches that one."""
    if isinstance(model, FittedModel):
        return model, X
    if hasattr(type(model), "_fitted_model"):
        return model._fitted_model, X
    if hasattr(model, "best_estimator_"):
        return _last_step(model.best_estimator_, X)
    if hasattr(model, "steps"):
        return _last_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return None, X


def _decide(policy: Policy, X: Any, rows: RowCosts, n_jobs: int | None) -> _Run:
    model = policy.model
    inputs = model.inputs(X)
    made, surcharges = policy.run(inputs, rows.weights, n_jobs)
    seen = 0.0
    if model.training is not None:
        features = inputs.features
        if features is None:
            with warnings.catch_warnings(action="ignore"):  # the backend reads X for itself
                features = model.schema.transform(as_table(X))
        seen = seen_share(model.training, features)
    charged = zip(model.actions.tolist(), surcharges.tolist(), strict=True)
    slots = {action: worth for action, worth in charged if action in policy.capacity}
    facts = policy.facts() | ({"surcharges": slots} if slots else {})
    return _Run(made, surcharges, facts, policy, inputs, seen, n_jobs)
