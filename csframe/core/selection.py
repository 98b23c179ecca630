"""What one more label would cover."""

import math

import numpy as np

from csframe.core.jit import Floats, Ints, kernel


@kernel
def coverage_gain(similarity: Floats, covered: Floats, weights: Floats) -> Floats:
    """For each candidate, the weighted sum of what it would add to the cover of some rows.

    `similarity` is (rows, candidates). A row is `covered` as far as it resembles a labeled one.
    """
    gains = np.zeros(similarity.shape[1])
    for row in range(len(similarity)):
        for candidate in range(len(gains)):
            gains[candidate] += weights[row] * max(similarity[row, candidate] - covered[row], 0.0)
    return gains


@kernel
def leaf_influence(candidate_leaves: Ints, sample_leaves: Ints, leaf_sizes: Floats) -> Floats:
    """(candidates, sample): the share of a sample row's estimate that a candidate's label would be.

    In each tree where the two share a leaf of n rows, that share is 1 / (n + 1).
    """
    starts = np.zeros(len(leaf_sizes) + 2, np.int64)
    for leaf in sample_leaves.ravel():
        starts[leaf + 2] += 1
    starts = np.cumsum(starts)
    residents = np.empty(sample_leaves.size, np.int32)
    for row in range(len(sample_leaves)):
        for leaf in sample_leaves[row]:
            residents[starts[leaf + 1]] = row
            starts[leaf + 1] += 1

    influence = np.zeros((len(candidate_leaves), len(sample_leaves)))
    for candidate in range(len(candidate_leaves)):
        for leaf in candidate_leaves[candidate]:
            share = 1 / ((leaf_sizes[leaf] + 1) * candidate_leaves.shape[1])
            for at in range(starts[leaf], starts[leaf + 1]):
                influence[candidate, np.uint32(residents[at])] += share
    return influence


@kernel
def expected_gain(influence: Floats, chances: Floats, expected: Floats, matrices: Floats) -> Floats:
    """For each candidate, the fall in the sample's mean Bayes risk that its label would bring.

    A sample row's best decision leads its second by a gap in `expected` cost. The label, which is
    k with the candidate's `chances`, moves that gap by a random amount. Taking the amount as normal
    makes the minimum soft: a label that could flip no decision alone still has some worth.
    """
    n_classes = expected.shape[1]
    gains, swing = np.zeros(len(chances)), np.empty(n_classes)
    for row in range(len(expected)):
        best, second = np.argsort(expected[row], kind="mergesort")[:2]
        gap = expected[row, second] - expected[row, best]
        matrix = matrices[row if len(matrices) > 1 else 0]
        for k in range(n_classes):
            swing[k] = matrix[k, second] - matrix[k, best]
        for candidate in range(len(chances)):
            mean = square = 0.0
            for k in range(n_classes):
                mean += chances[candidate, k] * swing[k]
                square += chances[candidate, k] * swing[k] ** 2
            spread = influence[candidate, row] * math.sqrt(max(square - mean**2, 0.0))
            if 6 * spread > gap:  # any further out, the gain is below 1e-9 of the spread
                z = gap / spread
                density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
                gains[candidate] += spread * (density - z * math.erfc(z / math.sqrt(2)) / 2)
    return gains / len(expected)
