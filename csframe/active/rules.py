"""Query strategies: Margineantu's ACTIVE-CSL and the baselines. The default is in `value`."""

import numpy as np

from csframe.active.similarity import Points
from csframe.core.decisions import expected_cost, margin_ratio
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, ProbabilityModel, Situation, dense
from csframe.protocols.adapters import ModelAdapter
from csframe.utils.workers import Workers


def per_price(worth: Floats, prices: Floats) -> Floats:
    """`worth` over price, with free rows far ahead of the rest and in their own order."""
    paid = prices[prices > 0]
    ratio: Floats = worth / np.where(prices > 0, prices, 1e-12 * paid.min(initial=1.0))
    return ratio


def probabilities(situation: Situation, rows: Ints) -> Floats:
    """The model's class probabilities for those rows."""
    if predict_rows := ModelAdapter.of(situation.model).predict_rows:
        return predict_rows(situation.data, rows)
    return dense(np.asarray(situation.model.predict_proba(situation.data.X[rows])))


def expected_regret(situation: Situation, rows: Ints) -> Floats:
    """(n, A): what each decision on `rows` is expected to cost over the right one."""
    return expected_cost(probabilities(situation, rows), situation.matrices(rows))


class Retrain:
    """Margineantu's Table 1: the least price plus expected loss once the label is known.

    Each candidate is tried with each label, and the model refitted. The loss is summed over the
    labeled rows or the hold-out set; with a horizon it is their mean times the horizon.
    """

    def appraise(self, situation: Situation) -> Appraisal:
        X, y, matrices = situation.holdout or (
            situation.data.X[situation.labeled],
            situation.y,
            situation.matrices(situation.labeled),
        )
        # The paper's loss decides for each class with its probability. Where the actions are not
        # the classes, deciding for a class is taking the action that is best for it.
        costs = matrices[np.arange(len(y)) if len(matrices) > 1 else 0, y]
        if not situation.actions_are_classes or matrices.shape[1] != matrices.shape[2]:
            costs = np.take_along_axis(costs, matrices.argmin(axis=2), axis=1)

        def loss(model: ProbabilityModel) -> float:
            return float((model.predict_proba(X) * costs).sum() / len(y))

        def look_ahead(workers: Workers[None], row: int) -> list[float]:
            return [loss(situation.refit(row, k)) for k in range(matrices.shape[1])]

        after = Workers(None, situation.threads).map(look_ahead, situation.candidates.tolist())
        posterior = probabilities(situation, situation.candidates)
        expected = (posterior * np.array(after)).sum(axis=1)
        total = situation.prices + expected * (situation.horizon or len(y))
        return Appraisal(total.max() - total, gains=loss(situation.model) - expected)


class Margin:
    """Uncertainty sampling: the lowest expected cost over the second lowest, per unit of price."""

    def appraise(self, situation: Situation) -> Appraisal:
        closeness = margin_ratio(expected_regret(situation, situation.candidates))
        return Appraisal(per_price(closeness, situation.prices))


class ExpectedCost:
    """The rows whose decisions have the highest expected cost, per unit of price."""

    def appraise(self, situation: Situation) -> Appraisal:
        risk = expected_regret(situation, situation.candidates).min(axis=1)
        return Appraisal(per_price(risk, situation.prices))


class Random:
    """Random sampling among the rows that the budget allows."""

    blind = True

    def appraise(self, situation: Situation) -> Appraisal:
        return Appraisal(situation.rng.random(len(situation.candidates)), spread=False)


class Cheapest:
    """The lowest price, with ties broken at random."""

    blind = True

    def appraise(self, situation: Situation) -> Appraisal:
        order = np.lexsort((situation.rng.random(len(situation.prices)), -situation.prices))
        return Appraisal(np.argsort(order).astype(float), spread=False)


class Explore:
    """Until two classes are seen: cheap rows unlike those labeled, drawn as k-means++ would."""

    def appraise(self, situation: Situation) -> Appraisal:
        points = Points.of(situation.data, situation.candidates)
        nearest = points.nearest(Points.of(situation.data, situation.labeled))
        far = -np.expm1(-nearest / (4 * points.neighbor_distance()))
        jitter = situation.rng.uniform(0.8, 1, len(far))
        return Appraisal(per_price(far * jitter, situation.prices))
