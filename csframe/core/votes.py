"""One-versus-one voting: combine the scores of pairwise classifiers into a score per class.

Pairs are in the order (0, 1), (0, 2), ..., (K-2, K-1). A positive score is a vote for the pair's
second class, a negative one for its first, and zero is half a vote each. NaN means that the pair
was not evaluated.
"""

import math

import numpy as np

from csframe.core.jit import Floats, kernel


@kernel
def votes(scores: Floats, n_classes: int) -> Floats:
    """Each class's votes, (n, K), plus a tie-breaker: its summed confidence, under half a vote."""
    totals = np.zeros((len(scores), n_classes))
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
                totals[n, i] += 1.0 - for_j
                totals[n, j] += for_j
                lean = 0.5 * math.tanh(0.5 * score)  # the logistic function, less a half
                confidence[i] += 0.5 - lean
                confidence[j] += 0.5 + lean
        for k in range(n_classes):
            totals[n, k] += confidence[k] / (2 * n_classes)
    return totals
