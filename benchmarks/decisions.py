"""Capacity and priors: python benchmarks/decisions.py {batch,shares,review,priors} [FOLDER]"""

import argparse

import numpy as np
from datasets import read, table_head, table_row
from sklearn.model_selection import train_test_split
from speed import added_memory, in_new_process, spelt, timed

import csframe
from csframe.metrics import mean_cost

SPLITS = 3
MISSES = {"bank-marketing": ("yes", 6), "churn-tv": ("1", 12)}  # the positive class, and its cost


def split(y, seed, **sizes):
    return train_test_split(np.arange(len(y)), stratify=y, random_state=seed, **sizes)


def capped_batch(n_classes):
    rng = np.random.default_rng(0)
    probabilities, cells = rng.dirichlet(np.ones(n_classes), 1_000_000), rng.random((n_classes, 5))
    costs = csframe.CostMatrix(cells, range(n_classes), actions=list("abcde"))
    cheapest = np.array(list("abcde"))[np.argsort(cells.mean(axis=0))[:3]]
    capacity = dict(zip(cheapest.tolist(), (0.05, 0.02, 0.1), strict=True))
    csframe.decide(probabilities[:100_000], costs, capacity=capacity)  # loads the kernels
    added = added_memory(lambda: csframe.decide(probabilities, costs, capacity=capacity))[1]
    free, capped = (
        timed(csframe.decide, probabilities, costs, capacity=c, repeats=3)[0]
        for c in (None, capacity)
    )
    return free, capped, added / (8 * 5 * len(probabilities))


def batch(_):
    table_head("classes", "uncapped", "capped", "ratio", "added memory over the expected costs'")
    for n_classes in (2, 5):
        free, capped, memory = in_new_process(capped_batch, n_classes)
        table_row(n_classes, spelt(free), spelt(capped), f"{capped / free:.1f}", f"{memory:.1f}")


def two_classes(folder, name):
    frame, labels = read(folder, name)
    positive, miss = MISSES[name]
    return (
        frame.loc[:, ~frame.columns.str.startswith("cost_")],
        (labels == positive).astype(int),
        miss,
    )


def shares(folder):
    table_head("set", "share asked for", "on new rows: least", "mean", "most")
    for name in MISSES:
        X, y, miss = two_classes(folder, name)
        costs = {
            0: {"pass": 0, "act": 1, "review": 0.2},
            1: {"pass": miss, "act": 0, "review": 0.2},
        }
        used = []
        for seed in range(SPLITS):
            train, test = split(y, seed, train_size=5000)
            model = csframe.build(cost_matrix=costs, capacity={"review": 0.05}, random_state=seed)
            used.append(
                np.mean(model.fit(X.iloc[train], y[train]).predict(X.iloc[test]) == "review")
            )
        table_row(name, "5%", *(f"{summary(used):.2%}" for summary in (np.min, np.mean, np.max)))


def review(folder):
    frame, y = read(folder, "sales-fraud")
    known = frame["amount"].notna().to_numpy()
    X, y = frame[known], y[known]
    X = X.assign(over_median=X["amount"] / X["quantity"] / X["product_median_unit_price"])
    cells = {
        "fraud": {"pass": "0.5 * amount", "block": 0, "review": 50},
        "ok": {"pass": 0, "block": "0.1 * amount", "review": 50},
    }
    costs, paid = csframe.CostMatrix(cells, known=["amount"]), []
    for seed in range(SPLITS):
        train, test = split(y, seed, test_size=0.4)
        model, new = csframe.build(cost_matrix=costs, random_state=seed), X.iloc[test]
        unreviewed = model.fit(X.iloc[train], y[train]).predict(new, capacity={"review": 0})
        largest = new["amount"].rank(ascending=False, method="first") <= int(0.02 * len(new))
        policies = {
            "no review": unreviewed,
            "the largest amounts": np.where(largest, "review", unreviewed),
            "`capacity`": model.predict(new, capacity={"review": 0.02}),
        }
        paid.append(
            [mean_cost(y[test], made, cost_matrix=costs, X=new) for made in policies.values()]
        )
    table_head("the 2% to review", "cost of a row", "over the largest amounts'")
    means = np.mean(paid, axis=0)
    for policy, mean in zip(policies, means, strict=True):
        table_row(policy, f"{mean:.1f}", f"{mean / means[1]:.2f}")


def priors(folder):
    table_head("set", "at the true shares", "50/50", "50/50 with `priors`", "ratio")
    for name in MISSES:
        X, y, miss = two_classes(folder, name)
        paid = []
        for seed in range(SPLITS):
            train, test = split(y, seed, test_size=0.4)
            positives = train[y[train] == 1]
            balanced = np.append(positives, train[y[train] == 0][: len(positives)])
            models = [
                csframe.build(cost_matrix=[[0, 1], [miss, 0]], priors=told, random_state=seed).fit(
                    X.iloc[rows], y[rows]
                )
                for rows, told in (
                    (train, None),
                    (balanced, None),
                    (balanced, {1: y[train].mean()}),
                )
            ]
            paid.append([-model.score(X.iloc[test], y[test]) for model in models])
        means = np.mean(paid, axis=0)
        table_row(name, *(f"{mean:.3f}" for mean in means), f"{means[2] / means[0]:.3f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (batch, shares, review, priors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", nargs="?")
    arguments = parser.parse_args()
    tables[arguments.table](arguments.folder)
