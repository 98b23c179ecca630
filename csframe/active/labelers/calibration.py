"""Weigh a row's votes against its features, by a logistic regression on the trusted rows.

Dawid-Skene takes labelers to err independently of each other and of the row. A machine does not: it
errs on the same kinds of row every time, and a model that is trained on its answers learns to agree
with it. So the trusted rows say how far each source is believed. The regression is conditional on
the votes and the features, by which rows are chosen for checking, so that choice does not bias it.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from csframe.active.labelers.votes import CONFIDENCE_BINS, Votes, sum_by
from csframe.core.jit import Bools, Floats
from csframe.methods.stacking import softmax

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_MAX_ROWS_FOR_FEATURE_WEIGHT = 2_000


@dataclass(frozen=True)
class _Deviations:
    """The standard deviation of the normal prior on each group of coefficients.

    They were chosen on other seeds of the benchmark `labelers.py checks` than those reported.
    """

    features: float = 0.5
    votes: float = 0.4
    classes: float = 0.4
    labeler: float = 1.2
    answer: float = 0.4
    confidence: float = 0.5
    answer_confidence: float = 0.4


_PRIOR = _Deviations()


@dataclass(frozen=True)
class Evidence:
    """What is known of some rows, apart from trusted answers.

    `features` is (rows, K): a model's held-out log probabilities, less those of the class shares.
    `likelihoods` is (votes, K): each vote's log likelihood under each class.
    """

    log_shares: Floats
    features: Floats
    votes: Votes
    likelihoods: Floats
    n_labelers: int

    def on(self, rows: Bools) -> "Evidence":
        likelihoods = self.likelihoods[rows[self.votes.row]]
        return Evidence(
            self.log_shares, self.features[rows], self.votes.on(rows), likelihoods, self.n_labelers
        )


def posterior(evidence: Evidence, known: Bools, truth: Floats) -> Floats:
    """(rows, K): each row's class probabilities. The `known` rows have the classes `truth`."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    terms, term_deviations = _answer_terms(evidence)
    sizes = [1, evidence.n_labelers, len(evidence.log_shares)]
    theta = np.repeat([_feature_weight(evidence), 1.0, 0.0, 0.0], [*sizes, terms.shape[1]])
    deviations = np.repeat([_PRIOR.features, _PRIOR.votes, _PRIOR.classes], sizes)
    start, deviations = theta, np.append(deviations, term_deviations)
    checked = known & (np.bincount(evidence.votes.row, minlength=len(known)) > 0)
    if checked.any():
        sample = _Regression(evidence.on(checked), terms[checked[evidence.votes.row]])
        wanted = truth[checked[known]]

        def loss(z: Floats) -> tuple[float, Floats]:
            logs = log_softmax(sample.scores(start + deviations * z), axis=1)
            gradient = deviations * sample.gradient(np.exp(logs) - wanted)
            return z @ z / 2 - np.vdot(wanted, logs), z + gradient

        found = minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", tol=1e-6)
        theta = start + deviations * found.x
    probabilities = softmax(_Regression(evidence, terms).scores(theta))
    probabilities[known] = truth
    return probabilities


class _Regression:
    """The class scores of some rows, which are linear in the coefficients.

    The coefficients are, in order: the weight of the features, the weight of each labeler's votes,
    a bias for each class, and the terms of `_answer_terms`, which add to the answered class alone.
    """

    def __init__(self, evidence: Evidence, terms: "csr_matrix") -> None:
        self._evidence, self._terms = evidence, terms
        self._ends = np.cumsum([1, evidence.n_labelers, len(evidence.log_shares)])

    def scores(self, theta: Floats) -> Floats:
        own, votes = self._evidence, self._evidence.votes
        features, labelers, bias, terms = np.split(theta, self._ends)
        weighted = own.likelihoods * labelers[votes.labeler, None]
        weighted[np.arange(len(votes)), votes.label] += self._terms @ terms
        total = sum_by(votes.row, weighted, len(own.features))
        scores: Floats = total + features * own.features + (own.log_shares + bias)
        return scores

    def gradient(self, slopes: Floats) -> Floats:
        """The gradient of a loss, from its derivative by each score."""
        own, votes = self._evidence, self._evidence.votes
        by_vote = (own.likelihoods * slopes[votes.row]).sum(axis=1)
        return np.concatenate(
            [
                [np.vdot(own.features, slopes)],
                np.bincount(votes.labeler, by_vote, own.n_labelers),
                slopes.sum(axis=0),
                self._terms.T @ slopes[votes.row, votes.label],
            ]
        )


def _answer_terms(evidence: Evidence) -> tuple["csr_matrix", Floats]:
    """The features that say whether a vote is right, and the prior deviation of each.

    They are indicators of the labeler, of their answer, and of their quartile of confidence, with
    and without the answer, and for each of the first two a slope in the confidence.
    """
    from scipy import sparse

    votes, n_labelers, n_classes = evidence.votes, evidence.n_labelers, len(evidence.log_shares)
    stated = ~np.isnan(votes.confidence)
    centred = np.where(stated, 4 * (votes.confidence - 0.5), 0.0)
    answer, bins = votes.labeler * n_classes + votes.label, votes.confidence_bins()
    n_answers, width, ones = n_labelers * n_classes, CONFIDENCE_BINS + 1, np.ones(len(votes))
    groups = [
        (votes.labeler, n_labelers, ones, _PRIOR.labeler),
        (answer, n_answers, ones, _PRIOR.answer),
    ]
    if stated.any():
        groups += [
            (votes.labeler, n_labelers, centred, _PRIOR.confidence),
            (votes.labeler * width + bins, n_labelers * width, 1.0 * stated, _PRIOR.confidence),
            (answer, n_answers, centred, _PRIOR.answer_confidence),
            (answer * width + bins, n_answers * width, 1.0 * stated, _PRIOR.answer_confidence),
        ]
    starts = np.arange(len(votes) + 1)
    blocks = [sparse.csr_matrix((x, at, starts), (len(votes), n)) for at, n, x, _ in groups]
    deviations = np.repeat([group[3] for group in groups], [group[1] for group in groups])
    return sparse.hstack(blocks, "csr"), deviations


def _feature_weight(evidence: Evidence) -> float:
    """The weight of the features under which the votes are likeliest, if they err independently."""
    from scipy.special import logsumexp

    if not evidence.features.any():
        return 0.0
    n_rows = len(evidence.features)
    some = evidence.on(np.arange(n_rows) % -(-n_rows // _MAX_ROWS_FOR_FEATURE_WEIGHT) == 0)
    votes = sum_by(some.votes.row, some.likelihoods, len(some.features))
    weights = np.linspace(0, 1, 6)
    priors = some.log_shares + weights[:, None, None] * some.features
    fits = (logsumexp(priors + votes, axis=2) - logsumexp(priors, axis=2)).sum(axis=1)
    return float(weights[fits.argmax()])
