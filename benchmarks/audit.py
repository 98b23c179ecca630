"""The audit and the export: python benchmarks/audit.py {interval,export} [FOLDER] [--small]

`interval` counts how often the audit's interval covers the true cost, beside a uniform sample's.
`export` sets the model that a project exports beside the learner's own.
"""

import argparse

import numpy as np
import pandas as pd
from datasets import generated, geometric_mean, read, table_head, table_row
from joblib import Parallel, delayed

import csframe
from csframe.active.learner import learner_of
from csframe.metrics import cost_interval

POOL, TEST, BATCH, BOUGHT, AUDIT, EXPORTED = 1_500, 4_000, 50, 100, 100, 400
CASES = {
    "churn-tv, 5% positives at 20:1": ("churn-tv", {"skew": 20}),
    "bank-marketing, 5% positives at 20:1": ("bank-marketing", {"skew": 20, "thin": True}),
    "bank-marketing at 5:1": ("bank-marketing", {"skew": 5}),
    "segment": ("segment", {}),
    "satimage, prices from 1 to 9": ("satimage", {"top_price": 9}),
    "trec-questions": ("trec-questions", {}),
    "banking77": ("banking77", {}),
    "llm-stance, 600 rows that an LLM has labeled": ("llm-stance", {"machine": True}),
}
EXPORTS = {"sales-fraud": {"skew": 10}, "bank-marketing": {"skew": 5}, "dna": {}, "segment": {}}


def load(folder, name):
    """Features, class numbers, and an LLM's answers if the set has them. Or else a stand-in."""
    if folder is None:
        X, y = generated(2_000, 12, 2)
        return pd.DataFrame(X), y, np.where(X[:, 0] > 2, 0, y)
    X, labels = read(folder, name)
    classes, y = np.unique(labels, return_inverse=True)
    return (X[["text"]], y, classes.searchsorted(X["llm"])) if "llm" in X else (X, y, None)


class Trial:
    """A learner on a random pool, and other rows on which its true cost is known."""

    def __init__(self, data, seed, *, skew=None, thin=False, top_price=1, machine=False):
        (X, y, answers), rng = data, np.random.default_rng(seed)
        self.costs = np.asarray(csframe.CostMatrix.random("uniform", y, random_state=rng))
        rows, rare = rng.permutation(len(y)), np.bincount(y).argmin()
        if skew:
            self.costs = 1 - np.eye(len(self.costs))
            self.costs[rare] *= skew
        if thin:
            share = np.mean(y == rare)
            rows = rows[(y[rows] != rare) | (rng.random(len(y)) < (1 - share) / 19 / share)]
        size = 600 if machine else min(POOL, len(rows) * 2 // 3)
        pool, test = rows[:size], rows[size : size + TEST]
        self.y, self.X_test, self.y_test = y[pool], X.iloc[test], y[test]
        self.prices, self.labels = rng.uniform(1, top_price, size), list(range(len(self.costs)))
        self.learner = csframe.build(
            "active-csl",
            cost_matrix=csframe.CostMatrix(self.costs, self.labels),
            labeling_cost=self.prices,
            trusted=["person"],
            horizon=np.inf,
            random_state=seed,
        ).fit(X.iloc[pool])
        if machine:
            self.learner.teach(np.arange(size), answers[pool], labeler="llm")

    def answer(self, query):
        self.learner.teach(query.rows, self.y[query.rows], labeler="person")
        return query

    def buy(self, n_labels):
        for _ in range(n_labels // BATCH):
            self.answer(self.learner.query(BATCH, "person"))
        return self

    def cost_of(self, decisions):
        return self.costs[self.y_test, decisions].mean()


def audited(data, seed, options):
    """The true cost, the audit's interval, and that of a uniform sample of the same price."""
    trial = Trial(data, seed, **options).buy(BOUGHT)
    audit = trial.answer(trial.learner.audit(AUDIT, "person"))
    decisions = trial.learner.predict(trial.X_test)
    size = round(audit.prices.sum() / trial.prices.mean())
    uniform = cost_interval(
        trial.y_test[:size], decisions[:size], cost_matrix=trial.costs, labels=trial.labels
    )
    return trial.cost_of(decisions), trial.learner.estimate(), uniform


def interval(folder, sets, n_trials, n_jobs):
    table_head("case", "true cost", "estimate", "covered", "by a uniform sample", "width over its")
    for title, (name, options) in CASES.items():
        if sets and name not in sets:
            continue
        data = load(folder, name)
        trials = (delayed(audited)(data, seed, options) for seed in range(n_trials or 60))
        true, *both = zip(*Parallel(n_jobs)(trials), strict=True)
        covered = [
            np.mean([own.low <= cost <= own.high for own, cost in zip(found, true, strict=True)])
            for found in both
        ]
        ours, theirs = (np.mean([own.high - own.low for own in found]) for found in both)
        costs = np.mean(true), np.mean([own.estimate for own in both[0]])
        table_row(
            title,
            *(f"{cost:.3f}" for cost in costs),
            *(f"{share:.0%}" for share in covered),
            f"{ours / theirs:.2f}",
        )


def exported(data, seed, options):
    """The true costs of the learner's model and of its export."""
    trial = Trial(data, seed, **options).buy(EXPORTED)
    models = trial.learner, learner_of(trial.learner._run)
    return [trial.cost_of(model.predict(trial.X_test)) for model in models]


def export(folder, sets, n_trials, n_jobs):
    table_head("set", "the learner", "its export", "ratio", "in the worst trial")
    for name in sets or EXPORTS:
        data, options = load(folder, name), EXPORTS.get(name, {})
        trials = (delayed(exported)(data, seed, options) for seed in range(n_trials or 5))
        own, shipped = np.transpose(Parallel(n_jobs)(trials))
        ratios = geometric_mean(shipped / own), max(shipped / own)
        table_row(name, *(f"{figure:.3f}" for figure in (own.mean(), shipped.mean(), *ratios)))


if __name__ == "__main__":
    tables = {"interval": interval, "export": export}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--sets", nargs="+", help="only the cases on these data sets")
    parser.add_argument("--trials", type=int, help="by default 60 for interval, and 5 for export")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--small", action="store_true", help="one trial of one case")
    given = parser.parse_args()
    if given.small:
        given.sets, given.trials, given.jobs = ["llm-stance"], 1, 1
    tables[given.table](given.folder, given.sets, given.trials, given.jobs)
