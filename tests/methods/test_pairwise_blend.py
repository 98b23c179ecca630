"""CSOVO's blend of a sharp and a smooth model, which takes the place of a search."""

import numpy as np

import csframe


def test_a_rule_on_counts_is_learned_though_random_cuts_seldom_find_its_thresholds():
    rng = np.random.default_rng(0)
    X = np.exp(1.5 * rng.normal(size=(1200, 10))).astype(int)
    on = X > 0
    y = 2 * (on[:, 0] ^ on[:, 1]) + (on[:, 2] ^ on[:, 3])
    costs = rng.uniform(1, 10, (4, 4)) * (1 - np.eye(4))
    model = csframe.build("csovo", cost_matrix=costs, random_state=0).fit(X[:800], y[:800])
    assert np.mean(model.predict(X[800:]) == y[800:]) > 0.95
