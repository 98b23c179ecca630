"""The model that a labeling run exports, for which there is time to try an ensemble.

The learner's estimator is made for few labels and quick refits. On many labels, logistic
regression or boosting may add to it, and rows that are held out say whether they do.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.active import training
from csframe.active.run import LabelingRun
from csframe.core.decisions import expected_cost, paid
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.stacking import CalibratedEnsemble, calibrate, softmax, stack_out_of_fold
from csframe.metrics.paired import paired_z_score
from csframe.protocols import Model, Space, Task
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.folds import stratified
from csframe.utils.held_out import HeldOut

MIN_LABELS = 300
"""Fewer cannot tell two good models apart."""

_FOLDS = 5
_ENOUGH_HELD_OUT_ROWS = 3_000
_SELECTION_MARGIN = 1.0  # the standard errors by which the ensemble must be the cheaper
_REGRET_BINS = 5
_MIN_ROWS_PER_STRATUM = 10


@dataclass(frozen=True)
class LogProbabilities:
    """A probability model, as a member of an ensemble."""

    model: PluginModel

    def predict(self, X: Matrix) -> Floats:
        logs: Floats = np.log(np.maximum(self.model.predict_proba(X), 1e-300))
        return logs


@dataclass(frozen=True)
class Stacking:
    """The `weights` of the learner's model and of the backends, and the `bias` of each class."""

    weights: Floats
    bias: Floats

    def around(self, fitted: PluginModel, task: Task) -> PluginModel:
        """The ensemble of `fitted` with backends that are trained on the same task."""
        ensemble = CalibratedEnsemble(_members(fitted, task), self.weights, self.bias)
        return PluginModel("estimator", "calibrated", ensemble)


def final_model(run: LabelingRun) -> PluginModel:
    """The run's model, or its ensemble with other learners if held-out labels find that cheaper."""
    stacking = choose_stacking(run)
    return stacking.around(run.model(), run.training_task()) if stacking else run.model()


def stacking_of(run: LabelingRun) -> Stacking | None:
    """The stacking in the model that the run's owner exports, if there is any.

    A project exports `final_model`. A learner holds its own model, which is such an ensemble only
    if it was loaded from a project's export and has not been taught since.
    """
    if run.settings.ensemble:
        return choose_stacking(run)
    model = run.model().model
    if isinstance(model, CalibratedEnsemble) and isinstance(model.models[0], LogProbabilities):
        return Stacking(model.weights, model.bias)
    return None


def choose_stacking(run: LabelingRun) -> Stacking | None:
    """Stack the members out of fold, and keep the result if it is clearly the cheaper."""
    judged = np.flatnonzero(run.answers.known) if run.trusted else np.arange(len(run.answers.rows))
    if len(judged) < MIN_LABELS or len(np.unique(run.aggregation.y[judged])) < 2:
        return None
    task, estimator = run.training_task(), run.estimator()
    tests = [judged[test] for _, test in stratified(task.y[judged], _FOLDS, task.seed)]
    tests = tests[: -(-_ENOUGH_HELD_OUT_ROWS // len(tests[0]))]
    everything = np.arange(len(task.y))
    folds = [
        (np.delete(everything, test), HeldOut(test, test, np.ones(len(test)))) for test in tests
    ]

    def fit_members(fold: Task) -> list[Model]:
        if task.targets is not None:
            fold = replace(fold, targets=task.targets[task.rows.searchsorted(fold.rows)])
        return _members(training.fit(estimator, fold, 1), fold)

    stacked = stack_out_of_fold(fit_members, replace(task, targets=None), folds)
    rows, y, alone = task.rows[stacked.rows], task.y[stacked.rows], softmax(stacked.scores[0])
    weights = _pool_weights(run, rows, alone)
    found = calibrate(stacked.scores, y, weights)
    matrices = run.pool.matrices(rows)
    ensemble, single = _paid(found.probabilities, y, matrices), _paid(alone, y, matrices)
    if paired_z_score(weights * ensemble, weights * single) <= _SELECTION_MARGIN:
        return None
    return Stacking(found.weights, found.bias)


def _pool_weights(run: LabelingRun, rows: Ints, held_out: Floats) -> Floats:
    """Weigh labeled rows so that they resemble the pool, by post-stratification.

    Actively chosen rows are the hard ones, and an ensemble that is tuned to them alone errs on the
    many easy rows. The strata are bins of the model's expected regret within each of its decisions.
    """
    others = np.setdiff1d(run.sample(), rows)
    if len(others) == 0:
        return np.ones(len(rows))
    both = np.append(rows, others)
    expected = expected_cost(
        np.vstack([held_out, run.probabilities(others)]), run.pool.regrets(both)
    )
    decision, regret = expected.argmin(axis=1), expected.min(axis=1)
    strata, own = np.zeros(len(both), np.int64), np.arange(len(both)) < len(rows)
    rare = np.bincount(decision[own], minlength=expected.shape[1]) < 2 * _MIN_ROWS_PER_STRATUM
    groups = np.where(rare[decision], -1, decision)
    for number, group in enumerate(groups == k for k in np.unique(groups[own])):
        labeled = regret[group & own]
        n_bins = int(np.clip(len(labeled) // _MIN_ROWS_PER_STRATUM, 1, _REGRET_BINS))
        edges = np.quantile(labeled, np.arange(1, n_bins) / n_bins)
        strata[group] = number * _REGRET_BINS + edges.searchsorted(regret[group])
    stands_for = np.where(own, 1.0, (len(run.pool) - len(rows)) / len(others))
    totals = np.bincount(strata, stands_for)[strata[own]]
    weights: Floats = totals / np.bincount(strata[own])[strata[own]]
    return weights


def _members(fitted: PluginModel, task: Task) -> list[Model]:
    names = ["logistic", "lightgbm"] if Space.of(task.data).has_table else ["logistic"]
    hard = replace(task, targets=None)
    return [LogProbabilities(fitted), *(GuardedBackend.of(name, None).fit(hard) for name in names)]


def _paid(probabilities: Floats, y: Ints, matrices: Floats) -> Floats:
    """What the Bayes decision costs on each row."""
    return paid(matrices, expected_cost(probabilities, matrices).argmin(axis=1), y)
