"""`auto` on raw text, beside TF-IDF with logistic regression and the Bayes rule.

python benchmarks/text.py cost FOLDER [--encoder embedding]
python benchmarks/text.py speed FOLDER
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from datasets import geometric_mean, read, table_head, table_row
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import csframe

SETS = ("banking77", "trec-questions")
SEEDS = (0, 1, 2)
N_TRAIN, N_TEST = 3_000, 1_500
BANKING_TRAIN = 10_003  # the standard training rows, which come first


def peer(texts, y):
    words = TfidfVectorizer(ngram_range=(1, 2))
    return make_pipeline(words, LogisticRegression(C=100, max_iter=1000)).fit(texts.iloc[:, 0], y)


def numbered(folder, name):
    texts, labels = read(folder, name)
    return texts, np.unique(labels, return_inverse=True)[1]


def costs_of(texts, y, seed, encoder):
    """The mean test cost of the peer and of `auto`, on one shuffle with its own costs."""
    rng, size = np.random.default_rng(seed), y.max() + 1
    train, test = np.split(rng.permutation(len(y))[: N_TRAIN + N_TEST], [N_TRAIN])
    costs = rng.uniform(1, 10, (size, size)) * (1 - np.eye(size))
    rival = peer(texts.iloc[train], y[train])
    theirs = (rival.predict_proba(texts.iloc[test, 0]) @ costs[rival.classes_]).argmin(axis=1)
    matrix = csframe.CostMatrix(costs, labels=range(size))
    model = csframe.build("auto", cost_matrix=matrix, encoder=encoder, random_state=seed)
    ours = model.fit(texts.iloc[train], y[train]).predict(texts.iloc[test])
    return costs[y[test], theirs].mean(), costs[y[test], ours].mean()


def cost(folder, encoder):
    table_head("set", "peer", f"`auto`, `{encoder}`", "ratio")
    ratios = []
    for name in SETS:
        texts, y = numbered(folder, name)
        theirs, ours = np.mean([costs_of(texts, y, seed, encoder) for seed in SEEDS], axis=0)
        ratios.append(ours / theirs)
        table_row(name, f"{theirs:.3f}", f"{ours:.3f}", f"{ratios[-1]:.3f}")
    table_row("geometric mean", "", "", f"{geometric_mean(ratios):.3f}")


def timed_fit(folder, who, n_rows):
    """The seconds, the peak memory in GB, and the accuracy on banking77's standard test rows."""

    def fit(rows):
        if who == "peer":
            return peer(texts.iloc[rows], y[rows])
        return csframe.build("auto", random_state=0).fit(texts.iloc[rows], y[rows])

    texts, y = numbered(folder, "banking77")
    order = np.random.default_rng(0).permutation(BANKING_TRAIN)
    fit(order[y[order] < 3][:100])  # so that imports and compiling are not timed
    started = time.perf_counter()
    model = fit(order[:n_rows])
    seconds = time.perf_counter() - started
    test = texts.iloc[BANKING_TRAIN:]
    right = model.predict(test.iloc[:, 0] if who == "peer" else test) == y[BANKING_TRAIN:]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024), right.mean()


def speed(folder, n_rows):
    table_head("fit", "rows", "seconds", "peak GB", "test accuracy")
    times = []
    for who, rows in (("peer", n_rows), ("auto", n_rows), ("auto", n_rows // 10)):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, peak, accuracy = fresh.submit(timed_fit, folder, who, rows).result()
        times.append(seconds)
        table_row(who, f"{rows:,}", f"{seconds:.1f}", f"{peak:.2f}", f"{accuracy:.1%}")
    print(f"\nauto takes {times[1] / times[0]:.1f} times the peer's time.")
    print(f"Ten times the text takes {times[1] / times[2]:.1f} times the time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("cost", "speed"))
    parser.add_argument("folder")
    parser.add_argument("--encoder", default="ngrams")
    parser.add_argument("--rows", type=int, default=BANKING_TRAIN)
    arguments = parser.parse_args()
    if arguments.what == "cost":
        cost(arguments.folder, arguments.encoder)
    else:
        speed(arguments.folder, arguments.rows)
