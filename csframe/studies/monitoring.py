"""`monitor`: whether a model in use still behaves as it did on reference rows, period by period."""

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.data.labels import as_labels, unlabeled
from csframe.data.rows import same_length, warn_if_reordered
from csframe.decisions.step import Decisions
from csframe.models.fitted import FittedModel
from csframe.models.inputs import as_table
from csframe.models.sources import missing_answers
from csframe.studies.cutting import ByLike, periods_by
from csframe.studies.diagnostics.overlap import seen_share
from csframe.studies.drift.columns import ColumnDrift, Sample
from csframe.studies.drift.limits import blocks_of
from csframe.studies.drift.periods import FALSE_ALARM_RATE_PER_TEST, OutcomeDrift, Outcomes, Period
from csframe.studies.policy import Policy, Predictor, features_of, last_step
from csframe.studies.population import Population, costed_rows
from csframe.studies.reports.base import warn_of
from csframe.studies.reports.monitoring import Monitoring
from csframe.utils.aliases import CostsLike, LabelsLike, TableLike
from csframe.utils.errors import InputError

_MIN_REFERENCE_ROWS = 50
# Columns are tested on samples this large, which show any drift that is large enough to matter.
_MAX_REFERENCE_ROWS, _MAX_PERIOD_ROWS = 20_000, 5_000


def monitor(
    model: Predictor | FittedModel,
    reference: TableLike,
    X: TableLike,
    y: LabelsLike | None = None,
    by: ByLike | None = None,
    *,
    reference_y: LabelsLike | None = None,
    costs: CostsLike | None = None,
    n_jobs: int | None = None,
) -> Monitoring:
    """Detect drift: compare the model's behaviour on new rows X with that on `reference` rows.

    The reference is rows on which the model was known to work, in time order and best not those
    that it was trained on. How much they vary over time sets the threshold for an alarm.

    `by` cuts X into periods. It is a column of X or a value for each row, and dates are cut into
    days, weeks, months, quarters or years to suit their span. One of those words, such as "month",
    also cuts X's only date column so. Without `by`, X is one period.

    y holds the labels that have come, with None or NaN for the rest. `reference_y` holds the
    reference's, which makes the test of the real cost more sensitive. A model that was fitted on
    per-row costs needs X's as `costs`, for the real cost.
    """
    (fitted, X_read), reference_read = last_step(model, X), last_step(model, reference)[1]
    if fitted is None:
        raise InputError(
            "monitor needs a csframe model. To watch another library's classifier, fit"
            ' build("bayes", backend=FrozenEstimator(classifier), cost_matrix=...) first'
        )
    if len(as_table(X)) == 0:
        raise InputError("there are no new rows to monitor")
    if (n_rows := len(as_table(reference))) < _MIN_REFERENCE_ROWS:
        raise InputError(
            f"the reference has {n_rows} rows; give at least {_MIN_REFERENCE_ROWS}, and thousands"
            " if you have them"
        )
    if costs is not None and (fitted.costs is not None or reference_y is not None):
        raise InputError("costs= is for a model that has no cost matrix, and excludes reference_y")
    warn_if_reordered(X, {"y": y, "by": by, "costs": costs})
    warn_if_reordered(reference, {"reference_y": reference_y})
    cut = periods_by(by, as_table(X))
    old, old_outcomes = _decide(fitted, reference_read, reference_y, None, "reference_y", n_jobs)
    new, outcomes = _decide(fitted, X_read, y, costs, "y", n_jobs)

    rng, parts = np.random.default_rng(0), cut.rows()
    blocks = blocks_of(n_rows, float(np.median([len(rows) for rows in parts])))
    kept = _at_most(_MAX_REFERENCE_ROWS, np.arange(n_rows), rng)
    old = old.take(kept)
    columns = ColumnDrift(fitted, old, blocks[kept], FALSE_ALARM_RATE_PER_TEST, n_jobs)
    actions = fitted.choices.tolist()
    held_out = None if fitted.sources or fitted.guarantees else fitted.chosen.get("cost")
    usual = OutcomeDrift(old_outcomes, actions, blocks, held_out)
    periods = []
    for name, rows in zip(cut.values, parts, strict=True):
        shifts = columns.shifts(new.take(_at_most(_MAX_PERIOD_ROWS, rows, rng)))
        own = outcomes[rows]
        periods.append(Period.of(name, own, actions, usual.alarms(own), shifts))

    result = Monitoring(
        Period.of("reference", old_outcomes, actions, [], []),
        periods,
        Policy(fitted, capacity=fitted.limits()),
        seen=0.0 if fitted.training is None else seen_share(fitted.training, old.features),
    )
    warn_of(result.warnings)
    return result


def _decide(
    model: FittedModel,
    X: TableLike,
    y: LabelsLike | None,
    costs: CostsLike | None,
    y_name: str,
    n_jobs: int | None,
) -> tuple[Sample, Outcomes]:
    """Decide each row as `predict` does, and cost those that have a label.

    A cascade is followed on the recorded answers. Its columns' drift is judged before any of them.
    """
    inputs = model.inputs(X)
    made = model.follow(inputs, n_jobs=n_jobs)
    warn_of(missing_answers(model.sources, inputs, made))
    taken = made.actions[:, None] == np.arange(len(model.actions))
    expected = (
        None if made.expected_cost is None else made.with_purchases(made.expected_cost[taken])
    )
    if made.asked is not None:
        taken = np.hstack([taken, made.asked])
    real = made.with_purchases(_real_cost(model, made, X, y, costs, y_name))
    sample = Sample(inputs.unanswered(), features_of(model, inputs, X), as_table(X))
    return sample, Outcomes(taken, expected, real)


def _real_cost(
    model: FittedModel,
    made: Decisions,
    X: TableLike,
    y: LabelsLike | None,
    costs: CostsLike | None,
    y_name: str,
) -> Floats:
    """What each decision cost, or NaN where its label has not come."""
    real = np.full(len(made.actions), np.nan)
    if y is None:
        return real
    labels = as_labels(y, y_name)
    same_length(**{"the table": len(real), y_name: len(labels)})
    if (missing := unlabeled(labels)).all():
        return real
    if model.costs is None and costs is None:
        raise InputError(
            f"this model was fitted on per-row costs, so it cannot cost the labels in {y_name};"
            " leave them out, or pass the new rows' costs as costs="
        )
    everyone = Population(
        np.ones(len(real)), None, np.flatnonzero(~missing), np.flatnonzero(missing)
    )
    order = None if costs is None else model.action_order
    rows = costed_rows(labels, as_table(X), model.costs, costs, model.classes, order, everyone)
    real[everyone.labeled] = rows.paid(everyone.of_labeled(made.actions))
    return real


def _at_most(count: int, rows: Ints, rng: np.random.Generator) -> Ints:
    """A random sample of the rows, in their order."""
    return rows if len(rows) <= count else np.sort(rng.choice(rows, count, replace=False))
