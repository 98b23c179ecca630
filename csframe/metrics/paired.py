"""A paired test of whether one model is cheaper than another on the same rows."""

import numpy as np

from csframe.core.jit import Floats


def paired_z_score(a: Floats, b: Floats) -> float:
    """By how many standard errors the losses `a` are below the losses `b`, on the same rows.

    The standard error is the one that holds if the two are equally good, as in McNemar's test, so
    one lucky row can never score above 1. The score is rounded to six decimals, so that rounding
    errors do not decide a comparison with a threshold.
    """
    differences = np.asarray(b, float) - a
    error = float(np.sqrt((differences**2).sum()))
    return round(float(differences.sum()) / error, 6) if error > 0 else 0.0
