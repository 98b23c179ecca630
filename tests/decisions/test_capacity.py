"""Decisions under a limit on how many rows may get an action."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from csframe.decisions import transport
from csframe.decisions.capacity import Capacity, allocate
from csframe.decisions.transport import assign


def least_total(costs, slots):
    n_rows, n_actions = costs.shape
    each_row = sparse.kron(sparse.eye(n_rows), np.ones((1, n_actions)))
    each_action = sparse.kron(np.ones((1, n_rows)), sparse.eye(n_actions))
    return linprog(costs.ravel(), each_action, slots, each_row, np.ones(n_rows)).fun


@settings(max_examples=150)
@given(st.integers(1, 300), st.integers(2, 6), st.sampled_from([0, 1, 9]), st.integers(0, 10**6))
def test_a_batch_costs_what_the_linear_program_does(n_rows, n_actions, decimals, seed):
    rng = np.random.default_rng(seed)
    costs = (rng.normal(size=(n_rows, n_actions)) + rng.normal(size=n_actions)).round(decimals)
    slots = rng.multinomial(n_rows + rng.choice([0, 3]), rng.dirichlet(np.ones(n_actions)))
    slots[rng.random(n_actions) < 0.25] = n_rows
    actions, surcharges = assign(costs, slots)
    assert (np.bincount(actions, minlength=n_actions) <= slots).all()
    total = costs[np.arange(n_rows), actions].sum()
    assert total == pytest.approx(least_total(costs, slots), abs=1e-6)
    one_more = slots + (np.arange(n_actions) == surcharges.argmax())
    assert total - least_total(costs, one_more) == pytest.approx(surcharges.max(), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_settling_rows_by_a_sample_loses_nothing(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    costs = (rng.dirichlet(np.ones(2 + seed % 3), 4000) @ rng.random((2 + seed % 3, 5))).round(
        [2, 9][seed % 2]
    )
    slots = np.array([200, 80, 400, 4000, 4000])[costs.mean(axis=0).argsort().argsort()]
    exact = costs[np.arange(4000), assign(costs, slots)[0]].sum()
    monkeypatch.setattr(transport, "_SAMPLE_ROWS", 300)
    actions = assign(costs, slots)[0]
    assert (np.bincount(actions, minlength=5) <= slots).all()
    assert costs[np.arange(4000), actions].sum() == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("few_rows", [40_000, 50])
@pytest.mark.parametrize("seed", range(15))
def test_weighted_rows_keep_to_the_shares_at_nearly_the_linear_programs_cost(
    seed, few_rows, monkeypatch
):
    monkeypatch.setattr(transport, "_SAMPLE_ROWS", few_rows)
    rng = np.random.default_rng(seed)
    costs = (rng.normal(size=(400, 4)) + np.array([-1, -1, -1, 0])).round([0, 1, 9][seed % 3])
    weights, shares = rng.lognormal(size=400), np.append(rng.uniform(0, 0.3, 3), 1)
    capacity = Capacity.read(dict(enumerate(shares.tolist())), np.arange(4))
    actions, prices = allocate(costs, capacity, weights)
    room = shares * weights.sum()
    assert (np.bincount(actions, weights, 4) <= room * (1 + 1e-6)).all()

    each_row = sparse.kron(sparse.eye(400), np.ones((1, 4)))
    each_action = sparse.kron(np.ones((1, 400)), sparse.eye(4))
    least = linprog(costs.ravel(), each_action, room, each_row, weights).fun
    assert weights @ (costs + prices).min(axis=1) - prices @ room == pytest.approx(least)
    one_row = (weights * np.ptp(costs, axis=1)).max()  # the program may split rows, and we may not
    assert weights @ costs[np.arange(400), actions] <= least + one_row
