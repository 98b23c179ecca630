"""What a labeler's answer is worth: on a fresh row, and as a check of a row that has a label.

Worth is in units of the best fresh label, so that both kinds compete for the same money.
docs/audit-and-consensus.md has the formulas.
"""

import math
from dataclasses import dataclass

import numpy as np

from csframe.active.labelers.aggregation import Aggregation
from csframe.active.labelers.late_classes import suspects
from csframe.active.ledger import Labeler, is_trusted
from csframe.active.run import LabelingRun
from csframe.core.decisions import expected_cost
from csframe.core.jit import Bools, Floats, Ints
from csframe.utils.blocks import in_blocks

_RANDOM_SHARE = 0.25  # of a trusted labeler's checks
_MIN_RANDOM_CHECKS = 20
MIN_ANSWERS_TO_MEASURE = 10  # fewer say little of a labeler
_TRUSTED_CHECKS_PER_LABELER = 5
# With c trusted checks, the error in the labelers' model costs as much as this over (c + prior) of
# the reducible regret, whatever the number of labels that rest on it.
_CALIBRATION_REGRET, _PRIOR_CHECKS = 5.0, 10
# However well the labels agree with each other, c checks cannot show that the share of them that
# is wrong is under this over (c + prior).
_UNPROVEN_ERRORS = 0.5
_UNSEEN_ERRORS = 3
_OVERRULED_SHARE = 0.2  # of the regret of a row's answers, that counts if the model overrules them
_LATE_CLASS_WORTH = 3.0  # in fresh labels, of checking the nearest neighbour of a late class
_MIN_SIGNAL = 0.0025
_SHRUNK_COMPARISONS = 30  # on fewer, a confusion matrix is mostly its prior


@dataclass(frozen=True)
class Checks:
    """The labeled `rows` that a labeler could be asked about.

    `teaching` is what each answer would add to the model, in units of the best fresh label.
    `saving` is the money that it is expected to save on the decision for its own row, and
    `measuring` what it saves on each other decision by showing whether the labelers err at all.
    """

    rows: Ints
    teaching: Floats
    saving: Floats
    measuring: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, kept: Bools) -> "Checks":
        return Checks(*(column[kept] for column in vars(self).values()))


_NO_CHECKS = Checks(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0))


def quality(run: LabelingRun, labeler: Labeler) -> float:
    """The worth of that labeler's answer on a fresh row. It is 1 until someone is seen to err."""
    aggregation = run.aggregation
    confusion = _confusion(run, aggregation, labeler, unmeasured=False)
    if confusion is None or not aggregation.is_soft:
        return 1.0
    uniform = np.full((1, len(confusion)), 1 / len(confusion))
    share = float(resolved_share(uniform, confusion)[0])
    if not is_trusted(labeler, run.trusted):
        # A guesser seems to resolve (K - 1) / n on n comparisons, or less where shrinkage is heavy.
        compared = aggregation.compared[aggregation.answers.labelers.index(labeler)]
        share -= min(len(confusion) - 1, 2) / max(compared, _SHRUNK_COMPARISONS)
    return max(share, _MIN_SIGNAL) / _signal(aggregation)


def resolved_by(run: LabelingRun, labeler: Labeler, probabilities: Floats) -> Floats:
    """The share of each fresh row's doubt that an answer by that labeler would remove."""
    confusion = _confusion(run, run.aggregation, labeler, unmeasured=False)
    if confusion is None or is_trusted(labeler, run.trusted) or not run.aggregation.fallible.any():
        return np.ones(len(probabilities))
    return resolved_share(probabilities, confusion)


def checks_for(run: LabelingRun, labeler: Labeler, size: int) -> Checks:
    """The checks that could go to a named labeler in a query of `size` rows."""
    if labeler is None or len(run.classes) < 2 or len(run.answers.untrusted) == 0:
        return _NO_CHECKS
    free, trusted = _free(run, labeler), is_trusted(labeler, run.trusted)
    if not free.any():
        return _NO_CHECKS
    aggregation = run.informed_aggregation() if run.trusted else run.aggregation
    rows, posterior = aggregation.rows, aggregation.posterior
    confusion = _confusion(run, aggregation, labeler, unmeasured=True)
    assert confusion is not None

    def regrets(at: slice) -> Floats:
        """Of the best action on each row, and of the one that its answers alone would take."""
        matrices = run.pool.regrets(rows[at])
        expected = expected_cost(posterior[at], matrices)
        naive = np.take_along_axis(matrices.argmin(axis=2), voted[at, None], axis=1)
        return np.column_stack([expected.min(axis=1), np.take_along_axis(expected, naive, axis=1)])

    voted, resolved = aggregation.voted(), resolved_share(posterior, confusion)
    best, naive = in_blocks(regrets, len(rows), run.pool.costs.constant.size, None).T
    # The model may be wrong to overrule a row's answers, so that counts for part of its regret.
    at_stake = resolved * (best + _OVERRULED_SHARE * (naive - best))
    # To mend a label both removes a wrong example and adds a right one.
    tie = _regret_of_a_tie(run)
    teaching = 2 * at_stake / tie / _signal(aggregation)
    teaching += _LATE_CLASS_WORTH * suspects(run.pool.data, aggregation)
    at_random = _random_checks(run, aggregation, free, labeler, size)
    checked = _checked(aggregation) if trusted else aggregation.answers.compared
    slope = np.sum(~aggregation.trusted) / (checked.sum() + _PRIOR_CHECKS) ** 2
    measures = np.full(len(rows), trusted)
    measures[at_random] = True
    if trusted:
        teaching[at_random] = 1.001 * teaching[free].max()
        teaching += _CALIBRATION_REGRET * slope
    else:
        teaching[at_random] += 1
    measuring = measures * _UNPROVEN_ERRORS * tie * slope / len(rows)
    saving = resolved * best
    if trusted and not aggregation.is_soft:
        # Until errors are seen, the rule of three says how many the checks may have missed.
        worst_regret = run.pool.regrets(run.sample()).mean(axis=0).max()
        saving = at_stake + worst_regret * _UNSEEN_ERRORS / (checked.sum() + _UNSEEN_ERRORS)
    if trusted:
        saving[at_random] = saving[free].max()
    return Checks(rows, teaching, saving, measuring).where(free & (teaching > 1e-9))


def resolved_share(probabilities: Floats, confusion: Floats) -> Floats:
    """The share of each row's Gini impurity that an answer by that confusion matrix would remove.

    It is 1 for a labeler who is always right, and 0 for one whose answers ignore the class.
    """
    squares = probabilities**2
    after = (squares @ confusion**2 / np.maximum(probabilities @ confusion, 1e-300)).sum(axis=1)
    before = squares.sum(axis=1)
    share: Floats = np.clip((after - before) / np.maximum(1 - before, 1e-9), 0, 1)
    return share


def _confusion(
    run: LabelingRun, aggregation: Aggregation, labeler: Labeler, *, unmeasured: bool
) -> Floats | None:
    """The labeler's confusion matrix. With `unmeasured`, the usual accuracy stands in for none."""
    size, names = len(run.classes), aggregation.answers.labelers
    if is_trusted(labeler, run.trusted):
        return np.eye(size)
    if labeler in names and aggregation.measured[number := names.index(labeler)]:
        own: Floats = aggregation.confusion[number]
        return own
    if not unmeasured:
        return None
    right = max(aggregation.accuracy[aggregation.answers.untrusted.labeler].mean(), 1 / size)
    return np.where(np.eye(size, dtype=bool), right, (1 - right) / (size - 1))


def _signal(aggregation: Aggregation) -> float:
    """What the mean training label teaches, from 0 for a guess to 1 for the truth."""
    if not aggregation.is_soft:
        return 1.0
    size, purity = aggregation.answers.n_classes, (aggregation.targets**2).sum(axis=1).mean()
    return max(float(size * purity - 1) / (size - 1), _MIN_SIGNAL)


def _regret_of_a_tie(run: LabelingRun) -> float:
    """About the expected regret of a row on which two classes are equally likely."""
    size, at_uniform = len(run.classes), run.pool.regrets(run.sample()).mean(axis=1).min(axis=1)
    return float(at_uniform.mean()) * size / (size - 1) / 2 or 1.0


def _free(run: LabelingRun, labeler: str) -> Bools:
    """The answered rows that could go to that labeler. The audit's rows are left to the audit."""
    answers, ledger = run.answers, run.ledger
    named = np.array([name is not None for name in answers.labelers])
    # A trusted row needs no check, but may serve to measure a labeler who is not trusted.
    free: Bools = np.bincount(answers.votes.row, ~named[answers.votes.labeler]) == 0
    if is_trusted(labeler, run.trusted):
        free &= ~answers.known
    free &= ~np.isin(answers.rows, ledger.awaited(labeler, run.trusted))
    free[free] = [ledger.is_free(row, labeler) for row in answers.rows[free].tolist()]
    return free


def _checked(aggregation: Aggregation) -> Bools:
    """The rows on which a trusted answer stands beside one that may be wrong."""
    others = np.bincount(aggregation.answers.untrusted.row, minlength=len(aggregation.rows))
    return aggregation.trusted & (others > 0)


def _random_checks(
    run: LabelingRun, aggregation: Aggregation, free: Bools, labeler: str, size: int
) -> Ints:
    """The answered rows, by position, that are due to be asked again only to measure labelers.

    They are taken in one random order of the pool, so they do not depend on how doubtful they are.
    """
    answers, trusted = aggregation.answers, is_trusted(labeler, run.trusted)
    order = run.check_order()
    pending = np.isin(answers.rows, run.ledger.pending())
    votes = answers.untrusted
    picks: list[Ints] = [np.empty(0, np.int64)]
    if trusted:
        done = _checked(aggregation).sum() + pending.sum()
        floor = min(math.isqrt(len(votes)), _MIN_RANDOM_CHECKS)
        due = max(math.ceil(_RANDOM_SHARE * (done + size)), floor)
        sample = order[np.isin(order, votes.row)][:due]
        picks.append(sample[free[sample]][: -(-size // 2)])

    counts = np.bincount(votes.labeler, minlength=len(answers.labelers))
    wanted = np.sqrt(counts).astype(int) * (counts >= MIN_ANSWERS_TO_MEASURE)
    if trusted:
        wanted = np.minimum(wanted, _TRUSTED_CHECKS_PER_LABELER)
    out = np.bincount(votes.labeler, pending[votes.row], len(counts)).astype(int)
    lacking = wanted - aggregation.compared - out
    alone = order[(free & ~answers.compared)[order]]
    author = answers.votes.labeler[answers.votes.row.searchsorted(alone)]
    for number in np.flatnonzero(lacking > 0):
        own = answers.labelers[number] == labeler
        picks.append((order[free[order]] if own else alone[author == number])[: lacking[number]])
    return np.unique(np.concatenate(picks))
