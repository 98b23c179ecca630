"""Speed and memory, as ratios in one run: python benchmarks/speed.py TABLE [FOLDER]

Memory is read from /proc, so those rows need Linux.
"""

import argparse
import math
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import peers
from datasets import generated, numeric, proportional_split, read, table_head, table_row
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer

import csframe

FITS = [
    ("vehicle", "csovo", 5),
    ("segment", "csovo", 3),
    ("satimage", "csovo", 3),
    ("usps", "csovo", 1),
    ("letter", "csovo", 1),
    ("satimage", "auto", 3),
]


def timed(function, *arguments, repeats=1, **keywords):
    """The best time, and the result."""
    best = math.inf
    for _ in range(repeats):
        started = time.perf_counter()
        result = function(*arguments, **keywords)
        best = min(best, time.perf_counter() - started)
    return best, result


def spelt(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def race_row(what, theirs, ours):
    table_row(what, spelt(theirs), spelt(ours), f"{theirs / ours:,.1f}x")


def added_memory(function):
    """The seconds that `function` takes, and the bytes by which it raises this process's peak."""

    def status(name):
        return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    return timed(function)[0], status("VmHWM") - before


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def pairs(folder):
    table_head("task", "peer", "csframe", "faster by")
    for name, n_splits in (("satimage", 8), ("letter", 3)):
        seconds, paid = [], []
        for seed in range(n_splits):
            X, X_test, y, y_test, costs = proportional_split(*numeric(folder, name), seed)
            model = csframe.build("csovo", cost_matrix=costs, tune=False, random_state=seed)
            if seed == 0:  # give the peer the better of its two ways to use the cores
                threads = min(
                    {1, peers.CORES}, key=lambda n: timed(peers.all_pairs, X, y, costs, n)[0]
                )
            fits = (
                timed(peers.all_pairs, X, y, costs, threads),
                timed(lambda *a: a[0].fit(*a[1:]).predict, model, X, y),
            )
            for fit, predict in fits:
                predict(X_test[:1])
                whole, decisions = timed(predict, X_test, repeats=2)
                seconds.append((fit, whole, timed(predict, X_test[:1], repeats=10)[0]))
                paid.append(costs[y_test, decisions].mean())
        theirs, ours = np.median(np.reshape(seconds, (-1, 2, 3)), axis=0)
        for at, what in enumerate(("fit", "predict the test set", "predict one row")):
            race_row(f"{name}: {what}", theirs[at], ours[at])
        theirs, ours = np.reshape(paid, (-1, 2)).mean(axis=0)
        cells = f"{theirs:.1f}", f"{ours:.1f}", f"({ours / theirs - 1:+.1%})"
        table_row(f"{name}: test cost, {n_splits} splits", *cells)


def defaults(folder):
    table_head("fit with the defaults", "peer", "csframe", "ratio")
    for method in ("csovo", "auto"):  # loads the libraries and the kernels
        csframe.build(method, cv=2).fit(*generated(600, 12, 4))
    for name, method, n_splits in FITS:
        seconds = []
        for seed in range(n_splits):
            X, _, y, _, costs = proportional_split(*numeric(folder, name), seed)
            model = csframe.build(method, cost_matrix=costs, random_state=seed)
            peer = min(timed(peers.all_pairs, X, y, costs, n)[0] for n in {1, peers.CORES})
            seconds.append((peer, timed(model.fit, X, y)[0]))
        theirs, ours = np.median(seconds, axis=0)
        table_row(f"`{method}` on {name}", spelt(theirs), spelt(ours), f"{ours / theirs:.2f}")


def fit_at_scale(shape):
    X, y = generated(*shape)
    costs = csframe.CostMatrix.random("proportional", y, random_state=0)
    model = csframe.build("csovo", cost_matrix=costs, tune=False, random_state=0)
    csframe.build("csovo", tune=False).fit(X[:200], y[:200] % 2)  # loads the libraries
    return *added_memory(lambda: model.fit(X, y)), X.nbytes


def scale(_):
    table_head("rows x features, classes", "time", "added memory", "over the data's size")
    for shape in ((100_000, 20, 10), (1_000_000, 20, 10), (50_000, 20, 100)):
        seconds, added, size = in_new_process(fit_at_scale, shape)
        table_row(
            "{:,} x {}, {}".format(*shape),
            spelt(seconds),
            f"{added / 1e6:,.0f} MB",
            f"{added / size:.1f}x",
        )


def one_row(folder):
    """The booster has 100 trees on the same columns, as codes."""
    X, y = read(folder, "german-credit")
    codes = X.apply(lambda cells: cells if cells.dtype.kind in "if" else cells.factorize()[0])
    codes = codes.to_numpy(float)
    booster = LGBMClassifier(verbose=-1).fit(codes, y).booster_
    model = csframe.build("csovo", cost_matrix=[[0, 5], [1, 0]], random_state=0).fit(X, y)
    table_head("one row of german-credit", "a bare booster on an array", "csframe", "ratio")
    for what, row in (("a dict", X.iloc[0].to_dict()), ("a pandas frame", X[:1])):
        theirs = timed(booster.predict, codes[:1], repeats=3000)[0]
        ours = timed(model.predict, row, repeats=3000)[0]
        table_row(what, spelt(theirs), spelt(ours), f"{ours / theirs:.1f}")


def retrain(_):
    """Both try every label of the same 60 candidates."""
    X, y = load_breast_cancer(return_X_y=True)
    costs, order = np.array([[0.0, 5], [1, 0]]), np.random.default_rng(0).permutation(len(y))[:160]
    X, y, start = X[order], y[order], np.where(np.arange(160) < 100, y[order], np.nan)
    forest = {"estimator": "random-forest", "estimator_params": {"n_estimators": 50}}
    learner = csframe.build(
        "active-csl", cost_matrix=costs, rule="retrain", random_state=0, **forest
    )
    ours = timed(lambda: learner.fit(X, start).query(), repeats=5)[0]
    peers.expected_error_query(X, start, costs, [100])
    theirs = timed(peers.expected_error_query, X, start, costs, np.arange(100, 160))[0]
    table_head("a query", "peer", "csframe", "faster by")
    race_row("`retrain`", theirs, ours)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (pairs, defaults, scale, one_row, retrain)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", nargs="?", help="holds the data sets")
    arguments = parser.parse_args()
    tables[arguments.table](arguments.folder)
