"""Labelers who make mistakes: python benchmarks/labelers.py TABLE... [--data FOLDER] [--small]

Without a folder, generated texts and votes stand in for the data sets.
"""

import argparse
import resource
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import geometric_mean, read, table_head, table_row

import csframe
from csframe.active.ledger import Event, LabelEvent
from csframe.projects import sample

SETS = {"llm-stance": "llm", "llm-babe": "llm", "llm-banking77": "llm", "noisy-hausa": "noisy"}
TABLES = ("segment", "vehicle", "dna")
MAX_ROWS, POOL_SHARE, CHECKS, BATCH, FLIPPED_SHARE = 3_000, 0.6, 300, 50, 0.15


def flipped(y, share, rng):
    """The class numbers, with that share of them replaced by another class at random."""
    size = y.max() + 1
    return (y + rng.integers(1, size, len(y)) * (rng.random(len(y)) < share)) % size


@cache
def load(folder, name):
    """A set's columns, its class numbers, and its classes. Without a folder, generated tickets."""
    if folder is None:
        frame = pd.DataFrame(sample.tickets(250), columns=["id", "text", "channel", "label"])
        classes, y = np.unique(frame["label"], return_inverse=True)
        y = flipped(y, 0.15, np.random.default_rng(1))  # or else no method would ever err
        answers = classes[flipped(y, 0.3, np.random.default_rng(0))]
        return frame[["text"]].assign(llm=answers, noisy=answers), y, classes
    frame, labels = read(folder, name)
    classes, y = np.unique(labels, return_inverse=True)
    return frame, y, classes


class Case:
    """A pool that a machine has labeled, test rows, and costs. Classes are numbered.

    A set with no machine's answers gets its true labels with some flipped, under the 0/1 cost.
    """

    def __init__(self, folder, name, seed):
        (frame, y, classes), rng = load(folder, name), np.random.default_rng(seed)
        rows = rng.permutation(len(y))[: MAX_ROWS if name in SETS else MAX_ROWS // 2]
        pool, test = np.split(rows, [int(POOL_SHARE * len(rows))])
        self.seed, self.size, self.frame = seed, len(classes), frame.iloc[pool]
        self.classes, self.costs = classes, 1 - np.eye(self.size)
        features = frame[["text"]] if "text" in frame else frame
        self.X, self.X_test = features.iloc[pool], features.iloc[test]
        self.y, self.y_test = y[pool], y[test]
        if name in SETS:
            self.costs *= rng.uniform(1, 10, self.costs.shape)
            self.answers, self.n_checks = self.answers_in(SETS[name]), min(CHECKS, len(pool) // 3)
        else:
            self.answers = flipped(self.y, FLIPPED_SHARE, rng)
            self.n_checks = BATCH * max(round(FLIPPED_SHARE * len(pool) / BATCH), 1)
        self.confidence = self.frame.get("llm_confidence")

    def answers_in(self, column):
        """The class numbers in a column, with -1 where it names no class."""
        return pd.Index(self.classes).get_indexer(self.frame[column])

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
        labeling_cost=1,
        trusted=["person"],
        horizon=np.inf,
        random_state=seed,
    )


def tell(learner, rows, labels, labelers):
    """Add several labelers' answers at once, as a project does. `teach` would refit for each."""
    lines = zip(*(np.asarray(own).tolist() for own in (rows, labels, labelers)), strict=True)
    learner._run.replay(LabelEvent(row, Event.ANSWERED, label, who) for row, label, who in lines)
    return learner


def with_csframe(case, others=None):
    """The default learner spends the checks. `others` maps more labelers to their answers."""
    learner, others = learner_for(case.costs, case.seed).fit(case.X), others or {}
    everything = np.arange(len(case.y))
    learner.teach(everything, case.answers, 0, "machine", confidence=case.confidence)
    if others:
        answers = np.array(list(others.values()))
        who, rows = np.nonzero(answers >= 0)
        tell(learner, rows, answers[who, rows], np.array(list(others))[who])
    checked = []
    for _ in range(case.n_checks // BATCH):
        rows = learner.query(BATCH, "person").rows
        learner.teach(rows, case.y[rows], labeler="person")
        checked += rows.tolist()
    outcome = case.outcome(learner.predict(case.X_test), learner.labels_.astype(int), checked)
    reports, machines = learner.labelers_, {"machine": case.answers} | others
    true = {name: np.mean((own == case.y)[own >= 0]) for name, own in machines.items()}
    return outcome | {"errors": [reports[name]["accuracy"] - true[name] for name in machines]}


@cache
def alone(folder, name, seed):
    """The outcome with one machine, which several tables share."""
    return with_csframe(Case(folder, name, seed))


def logistic():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=30, max_iter=300)


def tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)


def out_of_fold(estimator, X, labels):
    """Cross-validated probabilities, and the labels numbered among the classes that occur."""
    from sklearn.model_selection import cross_val_predict

    codes = np.unique(labels, return_inverse=True)[1]
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than folds
        return cross_val_predict(estimator, X, codes, cv=5, method="predict_proba"), codes


def with_peers(case):
    """The usual recipe, and the same with cleanlab's ranking. Both decide by expected cost."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores
    from sklearn.ensemble import RandomForestClassifier

    if "text" in case.X:
        words, estimator = tf_idf().fit(case.X["text"]), logistic()
        X, X_test = words.transform(case.X["text"]), words.transform(case.X_test["text"])
    else:
        X, X_test = case.X, case.X_test
        estimator = RandomForestClassifier(random_state=case.seed)
    probabilities, codes = out_of_fold(estimator, X, case.answers)
    with warnings.catch_warnings(action="ignore"):
        flagged = find_label_issues(codes, probabilities, n_jobs=1)
    margins = get_label_quality_scores(codes, probabilities, method="normalized_margin")
    orders = {
        "peer": np.argsort(probabilities[np.arange(len(codes)), codes]),
        "cleanlab": np.lexsort((margins, ~flagged)),
    }
    outcomes = {}
    for name, order in orders.items():
        labels, checked = case.answers.copy(), order[: case.n_checks]
        labels[checked] = case.y[checked]
        model = estimator.fit(X, labels)
        decisions = (model.predict_proba(X_test) @ case.costs[model.classes_]).argmin(axis=1)
        outcomes[name] = case.outcome(decisions, labels, checked)
    return outcomes


def checks(folder, seeds, sets=SETS):
    """Each cell has csframe's figure, the usual recipe's, and that with cleanlab's ranking."""
    names, ratios = ("csframe", "peer", "cleanlab"), []
    table_head("set", "test cost", "ratio", "pool", "ratio", "errors found", "accuracy off by")
    for name in some(folder, sets):
        runs = [
            {"csframe": alone(folder, name, seed)} | with_peers(Case(folder, name, seed))
            for seed in seeds
        ]
        test, pool, found = (
            [np.mean([run[who][what] for run in runs]) for who in names]
            for what in ("test", "pool", "found")
        )
        ratios.append((test[0] / test[1], pool[0] / pool[1]))
        table_row(
            name,
            " / ".join(f"{cost:#.3g}" for cost in test),
            f"{ratios[-1][0]:.2f}",
            " / ".join(f"{cost:#.3g}" for cost in pool),
            f"{ratios[-1][1]:.2f}",
            " / ".join(f"{count:.0f}" for count in found),
            ", ".join(f"{100 * run['csframe']['errors'][0]:+.1f}" for run in runs),
        )
    test, pool = (f"{geometric_mean(own):.3f}" for own in zip(*ratios, strict=True))
    table_row("geometric mean", "", test, "", pool, "", "")


def flips(folder, seeds):
    """The same on tables whose labels are flipped at random. The peers use a random forest."""
    checks(folder, seeds, TABLES)


def some(folder, sets):
    """The names of the sets, or of one if they would all have the same stand-in."""
    return list(sets)[: None if folder else 1]


def machines(folder, seeds):
    """Every LLM's answers at once: the test cost over the best one's alone, and the accuracies."""
    table_head("set", "LLMs", "test cost over one's", "accuracy off by, mean", "at most")
    for name in some(folder, ["llm-babe", "llm-banking77"]):
        runs = []
        for case in (Case(folder, name, seed) for seed in seeds):
            columns = case.frame.filter(regex="^llm_(?!.*confidence)|^noisy$")
            runs.append(with_csframe(case, {own: case.answers_in(own) for own in columns}))
        ratio = sum(run["test"] for run in runs)
        ratio /= sum(alone(folder, name, seed)["test"] for seed in seeds)
        errors = 100 * np.abs([run["errors"] for run in runs])
        figures = f"{ratio:.2f}", f"{errors.mean():.1f}", f"{errors.max():.1f}"
        table_row(name, errors.shape[1], *figures)


def useless_answers(case):
    rng, n_rows = np.random.default_rng([case.seed, 1]), len(case.y)
    return {
        "lazy": np.full(n_rows, np.bincount(case.y).argmax()),
        "random": rng.integers(case.size, size=n_rows),
        "adversarial": flipped(case.y, 1, rng),
    }


def useless(folder, seeds):
    """Test cost with one more labeler on every row, over that without them."""
    table_head("set", "lazy", "random", "adversarial")
    ratios = []
    for name in some(folder, SETS):
        costs = [
            [with_csframe(case, {kind: own})["test"] for kind, own in useless_answers(case).items()]
            for case in (Case(folder, name, seed) for seed in seeds)
        ]
        ratios.append(np.sum(costs, 0) / sum(alone(folder, name, seed)["test"] for seed in seeds))
        table_row(name, *(f"{ratio:.3f}" for ratio in ratios[-1]))
    table_row("geometric mean", *(f"{geometric_mean(own):.3f}" for own in np.transpose(ratios)))


def votes_on(folder, name):
    """The features, the class numbers, and a frame of `row`, `annotator` and `label`."""
    frame, y, classes = load(folder, name)
    if folder is None:
        rows, rng = np.tile(np.arange(len(y)), 3), np.random.default_rng(0)
        names = np.repeat(["a", "b", "c"], len(y))
        cast = pd.DataFrame({"row": rows, "annotator": names, "label": flipped(y[rows], 0.3, rng)})
        return frame[["text"]], y, cast
    cast = pd.read_csv(next(Path(folder).glob(f"{name}.votes.csv*")), dtype={"label": str})
    cast = cast.assign(
        label=classes.searchsorted(cast["label"]), annotator=cast["annotator"].map(str)
    )
    return np.zeros((len(y), 1)) if list(frame) == ["row"] else frame, y, cast


def votes(folder, _):
    """Real votes with no trusted label: the mean cost of the labels that each method settles on."""
    from crowdkit.aggregation import DawidSkene

    table_head("set", "csframe", "majority", "crowd-kit's Dawid-Skene")
    missed = {"crowd-products": 5, "music-genre": 1}
    for name in some(folder, missed):
        X, y, cast = votes_on(folder, name)
        costs = 1 - np.eye(y.max() + 1)
        costs[-1] *= missed[name]
        counts = pd.crosstab(cast["row"], cast["label"])
        rows, leading = counts.index.to_numpy(), counts.eq(counts.max(axis=1), axis=0).to_numpy()
        majority = (leading * costs[y[rows]]).sum(axis=1) / leading.sum(axis=1)
        peer = DawidSkene().fit_predict(cast.rename(columns={"row": "task", "annotator": "worker"}))
        learner = learner_for(costs, 0).set_params(trusted=None).fit(X)
        own = tell(learner, cast["row"], cast["label"], cast["annotator"]).labels_
        paid = [costs[y[rows], np.array(labels[rows], int)] for labels in (own, peer)]
        table_row(name, *(f"{cost.mean():.3f}" for cost in (paid[0], majority, paid[1])))


def scale(folder, _):
    """Each text joins two of one class of trec-questions. The machine errs on a fifth of them."""
    (frame, codes, _), rng = load(folder, "trec-questions"), np.random.default_rng(0)
    n_rows, n_checks = (100_000, 1_000) if folder else (600, 100)
    first = rng.integers(len(codes), size=n_rows)
    y, by_class, counts = codes[first], np.argsort(codes), np.bincount(codes)
    second = by_class[(np.cumsum(counts) - counts)[y] + rng.integers(counts[y])]
    texts = frame["text"].to_numpy(object)[first] + " " + frame["text"].to_numpy(object)[second]
    answers, known = flipped(y, 0.2, rng), np.arange(n_checks - BATCH)

    learner = learner_for(1 - np.eye(len(counts)), 0).fit(pd.DataFrame({"text": texts}))
    names = np.repeat(["machine", "person"], [n_rows, len(known)])
    tell(learner, np.append(np.arange(n_rows), known), np.append(answers, y[known]), names)
    rows = learner.query(BATCH, "person").rows
    start = time.process_time()
    learner.teach(rows, y[rows], labeler="person").query(BATCH, "person")
    own = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    X, start = tf_idf().fit_transform(texts), time.process_time()
    with warnings.catch_warnings(action="ignore"):  # it is stopped early, which is in its favour
        logistic().set_params(max_iter=100).fit(X, answers).predict_proba(X)
    peer = time.process_time() - start
    table_head("teach and query", "the peer's refit and scoring", "ratio", "peak memory")
    table_row(f"{own:.1f} s", f"{peer:.1f} s", f"{own / peer:.2f}", f"{peak:.2f} GB")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (checks, machines, useless, flips, votes, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--data", help="the folder of the data sets")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--small", action="store_true", help="one seed, on the stand-ins")
    given = parser.parse_args()
    for table in given.tables:
        tables[table](*((None, [0]) if given.small else (given.data, given.seeds)))
