"""The vote among pairs.

Pairs are in the order (0, 1), (0, 2), ..., (K-2, K-1). A pair's score is positive for its second
class, negative for its first, zero for half a vote each, and NaN if the pair was not asked.
"""

import math

import numpy as np

from csframe.core.jit import Floats, kernel


@kernel
def votes(scores: Floats, n_classes: int) -> Floats:
    """Each class's votes, plus its summed confidence scaled to less than half a vote."""
    standing = np.zeros((len(scores), n_classes))
    confidence = np.empty(n_classes)
    for n in range(len(scores)):
        confidence[:] = 0.0
        pair = 0
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                score = scores[n, pair]
                pair += 1
                if math.isnan(score):
                    continue
                for_j = 1.0 if score > 0 else 0.0 if score < 0 else 0.5
                standing[n, i] += 1.0 - for_j
                standing[n, j] += for_j
                lean = 0.5 * math.tanh(0.5 * score)  # the logistic function, less a half
                confidence[i] += 0.5 - lean
                confidence[j] += 0.5 + lean
        for k in range(n_classes):
            standing[n, k] += confidence[k] / (2 * n_classes)
    return standing
