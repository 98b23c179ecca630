"""One `teach` and the next `query` on many texts, beside the peer's refit and scoring."""

import math
import resource
import sys
import time

import numpy as np
from datasets import table_head, table_row
from labeling_cases import load
from labeling_text import peer
from sklearn.feature_extraction.text import TfidfVectorizer

import csframe

STEPS = 32  # one whole cycle: the model is solved anew once in so many labels


def reworded(folder, count):
    """banking77's texts, each with one word from another text of its class put in."""
    (frame, y, _), rng = load(folder, "banking77"), np.random.default_rng(0)
    words = [text.split() for text in frame.iloc[:, 0]]
    of_class = [np.flatnonzero(y == k) for k in range(y.max() + 1)]
    rows, texts = rng.integers(len(y), size=count), []
    for row in rows:
        own, other = list(words[row]), words[rng.choice(of_class[y[row]])]
        own.insert(rng.integers(len(own) + 1), other[rng.integers(len(other))])
        texts.append(" ".join(own))
    return texts, y[rows]


def step_times(texts, y, n_labels):
    labels = np.where(np.arange(len(y)) < n_labels - 1, y, np.nan)
    learner = csframe.build("active-csl", horizon=math.inf, random_state=0)
    rows, times = learner.fit({"text": texts}, labels).query().rows, []
    for _ in range(STEPS):
        start = time.perf_counter()
        rows = learner.teach(rows, y[rows]).query().rows
        times.append(time.perf_counter() - start)
    return times


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def table(options):
    texts, y = reworded(options.folder, options.pool)
    # csframe goes first, so that the process's peak memory is its own.
    counts = min(1_000, options.pool // 10), options.pool // 5
    ours = [(step_times(texts, y, count), peak_megabytes()) for count in counts]

    X = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts)
    start = time.perf_counter()
    peer().fit(X[: counts[0]], y[: counts[0]]).predict_proba(X)
    theirs = time.perf_counter() - start

    table_head("labels", "csframe, mean", "slowest", "peak memory", "peer", "ratio")
    for count, (times, peak) in zip(counts, ours, strict=True):
        beside = (
            (f"{theirs:.2f} s", f"{np.mean(times) / theirs:.3f}")
            if count == counts[0]
            else ("", "")
        )
        table_row(
            f"{count:,}",
            f"{np.mean(times):.2f} s",
            f"{max(times):.2f} s",
            f"{peak:,.0f} MB",
            *beside,
        )
