"""The protocols of the labeling benchmarks: pools, test rows, costs and prices."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import generated, read
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import csframe

TEXT_SETS = ["banking77", "trec-questions"]
TEXT_POOL, TEXT_TEST = 3_000, 1_500


@cache
def load(folder, name):
    """A set's features, class numbers and class names. Without a folder, a small stand-in."""
    if folder is None:
        X, labels = generated(90, 6, 2)
        frame = pd.DataFrame(X).add_prefix("x")
        if name in TEXT_SETS or name.startswith("screen-"):
            words = [[f"w{at}x{cell:.0f}" for at, cell in enumerate(row)] for row in 2 * X]
            frame = pd.DataFrame({"text": list(map(" ".join, words))})
    else:
        frame, labels = read(folder, name)
    names, y = np.unique(labels, return_inverse=True)
    return frame, y, names.tolist()


def published_costs(folder, name):
    """The set's own costs, whose cells are numbers or names of columns. None if it has none."""
    if folder is None or not (path := Path(folder, f"{name}.costs.csv")).exists():
        return None
    names = load(folder, name)[2]
    return pd.read_csv(path, index_col=0).rename(index=str).loc[names, names].to_numpy()


def uniform_costs(y, rng):
    return np.asarray(csframe.CostMatrix.random("uniform", y, random_state=rng))


@dataclass
class Case:
    """One draw of a protocol. `start` has the free labels, and NaN for the other rows."""

    X: object
    y: object
    X_test: object
    y_test: object
    start: object
    costs: object
    prices: object
    seed: int
    test_weights: object = None

    @classmethod
    def table(cls, folder, name, seed, *, skew=None, thin=False, pool=900, tested=1_500):
        """A pool of 60% of the rows, with 3 labels of each class."""
        (frame, y, _), rng = load(folder, name), np.random.default_rng(seed)
        costs, rows = uniform_costs(y, rng), np.arange(len(y))
        if skew:
            costly = np.bincount(y).argmin()
            costs = 1 - np.eye(2)
            costs[costly] *= skew
            if thin:
                common = rows[y != costly]
                rows = np.append(
                    common, rng.choice(rows[y == costly], max(len(common) // 19, 6), replace=False)
                )
        size = min(pool, int(0.6 * len(rows)))
        train, test = train_test_split(rows, train_size=size, stratify=y[rows], random_state=seed)
        test, start = test[:tested], np.full(size, np.nan)
        for k in range(len(costs)):
            start[rng.choice(np.flatnonzero(y[train] == k), 3, replace=False)] = k
        X, X_test = frame.iloc[train], frame.iloc[test]
        return cls(X, y[train], X_test, y[test], start, costs, np.ones(size), seed)

    @classmethod
    def imbalanced(cls, folder, name, seed):
        """A larger table, with its own costs, or else costs that are higher for rarer classes."""
        case = cls.table(folder, name, seed, pool=3_000, tested=4_000)
        counts, costs = np.bincount(case.y), published_costs(folder, name)
        if costs is None:
            costs = case.costs * (counts.max() / counts)[:, None]
        return replace(case, costs=costs)

    @classmethod
    def rare(cls, folder, name, seed, *, given=0):
        """One class against the rest, thinned to 20 rows in 4,000. A miss costs 100 false alarms.

        Of the `given` free labels, one is positive. The test rows are weighted to the same share.
        """
        (frame, y, names), rng = load(folder, name), np.random.default_rng(seed)
        y = (y == seed % len(names)) * 1
        common, rare = (rng.permutation(np.flatnonzero(y == k)) for k in (0, 1))
        n_common, n_rare = (3_980, 20) if folder else (30, 3)
        train = np.append(rare[:n_rare], common[:n_common])
        test = np.append(rare[n_rare:], common[n_common:][:3_000])
        start = np.full(len(train), np.nan)
        if given:
            start[0], start[n_rare : n_rare + min(given - 1, n_common // 2)] = 1, 0
        weights = (np.bincount(y[train]) / np.bincount(y[test]))[y[test]]
        order, costs = rng.permutation(len(train)), np.array([[0, 1], [100, 0]])
        train, start, prices = train[order], start[order], np.ones(len(train))
        X, X_test = frame.iloc[train], frame.iloc[test]
        return cls(X, y[train], X_test, y[test], start, costs, prices, seed, weights)

    @classmethod
    def text(cls, folder, name, seed):
        """A pool of 3,000 shuffled texts, with no labels."""
        (frame, y, _), rng = load(folder, name), np.random.default_rng(seed)
        costs, size = uniform_costs(y, rng), min(TEXT_POOL, 2 * len(y) // 3)
        train, test = np.split(rng.permutation(len(y))[: size + TEXT_TEST], [size])
        X, X_test, start = frame.iloc[train], frame.iloc[test], np.full(size, np.nan)
        return cls(X, y[train], X_test, y[test], start, costs, np.ones(size), seed)

    def with_boundary_prices(self):
        """The paper's prices: a bell curve around a reference model's boundary, with mean 1."""
        reference = csframe.build(
            "active-csl", estimator_params={"smoothing": 1.0}, random_state=self.seed + 1
        )
        p = np.sort(reference.fit(self.X, self.y).predict_proba(self.X))
        prices = 1 + 4 * np.exp(-(((p[:, -1] - p[:, -2]) / 0.3) ** 2) / 2)
        return replace(self, prices=prices / prices.mean())

    def learner(self, labels=None, **settings):
        known = sorted({cell for cell in self.costs.flat if isinstance(cell, str)})
        learner = csframe.build(
            "active-csl",
            cost_matrix=csframe.CostMatrix(self.costs, range(len(self.costs)), known=known),
            labeling_cost=self.prices,
            random_state=self.seed,
            n_jobs=1,
            **settings,
        )
        return learner.fit(self.X, self.start if labels is None else labels)

    def forest(self):
        """The peer on tables, and its features of the pool and of the test rows."""
        both = pd.get_dummies(pd.concat([self.X, self.X_test])).to_numpy(float)
        return RandomForestClassifier(50, random_state=self.seed), np.split(both, [len(self.y)])

    def loss(self, probabilities):
        """The mean test cost of the Bayes rule."""
        X, rows = self.X_test, np.arange(len(self.y_test))
        cells = [X[c] if isinstance(c, str) else np.full(len(X), c) for c in self.costs.flat]
        matrices = np.column_stack(cells).reshape(-1, *self.costs.shape)
        actions = np.einsum("nk,nka->na", probabilities, matrices).argmin(axis=1)
        return np.average(matrices[rows, self.y_test, actions], weights=self.test_weights)

    def losses(self, counts, batch, **settings):
        """csframe's test loss after buying each of the `counts` of labels."""
        learner, losses = self.learner(horizon=np.inf, **settings), []
        for bought, size in batches(counts, batch):
            if query := learner.query(size):
                learner.teach(query.rows, self.y[query.rows])
            if bought in counts:
                losses.append(self.loss(learner.predict_proba(self.X_test)))
        return losses

    def peer_losses(self, counts, batch, model, features, choose):
        """The same for a scikit-learn `model` on `features` of the pool and of the test rows.

        `choose(labeled, open rows, pool's probabilities)` ranks the open rows, best first.
        """
        pool, test = features
        labeled, losses = np.flatnonzero(~np.isnan(self.start)), []

        def probabilities(X):
            p = np.zeros((X.shape[0], len(self.costs)))
            p[:, model.classes_] = model.predict_proba(X)
            return p

        if len(labeled):
            model.fit(pool[labeled], self.y[labeled])
        for bought, size in batches(counts, batch):
            rest = np.setdiff1d(np.arange(len(self.y)), labeled)
            if len(rest):
                labeled = np.append(
                    labeled, choose(labeled, rest, lambda: probabilities(pool))[:size]
                )
            if bought in counts or not getattr(choose, "blind", False):
                model.fit(pool[labeled], self.y[labeled])
            if bought in counts:
                losses.append(self.loss(probabilities(test)))
        return losses


def batches(counts, batch):
    """The labels bought after each batch, and its size. With no `batch`, four lead to a count."""
    bought = 0
    for count in counts:
        size = batch or (count - bought) // 4
        while bought < count:
            bought += size
            yield bought, size


def at_random(seed):
    rng = np.random.default_rng(seed)

    def choose(labeled, rest, probabilities):
        return rng.permutation(rest)

    choose.blind = True
    return choose


def by_margin(seed):
    """The least gap between the two highest probabilities; with no labels yet, at random."""
    rng = np.random.default_rng(seed)

    def choose(labeled, rest, probabilities):
        rest = rng.permutation(rest)
        if len(labeled) == 0:
            return rest
        p = np.sort(probabilities()[rest])
        return rest[np.argsort(p[:, -1] - p[:, -2], kind="stable")]

    return choose


def over_seeds(options, function, name, **keywords):
    seeds = options.text_seeds if name in TEXT_SETS else options.seeds
    return Parallel(options.jobs)(
        delayed(function)(options.folder, name, options.first_seed + at, **keywords)
        for at in range(seeds)
    )
