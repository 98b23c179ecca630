"""How often the audit's interval covers the true cost: python benchmarks/audit.py FOLDER"""

import argparse

import numpy as np
from datasets import read, table_head, table_row
from joblib import Parallel, delayed

import csframe
from csframe.metrics import cost_interval

POOL, TEST, BOUGHT, AUDIT = 1_500, 4_000, 100, 100
CASES = {
    "churn-tv, 5% positives at 20:1": ("churn-tv", {"skew": 20}),
    "bank-marketing, 5% positives at 20:1": ("bank-marketing", {"skew": 20, "thin": True}),
    "bank-marketing at 5:1": ("bank-marketing", {"skew": 5}),
    "segment": ("segment", {}),
    "satimage, prices from 1 to 9": ("satimage", {"dearest": 9}),
    "trec-questions": ("trec-questions", {}),
}


def trial(X, y, seed, *, skew=None, thin=False, dearest=1):
    """The true cost, the audit's interval, and a uniform sample's."""
    rng = np.random.default_rng(seed)
    costs = np.asarray(csframe.CostMatrix.random("uniform", y, random_state=rng))
    rows, rare = rng.permutation(len(y)), np.bincount(y).argmin()
    if skew:
        costs = 1 - np.eye(2)
        costs[rare] *= skew
    if thin:
        share = np.mean(y == rare)
        rows = rows[(y[rows] != rare) | (rng.random(len(y)) < (1 - share) / 19 / share)]
    pool, test = rows[:POOL], rows[POOL : POOL + TEST]
    prices, labels = rng.uniform(1, dearest, POOL), list(range(len(costs)))
    learner = csframe.build(
        "active-csl",
        cost_matrix=csframe.CostMatrix(costs, labels),
        labeling_cost=prices,
        horizon=np.inf,
        random_state=seed,
    ).fit(X.iloc[pool])
    for ask, size in [*[(learner.query, BOUGHT // 4)] * 4, (learner.audit, AUDIT)]:
        query = ask(size)
        learner.teach(query.rows, y[pool[query.rows]])

    truth, decisions = y[test], learner.predict(X.iloc[test])
    size = round(query.prices.sum() / prices.mean())
    uniform = cost_interval(truth[:size], decisions[:size], cost_matrix=costs, labels=labels)
    return costs[truth, decisions].mean(), learner.estimate(), uniform


def interval(folder, n_trials, n_jobs):
    table_head("case", "true cost", "estimate", "covered", "by a uniform sample", "width over its")
    ratios = []
    for title, (name, options) in CASES.items():
        X, labels = read(folder, name)
        y = np.unique(labels, return_inverse=True)[1]
        trials = (delayed(trial)(X, y, seed, **options) for seed in range(n_trials))
        true, *both = zip(*Parallel(n_jobs)(trials), strict=True)
        covered = [
            np.mean([own.low <= cost <= own.high for own, cost in zip(found, true, strict=True)])
            for found in both
        ]
        ours, theirs = (np.mean([own.high - own.low for own in found]) for found in both)
        ratios.append(ours / theirs)
        costs = np.mean(true), np.mean([own.estimate for own in both[0]])
        table_row(
            title,
            *(f"{cost:.3f}" for cost in costs),
            *(f"{share:.0%}" for share in covered),
            f"{ratios[-1]:.2f}",
        )
    table_row("mean", "", "", "", "", f"{np.mean(ratios):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    interval(options.folder, options.trials, options.jobs)
