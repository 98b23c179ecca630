"""Screening papers with `horizon="pool"`, beside what screening tools do."""

import time

import numpy as np
from datasets import geometric_mean, table_head, table_row
from labeling_cases import load, over_seeds
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import csframe

SETS, MISSES = ["screen-cohen", "screen-depression"], (20, 100)
FALSE_POSITIVE, BATCH, NEGATIVES_IN_A_ROW = 5, 20, 100


def given_rows(y, seed):
    rng = np.random.default_rng(seed)
    drawn = (rng.choice(np.flatnonzero(y == k), n, replace=False) for k, n in ((1, 1), (0, 9)))
    return np.concatenate(list(drawn))


def peer_order(texts, y, given):
    """The order in which the peer would read all the other rows, and the time of each round."""
    terms = TfidfVectorizer(ngram_range=(1, 2), stop_words="english", min_df=2).fit_transform(texts)
    read, times = given, []
    while len(rest := np.setdiff1d(np.arange(len(y)), read)):
        start = time.process_time()
        model = LogisticRegression(C=10, class_weight="balanced").fit(terms[read], y[read])
        read = np.append(read, rest[np.argsort(-model.decision_function(terms[rest]))[:BATCH]])
        times.append(time.process_time() - start)
    return read[len(given) :], times


def screened(X, y, given, miss, seed):
    """csframe's learner where it stops by itself, and the time of each round."""
    costs = csframe.CostMatrix([[0, FALSE_POSITIVE], [miss, 0]], [0, 1])
    learner = csframe.build(
        "active-csl", cost_matrix=costs, horizon="pool", n_jobs=1, random_state=seed
    )
    learner.fit(X, np.where(np.isin(np.arange(len(y)), given), y, np.nan))
    times, start = [], time.process_time()
    while query := learner.query(BATCH):
        learner.teach(query.rows, y[query.rows])
        times.append(time.process_time() - start)
        start = time.process_time()
    return learner, times


def totals(folder, name, seed):
    """For each cost of a miss: the best stop, reading all, the peer, csframe, and their times."""
    X, y, _ = load(folder, name)
    given, cells = given_rows(y, seed), []
    order, peer_times = peer_order(X.iloc[:, 0], y, given)
    found = np.append(0, y[order].cumsum())
    is_dry = found[NEGATIVES_IN_A_ROW:] == found[:-NEGATIVES_IN_A_ROW]
    stop = NEGATIVES_IN_A_ROW + is_dry.argmax() if is_dry.any() else len(order)
    for miss in MISSES:
        peer = np.arange(len(found)) + miss * (found[-1] - found)
        learner, times = screened(X, y, given, miss, seed)
        wrong = learner.table()["decision"].to_numpy() != y
        ours = learner.spent_ + wrong @ np.where(y, miss, FALSE_POSITIVE)
        rounds = min(len(times), len(peer_times))
        both = sum(peer_times[:rounds]), sum(times[:rounds])
        cells.append([peer.min(), peer[-1], peer[stop], ours, learner.spent_, *both])
    return cells


def table(options):
    table_head(
        *("set, miss", "read everything", "the peer", "csframe", "rows read"),
        *("csframe over the peer", "a round, over the peer's"),
    )
    ratios = []
    for name in SETS:
        means = np.mean(over_seeds(options, totals, name), axis=0)
        for miss, (best, *own, read, peer_time, our_time) in zip(MISSES, means, strict=True):
            ratios.append(own[2] / own[1])
            over_best = (f"{total / best:.2f}" for total in own)
            beside = f"{read:,.0f}", f"{ratios[-1]:.2f}", f"{our_time / peer_time:.1f}"
            table_row(f"{name}, {miss}", *over_best, *beside)
    table_row("geometric mean", "", "", "", "", f"{geometric_mean(ratios):.3f}", "")
