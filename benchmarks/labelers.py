"""Labelers who make mistakes: python benchmarks/labelers.py {checks,useless,votes,scale} FOLDER"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import geometric_mean, read, table_head, table_row

import csframe

SETS = {"llm-stance": "llm", "llm-babe": "llm", "llm-banking77": "llm", "noisy-hausa": "noisy"}
MAX_ROWS, POOL_SHARE, CHECKS, BATCH = 3_000, 0.6, 300, 30
PRICES = {"machine": 0.02, "person": 1, "other": 0}


class Case:
    """A pool that a machine has labeled, test rows, and costs. Classes are numbered."""

    def __init__(self, folder, name, seed):
        frame, labels = read(folder, name)
        rng = np.random.default_rng(seed)
        classes, y = np.unique(labels, return_inverse=True)
        rows = rng.permutation(len(y))[:MAX_ROWS]
        pool, test = np.split(rows, [int(POOL_SHARE * len(rows))])
        self.seed, self.size = seed, len(classes)
        self.costs = rng.uniform(1, 10, (self.size, self.size)) * (1 - np.eye(self.size))
        self.X, self.X_test = frame[["text"]].iloc[pool], frame[["text"]].iloc[test]
        self.y, self.y_test = y[pool], y[test]
        self.answers = classes.searchsorted(frame[SETS[name]].iloc[pool])
        stated = frame.get("llm_confidence")
        self.confidence = None if stated is None else stated.to_numpy()[pool]

    def outcome(self, decisions, labels, checked):
        return {
            "test": self.costs[self.y_test, decisions].mean(),
            "pool": self.costs[self.y, labels].mean(),
            "found": np.sum(self.answers[checked] != self.y[checked]),
        }


def learner_for(costs, seed):
    return csframe.build(
        "active-csl",
        cost_matrix=csframe.CostMatrix(costs, list(range(len(costs)))),
        labeling_cost=PRICES,
        trusted=["person"],
        horizon=np.inf,
        random_state=seed,
    )


def with_csframe(case, other=None):
    """The default learner spends the checks. `other` has a second labeler's answers."""
    learner, everything = learner_for(case.costs, case.seed).fit(case.X), np.arange(len(case.y))
    learner.teach(everything, case.answers, labeler="machine", confidence=case.confidence)
    if other is not None:
        learner.teach(everything, other, labeler="other")
    checked = []
    for _ in range(CHECKS // BATCH):
        rows = learner.query(BATCH, "person").rows
        learner.teach(rows, case.y[rows], labeler="person")
        checked += rows.tolist()
    outcome = case.outcome(learner.predict(case.X_test), learner.labels_.astype(int), checked)
    error = learner.labelers_["machine"]["accuracy"] - np.mean(case.answers == case.y)
    return outcome | {"error": error}


def logistic():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=30, max_iter=300)


def tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def out_of_fold(X, labels):
    """Cross-validated probabilities, and the labels numbered among the classes that occur."""
    from sklearn.model_selection import cross_val_predict

    codes = np.unique(labels, return_inverse=True)[1]
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than folds
        return cross_val_predict(logistic(), X, codes, cv=5, method="predict_proba"), codes


def with_peers(case):
    """The usual recipe, and the same with cleanlab's ranking. Both decide by expected cost."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    words = tf_idf().fit(case.X["text"])
    X, X_test = words.transform(case.X["text"]), words.transform(case.X_test["text"])
    probabilities, codes = out_of_fold(X, case.answers)
    with warnings.catch_warnings(action="ignore"):
        flagged = find_label_issues(codes, probabilities, n_jobs=1)
    margins = get_label_quality_scores(codes, probabilities, method="normalized_margin")
    orders = {
        "peer": np.argsort(probabilities[np.arange(len(codes)), codes]),
        "cleanlab": np.lexsort((margins, ~flagged)),
    }
    outcomes = {}
    for name, order in orders.items():
        labels, checked = case.answers.copy(), order[:CHECKS]
        labels[checked] = case.y[checked]
        model = logistic().fit(X, labels)
        decisions = (model.predict_proba(X_test) @ case.costs[model.classes_]).argmin(axis=1)
        outcomes[name] = case.outcome(decisions, labels, checked)
    return outcomes


def checks(folder, seeds):
    names, ratios = ("csframe", "peer", "cleanlab"), []
    table_head("set", "test cost", "ratio", "pool", "ratio", "errors found", "accuracy off by")
    for name in SETS:
        cases = [Case(folder, name, seed) for seed in seeds]
        runs = [{"csframe": with_csframe(case)} | with_peers(case) for case in cases]
        test, pool, found = (
            [np.mean([run[who][what] for run in runs]) for who in names]
            for what in ("test", "pool", "found")
        )
        ratios.append((test[0] / test[1], pool[0] / pool[1]))
        table_row(
            name,
            " / ".join(f"{cost:.2f}" for cost in test),
            f"{ratios[-1][0]:.2f}",
            " / ".join(f"{cost:.2f}" for cost in pool),
            f"{ratios[-1][1]:.2f}",
            " / ".join(f"{count:.0f}" for count in found),
            ", ".join(f"{100 * run['csframe']['error']:+.1f}" for run in runs),
        )
    test, pool = (f"{geometric_mean(own):.3f}" for own in zip(*ratios, strict=True))
    table_row("geometric mean", "", test, "", pool, "", "")


def useless_answers(case):
    rng, n_rows = np.random.default_rng([case.seed, 1]), len(case.y)
    return {
        "lazy": np.full(n_rows, np.bincount(case.y).argmax()),
        "random": rng.integers(case.size, size=n_rows),
        "adversarial": (case.y + rng.integers(1, case.size, n_rows)) % case.size,
    }


def useless(folder, seeds):
    """Test cost with one more labeler on every row, over that without them."""
    table_head("set", "lazy", "random", "adversarial")
    ratios = []
    for name in SETS:
        cases = [Case(folder, name, seed) for seed in seeds]
        costs = [
            [with_csframe(case, other)["test"] for other in [None, *useless_answers(case).values()]]
            for case in cases
        ]
        alone, *others = np.mean(costs, axis=0)
        ratios.append(np.array(others) / alone)
        table_row(name, *(f"{ratio:.3f}" for ratio in ratios[-1]))
    table_row("geometric mean", *(f"{geometric_mean(own):.3f}" for own in np.transpose(ratios)))


def votes(folder, _):
    """Real votes with no trusted label: the mean cost of the labels that each method settles on."""
    from crowdkit.aggregation import DawidSkene

    table_head("set", "csframe", "csframe, no features", "majority", "crowd-kit's Dawid-Skene")
    for name, missed in (("crowd-products", 5), ("music-genre", 1)):
        X, truth = read(folder, name)
        cast = pd.read_csv(next(Path(folder).glob(f"{name}.votes.csv*")), dtype={"label": str})
        classes, y = np.unique(truth, return_inverse=True)
        cast["label"], costs = classes.searchsorted(cast["label"]), 1 - np.eye(len(classes))
        costs[-1] *= missed
        counts = pd.crosstab(cast["row"], cast["label"])
        rows, leading = counts.index.to_numpy(), counts.eq(counts.max(axis=1), axis=0).to_numpy()
        majority = (leading * costs[y[rows]]).sum(axis=1) / leading.sum(axis=1)
        peer = DawidSkene().fit_predict(cast.rename(columns={"row": "task", "annotator": "worker"}))
        blank = np.zeros((len(y), 1))
        features = [blank if name == "crowd-products" else X, blank]  # its one column is a number
        own = [costs[y[rows], aggregated(one, cast, costs)[rows]].mean() for one in features]
        theirs = majority.mean(), costs[y[rows], peer[rows].to_numpy(int)].mean()
        table_row(name, *(f"{cost:.3f}" for cost in (*own, *theirs)))


def aggregated(X, cast, costs):
    """`labels_` after all the votes. They enter at once, as from a project, to refit only once."""
    from csframe.active.ledger import Event, LabelEvent

    matrix = csframe.CostMatrix(costs, list(range(len(costs))))
    learner = csframe.build("active-csl", cost_matrix=matrix, random_state=0).fit(X)
    lines = cast[["row", "label", "annotator"]].itertuples(index=False)
    learner._run.replay(LabelEvent(row, Event.ANSWERED, k, str(who)) for row, k, who in lines)
    return np.array([-1 if label is None else label for label in learner.labels_])


def scale(folder, _, n_rows=100_000, n_checks=1_000):
    """Each text joins two of one class of trec-questions. The machine errs on a fifth of them."""
    frame, labels = read(folder, "trec-questions")
    rng, codes = np.random.default_rng(0), np.unique(labels, return_inverse=True)[1]
    size, first = codes.max() + 1, rng.integers(len(codes), size=n_rows)
    y, by_class, counts = codes[first], np.argsort(codes), np.bincount(codes)
    second = by_class[(np.cumsum(counts) - counts)[y] + rng.integers(counts[y])]
    texts = frame["text"].to_numpy(object)[first] + " " + frame["text"].to_numpy(object)[second]
    answers = (y + rng.integers(1, size, n_rows) * (rng.random(n_rows) < 0.2)) % size

    learner = learner_for(1 - np.eye(size), 0).fit(pd.DataFrame({"text": texts}))
    learner.teach(np.arange(n_rows), answers, labeler="machine")
    learner.teach(np.arange(n_checks - BATCH), y[: n_checks - BATCH], labeler="person")
    rows = learner.query(BATCH, "person").rows
    start = time.process_time()
    learner.teach(rows, y[rows], labeler="person").query(BATCH, "person")
    own = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    X, start = tf_idf().fit_transform(texts), time.process_time()
    logistic().fit(X, answers).predict_proba(X)
    peer = time.process_time() - start
    table_head("teach and query", "the peer's refit and scoring", "ratio", "peak memory")
    table_row(f"{own:.1f} s", f"{peer:.1f} s", f"{own / peer:.2f}", f"{peak:.2f} GB")


if __name__ == "__main__":
    tables = {"checks": checks, "useless": useless, "votes": votes, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    tables[options.table](options.folder, options.seeds)
