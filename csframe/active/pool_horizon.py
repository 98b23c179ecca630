"""What a label saves under `horizon="pool"`: its own row's mistake, and a little on each other row.

docs/labeling-mathematics.md has the formulas.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csframe.active.checks import resolved_by
from csframe.active.ledger import Labeler
from csframe.active.rules import per_price
from csframe.active.run import LabelingRun
from csframe.active.situation import MAX_CANDIDATES
from csframe.core.decisions import expected_cost
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, Situation
from csframe.utils.blocks import in_blocks

# The rows that a better model would help most are labeled anyway, so teaching counts for less.
_TEACHING_SHARE = 0.4


@dataclass(frozen=True)
class OwnSavings:
    """What the model expects a label to save on the decision for its own row, one of `rows`."""

    rows: Ints
    savings: Floats

    @classmethod
    def of(cls, run: LabelingRun, rows: Ints, labeler: Labeler) -> Self:
        """Each row's expected regret, as far as that labeler's answer would resolve it."""
        if len(rows) == 0 or len(run.classes) < 2:
            return cls(rows, np.zeros(len(rows)))
        probabilities = run.probabilities(rows)

        def regrets(at: slice) -> Floats:
            least: Floats = expected_cost(probabilities[at], run.pool.regrets(rows[at])).min(axis=1)
            return least

        regret = in_blocks(regrets, len(rows), run.pool.costs.constant.size, None)
        return cls(rows, resolved_by(run, labeler, probabilities) * regret)

    @classmethod
    def shortlist(
        cls, run: LabelingRun, rows: Ints, prices: Floats, labeler: Labeler, size: int
    ) -> Self:
        """The candidates for a query of `size` rows. `prices` covers the whole pool.

        A large pool is scored in random blocks, until enough rows pay for themselves. So a stop
        means that every row was looked at.
        """
        count = max(MAX_CANDIDATES, 4 * size)
        rows = np.random.default_rng([run.seed, len(rows)]).permutation(rows)
        savings = np.empty(0)
        while len(savings) < len(rows) and np.sum(savings > prices[rows[: len(savings)]]) < size:
            block = rows[len(savings) :][:count]
            savings = np.append(savings, cls.of(run, block, labeler).savings)
        best = np.argsort(-per_price(savings, prices[rows[: len(savings)]]), kind="stable")[:count]
        best = best[rows[best].argsort()]
        return cls(rows[best], savings[best])


def taught_rows(run: LabelingRun) -> float:
    """The number of decisions over which a label's gain to the model counts."""
    return _TEACHING_SHARE * (len(run.pool) - int(run.answers.known.sum()))


def gains(run: LabelingRun, own_savings: Floats, teaching: Floats) -> Floats:
    """All that each label saves, divided by the rows of the pool, as `Query.gains` is."""
    return (own_savings + taught_rows(run) * teaching) / len(run.pool)


def with_own_savings(
    run: LabelingRun, situation: Situation, appraisal: Appraisal, own_savings: Floats
) -> Appraisal:
    """Add the own rows' savings to a rule's gains, and rank by the sum per price.

    As a batch grows, rows that resemble it teach less, but still save as much on their own.
    """
    teaching, first, revise = appraisal.gains, appraisal.merit, appraisal.revise
    assert teaching is not None
    own_savings, prices = own_savings * situation.backtest().regret_ratio, situation.prices

    def revised(rows: Ints) -> Floats:
        assert revise is not None
        kept = np.divide(revise(rows), first, out=np.ones(len(first)), where=first > 0)
        return per_price(gains(run, own_savings, teaching.clip(0) * kept.clip(0, 1)), prices)

    total = gains(run, own_savings, teaching.clip(0))
    if np.ptp(teaching) == 0:  # the gains do not rank the rows, so the rule's own order stands
        return replace(appraisal, gains=total)
    return Appraisal(per_price(total, prices), total, appraisal.spread, revised if revise else None)
