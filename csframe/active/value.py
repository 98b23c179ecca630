"""The default rule: what a label would save on each future decision, for its price.

Two estimates make a gain. A look-ahead says which labels are worth more than others. A learning
curve says what the best is worth, which looking one label ahead cannot: under skewed costs no
single label flips a decision, though a dozen would. docs/mathematics.md has the formulas.
"""

import numpy as np

from csframe.active import similarity
from csframe.active.rules import per_price, probabilities
from csframe.core.decisions import expected_cost, margin_ratio
from csframe.core.jit import Floats, Ints
from csframe.core.selection import expected_gain, leaf_influence
from csframe.protocols import Appraisal, Situation

_SHORTLIST = 48  # the closest calls per price, which get the look-ahead
_LOOKED_AT = 400  # rows of the sample
_REGROWTH = 1.5  # a refitted tree moves more than the counts in one leaf do
# The shares of a row's risk that labels can remove: always, and more the closer its call.
_ALWAYS, _IF_CLOSE = 0.1, 0.5


class Value:
    stops = True

    def appraise(self, situation: Situation) -> Appraisal:
        rows = np.union1d(situation.candidates, situation.sample)
        own, sample = rows.searchsorted(situation.candidates), rows.searchsorted(situation.sample)
        chances = probabilities(situation, rows)
        expected = expected_cost(chances, situation.matrices(rows))
        closeness = margin_ratio(expected)

        by_price = np.argsort(-per_price(closeness[own], situation.prices), kind="stable")
        short = np.union1d(by_price[:_SHORTLIST], np.argsort(-closeness[own], kind="stable")[:8])
        seen = situation.rng.permutation(sample)[:_LOOKED_AT]
        influence = _REGROWTH * _influence(situation, rows[own[short]], rows[seen])
        ahead = expected_gain(
            influence, chances[own[short]], expected[seen], situation.matrices(rows[seen])
        )
        reach = np.full(len(own), np.median(ahead))
        reach[short] = ahead

        # The look-ahead is noisy, so it is tempered, and shares the say with the row's own margin.
        relative = np.sqrt(reach / ahead.max() + 1e-6) if ahead.any() else 1.0
        worth = relative * closeness[own] ** 2 + np.finfo(float).tiny ** 0.5
        best = _best_gain(expected[sample], closeness[sample], len(situation.y))
        return Appraisal(per_price(worth, situation.prices), gains=worth / worth.max() * best)


def _best_gain(expected: Floats, closeness: Floats, n_labels: int) -> float:
    """The slope of a learning curve on which the removable risk falls as 1/n."""
    removable = np.mean(expected.min(axis=1) * (_ALWAYS + _IF_CLOSE * closeness))
    # However sure a model is, n labels cannot show that under 1/n of the first risk is left.
    unproven = (_ALWAYS + _IF_CLOSE) * expected.mean(axis=0).min() / n_labels
    return float(max(removable, unproven) / n_labels)


def _influence(situation: Situation, candidates: Ints, sample: Ints) -> Floats:
    """(candidates, sample): the share of a sample row's estimate that a label would make up."""
    model, X = situation.model, situation.data.X
    if hasattr(model, "leaves") and hasattr(model, "leaf_sizes"):
        leaves = [np.array(model.leaves(X[at]), np.int32, order="C") for at in (candidates, sample)]
        sizes = np.array(model.leaf_sizes, float)
        if not all(0 <= own.min() <= own.max() < len(sizes) for own in leaves):
            raise RuntimeError("an estimator's leaves must be positions in its leaf_sizes")
        return leaf_influence(leaves[0], leaves[1], sizes)

    # Without leaves, take the model to average the labels near a row.
    points = similarity.embed(
        situation.data, np.concatenate([sample, candidates, situation.labeled])
    )
    near, others = points[: len(sample)], points[len(sample) :]
    pull = np.exp(-similarity.squared_distances(others, near) / similarity.typical_reach(near))
    influence: Floats = pull[: len(candidates)] / (1 + pull[len(candidates) :].sum(axis=0))
    return influence
