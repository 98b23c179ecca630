"""csframe beside its peers."""

import numpy as np
import peers
import pytest
from costsensitive import WeightedAllPairs
from sklearn.linear_model import LogisticRegression

import csframe


def ours(X, y, costs):
    return csframe.build("csovo", cost_matrix=costs, tune=False, random_state=0).fit(X, y).predict


FITTERS = {"csframe": ours, "costsensitive": peers.all_pairs}


@pytest.mark.benchmark(group="fit, side by side")
@pytest.mark.parametrize("library", FITTERS)
def test_fit(benchmark, split, library):
    X, _, y, _, costs = split
    predict = benchmark.pedantic(FITTERS[library], (X, y, costs), rounds=3)
    assert costs[y, predict(X)].mean() < costs[y].mean()


@pytest.mark.benchmark(group="predict, side by side")
@pytest.mark.parametrize("library", FITTERS)
def test_predict(benchmark, split, library):
    X, X_test, y, y_test, costs = split
    assert (
        costs[y_test, benchmark(FITTERS[library](X, y, costs), X_test)].mean()
        < costs[y_test].mean()
    )


@pytest.mark.parametrize("method", ["csovo", "wap"])
def test_pairs_and_untied_votes_agree_with_costsensitive(split, method):
    X, X_test, y, _, costs = split
    X, X_test = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, X_test))
    base = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    peer = WeightedAllPairs(base, weigh_by_cost_diff=method == "csovo").fit(X, costs[y])
    model = csframe.build(method, backend=base, cost_matrix=costs, tune=False, sample=False).fit(
        X, y
    )

    theirs = np.column_stack([-pair.decision_function(X_test) for pair in peer.classifiers])
    np.testing.assert_allclose(
        model._fitted_model.decider.model.pair_scores(X_test), theirs, atol=1e-4
    )
    wins = np.sort(peer.decision_function(X_test))
    untied = wins[:, -1] > wins[:, -2]
    assert untied.mean() > 0.8
    assert np.array_equal(model.predict(X_test)[untied], peer.predict(X_test)[untied])
