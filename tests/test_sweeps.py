"""Over sizes, column types, weights and skew, no method or backend may learn a constant."""

import numpy as np
import pandas as pd
import pytest
from support import BACKENDS, METHODS, quick

import csframe

WORDS = ["refund invoice charge payment", "crash error frozen restart", "parcel courier late box"]
COLUMNS = {
    "number": lambda y, rng: 5.0 * y + rng.uniform(0, 1, len(y)),
    "tiny number": lambda y, rng: (5.0 * y + rng.uniform(0, 1, len(y))) * 1e-12,
    "far number": lambda y, rng: 5.0 * y + rng.uniform(0, 1, len(y)) + 1e10,
    "category": lambda y, rng: [
        f"kind {k}{'ab'[n]}" for k, n in zip(y, rng.integers(2, size=len(y)), strict=True)
    ],
    "date": lambda y, rng: pd.to_datetime(400 * y + rng.integers(30, size=len(y)), unit="D"),
    "text": lambda y, rng: [" ".join(rng.choice(WORDS[k].split(), 7)) for k in y],
}


def problem(seed):
    """One telling column beside one of noise, with classes of any balance, and perhaps weights."""
    rng = np.random.default_rng(seed)
    n_rows, n_classes = rng.choice([40, 75, 200, 450, 1200]), rng.choice([2, 3])
    rare = max(10, int(n_rows * rng.choice([0.03, 0.15, 0.3])))
    y = rng.permutation(np.maximum(0, n_classes - 1 - np.arange(n_rows) // rare))
    kind = list(COLUMNS)[seed % len(COLUMNS)]
    X = pd.DataFrame({"telling": COLUMNS[kind](y, rng), "noise": rng.normal(size=n_rows)})
    weights = [None, rng.uniform(1, 4, n_rows) * 1e-4, rng.integers(1, 9, n_rows)][rng.integers(3)]
    costs = rng.uniform(1, 3, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    costs[1:] *= n_rows / rare / 2
    return X, y, weights, costs, f"{n_rows} rows, {n_classes} classes, {rare} rare, {kind}"


def assert_learns(model, seed):
    X, y, weights, costs, described = problem(seed)
    model.set_params(cost_matrix=costs).fit(X, y, sample_weight=weights)
    assert -model.score(X, y) < 0.6 * costs[y].mean(axis=0).min(), described


@pytest.mark.parametrize("draw", range(2))
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_on_every_backend(method, backend, draw):
    seed = 7 * METHODS.index(method) + 13 * BACKENDS.index(backend) + 1003 * draw
    assert_learns(quick(method, backend), seed)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", ["csovo", "bayes"])
def test_the_defaults(method, seed):
    assert_learns(csframe.build(method, random_state=seed), seed)
