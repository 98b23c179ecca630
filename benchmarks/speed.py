"""Speed and memory, as ratios in one run: python benchmarks/speed.py TABLE [FOLDER]

Memory is read from /proc, so those rows need Linux.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import peers
import polars as pl
from datasets import generated, numeric, proportional_split, table_head, table_row
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

import csframe

FITS = [("satimage", "csovo", 3), ("satimage", "auto", 3), ("letter", "csovo", 1)]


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


def query_a_large_pool():
    X, y = generated(1_000_000, 20, 2)
    start = np.where(np.arange(len(y)) < 1000, y, np.nan)
    learner = csframe.build("active-csl", cost_matrix=[[0, 1], [5, 0]], random_state=0)
    learner.fit(X[:2000], start[:2000]).query()  # loads the kernels
    added = added_memory(lambda: learner.fit(X, start).query())[1]
    forest = RandomForestClassifier(64, n_jobs=-1, random_state=0).fit(X[:1000], y[:1000])
    ours = timed(lambda: learner.teach(0, y[0]).query(), repeats=3)[0]
    return timed(forest.predict_proba, X, repeats=2)[0], ours, added / X.nbytes


def queries(_):
    X, y = load_breast_cancer(return_X_y=True)
    costs, order = np.array([[0.0, 5], [1, 0]]), np.random.default_rng(0).permutation(len(y))
    start = np.where(np.isin(np.arange(len(y)), order[:100]), y, np.nan)
    table_head("query, refit included", "peer", "csframe", "faster by")
    for rule in ("retrain", "value"):
        settings = {"rule": rule, "estimator_params": {"n_estimators": 50}, "random_state": 0}
        learner = csframe.build("active-csl", cost_matrix=costs, **settings).fit(X, start)
        ours = timed(
            lambda one: one.release().teach(order[0], y[order[0]]).query(), learner, repeats=5
        )[0]
        peers.expected_error_query(rule, X, start, costs, order[100:101])
        theirs = timed(peers.expected_error_query, rule, X, start, costs, order[100:160])[0]
        race_row(f"`{rule}` (the peer on 60 of 469 candidates, scaled)", theirs * 469 / 60, ours)
    theirs, ours, added = in_new_process(query_a_large_pool)
    race_row(f"`value` on 1,000,000 x 20 (adding {added:.2f}x the pool's memory)", theirs, ours)


def command(*arguments):
    """Run Python, and give the peak of its memory."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, *arguments], env=environment, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return usage.ru_maxrss * 1024


def startup(folder):
    table_head("in a new process", "reference", "csframe", "ratio")
    X, _, y, _, costs = proportional_split(*numeric(folder, "letter"), 0)
    with tempfile.TemporaryDirectory() as scratch:
        csframe.save(
            csframe.build("csovo", cost_matrix=costs, tune=False).fit(X, y), f"{scratch}/model"
        )
        load = f"import csframe; csframe.load('{scratch}/model').predict([{X[0].tolist()}])"
        for what, reference, ours in (
            (
                "`csframe --help` against `import numpy`",
                "import numpy",
                ["-m", "csframe", "--help"],
            ),
            (
                "load letter's model and predict a row, against `import lightgbm`",
                "import lightgbm",
                ["-c", load],
            ),
        ):
            theirs, ours = (timed(command, *run, repeats=8)[0] for run in (["-c", reference], ours))
            table_row(what, spelt(theirs), spelt(ours), f"{ours / theirs:.2f}")


def write_rows(scratch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(5_000_000, 5)).round(4))
    frame = frame.with_columns(shop=pl.Series(list("abcd"))[rng.integers(4, size=len(frame))])
    sample = frame[:5000]
    csframe.save(
        csframe.build("csovo", tune=False).fit(sample, sample[:, 0] > sample[:, 1]),
        f"{scratch}/model",
    )
    for rows in (500_000, 5_000_000):
        frame[:rows].write_csv(f"{scratch}/{rows}.csv")
        frame[:rows].write_parquet(f"{scratch}/{rows}.parquet")


def streaming(_):
    table_head("`csframe predict`", "500,000 rows", "5,000,000 rows", "ratio of memory")
    with tempfile.TemporaryDirectory() as scratch:
        in_new_process(write_rows, scratch)  # a child's peak starts from its parent's size
        for kind in ("csv", "parquet"):
            runs = [
                timed(
                    command,
                    "-m",
                    "csframe",
                    "predict",
                    f"{scratch}/model",
                    f"{scratch}/{rows}.{kind}",
                )
                for rows in (500_000, 5_000_000)
            ]
            table_row(
                kind,
                *(f"{peak / 1e6:.0f} MB, {spelt(s)}" for s, peak in runs),
                f"{runs[1][1] / runs[0][1]:.2f}",
            )


if __name__ == "__main__":
    tables = {
        table.__name__: table for table in (pairs, defaults, scale, queries, startup, streaming)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument(
        "folder", nargs="?", help="holds letter and satimage; without it, data is generated"
    )
    arguments = parser.parse_args()
    tables[arguments.table](arguments.folder)
