"""Check a model's forecasts against what the latest labels really showed.

Cross-validation is biased on actively chosen rows, since each was chosen because of the labels
before it. A model of the earlier labels alone is tested fairly on the later ones.
"""

import numpy as np

from csframe.active import training
from csframe.active.run import LabelingRun
from csframe.core.decisions import expected_cost, paid

_MIN_LABELS = 12
_PRIOR_MISTAKES = 3.0  # the ratio is shrunk towards 1, as if so many had been forecast and seen


def regret_ratio(run: LabelingRun) -> float:
    """The regret that the last third of the labels showed, over what an earlier model expected.

    It is 1 where there is no such evidence: with few labels, or with labels that may be wrong.
    """
    labels, arrived = run.aggregation, np.array(run.ledger.arrived(), np.int64)
    if len(arrived) < _MIN_LABELS or labels.is_soft:
        return 1.0
    y, split = labels.y[labels.rows.searchsorted(arrived)], _checkpoint(2 * len(arrived) // 3)
    if len(np.unique(y[:split])) < 2:
        return 1.0
    model, recent = run.earlier_model(arrived[:split], y[:split]), arrived[split:]
    probabilities = training.probabilities(model, run.pool.data, recent, len(run.classes))
    matrices = run.pool.regrets(recent)
    expected = expected_cost(probabilities, matrices)
    actions, forecast = expected.argmin(axis=1), expected.min(axis=1).sum()
    if forecast == 0:
        return 1.0
    squares = paid(expected_cost(probabilities, matrices**2), actions).sum()
    prior = _PRIOR_MISTAKES * squares / forecast
    return float((paid(matrices, actions, y[split:]).sum() + prior) / (forecast + prior))


def _checkpoint(n_labels: int) -> int:
    """The last of 8, 10, 12, 14, 16, 20, 24, ... up to `n_labels`, so that refits are rare."""
    return n_labels - n_labels % (1 << max(0, n_labels.bit_length() - 3))
