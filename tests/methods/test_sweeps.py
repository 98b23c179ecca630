"""Over sizes, column types, weights and skew, no method or backend may learn a constant."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import BACKENDS, BOOSTERS, METHODS, quick

import csframe
from csframe import CostMatrix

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


def flags(y, n_classes, rng):
    """For each class but the first, a column that says whether a row's class is at least that."""
    return (y[:, None] >= np.arange(1, n_classes)).astype(int)


def digits(y, n_classes, rng):
    """The class in base 4, with levels from 1."""
    return 1 + np.column_stack([y % 4, y // 4])


KINDS = {
    "yes/no": flags,
    "one-hot": lambda y, n_classes, rng: np.eye(n_classes, dtype=bool)[y],
    "levels": digits,
    "counts": lambda y, n_classes, rng: (2 * y + rng.integers(2, size=len(y)))[:, None],
    "categories": lambda *given: np.array([*"-cadb"])[digits(*given)],
    "skewed": lambda y, n_classes, rng: 3.0 ** (y + rng.uniform(0, 0.3, len(y)))[:, None],
}
# A line cannot cut one column into many ranges. Nor can a kernel, if the ranges differ so in width.
CANNOT_EXPRESS = {"logistic": {"levels", "counts", "skewed"}, "svm": {"skewed"}}
CLASS_COUNTS = [2, 3, 4, 5, 4, 6]


def assert_learns_the_rule(model, kind, n_classes):
    rng = np.random.default_rng(n_classes)
    y = rng.permutation(np.arange(max(160, 24 * n_classes)) % n_classes)
    X = pd.DataFrame(KINDS[kind](y, n_classes, rng)).add_prefix("x")
    X["noise"] = rng.integers(2, size=len(y))
    costs = rng.uniform(1, 2, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    right = model.set_params(cost_matrix=costs).fit(X, y).predict(X) == y
    worst = np.bincount(y, right).min() / np.bincount(y).max()
    assert worst >= 0.9, f"{kind}, {n_classes} classes: one class is {worst:.0%} right"


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_a_noiseless_rule_from_each_kind_of_column(method, backend, tune):
    """LightGBM meets every kind with every method. The other backends take the kinds in turns."""
    turn = METHODS.index(method) + BACKENDS.index(backend) + 3 * tune
    kinds = [kind for kind in KINDS if kind not in CANNOT_EXPRESS.get(backend, ())]
    if backend != "lightgbm":
        kinds = [kinds[turn % len(kinds)]]
    for at, kind in enumerate(kinds):
        model = quick(method, backend, tune=tune, cv=2)
        if backend in BOOSTERS:
            model.set_params(backend_params={"n_estimators": 40, "learning_rate": 0.3})
        assert_learns_the_rule(model, kind, CLASS_COUNTS[(turn + at) % len(CLASS_COUNTS)])


@pytest.mark.parametrize("n_classes", range(2, 14))
def test_the_default_csovo_learns_a_noiseless_rule_with_any_number_of_classes(n_classes):
    kind = list(KINDS)[n_classes % len(KINDS)]
    assert_learns_the_rule(csframe.build("csovo", random_state=0), kind, n_classes)


@pytest.mark.parametrize("method", ["csovo", "wap", "ovo", "bayes"])
def test_the_defaults_learn_from_just_two_yes_no_columns(method):
    X = np.random.default_rng(0).integers(2, size=(400, 2))
    y = 2 * X[:, 0] + X[:, 1]
    assert (csframe.build(method, random_state=0).fit(X, y).predict(X) == y).all()


@pytest.mark.parametrize(
    "levels", [[1, 2, 3, 4], [-4, -3, -2, -1], [-999, 0, 1, 2], [0, 1, 2, 1e12]], ids=str
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_random_cuts_reach_every_level(levels, form):
    y = np.arange(200) % 4
    X = form(np.array(levels, float)[y, None])
    assert (csframe.build("csovo", random_state=0).fit(X, y).predict(X) == y).all()


def test_an_intricate_rule_is_not_taken_for_overlapping_classes():
    X = np.random.default_rng(0).integers([4, 4, 4, 3, 3, 3], size=(1700, 6))
    y = (X[:, 0] + X[:, 3]) % 4
    costs = np.asarray(CostMatrix.random("proportional", y, random_state=2))
    model = csframe.build("csovo", cost_matrix=costs, random_state=0).fit(X[:1300], y[:1300])
    assert np.mean(model.predict(X[1300:]) == y[1300:]) > 0.99
