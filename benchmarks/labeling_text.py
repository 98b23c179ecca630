"""Labeling raw text from no labels, beside TF-IDF with logistic regression and scikit-activeml."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from datasets import geometric_mean, table_head, table_row
from labeling_cases import TEXT_SETS, Case, by_margin, load
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import csframe
from csframe.registry import registry

COUNTS, BATCH = (100, 200, 400), 20
LONG_TEXTS = 500
STRATEGIES = ["margin", "Falcun", "Clue", "TypiClust", "MaxHerding"]


class EmbeddedOnce:
    """The encoder `embedding`, with each text's vector kept for the other seeds and contenders."""

    beside = "ngrams"

    def __init__(self):
        self.encoder, self.vectors = registry.create("encoder", "embedding").fit([], 0), {}

    def fit(self, texts, seed):
        return self

    def transform(self, texts):
        if new := sorted(set(texts) - set(self.vectors)):
            self.vectors.update(zip(new, self.encoder.transform(new), strict=True))
        return np.array([self.vectors[text] for text in texts])


def peer():
    return LogisticRegression(C=30, max_iter=200)


def by_strategy(name, case, vectors, model):
    """A strategy of scikit-activeml. Those that need a model start at random."""
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier

    if name == "margin":
        strategy = pool.UncertaintySampling("margin_sampling", random_state=case.seed)
    else:
        strategy = getattr(pool, name)(random_state=case.seed)
    classifier = SklearnClassifier(model, classes=range(len(case.costs)), random_state=case.seed)
    takes = {"margin": "clf", "Falcun": "clf", "Clue": "estimator"}
    given = {takes[name]: classifier} if name in takes else {}

    def choose(labeled, rest, probabilities):
        if given and len(labeled) == 0:
            return np.random.default_rng(case.seed).permutation(rest)
        y = np.full(len(vectors), np.nan)
        y[labeled] = case.y[labeled]
        return strategy.query(vectors, y, batch_size=BATCH, **given)

    choose.blind = True  # it fits its own copy of the model
    return choose


def losses(case, embedding, strategies):
    texts = [X.iloc[:, 0].tolist() for X in (case.X, case.X_test)]
    tfidf = TfidfVectorizer(ngram_range=(1, 2)).fit(texts[0])
    terms, vectors = ([own.transform(some) for some in texts] for own in (tfidf, embedding))
    curves = {
        "the peer": case.peer_losses(COUNTS, BATCH, peer(), terms, by_margin(case.seed)),
        "csframe, `ngrams`": case.losses(COUNTS, BATCH),
        "csframe, `embedding`": case.losses(COUNTS, BATCH, encoder="embedded-once"),
    }
    for name in strategies:
        choose = by_strategy(name, case, vectors[0], peer())
        curves[f"scikit-activeml, {name}"] = case.peer_losses(
            COUNTS, BATCH, peer(), vectors, choose
        )
    return {name: np.mean(curve) for name, curve in curves.items()}


def table(options):
    embedding = EmbeddedOnce()
    hook = csframe.hookimpl(lambda register: register("embedded-once", lambda: embedding))
    csframe.register_plugin(SimpleNamespace(register_encoders=hook), "embedded-once")
    means = {}
    for name in TEXT_SETS:
        cases = (Case.text(options.folder, name, seed) for seed in range(options.text_seeds))
        runs = [losses(case, embedding, [] if options.small else STRATEGIES) for case in cases]
        for contender in runs[0]:
            means.setdefault(contender, []).append(np.mean([run[contender] for run in runs]))
    table_head("", *TEXT_SETS, "over the peer")
    for contender, own in means.items():
        ratio = geometric_mean(np.divide(own, means["the peer"]))
        table_row(contender, *(f"{loss:.2f}" for loss in own), f"{ratio:.3f}")


def long_texts(options):
    """Whether reading whole abstracts helps: logistic regression's average precision in 5 folds."""
    frame, y, _ = load(options.folder, "screen-depression")
    rows = np.random.default_rng(0).permutation(len(y))[:LONG_TEXTS]
    texts, y = frame.iloc[rows, 0].tolist(), y[rows]
    encoder = registry.create("encoder", "embedding").fit([], 0)
    whole, cut = encoder.transform(texts), replace(encoder, whole=False).transform(texts)
    terms = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts)
    table_head("features", "average precision")
    for name, X in {"TF-IDF": terms, "vectors, truncated": cut, "vectors, whole": whole}.items():
        folds = [StratifiedKFold(5, shuffle=True, random_state=seed) for seed in range(3)]
        scores = (
            cross_val_predict(peer(), X, y, cv=cv, method="decision_function") for cv in folds
        )
        table_row(name, f"{np.mean([average_precision_score(y, own) for own in scores]):.3f}")
    print(f"\n{(whole != cut).any(axis=1).mean():.1%} of the texts are too long for one window.")
