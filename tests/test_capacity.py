"""Decisions under a limit on how many rows may get an action."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from csframe.decisions import transport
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
    monkeypatch.setattr(transport, "_FEW_ROWS", 300)
    actions = assign(costs, slots)[0]
    assert (np.bincount(actions, minlength=5) <= slots).all()
    assert costs[np.arange(4000), actions].sum() == pytest.approx(exact, abs=1e-8)
