"""Has the model seen these rows?"""

import numpy as np

from csframe.core.trees import Matrix
from csframe.models.fitted import Training
from csframe.utils.copies import fingerprints

_HARMLESS = 0.02  # of the rows


def seen_share(training: Training, features: Matrix) -> float:
    """The share of rows that were in training, or 0 if they may be equal to those by chance.

    A new row equals a training row about as often as one training row equals another.
    """
    kept, own = training.fingerprints, np.sort(fingerprints(features))
    if 0 < len(kept) < training.n_rows:  # only the lowest were kept
        own = own[own <= kept[-1]]
    if len(own) == 0 or len(kept) == 0:
        return 0.0
    repeats = np.unique(kept, return_counts=True)[1]
    seen, chance = np.isin(own, kept).mean(), repeats[repeats > 1].sum() / len(kept)
    error = np.sqrt(chance * (1 - chance) * (1 / len(own) + 2 / len(kept)))
    beyond_chance = seen > chance + 3 * error + _HARMLESS
    return float(seen) if beyond_chance or np.array_equal(own, kept) else 0.0
