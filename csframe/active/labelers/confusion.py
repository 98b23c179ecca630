"""The Dawid-Skene model: a confusion matrix for each labeler, fitted by EM.

Each matrix is shrunk towards a single accuracy, by as much as empirical Bayes says. A vote is
weighed by counts that leave its own row out, so that no labeler vouches for their own answer.
docs/audit-and-consensus.md has the formulas.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csframe.active.labelers.votes import CONFIDENCE_BINS, Answers, Votes, sum_by
from csframe.core.jit import Floats
from csframe.methods.stacking import softmax

_PRIOR_ANSWERS = 4.0  # pseudo-count of answers at the prior accuracy
_PAY_WEIGHT = 0.4  # the largest share of the prior error rate that pay can take off, or add
_PRIOR_CONFIDENCES = 20.0  # pseudo-count of answers whose confidence means nothing
_STRENGTHS = 4.0 ** np.arange(-1, 6)  # the shrinkages tried, as pseudo-counts in a matrix's row
_USUAL_STRENGTH, _LOG_STRENGTH_DEVIATION = 8.0, 1.5
_ONE_COIN_STRENGTH = 1e9
_MIN_PAY_RATIO = 2.0  # a smaller difference in pay decides nothing
_MAX_ITERATIONS, _ITERATIONS_PER_STRENGTH = 60, 10
_TOLERANCE = 1e-3  # the largest change in a probability at which EM has converged


@dataclass(frozen=True)
class Confusions:
    """What the rows with several answers say of each of J labelers.

    `counts` is (J, K, K): the expected number of rows of each true class that got each answer.
    `prior` holds the pseudo-counts that shrink it. `confidence` is (J, bins + 1): the log
    likelihood ratio of a right answer to a wrong one, for each quartile of stated confidence.
    `shares` are those of the classes, and `posterior` has the rows that were counted.
    """

    counts: Floats
    prior: Floats
    confidence: Floats
    shares: Floats
    posterior: Floats

    @classmethod
    def fit(cls, answers: Answers) -> Self:
        compared, size = answers.compared, answers.n_classes
        votes, known = answers.untrusted.on(compared), answers.known[compared]
        truth = answers.truth[compared[answers.known]]
        accuracy, one_coin = prior_accuracy(answers), pay_decides(answers)
        strength = np.full(len(accuracy), _ONE_COIN_STRENGTH)
        # EM starts from a vote in which each labeler has the prior accuracy.
        odds = np.log(max(size - 1, 1) * accuracy / (1 - accuracy))[votes.labeler]
        posterior = softmax(
            sum_by(votes.row, np.eye(size)[votes.label] * odds[:, None], len(known))
        )
        posterior[known] = truth
        for iteration in range(_MAX_ITERATIONS):
            counts = confusion_counts(votes, posterior, len(accuracy))
            centre = one_accuracy(counts, accuracy, symmetric=one_coin)
            if iteration % _ITERATIONS_PER_STRENGTH == 0 and not one_coin:
                strength = shrinkage(counts, centre)
            shares = posterior.sum(axis=0) + _PRIOR_ANSWERS
            confidence = _confidence_ratios(votes, posterior, len(accuracy))
            prior = strength[:, None, None] * centre
            fitted = cls(counts, prior, confidence, shares / shares.sum(), posterior)
            evidence = sum_by(votes.row, fitted.evidence(votes, posterior), len(known))
            updated = softmax(evidence + np.log(shares))
            updated[known] = truth
            if np.abs(updated - posterior).max(initial=0) < _TOLERANCE:
                break
            posterior = updated
        return fitted

    def evidence(self, votes: Votes, counted: Floats) -> Floats:
        """(votes, K): the log likelihood of each vote under each true class, up to a constant.

        `counted` is what each row added to `counts`, and is taken out again for its own votes.
        """
        total, own = self.counts + self.prior, counted[votes.row]
        logs: Floats = np.log(
            (total[votes.labeler, :, votes.label] - own) / (total.sum(axis=2)[votes.labeler] - own)
        )
        stated = self.confidence[votes.labeler, votes.confidence_bins()]
        logs[np.arange(len(votes)), votes.label] += stated
        logs -= logs.mean(axis=1, keepdims=True)
        return logs


def prior_accuracy(answers: Answers) -> Floats:
    """Halfway between guessing and never erring, and more for those who are paid more."""
    lean, pay = np.zeros(len(answers.pay)), answers.pay[~answers.is_trusted]
    if pay.any():
        logs = np.log(pay + 0.01 * pay.max())
        lean[~answers.is_trusted] = np.tanh((logs - logs.mean()) / 2)
    accuracy: Floats = 1 - (1 - 1 / max(answers.n_classes, 2)) / 2 * (1 - _PAY_WEIGHT * lean)
    return accuracy


def pay_decides(answers: Answers) -> bool:
    """Whether the only comparisons are between two labelers, of whom one is paid clearly more.

    Their votes show how often they differ, but not who errs, and so fit no confusion matrix.
    """
    votes = answers.votes
    met = np.unique(votes.labeler[answers.compared[votes.row]])
    if len(met) != 2 or answers.is_trusted[met].any():
        return False
    low, high = np.sort(answers.pay[met])
    return bool(high > 0 and high >= _MIN_PAY_RATIO * low)


def confusion_counts(votes: Votes, posterior: Floats, n_labelers: int) -> Floats:
    """(J, K, K): for each labeler, the expected number of rows of each class with each answer."""
    size = posterior.shape[1]
    by_answer = sum_by(votes.labeler * size + votes.label, posterior[votes.row], n_labelers * size)
    return by_answer.reshape(n_labelers, size, size).swapaxes(1, 2)


def one_accuracy(counts: Floats, prior: Floats, *, symmetric: bool = False) -> Floats:
    """(J, K, K): each labeler's matrix if they were as often right in every class.

    Wrong answers go to the classes in proportion to how often that labeler names each wrongly, or
    if `symmetric`, to all alike.
    """
    identity = np.eye(counts.shape[1])
    right = np.einsum("jkk->j", counts) + _PRIOR_ANSWERS * prior
    accuracy = (right / (counts.sum(axis=(1, 2)) + _PRIOR_ANSWERS))[:, None, None]
    named = 0.0 * counts if symmetric else (counts * (1 - identity)).sum(axis=1, keepdims=True)
    wrong = (named + 1) * (1 - identity)
    wrong /= np.maximum(wrong.sum(axis=2, keepdims=True), 1)
    matrices: Floats = accuracy * identity + (1 - accuracy) * wrong
    return matrices


def shrinkage(counts: Floats, centre: Floats) -> Floats:
    """For each labeler, the strength of the Dirichlet prior around `centre` that fits best."""
    from scipy.special import gammaln

    seen = counts > 1e-3
    labeler, cells, means, totals = (
        seen.nonzero()[0],
        counts[seen],
        centre[seen],
        counts.sum(axis=2),
    )
    fits = [
        np.bincount(labeler, gammaln(cells + m * means) - gammaln(m * means), len(counts))
        - (gammaln(totals + m) - gammaln(m)).sum(axis=1)
        - (np.log(m / _USUAL_STRENGTH) / _LOG_STRENGTH_DEVIATION) ** 2 / 2
        for m in _STRENGTHS
    ]
    strength: Floats = np.exp(softmax(np.transpose(fits)) @ np.log(_STRENGTHS))
    return strength


def _confidence_ratios(votes: Votes, posterior: Floats, n_labelers: int) -> Floats:
    """The log odds of being right in each bin of confidence, less the labeler's own log odds."""
    right, width = posterior[votes.row, votes.label], CONFIDENCE_BINS + 1
    cells = votes.labeler * width + votes.confidence_bins()
    counts = sum_by(cells, np.column_stack([right, 1 - right]), n_labelers * width)
    counts = counts.reshape(n_labelers, width, 2)
    totals = counts.sum(axis=1, keepdims=True) + 1e-9
    ratios = np.log(counts / totals + _PRIOR_CONFIDENCES / totals.sum(axis=2, keepdims=True))
    difference: Floats = ratios[:, :, 0] - ratios[:, :, 1]
    return difference
