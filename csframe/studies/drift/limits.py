"""Control limits: how far a period's figure may be from the reference's without an alarm.

Real data wander more than random sampling explains, with the seasons for one. So the reference
rows are cut into consecutive blocks, and whatever variance those show beyond sampling error is
added to every period's (a random-effects model, as in Laney's control charts).
"""

from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints

_MIN_BLOCKS, _MAX_BLOCKS = 6, 60
_MIN_ROWS_PER_BLOCK = 10


def blocks_of(n_rows: int, period_rows: float) -> Ints:
    """Each reference row's block. A block is about as long as a period, if there are enough."""
    count = int(np.clip(n_rows // max(period_rows, 1), _MIN_BLOCKS, _MAX_BLOCKS))
    count = max(1, min(count, n_rows // _MIN_ROWS_PER_BLOCK))
    return np.arange(n_rows) * count // n_rows


def critical_value(false_alarm_rate: float, n_tests: int) -> float:
    """The z score that any of `n_tests` two-sided tests exceeds that rarely (Bonferroni)."""
    from scipy.special import ndtri

    return float(-ndtri(false_alarm_rate / (2 * max(n_tests, 1))))


@dataclass(frozen=True)
class ShareLimits:
    """The reference's `shares` of some events, and the `variance` of a period beyond sampling.

    Shares are compared on the arcsine scale, where sampling error does not depend on the share.
    """

    shares: Floats
    center: Floats
    variance: Floats

    @classmethod
    def of(cls, counts: Ints, sizes: Ints) -> "ShareLimits":
        """From each event's `counts` in each block, (blocks, events), and the blocks' `sizes`."""
        total = sizes.sum()
        extra = _extra_variance(_arcsine(counts, sizes[:, None]), np.mean(1 / (4 * sizes + 2)))
        overall = counts.sum(axis=0)
        return cls(overall / total, _arcsine(overall, total), extra + 1 / (4 * total + 2))

    def z_scores(self, counts: Ints, size: int) -> Floats:
        """How many standard errors each event's share of a period is from the reference's."""
        errors = np.sqrt(self.variance + 1 / (4 * size + 2))
        scores: Floats = (_arcsine(counts, size) - self.center) / errors
        return scores


@dataclass(frozen=True)
class MeanLimits:
    """The reference's `mean` of a value, its `row_variance`, and a period's `variance` beyond that.

    `scale` is the mean size of the values, against which a change is large or small.
    """

    mean: float
    scale: float
    row_variance: float = 0.0
    variance: float = 0.0

    @classmethod
    def of(cls, values: Floats, blocks: Ints) -> "MeanLimits":
        blocks = np.unique(blocks, return_inverse=True)[1]
        sizes, spread = np.bincount(blocks), float(values.var())
        extra = _extra_variance(np.bincount(blocks, values) / sizes, np.mean(spread / sizes))
        variance = float(extra) + spread / len(values)
        return cls(float(values.mean()), float(np.abs(values).mean()), spread, variance)

    def z_score(self, values: Floats) -> float:
        """How many standard errors a period's mean is from the reference's.

        It takes the larger of the two variances, so that one very large cost raises no alarm.
        """
        spread = max(self.row_variance, float(values.var()))
        error = (self.variance + spread / len(values)) ** 0.5
        gap = float(values.mean()) - self.mean
        return gap / error if error else float(np.copysign(np.inf, gap)) if gap else 0.0


def _arcsine(counts: Ints, sizes: Ints | int) -> Floats:
    """Anscombe's variance-stabilising transform of a binomial share."""
    angles: Floats = np.arcsin(np.sqrt((counts + 3 / 8) / (sizes + 3 / 4)))
    return angles


def _extra_variance(by_block: Floats, sampling_variance: float | np.floating) -> Floats:
    """The blocks' variance beyond sampling error, as it affects a new period's distance."""
    if len(by_block) < 2:
        return np.zeros(by_block.shape[1:])
    between = np.maximum(by_block.var(axis=0, ddof=1) - sampling_variance, 0)
    extra: Floats = between * (1 + 1 / len(by_block))
    return extra
