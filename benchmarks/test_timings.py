"""What `make bench` times, and `make bench-compare` guards."""

import subprocess
import sys

import numpy as np
import pytest

import csframe
from csframe.core import decisions, pairs, selection, votes

BACKENDS = ["lightgbm", "xgboost", "sklearn", "extra-trees", "logistic", "svm"]
RNG = np.random.default_rng(0)
COSTS, CHANCES = RNG.random((50_000, 10)), RNG.dirichlet(np.ones(10), 50_000)
LEAVES = (RNG.integers(10, size=(1000, 100)) + 10 * np.arange(100)).astype(np.int32)
KERNELS = {
    "shift": (csframe.core.shift, COSTS),
    "decompose": (csframe.core.decompose, COSTS),
    "wap_values": (pairs.wap_values, COSTS),
    "pair_weights": (lambda costs: pairs.pair_weights(costs, 2, 7)[2], COSTS),
    "votes": (votes.votes, RNG.normal(size=(50_000, 45)), 10),
    "decide": (decisions.decide, CHANCES, COSTS[None, :10]),
    "leaf_influence": (selection.leaf_influence, LEAVES, LEAVES, np.ones(1000)),
    "expected_gain": (
        selection.expected_gain,
        RNG.random((500, 500)),
        CHANCES[:500],
        COSTS[:500],
        COSTS[None, :10],
    ),
}


def model(backend, costs):
    return csframe.build("csovo", backend=backend, cost_matrix=costs, tune=False, random_state=0)


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(benchmark, name):
    function, *arguments = KERNELS[name]
    function(*arguments)
    assert len(benchmark(function, *arguments)) == len(arguments[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_fit(benchmark, split, backend):
    X, _, y, _, costs = split
    fitted = benchmark.pedantic(model(backend, costs).fit, (X, y), rounds=3)
    assert -fitted.score(X, y) < costs[y].mean()


@pytest.mark.parametrize("rows", [1, None], ids=["one-row", "test-set"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_predict(benchmark, split, backend, rows):
    X, X_test, y, _, costs = split
    fitted = model(backend, costs).fit(X[:1500], y[:1500])
    expected = fitted.decision_function(X_test[:rows]).argmax(axis=1)
    assert np.array_equal(benchmark(fitted.predict, X_test[:rows]), expected)


@pytest.mark.parametrize(("rule", "pool"), [("value", None), ("margin", None), ("retrain", 110)])
def test_query(benchmark, split, rule, pool):
    X, _, y, _, costs = split
    start = np.where(np.arange(len(y)) < 100, y, np.nan)
    learner = csframe.build("active-csl", cost_matrix=costs, rule=rule, random_state=0)
    learner.fit(X[:pool], start[:pool])
    assert benchmark(lambda: learner.release().teach(0, y[0]).query())


@pytest.mark.parametrize("code", ["import csframe", "import csframe.core", "import csframe.cli"])
def test_import(benchmark, code):
    assert benchmark(subprocess.call, [sys.executable, "-c", code]) == 0
