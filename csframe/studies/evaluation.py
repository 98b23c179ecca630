"""`evaluate`: what a fitted model's decisions cost on labeled rows, beside any rivals'."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.costs.scaling import altered_columns
from csframe.costs.table import CostTable
from csframe.data.labels import as_labels, unlabeled
from csframe.data.rows import row_weights, same_length, warn_if_reordered
from csframe.data.table import Table
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import by_class, weights_under
from csframe.decisions.step import Decisions
from csframe.models.fitted import FittedModel
from csframe.models.inputs import as_table
from csframe.models.voiding import void_message, voided_by
from csframe.studies.cutting import ByLike, segments_by
from csframe.studies.decided import DecidedRows, group_numbers, positions
from csframe.studies.diagnostics.asking import asking_costs
from csframe.studies.diagnostics.guarantees import check_guarantees
from csframe.studies.diagnostics.overlap import seen_share
from csframe.studies.evidence import Evidence
from csframe.studies.ordering import user_order
from csframe.studies.policy import ModelRun, Policy, Predictor, features_of, last_step
from csframe.studies.population import Choices, Population, costed_rows
from csframe.studies.reports.base import warn_of
from csframe.studies.reports.evaluation import Evaluation
from csframe.studies.rivals import compare_with, named_rivals, rival_choices
from csframe.studies.segments import SegmentAnalysis
from csframe.utils.aliases import CapacityLike, CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError, amount


def evaluate(
    model: Predictor | FittedModel,
    X: TableLike,
    y: LabelsLike,
    *,
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    actions: Sequence[Any] | None = None,
    sample_weight: NumbersLike | None = None,
    priors: Mapping[Any, float] | None = None,
    capacity: CapacityLike = None,
    groups: LabelsLike | None = None,
    n_jobs: int | None = None,
    against: Mapping[Any, Any] | Sequence[str] | str | None = None,
    by: ByLike | None = None,
    volume: float | None = None,
) -> Evaluation:
    """Measure a fitted model's cost on labeled rows that it has not seen, and warn if it has.

    The costs are the model's own, unless `cost_matrix` or per-row `costs` replace them, as they
    must for another library's classifier. A model with probabilities then decides by the new ones.
    The same goes for `priors`, to which the rows are weighted too. Neither the model nor the
    constant baseline may exceed `capacity`, or the model's own, on these rows. Where the rows have
    weights, a share is one of their total weight. Rows that share one of `groups` count as
    dependent in the intervals.

    `against` names rivals, such as `{"today": X["decision"], "last year": old_model}`. Each is a
    decision for each row, a column of X that holds them, or a fitted model. y may then be None or
    NaN where the outcome is not known, as for refused loans.

    `by` gives the figures for segments. It is a column of X, a list of them, or a value for each
    row. Dates are cut into periods, and numbers into bands. `volume` is a number of decisions, such
    as a year's, for which totals are given.

    A cascade is followed on the answers recorded in X, and pays for those that it uses.
    """
    labels, table, rivals = as_labels(y), as_table(X), named_rivals(against)
    same_length(X=table.n_rows, y=len(labels))
    if len(labels) == 0:
        raise InputError("there are no rows to evaluate")
    if groups is not None:
        same_length(y=len(labels), groups=len(groups))
    per_row = {"y": y, "costs": costs, "sample_weight": sample_weight, "groups": groups, "by": by}
    warn_if_reordered(X, per_row | {f"the rival {name!r}": rivals[name] for name in rivals})
    volume = None if volume is None else _volume(volume)
    cuts = [] if by is None else segments_by(by, table)

    fitted, X_read = last_step(model, X)
    matrix, actions = _given_costs(fitted, cost_matrix, costs, actions, priors)
    everyone = _population(labels, sample_weight, groups, priors, partial=bool(rivals))
    in_force: CostMatrix | CostTable | None = matrix
    if fitted is not None and matrix is None and costs is None:
        in_force, table = fitted.costs, as_table(X_read)
    classes = fitted.classes if fitted else None
    rows = costed_rows(labels, table, in_force, costs, classes, actions, everyone)
    if not everyone.complete:
        rows, everyone = _with_unlabeled_costs(rows, everyone, table, costs, actions)
    if priors is not None:
        weights = weights_under(priors, rows.y, rows.weights, rows.classes)
        rows, everyone = replace(rows, weights=weights), replace(everyone, weights=weights)

    seen, altered, notices = 0.0, [], []
    if fitted is None:
        assert not isinstance(model, FittedModel)
        run = ModelRun(Decisions(positions("the model", np.ravel(model.predict(X)), rows)))
    else:
        policy = Policy.of(fitted, rows, matrix, priors, capacity)
        run = policy.run_within_capacity(X_read, everyone.weights, n_jobs)
        notices = run.missing_answers()
        batch = policy.capacity if policy.batch else None
        if cause := voided_by(fitted, policy.model, policy.matrices, policy.priors, batch):
            notices.append(void_message(fitted, cause))
        capacity = policy.action_capacity
        if fitted.training is not None and run.inputs is not None:
            seen = seen_share(fitted.training, features_of(fitted, run.inputs, X_read))
        if X_read is not X:
            altered = altered_columns(policy.model.costs, X, X_read)

    own = Choices("the model", run.made.actions, run.made.spent)
    others = [rival_choices(*one, X, rows, everyone.weights, n_jobs) for one in rivals.items()]
    order = user_order(y, matrix, fitted)
    decided = _decided(rows, own, everyone, capacity, order)
    compared = [compare_with(rival, own, decided, everyone) for rival in others]
    labeled = run if everyone.complete else run.on(everyone.labeled)
    evidence = Evidence(
        decided=decided,
        run=labeled,
        own=own,
        everyone=everyone,
        unlimited=None if run.unlimited is None else run.unlimited.actions,
        rivals=compared,
        segments=SegmentAnalysis(decided, own, compared, everyone).segments(cuts),
        priors=by_class(priors, rows.classes),
        volume=volume,
        model_name=type(model).__name__,
        seen=seen,
        altered=altered,
        asking=asking_costs(decided, labeled),
        guarantees=check_guarantees(decided, labeled),
        notices=notices,
    )
    result = Evaluation(evidence)
    warn_of(result.warnings)
    return result


def _volume(volume: float) -> float:
    if (checked := amount("volume", volume, zero=False)) == np.inf:
        raise InputError("volume must be a finite number of decisions")
    return checked


def _given_costs(
    fitted: FittedModel | None,
    cost_matrix: CostsLike | None,
    costs: CostsLike | None,
    actions: Sequence[Any] | None,
    priors: Mapping[Any, float] | None,
) -> tuple[CostMatrix | None, Sequence[Any] | None]:
    """The cost matrix that replaces the model's, and the actions that per-row costs are for."""
    if fitted is not None and actions is None:
        cost_matrix = fitted.matrix_of(cost_matrix)
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    if matrix is None and costs is None and (fitted is None or fitted.costs is None):
        raise InputError("this model holds no cost matrix; pass cost_matrix= or per-row costs=")
    if fitted is not None:
        fitted.check_order(costs if actions is None else None, priors)
        if costs is not None and actions is None:
            actions = fitted.action_order
    return matrix, actions


def _population(
    labels: NDArray[Any],
    sample_weight: NumbersLike | None,
    groups: LabelsLike | None,
    priors: Mapping[Any, float] | None,
    *,
    partial: bool,
) -> Population:
    """All the rows. Only with `partial` may a label be missing."""
    weights = row_weights(sample_weight, len(labels))
    missing = unlabeled(labels) if partial else np.zeros(len(labels), bool)
    if not weights[~missing].any():
        raise InputError("no row has a known outcome, so no cost can be measured")
    if missing.any() and priors is not None:
        raise InputError(
            "priors weight each row by its class, and some outcomes are unknown; leave out the"
            " priors, or give each row's weight as sample_weight"
        )
    labeled, others = np.flatnonzero(~missing), np.flatnonzero(missing)
    return Population(weights, group_numbers(groups), labeled, others)


def _with_unlabeled_costs(
    rows: RowCosts,
    everyone: Population,
    X: Table,
    costs: CostsLike | None,
    actions: Sequence[Any] | None,
) -> tuple[RowCosts, Population]:
    """Add to `everyone` what is known of the unlabeled rows' costs.

    The returned rows' `matrices`, by which a model may decide, are those of all the rows.
    """
    others = everyone.unlabeled
    if rows.matrices is not None:
        order = rows.actions if actions is None else actions
        matrices = forms.per_row(costs, rows.classes, len(X), order)
        return replace(rows, matrices=matrices), replace(everyone, unlabeled_costs=matrices[others])
    if rows.table is None or rows.table.outcomes:
        return rows, everyone
    possible = rows.table.matrices(rows.table.amounts(Table(X.take(others))))
    return rows, replace(everyone, unlabeled_costs=possible)


def _decided(
    rows: RowCosts,
    own: Choices,
    everyone: Population,
    capacity: CapacityLike,
    order: Sequence[Any],
) -> DecidedRows:
    """The labeled rows with the model's decisions.

    If some rows have no label, a capacity that is a count is scaled down to the labeled rows.
    """
    limits: Capacity | None = Capacity.read(capacity, rows.actions) if capacity else None
    if not everyone.complete:
        matrices = None if rows.matrices is None else rows.matrices[everyone.labeled]
        rows = replace(rows, matrices=matrices)
        if limits is not None:
            limits = replace(limits, count=limits.count * len(rows.y) / len(own.actions))
    groups: Ints | None = None if everyone.groups is None else everyone.of_labeled(everyone.groups)
    return DecidedRows(
        **vars(rows),
        decisions=everyone.of_labeled(own.actions),
        n_rows=len(rows.y),
        capacity=limits,
        groups=groups,
        purchases=None if own.purchases is None else everyone.of_labeled(own.purchases),
        order=order,
    )
