"""Slow, obvious versions of the kernels, written from the definitions, for tests to compare with.

Each kernel of csframe.core has a twin here, or is a step of one that has. The last two functions
serve the forest's grower. The other kernels are checked in their own tests: the capacity solver
against SciPy's linear programming, and the plugins' against scikit-learn or a formula.
"""

import math
from collections import Counter
from itertools import combinations, pairwise

import numpy as np


def shift(costs):
    return np.array([[c + (len(row) - 1) * max(row) - sum(row) for c in row] for row in costs])


def decompose(costs):
    """Solve c = q (1 - I) outright."""
    return np.linalg.solve(1 - np.eye(len(costs[0])), np.transpose(costs)).T


def pair_weights(costs, i, j):
    kept = [(n, int(c[j] < c[i]), abs(c[i] - c[j])) for n, c in enumerate(costs) if c[i] != c[j]]
    return [[row[at] for row in kept] for at in range(3)]


def wap_values(costs):
    """The integral of 1 / (the classes that cost at most t), from the lowest cost to c."""

    def value(row, cost):
        levels = sorted({c for c in row if c <= cost})
        return sum((b - a) / sum(c <= a for c in row) for a, b in pairwise(levels))

    return np.array([[value(row, cost) for cost in row] for row in costs])


def winner(scores, n_classes):
    won, confidence = [0.0] * n_classes, [0.0] * n_classes
    for score, (i, j) in zip(scores, combinations(range(n_classes), 2), strict=True):
        won[i] += 0.5 if score == 0 else score < 0
        won[j] += 0.5 if score == 0 else score > 0
        confidence[i] += 1 / (1 + math.exp(score))
        confidence[j] += 1 / (1 + math.exp(-score))
    return max(range(n_classes), key=lambda k: (won[k], confidence[k], -k))


def expected_cost(probabilities, matrices):
    return np.array([p @ matrices[n % len(matrices)] for n, p in enumerate(probabilities)])


def cheapest(expected, probabilities):
    """With as many actions as classes, a tie goes to the likeliest class."""
    square = expected.shape == probabilities.shape
    return [
        min(range(len(costs)), key=lambda k: (costs[k], -p[k] if square else 0))
        for costs, p in zip(expected, probabilities, strict=True)
    ]


def squared_distances(A, B):
    return np.array([[sum((a - b) ** 2) for b in B] for a in A])


def coverage_gain(similarity, covered, weights):
    """The total coverage with each candidate, less that without it."""
    return [weights @ np.maximum(covered, own) - weights @ covered for own in similarity.T]


def leaf(trees, root, x):
    node = root
    while node >= 0:
        feature, left, right, flags = trees.nodes[node]
        if math.isnan(x[feature]):
            goes_left = flags % 2
        elif flags > 1:
            members = np.unpackbits(trees.sets[flags // 2 - 1], bitorder="little")
            goes_left = x[feature] in np.flatnonzero(members)
        else:
            goes_left = x[feature] <= trees.thresholds[node]
        node = left if goes_left else right
    return -1 - node


def tree_scores(trees, X):
    scores = np.tile(trees.bias, (len(X), 1))
    for x, row in zip(X, scores, strict=True):
        for root, output in zip(trees.roots, trees.outputs, strict=True):
            row[output : output + trees.values.shape[1]] += trees.values[leaf(trees, root, x)]
    return scores


def split_entropy(goes_left, y, counts):
    total = 0.0
    for side in (goes_left, ~goes_left):
        tally = Counter(np.repeat(y[side], counts[side]).tolist())
        total -= sum(n * math.log(n / tally.total()) for n in tally.values())
    return total


def least_entropy(X, categorical, y, counts):
    """That of the best of all the splits that leave rows on both sides."""
    entropies = []
    for feature, column in enumerate(X.T):
        for value in column[~np.isnan(column)]:
            sides = (
                [column == value] if categorical[feature] else [column <= value, ~(column > value)]
            )
            entropies += [
                split_entropy(s, y, counts) for s in sides if 0 < counts[s].sum() < counts.sum()
            ]
    return min(entropies)
