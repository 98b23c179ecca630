"""Check a model's forecasts against what the latest labels really showed.

Cross-validation is biased on actively chosen rows, since each was chosen because of the labels
before it. A model of the earlier labels alone is tested fairly on the later ones.
"""

import numpy as np

from csframe.active import training
from csframe.active.run import LabelingRun
from csframe.core.decisions import expected_cost, paid
from csframe.core.jit import Floats, Ints
from csframe.protocols.labeling import Backtest

_MIN_EARLIER_LABELS = 6
_PRIOR_MISTAKES = 5.0  # the ratio is shrunk towards 1, as if so many had been forecast and seen


def backtest(run: LabelingRun) -> Backtest:
    """Test a model of the first two thirds of the labels on the rest.

    There is no test with few labels, or with labels that may be wrong.
    """
    labels, arrived = run.aggregation, _in_order_of_arrival(run)
    y, split = labels.y[labels.rows.searchsorted(arrived)], _checkpoint(2 * len(arrived) // 3)
    if split < _MIN_EARLIER_LABELS or labels.is_soft or len(np.unique(y[:split])) < 2:
        return Backtest()
    model = run.earlier_model(arrived[:split], y[:split])

    def earlier_probabilities(rows: Ints) -> Floats:
        return training.probabilities(model, run.pool.data, rows, len(run.classes))

    recent = arrived[split:]
    probabilities, matrices = earlier_probabilities(recent), run.pool.regrets(recent)
    expected = expected_cost(probabilities, matrices)
    actions, forecast = expected.argmin(axis=1), expected.min(axis=1).sum()
    regret = float(paid(matrices, actions, y[split:]).sum())
    squares = paid(expected_cost(probabilities, matrices**2), actions).sum()
    mistake = squares / forecast if forecast else matrices.max() or 1.0
    # The ratio allows for one more mistake than was seen, since one lucky run would stop for good.
    ratio = (regret + (_PRIOR_MISTAKES + 1) * mistake) / (forecast + _PRIOR_MISTAKES * mistake)

    sample = run.sample()
    matrices = run.pool.regrets(sample)
    before = expected_cost(earlier_probabilities(sample), matrices).argmin(axis=1)
    now = expected_cost(run.probabilities(sample), matrices)
    improvement = float(np.mean(paid(now, before) - now.min(axis=1)))
    return Backtest(len(recent), split, regret, float(ratio), improvement)


def _in_order_of_arrival(run: LabelingRun) -> Ints:
    """The labeled rows, shuffled where they came in the order of a file, which may be sorted."""
    arrived = np.array(run.ledger.arrived(), np.int64)
    stretch = np.cumsum(np.diff(arrived, prepend=-1) < 0)
    keys = np.random.default_rng(run.seed).random(len(run.pool))
    return arrived[np.lexsort((keys[arrived], stretch))]


def _checkpoint(n_labels: int) -> int:
    """The last of 8, 10, 12, 14, 16, 20, 24, ... up to `n_labels`, so that refits are rare."""
    return n_labels - n_labels % (1 << max(0, n_labels.bit_length() - 3))
