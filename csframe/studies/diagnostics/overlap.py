"""Detect evaluation on training rows, from the hashes of them that the model keeps."""

import numpy as np

from csframe.core.trees import Matrix
from csframe.models.fitted import Training
from csframe.utils.copies import fingerprints

_TOLERATED_SHARE = 0.02  # of the rows


def seen_share(training: Training, features: Matrix) -> float:
    """The share of these rows that were in training, or 0 if coincidence explains the matches.

    A new row matches a training row by coincidence about as often as two training rows match.
    """
    kept, own = training.fingerprints, np.sort(fingerprints(features))
    if 0 < len(kept) < training.n_rows:  # the model kept only the lowest hashes
        own = own[own <= kept[-1]]
    if len(own) == 0 or len(kept) == 0:
        return 0.0
    repeats = np.unique(kept, return_counts=True)[1]
    seen, chance = np.isin(own, kept).mean(), repeats[repeats > 1].sum() / len(kept)
    error = np.sqrt(chance * (1 - chance) * (1 / len(own) + 2 / len(kept)))
    beyond_chance = seen > chance + 3 * error + _TOLERATED_SHARE
    return float(seen) if beyond_chance or np.array_equal(own, kept) else 0.0
