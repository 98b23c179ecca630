"""Learn a cascade's policy from out-of-fold scores: what each answer means, and is worth."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from csframe.core.blocks import row_blocks
from csframe.core.decisions import expected_cost, paid
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import BLOCK_CELLS
from csframe.decisions.information import cost_after, cost_now, fit_likelihoods
from csframe.decisions.policy import Batch, CascadePolicy, Offer, Stage
from csframe.methods.backends.guard import GuardedBackend
from csframe.models.sources import Relevance
from csframe.protocols import Data, Task
from csframe.utils.folds import stratified

MIN_ANSWERED_ROWS = 20  # from which anything is learned about a set of sources

_MAX_STAGES_OF_A_SIZE = 20  # so every set of up to six sources has a stage
_WEIGHT_PENALTY, _BIAS_PENALTY = 0.5, 2.0  # L2, in rows' worth of log loss
_MAX_SCALE = 10.0  # with 77 classes the likelihoods predict about a quarter of the saving
# One row's saving is mostly noise, so its regression has few trees and large leaves.
_RELEVANCE_TREES = {"n_estimators": 20, "num_leaves": 3, "learning_rate": 0.2}
_RELEVANCE_LEAF_SHARE, _MAX_RELEVANCE_LEAF_ROWS = 0.1, 200
_RELEVANCE_FOLDS = 3
_MIN_RELEVANCE_ROWS = 200
_MIN_RELEVANCE_Z = 3.0  # standard errors by which it must predict the saving, to be kept


@dataclass(frozen=True)
class Examples:
    """Training rows as a `batch` of out-of-fold scores, with their classes and weights.

    `needs` has the set of sources that each reader of answers needs. With `monotone`, no score may
    get a negative weight, which would reverse the direction that its model was held to.
    """

    batch: Batch
    y: Ints
    weights: Floats
    needs: list[int]
    monotone: bool
    seed: int

    def having(self, known: int) -> Ints:
        """The rows that have the answers of all these sources."""
        return np.flatnonzero(self.batch.recorded[:, self.members(known)].all(axis=1))

    def members(self, known: int) -> Bools:
        """A mask of the sources in the set `known`, in which bit s stands for source s."""
        return (known >> np.arange(self.batch.recorded.shape[1])) % 2 > 0

    def shifted_weights(self, rows: Ints) -> Floats:
        """The rows' weights under the priors."""
        ratio = self.batch.prior_ratio
        return self.weights[rows] if ratio is None else self.weights[rows] * ratio[self.y[rows]]


def fit_policy(examples: Examples, prices: Floats) -> CascadePolicy:
    """Fit a stage for each set of sources, the smaller sets first, and the offers between them.

    With many sources only the sets of each size that decide most cheaply are kept (beam search).
    """
    n_classes = examples.batch.first.shape[1]
    stages, last = {0: Stage([], np.ones(1), np.zeros(n_classes), np.inf)}, [0]
    while last:
        larger = {known | 1 << at for known in last for at in range(len(prices))} - set(stages)
        fitted = {
            known: _fit_stage(examples, known)
            for known in sorted(larger)
            if len(examples.having(known)) >= MIN_ANSWERED_ROWS
        }
        total = {known: _mean_cost(examples, known, fitted[known], prices) for known in fitted}
        last = sorted(fitted, key=total.__getitem__)[
            : None if last == [0] else _MAX_STAGES_OF_A_SIZE
        ]
        stages |= {known: fitted[known] for known in last}

    for known, stage in stages.items():
        for source in range(known.bit_length(), len(prices)):
            if (following := known | 1 << source) in stages:
                rows = examples.having(following)
                stage.offers[source] = _fit_offer(examples, stage, stages[following], rows)
    return CascadePolicy(prices, stages)


def _fit_stage(examples: Examples, known: int) -> Stage:
    """Stack the first model and the readers of these sources, by penalised log loss.

    A weight may be negative: two readers both know the free columns, which must not count twice.
    """
    readers = [at for at, needs in enumerate(examples.needs) if needs & known == needs]
    rows = examples.having(known)
    scores, y = examples.batch.stacked_scores(readers, rows), examples.y[rows]
    weights, (_, count, n_classes) = (
        examples.weights[rows] / examples.weights[rows].mean(),
        scores.shape,
    )
    start = np.eye(1, count + n_classes)[0]
    penalty = np.repeat([_WEIGHT_PENALTY, _BIAS_PENALTY], [count, n_classes])

    def loss(theta: Floats) -> tuple[float, Floats]:
        log_p = log_softmax(theta[:count] @ scores + theta[count:], axis=1)
        slope = (np.exp(log_p) - np.eye(n_classes)[y]) * weights[:, None]
        gradient = np.append(np.einsum("nmk,nk->m", scores, slope), slope.sum(axis=0))
        offset = theta - start
        return penalty @ offset**2 / 2 - weights @ paid(log_p, y), gradient + penalty * offset

    bounds = [(0.0 if examples.monotone else None, None)] * count + [(None, None)] * n_classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return Stage(readers, best.x[:count], best.x[count:], float(best.fun) / len(rows))


def _mean_cost(examples: Examples, known: int, stage: Stage, prices: Floats) -> float:
    """The expected cost of always buying these answers."""
    batch, rows = examples.batch, examples.having(known)
    costs = cost_now(batch.probabilities(stage, rows), batch.matrices_of(rows).transpose(0, 2, 1))
    mean = np.average(costs, weights=examples.shifted_weights(rows))
    return float(mean + prices[examples.members(known)].sum())


def _fit_offer(examples: Examples, before: Stage, after: Stage, rows: Ints) -> Offer:
    unshifted = replace(examples.batch, prior_ratio=None)
    old, new = (unshifted.probabilities(stage, rows) for stage in (before, after))
    likelihoods = fit_likelihoods(old, new, examples.weights[rows], examples.seed)
    predicted, saved = _savings(examples, before, after, likelihoods, rows)
    if predicted.sum() <= 0:
        return Offer(likelihoods, 1.0)
    return Offer(likelihoods, float(min(saved.sum() / predicted.sum(), _MAX_SCALE)))


def _savings(
    examples: Examples, before: Stage, after: Stage, likelihoods: Floats, rows: Ints
) -> tuple[Floats, Floats]:
    """Each row's weighted saving as predicted from the likelihoods, and once its answer is known.

    The second is measured by the probabilities after the answer, not by the row's true class. That
    has the same mean if they are calibrated, and far less noise.
    """
    batch, weights = examples.batch, examples.shifted_weights(rows)
    beliefs, matrices = batch.probabilities(before, rows), batch.matrices_of(rows)
    costs = matrices.transpose(0, 2, 1)
    predicted = np.concatenate(
        [
            cost_now(beliefs[at], own) - cost_after(beliefs[at], own, likelihoods)
            for at in row_blocks(len(rows), BLOCK_CELLS // (likelihoods.size * costs.shape[1]))
            for own in [costs if len(costs) == 1 else costs[at]]
        ]
    )
    later = expected_cost(batch.probabilities(after, rows), matrices)
    saved = paid(later, expected_cost(beliefs, matrices).argmin(axis=1)) - later.min(axis=1)
    return np.maximum(predicted, 0) * weights, saved * weights


def fit_relevance(
    examples: Examples, policy: CascadePolicy, source: int, data: Data
) -> Relevance | None:
    """Regress the ratio of a source's real to its predicted saving on the free columns, `data`.

    That finds a source that is good for some rows and useless for others, such as an LLM that
    knows only one language. It returns None unless held-out rows clearly bear that out.
    """
    rows, offer = examples.having(1 << source), policy.stages[0].offers[source]
    stages = policy.stages[0], policy.stages[1 << source]
    predicted, saved = _savings(examples, *stages, offer.likelihoods, rows)
    predicted *= offer.scale
    kept = predicted > 0.01 * predicted.mean()
    if kept.sum() < _MIN_RELEVANCE_ROWS:
        return None
    rows, excess, weights = rows[kept], saved[kept] / predicted[kept] - 1, predicted[kept]
    leaf = min(int(_RELEVANCE_LEAF_SHARE * len(rows)), _MAX_RELEVANCE_LEAF_ROWS)
    backend = GuardedBackend.of("lightgbm", _RELEVANCE_TREES | {"min_child_samples": leaf})
    weights /= weights.mean()

    def fit(some: Ints | slice) -> Relevance:
        task = Task("regression", data, rows[some], excess[some], weights[some], 2, examples.seed)
        return Relevance(backend.fit(task), 1.0)

    out_of_fold = np.empty(len(rows))
    for train, test in stratified(np.zeros(len(rows), np.int64), _RELEVANCE_FOLDS, examples.seed):
        out_of_fold[test] = fit(train).model.predict(data.X[rows[test]])
    products = weights * out_of_fold * excess
    if products.sum() <= _MIN_RELEVANCE_Z * np.sqrt(products @ products):
        return None
    return replace(fit(slice(None)), slope=float(products.sum() / (weights @ out_of_fold**2)))
