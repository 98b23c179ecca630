import numpy as np
import pandas as pd
import pytest
from support import M

from csframe import CostMatrix, InputError
from csframe.metrics import cost_difference, cost_interval, mean_cost, savings
from csframe.metrics.means import paired_interval

TRUE, MADE = np.array([0, 0, 1, 2, 2]), np.array([0, 2, 1, 0, 1])


@pytest.mark.parametrize(
    "costs",
    [
        {"cost_matrix": M},
        {"cost_matrix": M[::-1, ::-1], "labels": [2, 1, 0]},
        {"costs": M[TRUE]},
        {"costs": M[TRUE][:, ::-1], "labels": [2, 1, 0]},
        {"costs": np.tile(M, (5, 1, 1))},
        {"costs": pd.DataFrame(M[TRUE][:, ::-1], columns=["2", "1", "0"])},
        {
            "cost_matrix": [[0, 1, "x"], [1, 0, 1], ["5 * x", 2, 0]],
            "X": pd.DataFrame({"x": [4] * 5}),
        },
    ],
)
def test_mean_cost_and_savings_in_every_form(costs):
    assert mean_cost(TRUE, MADE, **costs) == 26 / 5
    assert savings(TRUE, MADE, **costs) == pytest.approx(6 / 5 - 26 / 5)
    assert mean_cost(TRUE, MADE, sample_weight=[0, 1, 0, 3, 0], **costs) == 16
    assert cost_interval(TRUE, MADE, **costs).estimate == 26 / 5
    assert cost_difference(TRUE, MADE, TRUE, **costs).estimate == 26 / 5


def test_without_costs_a_mistake_costs_one():
    assert mean_cost(["a", "b"], ["a", "a"]) == 0.5


@pytest.mark.parametrize(
    ("arguments", "costs", "message"),
    [
        (([0, 2], [0, 2]), {"cost_matrix": M}, "there are 2 classes"),
        ((["a"], ["c"]), {"cost_matrix": CostMatrix.named("zero-one", "ab")}, "unknown label 'c'"),
        (([0, 1], [0]), {}, "inconsistent"),
        (([0, 1], [0, 1]), {"cost_matrix": [[0, "x"], [1, 0]]}, "pass X"),
        (([], []), {}, "no rows"),
    ],
)
def test_doubt_is_an_error(arguments, costs, message):
    with pytest.raises(InputError, match=message):
        mean_cost(*arguments, **costs)


def test_a_dear_mistake_that_never_occurred_widens_the_interval():
    y = np.arange(100) % 2
    assert cost_interval(y, y, cost_matrix=[[0, 1], [1000, 0]]).high >= 10


@pytest.mark.parametrize("per_row", [False, True])
def test_intervals_cover_the_truth_as_often_as_they_claim(per_row):
    rng = np.random.default_rng(0)
    joint = rng.dirichlet(np.ones(27) * 2).reshape(3, 3, 3) + 0.2 * np.eye(3)[:, :, None] * np.eye(
        3
    )
    joint /= joint.sum()
    cost_a, cost_b = (joint.sum(axis=2) * M).sum(), (joint.sum(axis=1) * M).sum()
    covered = []
    for _ in range(300):
        y, a, b = np.unravel_index(rng.choice(27, 300, p=joint.ravel()), joint.shape)
        costs = (
            {"costs": M[y] * rng.choice([0.5, 1.5], (300, 1))} if per_row else {"cost_matrix": M}
        )
        options = {"n_resamples": 200, "confidence": 0.9, "random_state": rng} | costs
        one, gap = cost_interval(y, a, **options), cost_difference(y, a, b, **options)
        covered.append([one.low <= cost_a <= one.high, gap.low <= cost_a - cost_b <= gap.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.05)


@pytest.mark.parametrize("lopsided", [False, True])
def test_the_paired_interval_covers_skewed_differences(lopsided):
    rng, shape = np.random.default_rng(0), (1500, 400)
    shares = [0.9, 0.02, 0.08] if lopsided else [0.9, 0.05, 0.05]
    samples = rng.choice([0, -1, 1], shape, p=shares) * rng.lognormal(0, 1, shape)
    truth = (shares[2] - shares[1]) * np.exp(0.5)
    found = [paired_interval(sample, np.ones(shape[1])) for sample in samples]
    assert 0.93 <= np.mean([one.low <= truth <= one.high for one in found]) <= 0.97
