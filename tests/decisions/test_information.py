"""The value of information and the cascade's policy, against sums written out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from csframe.decisions.information import cost_after, cost_now, fit_likelihoods
from csframe.decisions.policy import Batch, CascadePolicy, Offer, Stage
from csframe.decisions.step import Surcharges

COSTS = np.array([[0, 5, 1.5], [8, 0, 1.5]])


def best(belief, costs, later):
    """The least expected cost, by trying every plan over the `later` (price, likelihoods)."""
    plans = [min(belief @ costs)]
    for at, (price, likelihoods) in enumerate(later):
        joints = [belief * column for column in likelihoods.T]
        plans.append(
            price + sum(j.sum() * best(j / j.sum(), costs, later[at + 1 :]) for j in joints)
        )
    return min(plans)


@given(st.integers(2, 4), st.integers(0, 2**16))
def test_looking_two_answers_ahead_finds_the_best_plan(n_classes, seed):
    rng = np.random.default_rng(seed)
    beliefs, matrices = rng.dirichlet(np.ones(n_classes), 5), rng.uniform(-1, 9, (5, n_classes, 3))
    prices = np.sort(rng.uniform(0, 0.3, 2))
    first, second = (rng.dirichlet(np.full(count, 0.7), n_classes) for count in (3, 4))
    offers = {0: {0: Offer(first, 1), 1: Offer(second, 1)}, 1: {1: Offer(second, 1)}, 2: {}, 3: {}}
    policy = CascadePolicy(
        prices, {key: Stage([], None, None, 0, own) for key, own in offers.items()}
    )
    batch = Batch(beliefs, [], np.zeros((5, 2), bool), matrices)
    savings = policy.assess(batch, batch.recorded, Surcharges())[1].max(axis=1, initial=0)
    sources = list(zip(prices, (first, second), strict=True))
    wanted = [best(*row, sources) for row in zip(beliefs, matrices, strict=True)]
    assert_allclose(cost_now(beliefs, matrices.transpose(0, 2, 1)) - savings, wanted, atol=1e-6)


def test_likelihoods_are_recovered_from_probabilities_before_and_after():
    rng, true = np.random.default_rng(0), np.array([[0.7, 0.2, 0.1], [0.05, 0.25, 0.7]])
    before = rng.dirichlet([2, 1], 5000)
    signals = (rng.random((5000, 1)) > (before @ true).cumsum(axis=1)).sum(axis=1)
    after = before * true.T[signals]
    found = fit_likelihoods(before, after / after.sum(axis=1, keepdims=True), np.ones(5000), 0)
    beliefs = before[:50]
    assert_allclose(
        cost_after(beliefs, COSTS.T, found), cost_after(beliefs, COSTS.T, true), atol=0.03
    )


def test_a_source_that_repeats_what_is_known_has_no_value():
    beliefs = np.random.default_rng(0).dirichlet([0.5, 0.5], 300)
    found = fit_likelihoods(beliefs, beliefs, np.ones(300), 0)
    assert cost_after(beliefs, COSTS.T, found) == pytest.approx(cost_now(beliefs, COSTS.T))
