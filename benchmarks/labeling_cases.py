"""The protocols of the labeling benchmarks: pools, test rows, costs and prices."""

from dataclasses import dataclass

import numpy as np
from datasets import read
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

import csframe

TEXT_SETS = ["banking77", "trec-questions"]
TEXT_POOL, TEXT_TEST = 3_000, 1_500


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

    @classmethod
    def table(
        cls, folder, name, seed, *, bell=False, skew=None, thin=False, pool=900, tested=1_500
    ):
        """A pool of 60% of the rows, with 3 labels of each class."""
        frame, labels = read(folder, name)
        y, rng = np.unique(labels, return_inverse=True)[1], np.random.default_rng(seed)
        costs = np.asarray(csframe.CostMatrix.random("uniform", y, random_state=rng))
        rows = np.arange(len(y))
        if skew:
            dear = np.bincount(y).argmin()
            costs = 1 - np.eye(2)
            costs[dear] *= skew
            if thin:
                common = rows[y != dear]
                rows = np.append(
                    common, rng.choice(rows[y == dear], len(common) // 19, replace=False)
                )
        size = min(pool, int(0.6 * len(rows)))
        train, test = train_test_split(rows, train_size=size, stratify=y[rows], random_state=seed)
        test = test[:tested]
        X, start, prices = frame.iloc[train], np.full(size, np.nan), np.ones(size)
        for k in range(len(costs)):
            start[rng.choice(np.flatnonzero(y[train] == k), 3, replace=False)] = k
        if bell:
            reference = csframe.build(
                "active-csl", estimator_params={"smoothing": 1.0}, random_state=seed + 1
            )
            p = np.sort(reference.fit(X, y[train]).predict_proba(X))
            prices = 1 + 4 * np.exp(-(((p[:, -1] - p[:, -2]) / 0.3) ** 2) / 2)
        return cls(
            X, y[train], frame.iloc[test], y[test], start, costs, prices / prices.mean(), seed
        )

    @classmethod
    def text(cls, folder, name, seed):
        """A pool of 3,000 shuffled texts, with no labels."""
        frame, labels = read(folder, name)
        y, rng = np.unique(labels, return_inverse=True)[1], np.random.default_rng(seed)
        costs = np.asarray(csframe.CostMatrix.random("uniform", y, random_state=rng))
        train, test = np.split(rng.permutation(len(y))[: TEXT_POOL + TEXT_TEST], [TEXT_POOL])
        start, prices = np.full(TEXT_POOL, np.nan), np.ones(TEXT_POOL)
        return cls(
            frame.iloc[train], y[train], frame.iloc[test], y[test], start, costs, prices, seed
        )

    def learner(self, labels=None, **settings):
        learner = csframe.build(
            "active-csl",
            cost_matrix=csframe.CostMatrix(self.costs, range(len(self.costs))),
            labeling_cost=self.prices,
            random_state=self.seed,
            n_jobs=1,
            **settings,
        )
        return learner.fit(self.X, self.start if labels is None else labels)

    def loss(self, probabilities):
        """The mean test cost of the Bayes rule."""
        return self.costs[self.y_test, (probabilities @ self.costs).argmin(axis=1)].mean()

    def losses(self, counts, batch, **settings):
        """csframe's test loss after buying each of the `counts` of labels."""
        learner, losses = self.learner(horizon=np.inf, **settings), []
        for bought in range(batch, max(counts) + 1, batch):
            if query := learner.query(batch):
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
        for bought in range(batch, max(counts) + 1, batch):
            rest = np.setdiff1d(np.arange(len(self.y)), labeled)
            if len(rest):
                labeled = np.append(
                    labeled, choose(labeled, rest, lambda: probabilities(pool))[:batch]
                )
            if bought in counts or not getattr(choose, "blind", False):
                model.fit(pool[labeled], self.y[labeled])
            if bought in counts:
                losses.append(self.loss(probabilities(test)))
        return losses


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
    seeds = range(options.text_seeds if name in TEXT_SETS else options.seeds)
    jobs = (delayed(function)(options.folder, name, seed, **keywords) for seed in seeds)
    return Parallel(options.jobs)(jobs)
