import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from csframe.protocols import Data, Task
from csframe_trees import grower
from csframe_trees.confidence import _by_normal_fit, _counted
from csframe_trees.forest import RandomForest

# With the JIT off, NumPy remarks on the wrap-around that a hash relies on.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")


def table(seed, n_rows=25):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n_rows), *rng.integers(4, size=(2, n_rows))])
    X[rng.random(X.shape) < 0.15] = np.nan
    return X, rng.integers(3, size=n_rows)


def forest(X, y, rows, n_estimators=5, smoothing=1.0):
    task = Task("multiclass", Data(X, (2,)), rows, y[rows], np.ones(len(rows)), 3, seed=4)
    return RandomForest(n_estimators, smoothing, None).fit(task)


@given(st.integers(0, 2**16))
def test_a_split_has_the_least_entropy_of_all(seed):
    X, y = table(seed)
    categorical = np.array([False, False, True])
    counts = grower.bootstrap(np.arange(25), np.ones(25), seed, 1)
    _, links, thresholds, _ = grower.grow(X, grower.rank(X), categorical, y, 3, counts, 3, seed, 0)
    column = X[:, links[0, 0]]
    left = column == thresholds[0] if categorical[links[0, 0]] else column <= thresholds[0]
    left |= np.isnan(column) & bool(links[0, 2])
    least = naive.least_entropy(X, categorical, y, counts[0])
    assert naive.split_entropy(left, y, counts[0]) == pytest.approx(least)


@given(st.integers(0, 2**16))
def test_leaves_hold_the_smoothed_counts_of_the_rows_that_reach_them(seed):
    X, y = table(seed)
    model = forest(X, y, np.arange(25))
    counts = np.zeros((len(model.leaf_sizes), 3))
    np.add.at(counts, (model.leaves(X).T, y), grower.bootstrap(np.arange(25), np.ones(25), 4, 5))
    assert_array_equal(counts.sum(axis=1), model.leaf_sizes)
    laplace = (counts + 1) / (counts.sum(axis=1, keepdims=True) + 3)
    assert_allclose(model.predict_proba(X), laplace[model.leaves(X)].mean(axis=1))


def test_ranks_are_dense_with_missing_values_last():
    ranks = grower.rank(np.array([[3.5], [np.nan], [-1], [3.5], [9]]))
    assert ranks.tolist() == [[1, grower.MISSING, 0, 1, 2]]


def test_the_bootstrap_is_poisson_and_fixed_for_each_row():
    counts = grower.bootstrap(np.arange(300), np.full(300, 2.0), 1, 20)
    assert (counts.mean(), counts.var()) == pytest.approx((2, 2), abs=0.12)
    assert_array_equal(
        grower.bootstrap(np.array([7, 99]), np.full(2, 2.0), 1, 20), counts[:, [7, 99]]
    )


def test_a_tree_that_does_not_draw_a_new_row_stays_as_it_was():
    X, y = table(0)
    before, after = (forest(X, y, np.arange(count), 12).members(X) for count in (24, 25))
    unseen = grower.bootstrap(np.array([24]), np.ones(1), 4, 12)[:, 0] == 0
    assert unseen.any()
    assert_allclose(before[unseen], after[unseen])


def test_counting_members_differs_from_averaging_them():
    costs = np.array([[[1.0, 1.1]]] * 9 + [[[9.0, 1.0]]])
    assert costs.mean(axis=0).argmin() == 1
    assert _counted(costs).tolist() == [[9, 1]]


def test_the_normal_fit_multiplies_the_probabilities_of_beating_each_rival():
    costs = np.array([[[0.0, 0, 1]], [[0.0, 2, 3]]])  # gaps of 1 +- 1 and 2 +- 1
    support = _by_normal_fit(costs, np.ones((1, 3), bool))
    assert np.exp(support[0, 0]) == pytest.approx(0.5 * 0.841345 * 0.977250, rel=1e-5)
