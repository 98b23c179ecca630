"""Label aggregation: each answered row's class probabilities, from its answers and its features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from csframe.active.labelers import calibration
from csframe.active.labelers.calibration import Evidence
from csframe.active.labelers.confusion import (
    Confusions,
    confusion_counts,
    one_accuracy,
    pay_decides,
)
from csframe.active.labelers.votes import Answers, sum_by
from csframe.core.decisions import expected_cost
from csframe.core.jit import Bools, Floats, Ints

# A labeler's answers are trained on as they are, until comparisons have shown this many errors.
_MIN_ERRORS_SEEN = 5.0
_TRUSTED_WEIGHT = 2.0  # of a trusted row in training, beside rows with soft labels
_USUAL_SHIFT, _PRIOR_RANDOM_CHECKS = 0.4, 10  # the prior of the shift in `_first_labels`
_MIN_CHECKED_SHARE = 0.9  # of the first rows in the random order, for them to be a fair sample
_PLAUSIBLE_RATIO = 0.25  # to the likeliest class, for one that nobody answered to be the label
_MIN_PROBABILITY = 1e-6
_NEAR_TIE_RATIO = 1.5  # of the likelihoods of two classes under the votes
_BLOCK_ROWS = 1_000


@dataclass(frozen=True)
class Aggregation:
    """The `posterior` class probabilities of the answered rows, (rows, K).

    `fallible` marks the labelers who have been seen to err. Their confusion matrices are measured
    against `measuring`, which is the posterior before the answers were fed back through the model.
    """

    answers: Answers
    evidence: Evidence
    fallible: Bools
    posterior: Floats
    measuring: Floats

    @classmethod
    def of(cls, answers: Answers) -> Self:
        """From the answers alone."""
        votes, n_labelers = answers.untrusted, len(answers.labelers)
        shape = len(answers.rows), answers.n_classes
        if len(votes) == 0 or answers.n_classes < 2:
            none = Evidence(np.zeros(shape[1]), np.zeros(shape), votes, np.empty((0, 0)), 0)
            certain = answers.truth if len(votes) == 0 else np.ones(shape)
            return cls(answers, none, np.zeros(n_labelers, bool), certain, certain)
        confusions, counted = Confusions.fit(answers), np.zeros(shape)
        counted[answers.compared] = confusions.posterior
        likelihoods = confusions.evidence(votes, counted)
        shares = np.log(confusions.shares)
        evidence = Evidence(shares, np.zeros(shape), votes, likelihoods, n_labelers)
        posterior = calibration.posterior(evidence, answers.known, answers.truth)
        # Only an answer that another contradicts is an error that was seen.
        differing = np.count_nonzero(answers.votes.counts(shape), axis=1) > 1
        contradicted = votes.where(differing[votes.row])
        wrong = 1 - counted[contradicted.row, contradicted.label]
        fallible = np.bincount(contradicted.labeler, wrong, n_labelers) >= _MIN_ERRORS_SEEN
        fallible &= not pay_decides(answers)
        return cls(answers, evidence, fallible, posterior, posterior)

    def with_features(
        self, held_out: Callable[["Aggregation"], Floats], rounds: int, order: Ints
    ) -> Self:
        """Also weigh the rows' features, by that many rounds of EM.

        `held_out` trains a model on an aggregation, and gives its cross-validated probabilities.
        `order` is the random order in which the answered rows are checked to measure labelers.
        """
        current, answers = replace(self, posterior=self._first_labels(order)), self.answers
        for done in range(rounds):
            probabilities = np.maximum(held_out(current), _MIN_PROBABILITY)
            features = np.log(probabilities / probabilities.mean(axis=0))
            evidence = replace(self.evidence, features=features)
            posterior = calibration.posterior(evidence, answers.known, answers.truth)
            measuring = current.measuring if done else posterior
            current = replace(self, posterior=posterior, measuring=measuring)
        return current

    @property
    def rows(self) -> Ints:
        """The answered rows of the pool, in ascending order."""
        return self.answers.rows

    @property
    def trusted(self) -> Bools:
        """Whether each row has a trusted answer."""
        return self.answers.known

    @property
    def is_soft(self) -> bool:
        """Whether the learner trains on soft labels, as it does once a labeler is seen to err."""
        return bool(self.fallible.any() and not self.trusted.all())

    @property
    def has_ties(self) -> bool:
        """Whether the answers of labelers who are not trusted leave some row's label open."""
        return bool((self._supported[~self.trusted].sum(axis=1) > 1).any())

    @cached_property
    def targets(self) -> Floats:
        """The soft labels to train on.

        They are the posterior, but a row that was answered by anyone not yet seen to err is kept to
        the classes that were answered, and until someone is, to those that lead the vote.
        """
        votes = self.answers.votes
        unchallenged = np.bincount(votes.row, ~self.fallible[votes.labeler]) > 0
        kept = np.where(self._supported | ~unchallenged[:, None], self.posterior + 1e-300, 0.0)
        targets: Floats = kept / kept.sum(axis=1, keepdims=True)
        return targets

    @property
    def weights(self) -> Floats:
        """Each row's weight when training on `targets`, with a mean of 1."""
        weights: Floats = np.where(self.trusted, _TRUSTED_WEIGHT, 1.0)
        weights /= weights.mean()
        return weights

    @cached_property
    def y(self) -> Ints:
        """Each row's likeliest class."""
        if len(self.rows) == 0:
            return np.empty(0, np.int64)
        likeliest: Ints = self.targets.round(9).argmax(axis=1)
        return likeliest

    def voted(self) -> Ints:
        """Each row's likeliest class among those that were answered."""
        likeliest: Ints = np.where(self._supported, self.posterior, -1).argmax(axis=1)
        return likeliest

    def candidates(self) -> Bools:
        """(rows, K): for each row, the classes that were answered, and the likeliest."""
        allowed: Bools = self._supported.copy()
        allowed[np.arange(len(self.rows)), self.y] = True
        return allowed

    def cheapest(self, matrices: Callable[[Ints], Floats]) -> Ints:
        """Each row's label: the plausible class whose own best action has the least expected cost.

        `matrices` gives the cost matrices of rows of the pool.
        """
        likeliest, labels = self.targets.max(axis=1, keepdims=True, initial=0), self.y.copy()
        allowed = self._supported | (self.targets >= _PLAUSIBLE_RATIO * likeliest)
        open_ = np.flatnonzero(allowed.sum(axis=1) > 1)
        for at in np.array_split(open_, len(open_) // _BLOCK_ROWS + 1) if len(open_) else ():
            costs, targets = matrices(self.rows[at]), self.targets[at]
            by_class = np.take_along_axis(expected_cost(targets, costs), costs.argmin(axis=2), 1)
            by_class[~allowed[at]] = np.inf
            # Classes that lead to equally cheap actions are told apart by their probability.
            least = np.isclose(by_class, by_class.min(axis=1, keepdims=True), rtol=1e-9, atol=0)
            labels[at] = np.where(least, targets.round(9), -1).argmax(axis=1)
        return labels

    @cached_property
    def compared(self) -> Ints:
        """For each labeler, how many of their answers stand beside another's."""
        votes = self.answers.votes
        shared = votes.labeler[self.answers.compared[votes.row]]
        return np.bincount(shared, minlength=len(self.answers.labelers))

    @cached_property
    def measured(self) -> Bools:
        """The labelers whose accuracy is known: those who are trusted or have been compared."""
        return (self.compared > 0) | self.answers.is_trusted

    @property
    def accuracy(self) -> Floats:
        """For each labeler, the expected share of their answers that are right."""
        shares: Floats = np.einsum("jkk->j", self._counts) / self._counts.sum(axis=(1, 2))
        return shares

    @cached_property
    def confusion(self) -> Floats:
        """(J, K, K): for each labeler, the share of each true class that gets each answer."""
        # One pseudo-count fills in the classes that a labeler has hardly met.
        counts = self._counts + one_accuracy(self._counts, self.accuracy)
        shares: Floats = counts / counts.sum(axis=2, keepdims=True)
        return shares

    def _first_labels(self, order: Ints) -> Floats:
        """The soft labels from which EM starts.

        Most checks go to doubtful rows, so without the features they make the answers look worse
        than they are. The posterior is shifted towards each row's leading answer, until that is as
        likely as it was right on the rows that were checked at random.
        """
        votes, shape, known = self.evidence.votes, self.posterior.shape, self.trusted
        answered, voted = votes.counts(shape) > 0, np.eye(shape[1])[self.voted()]
        order = order[answered[order].any(axis=1)]
        enough = known[order].cumsum() >= _MIN_CHECKED_SHARE * np.arange(1, len(order) + 1)
        first = order[: np.flatnonzero(enough).max(initial=-1) + 1]
        fair, tally = first[known[first]], sum_by(votes.row, self.evidence.likelihoods, shape[0])
        right = self.posterior[fair, np.where(answered, tally, -np.inf)[fair].argmax(axis=1)].sum()
        believed = (self.posterior * voted).sum(axis=1)[~known].mean()
        seen = (right - believed * len(fair)) / max(1 - believed, _MIN_PROBABILITY)
        shift = (seen + _PRIOR_RANDOM_CHECKS * _USUAL_SHIFT) / (len(fair) + _PRIOR_RANDOM_CHECKS)
        labels: Floats = self.posterior + np.clip(shift, 0, 1) * (voted - self.posterior)
        labels[known] = self.answers.truth
        return labels

    @cached_property
    def _counts(self) -> Floats:
        return confusion_counts(self.answers.votes, self.measuring, len(self.answers.labelers))

    @cached_property
    def _supported(self) -> Bools:
        """(rows, K): the classes that a row's answers speak for."""
        votes, shape = self.evidence.votes, self.posterior.shape
        supported: Bools = self.answers.votes.counts(shape) > 0
        if not self.fallible.any() and self.evidence.likelihoods.size:
            tally = sum_by(votes.row, self.evidence.likelihoods, shape[0])
            leading = np.where(supported, tally, -np.inf).max(axis=1, keepdims=True)
            supported &= tally >= leading - np.log(_NEAR_TIE_RATIO)
        supported[self.trusted] = self.answers.truth > 0
        return supported
