"""The tables of active learning: python benchmarks/labeling.py {curves,stopping,paper} FOLDER"""

import argparse
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from datasets import geometric_mean, read, table_head, table_row
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

import csframe
from csframe.metrics import cost_difference

SETS = ["breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "sonar", "vehicle", "segment"]
PAPER_SETS = ["breast-cancer-wisconsin", "horse-colic", "kr-vs-kp", "liver", "sonar"]
HORIZONS = (50, 200, 1000)


@dataclass
class Case:
    """One draw of the protocol: a pool with 3 labels of each class, test rows, costs, prices."""

    X: object
    y: object
    X_test: object
    y_test: object
    start: object
    costs: object
    prices: object
    seed: int

    @classmethod
    def draw(cls, folder, name, seed, *, bell=False, skew=None, thin=False, pool=900):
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

    def learner(self, labels=None, **settings):
        learner = csframe.build(
            "active-csl",
            cost_matrix=self.costs,
            labeling_cost=self.prices,
            random_state=self.seed,
            n_jobs=1,
            **settings,
        )
        return learner.fit(self.X, self.start if labels is None else labels)

    def curve(self, rule, budget):
        """Before each query: the spending, the test loss, and the gain per price that it offers."""
        learner, steps = self.learner(rule=rule, budget=budget, horizon=math.inf), []
        while True:
            query = learner.query()
            offer = query.gains[0] / query.prices[0] if query else 0.0
            steps.append((learner.spent_, -learner.score(self.X_test, self.y_test), offer))
            if not query:
                return np.transpose(steps)
            learner.teach(query.rows, self.y[query.rows])


def over_seeds(options, function, *arguments, **keywords):
    jobs = (
        delayed(function)(options.folder, *arguments, seed, **keywords)
        for seed in range(options.seeds)
    )
    return Parallel(-1)(jobs)


def mean_losses(folder, name, seed, rules, bell):
    case = Case.draw(folder, name, seed, bell=bell)
    curves = (case.curve(rule, 120) for rule in rules)
    return [
        loss[np.searchsorted(spent, np.arange(10, 121), "right") - 1].mean()
        for spent, loss, _ in curves
    ]


def curves(options):
    rules = ["random", *options.rules]
    for bell in (True, False):
        table_head("bell-shaped prices" if bell else "equal prices", "random's loss", *rules[1:])
        ratios = {}
        for name in [*SETS, "liver"]:
            random, *others = np.mean(
                over_seeds(options, mean_losses, name, rules=rules, bell=bell), axis=0
            )
            ratios[name] = np.array(others) / random
            table_row(name, f"{random:.3f}", *(f"{ratio:.2f}" for ratio in ratios[name]))
        means = np.transpose([ratios[name] for name in SETS])
        table_row("geometric mean, without liver", "", *(f"{geometric_mean(m):.3f}" for m in means))


def value_curve(folder, name, seed, **variant):
    return Case.draw(folder, name, seed, **variant).curve("value", 300)


def stopping(options):
    skewed = [
        (n, {"skew": s, "thin": t}) for n in SETS[0:3:2] for s in (100, 1000) for t in (False, True)
    ]
    for cases in ([(name, {}) for name in SETS], skewed):
        table_head("set", *(f"horizon {horizon}" for horizon in HORIZONS))
        ratios = []
        for name, variant in cases:
            spent, loss, offer = np.moveaxis(
                over_seeds(options, value_curve, name, **variant), 1, 0
            )
            cells = []
            for horizon in HORIZONS:
                total, stop = spent + horizon * loss, (horizon * offer < 1).argmax(axis=1)
                ratios.append(total[np.arange(len(stop)), stop].mean() / total.mean(axis=0).min())
                cells.append(
                    f"{ratios[-1]:.2f} ({stop.mean():.0f} / {total.mean(axis=0).argmin()})"
                )
            label = f", {variant['skew']}:1{', 5%' * variant['thin']}" if variant else ""
            table_row(name + label, *cells)
        table_row("geometric mean", f"{geometric_mean(ratios):.3f}", "", "")


def verdicts(case):
    """BDELTACOST's verdict on each of the paper's comparisons, after spending 40."""

    def labels(rule, estimator):
        learner = case.learner(
            rule=rule,
            budget=40,
            horizon=None if rule == "retrain" else math.inf,
            **trees(estimator),
        )
        learner.run(case.y.__getitem__)
        return learner.labels_

    def trees(estimator):
        return {"estimator": estimator, "estimator_params": {"n_estimators": 25, "smoothing": 1.0}}

    def decisions(bought, estimator):
        return case.learner(bought, **trees(estimator)).predict(case.X_test).astype(int)

    bought = labels("retrain", "bagged-pet")
    retrain = decisions(bought, "bagged-pet")
    random = decisions(labels("random", "bagged-pet"), "bagged-pet")
    pairs = {
        "retrain against random": (retrain, random),
        "value against random": (decisions(labels("value", "bagged-pet"), "bagged-pet"), random),
        # Both estimators have the same probabilities, and so would buy the same labels.
        "confidence against averaged": (decisions(bought, "confidence"), retrain),
        "forest against bagged PETs": (
            decisions(labels("retrain", "random-forest"), "random-forest"),
            retrain,
        ),
    }
    return {
        name: (
            cost_difference(case.y_test, a, b, cost_matrix=case.costs),
            case.costs[case.y_test, b].mean(),
        )
        for name, (a, b) in pairs.items()
    }


def paper_verdicts(folder, name, seed):
    return verdicts(Case.draw(folder, name, seed, bell=True, pool=120))


def paper(options):
    for name in PAPER_SETS:
        runs = over_seeds(options, paper_verdicts, name)
        if name == PAPER_SETS[0]:
            table_head("set", *runs[0])
        cells = []
        for comparison in runs[0]:
            gaps, bases = zip(*(run[comparison] for run in runs), strict=True)
            tally = Counter(
                "win" if gap.high < 0 else "loss" if gap.low > 0 else "tie" for gap in gaps
            )
            ratio = 1 + sum(gap.estimate for gap in gaps) / sum(bases)
            cells.append(f"{ratio:.2f} ({tally['win']}-{tally['tie']}-{tally['loss']})")
        table_row(name, *cells)


if __name__ == "__main__":
    tables = {"curves": curves, "stopping": stopping, "paper": paper}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--rules", nargs="+", default=["value", "margin"])
    arguments = parser.parse_args()
    tables[arguments.table](arguments)
