from itertools import combinations

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import entropy
from support import TIGHT

from csframe.core import decompose, jit, row_blocks, shift, squared_distances
from csframe.core.decisions import cheapest, expected_cost, margin_ratio, paid
from csframe.core.pairs import csova_weights, pair_weights, thin, wap_values
from csframe.core.selection import coverage_gain
from csframe.core.transform import mixture_weights
from csframe.core.trees import Trees, lazy_scores
from csframe.core.votes import votes
from csframe.methods.backends.models import ColumnStack
from csframe.methods.vote import Vote

AGES = np.array([[0, 1, 4, 5], [1, 0, 1, 3], [3, 1, 0, 2], [5, 4, 1, 0]], float)

cost_rows = arrays(
    float,
    st.tuples(st.integers(1, 6), st.integers(2, 6)),
    elements=st.integers(-40, 40).map(lambda n: n / 4),
)
seeds = st.integers(0, 2**16)


@pytest.fixture(autouse=True, scope="module")
def kernels_even_for_a_few_rows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "_steps_left", -1)
        yield


@pytest.mark.parametrize(
    ("costs", "weights"),
    [
        ([[0, 1000], [1, 0]], [[1000, 0], [0, 1]]),
        (1 - np.eye(4), np.eye(4)),
        (
            [[0, 1, 1, 1], [3, 2, 3, 4], [1, 1, 0, 1], [1, 1, 1, 0]],
            [[1, 0, 0, 0], [1, 2, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
        ),
        ([[1, 0, 1, 2]], [[1 / 3, 4 / 3, 1 / 3, -2 / 3]]),
        ([[33, 32, 33, 34]], [[11, 12, 11, 10]]),
    ],
    ids=["sars", "regular", "split", "unsplittable", "over-shifted"],
)
def test_decompositions_on_the_slides(costs, weights):
    assert_allclose(decompose(costs), weights, atol=TIGHT)


def test_optimal_shift_on_the_slides():
    shifted = shift([[1, 0, 1, 2], [33, 32, 33, 34]])
    assert shifted.tolist() == [[3, 2, 3, 4]] * 2
    q = decompose(shifted)[0]
    assert (q / q.sum()).tolist() == [0.25, 0.5, 0.25, 0]


def test_age_groups_on_the_slides():
    assert decompose(shift(AGES)).tolist() == [
        [5, 4, 1, 0],
        [2, 3, 2, 0],
        [0, 2, 3, 1],
        [0, 1, 4, 5],
    ]
    _, labels, weights = pair_weights(AGES, 1, 2)
    assert (labels.tolist(), weights.tolist()) == ([0, 0, 1, 1], [3, 1, 1, 3])
    assert_allclose(wap_values(AGES)[0], [0, 1, 2.5, 2.5 + 1 / 3])


@pytest.mark.parametrize("costs", [[1, 2], [[1]], [[0, np.nan]], [["a", "b"]], [[0, 1], [1]]])
def test_public_functions_refuse_what_is_not_cost_rows(costs):
    for function in (shift, decompose):
        with pytest.raises(ValueError, match="costs"):
            function(costs)


@given(cost_rows)
def test_transform_kernels_match_their_twins(costs):
    assert_allclose(shift(costs), naive.shift(costs), atol=TIGHT)
    assert_allclose(decompose(costs), naive.decompose(costs), atol=TIGHT)
    assert_allclose(mixture_weights(costs), costs.max(axis=1)[:, None] - costs, atol=TIGHT)
    assert_allclose(wap_values(costs), naive.wap_values(costs), atol=TIGHT)
    assert [part.tolist() for part in pair_weights(costs, 0, 1)] == naive.pair_weights(costs, 0, 1)


@given(cost_rows)
def test_cost_equivalence(costs):
    q = decompose(shift(costs))
    assert (q > -TIGHT).all()
    assert_allclose(np.ptp(q @ (1 - np.eye(costs.shape[1])) - costs, axis=1), 0, atol=TIGHT)


@given(cost_rows, st.floats(0.01, 50))
def test_the_optimal_shift_has_least_entropy(costs, more):
    for row in shift(costs)[np.ptp(costs, axis=1) > 0]:
        assert decompose([row - more]).min() < 0
        assert entropy(decompose([row + more])[0]) > entropy(decompose([row])[0].clip(0))


@given(cost_rows, seeds)
def test_a_vote_costs_at_most_twice_its_pairs(costs, seed):
    pairs = list(combinations(range(costs.shape[1]), 2))
    scores = np.random.default_rng(seed).normal(size=(len(costs), len(pairs)))
    errors = np.zeros(len(costs))
    for score, (i, j) in zip(scores.T, pairs, strict=True):
        rows, labels, weights = pair_weights(costs, i, j)
        errors[rows] += weights * ((score[rows] > 0) != labels)
    chosen = votes(scores, costs.shape[1]).argmax(axis=1)
    assert (costs[np.arange(len(costs)), chosen] - costs.min(axis=1) <= 2 * errors + TIGHT).all()


@given(arrays(int, 12, elements=st.integers(0, 3)))
def test_zero_one_costs_give_one_versus_one_and_one_versus_all(y):
    costs = 1 - np.eye(4)[y]
    for i, j in combinations(range(4), 2):
        rows, labels, weights = pair_weights(costs, i, j)
        assert_array_equal(rows, np.flatnonzero((y == i) | (y == j)))
        assert_array_equal(labels, y[rows] == j)
        assert (weights == 1).all()
    assert_array_equal(csova_weights(costs, 2), np.column_stack([y != 2, y == 2]))


@pytest.mark.parametrize("order", ["abc", "acb", "bac", "bca", "cab", "cba"])
def test_a_tied_vote_goes_by_confidence_in_any_class_order(order):
    beats = {"ab": 0.6, "bc": 0.9, "ca": 0.55}
    beats |= {pair[::-1]: 1 - p for pair, p in beats.items()}
    scores = [np.log(beats[j + i] / beats[i + j]) for i, j in combinations(order, 2)]
    assert order[votes(np.array([scores]), 3).argmax()] == "b"


def test_a_pair_without_rows_gives_half_a_vote_to_each():
    assert_allclose(votes(np.zeros((1, 1)), 2), [[0.625, 0.625]])


def stumps(values):
    """A pair model that scores row n, given as the feature 0, with values[n]."""
    count = len(values)
    return Trees.pack(
        sizes=[3] * count,
        feature=[0] * 3 * count,
        threshold=[0] * 3 * count,
        left=[1, -1, -1] * count,
        right=[2, -1, -1] * count,
        missing_left=[0] * 3 * count,
        value=np.ravel([[0, value, 0] for value in values]),
        categories={3 * n: [n] for n in range(count)},
    )


@given(st.integers(2, 12), st.sampled_from([0, 1, 9]), seeds)
def test_the_lazy_vote_is_the_full_vote_ties_included(n_classes, decimals, seed):
    n_pairs = n_classes * (n_classes - 1) // 2
    scores = np.random.default_rng(seed).normal(size=(12, n_pairs)).round(decimals)
    models, X = [stumps(column) for column in scores.T], np.arange(12.0)[:, None]
    full = votes(scores, n_classes).argmax(axis=1)
    for pairs in (Trees.side_by_side(models), ColumnStack(models)):
        assert_array_equal(Vote(pairs, n_classes).decide(X), full)
    if decimals == 9:  # exact ties in confidence would turn on the order of a sum
        assert full.tolist() == [naive.winner(row, n_classes) for row in scores]


def test_the_lazy_vote_asks_few_pairs():
    strength = np.random.default_rng(0).normal(size=(10, 20))
    first, second = (side.copy() for side in np.triu_indices(20, 1))
    trees = Trees.side_by_side([stumps(c) for c in (strength[:, second] - strength[:, first]).T])
    asked = ~np.isnan(lazy_scores(trees, np.arange(10.0)[:, None], first, second))
    assert asked.sum(axis=1).max() <= 2 * 20


@given(seeds)
def test_the_tree_kernel_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    trees = Trees.pack(
        sizes=[5, 1, 5],
        feature=rng.integers(3, size=11),
        threshold=rng.integers(4, size=11),
        left=[1, 3, -1, -1, -1, -1, 1, -1, 3, -1, -1],
        right=[2, 4, -1, -1, -1, -1, 2, -1, 4, -1, -1],
        missing_left=rng.integers(2, size=11),
        value=rng.normal(size=(11, 2)),
        categories={1: [0, 2], 8: [3]},
        outputs=[0, 1, 1],
        bias=rng.normal(size=3),
    )
    X = rng.choice([0, 1, 2, 3, 999, -1, np.nan], size=(45, 3))
    assert_allclose(trees.predict(X), naive.tree_scores(trees, X))
    assert_array_equal(trees._plain_scores(X), trees.predict(X))
    assert_array_equal(trees.predict(X[:3]), trees.predict(X)[:3])  # walked, against swept
    assert_array_equal(trees.predict(sparse.csr_matrix(X)), trees.predict(X))
    assert trees.leaves(X).tolist() == [[naive.leaf(trees, r, x) for r in trees.roots] for x in X]


@pytest.mark.parametrize("highest_code", [55, 56, 255])
@pytest.mark.parametrize("n_splits", [31, 255], ids=["swept", "partitioned"])
def test_many_rows_reach_the_leaves_that_each_would_alone(n_splits, highest_code):
    rng, size = np.random.default_rng(highest_code), 2 * n_splits + 1
    codes = [0, 1, 2, 7, 8, 54, highest_code]
    left = np.where(np.arange(size) < n_splits, 2 * np.arange(size) + 1, -1)
    trees = Trees.pack(
        sizes=[size, size, 1],
        feature=rng.integers(4, size=2 * size + 1),
        threshold=rng.choice(codes, 2 * size + 1),
        left=[*left, *left, -1],
        right=[*left + 1, *left + 1, -1],
        missing_left=rng.integers(2, size=2 * size + 1),
        value=rng.normal(size=(2 * size + 1, 2)),
        categories={at: rng.choice(codes, 4) for at in range(0, n_splits, 2)},
        outputs=[0, 1, 1],
        bias=rng.normal(size=3),
    )
    X = rng.choice([*codes, 999, -1, np.nan], size=(200, 4))
    assert trees._suits_partitioning(X) == (n_splits == 255)
    assert_allclose(trees.predict(X), naive.tree_scores(trees, X))
    assert_array_equal(trees.predict(X), np.vstack([trees.predict(row[None]) for row in X]))
    assert_array_equal(trees.predict(sparse.csr_matrix(X)), trees.predict(X))


@given(st.integers(2, 5), st.integers(2, 5), st.sampled_from([1, 7]), seeds)
def test_the_decision_kernels_match_their_twins(n_classes, n_actions, n_matrices, seed):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(np.ones(n_classes), 7)
    matrices = rng.normal(size=(n_matrices, n_classes, n_actions))
    expected = expected_cost(p, matrices)
    assert_allclose(expected, naive.expected_cost(p, matrices))
    assert_array_equal(cheapest(expected, p), expected.argmin(axis=1))


@given(st.integers(2, 4), seeds)
def test_ties_go_as_in_the_twin(n_actions, seed):
    rng = np.random.default_rng(seed)
    p, expected = rng.dirichlet(np.ones(3), 9), rng.integers(2, size=(9, n_actions)).astype(float)
    assert cheapest(expected, p).tolist() == naive.cheapest(expected, p)


@given(seeds)
def test_distances_and_coverage_match_their_twins(seed):
    rng = np.random.default_rng(seed)
    density = np.linspace(0.05, 0.9, 6)  # so that some features are common and some rare
    A, B = (rng.normal(size=(n, 6)) * (rng.random((n, 6)) < density) for n in (5, 30))
    for form in (np.asarray, sparse.csr_matrix):
        distances = squared_distances(form(A), form(B))
        assert_allclose(distances, naive.squared_distances(A, B), atol=TIGHT)
    cover = rng.random((7, 4)), rng.random(7), rng.random(7)
    assert_allclose(coverage_gain(*cover), naive.coverage_gain(*cover), atol=TIGHT)


def test_the_cost_paid_reads_rows_as_the_true_class():
    y, actions = np.array([0, 3, 2]), np.array([3, 1, 0])
    assert paid(AGES[y], actions).tolist() == paid(AGES[None], actions, y).tolist() == [5, 4, 3]
    assert paid(AGES * np.arange(3.0)[:, None, None], actions, y).tolist() == [0, 4, 6]


@given(st.integers(0, 20), st.integers(0, 7))
def test_row_blocks_cover_each_row_once(n_rows, size):
    blocks = [range(n_rows)[block] for block in row_blocks(n_rows, size)]
    assert [row for block in blocks for row in block] == list(range(n_rows))
    assert max(map(len, blocks)) == min(n_rows, max(size, 1))


def test_margin_ratio_counts_nothing_over_nothing_as_a_tie():
    assert margin_ratio(np.array([[0.0, 0, 3], [4, 1, 2]])).tolist() == [1, 0.5]


def test_thinning_is_unbiased_and_keeps_heavy_rows():
    rng = np.random.default_rng(0)
    weights = np.append(rng.uniform(0.5, 1, 99), 30)
    samples = np.array([thin(weights, 20, rng.random(100)) for _ in range(4000)])
    assert_allclose(samples.mean(axis=0), weights, rtol=0.2)
    assert (samples[:, -1] == 30).all()
    assert np.count_nonzero(samples, axis=1).mean() < 20
