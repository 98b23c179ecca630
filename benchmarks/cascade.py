"""Cascades: python benchmarks/cascade.py {llm,several,credit,latency} [FOLDER] [--seeds 0 1 2]

Without a folder it runs on a little generated data, only to see that it runs.
"""

import argparse
import timeit
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from datasets import geometric_mean, read, table_head, table_row
from sklearn.model_selection import train_test_split

import csframe
from csframe.classifiers import cascade_fitting

PRICES = (0.1, 1), (0.3, 2)  # of the LLM, and of the person
LLM_SETS = "llm-stance", "llm-babe", "llm-banking77"
MAX_TEXTS = 3_000
BABE_MODELS = {"llm_flan_t5_xl": 0.1, "llm_zephyr": 0.3, "llm": 1}  # shares of the LLM's price
REPORT = ["checking_status", "credit_history"]
CREDIT_COSTS = {"bad": {"good": 5}, "good": {"bad": 1}}
CREDIT_PRICES = 0, 0.02, 0.04, 0.06, 0.08, 0.12, 0.2, 0.4
THRESHOLDS = 41  # tried by the peer, for each of its two on expected cost


class Split:
    """Half of a set's rows to train on and half to test on, and cascades that are fitted on them.

    The searches for the first model and for each source's reader never see a source's price. So
    cascades with the same cost table share them, and each learns its own policy.
    """

    def __init__(self, folder, name, seed):
        X, y = stand_in() if folder is None else read(folder, name)
        rows = np.random.default_rng(seed).permutation(len(y))[:MAX_TEXTS]
        parts = train_test_split(
            X.iloc[rows], y[rows], test_size=0.5, stratify=y[rows], random_state=seed
        )
        self.X, self.X_test, self.y, self.y_test = parts
        self.classes, self.searches = np.unique(y), {}
        self.settings = {"random_state": seed} | ({} if folder else {"backend": "logistic"})
        self.mistakes = np.random.default_rng(seed).uniform(1, 10, (len(self.classes),) * 2)
        np.fill_diagonal(self.mistakes, 0)

    def costs(self, person):
        """The mistakes' costs, and a person who is always right."""
        cells = np.column_stack([self.mistakes, np.full(len(self.classes), person)])
        return csframe.CostMatrix(cells, labels=self.classes, actions=[*self.classes, "person"])

    def cascade(self, costs, sources, free):
        """A cascade with the default settings. `first` is then its first model's search."""
        used = [*free, *(name for source in sources.values() for name in source["columns"])]
        search, made = cascade_fitting._fit_in_time, []

        def shared(request, fits_left):
            read = tuple(name for name in used if name not in request.withheld)
            key = np.asarray(costs).tobytes(), read
            if key not in self.searches:
                self.searches[key] = search(request, fits_left)
            made.append(self.searches[key])
            return made[-1]

        unused = {name: "ignore" for name in self.X if name not in used}
        model = csframe.build(
            "cascade", cost_matrix=costs, sources=sources, columns=unused, **self.settings
        )
        with mock.patch.object(cascade_fitting, "_fit_in_time", shared):
            model.fit(self.X, self.y)
        self.first = made[0]
        return model

    def cost(self, model):
        return -model.score(self.X_test, self.y_test)

    def cost_of(self, method, costs, columns):
        """The test cost of an ordinary model of these columns."""
        model = csframe.build(method, cost_matrix=costs, **self.settings)
        return -model.fit(self.X[columns], self.y).score(self.X_test[columns], self.y_test)


def stand_in(n_rows=300):
    """Generated rows with all the columns that the real sets have."""
    rng = np.random.default_rng(0)
    bad = rng.random(n_rows) < 0.4

    def answer(accuracy):
        return np.where(bad == (rng.random(n_rows) < accuracy), "bad", "good").astype(object)

    answers = {name: answer(0.8) for name in [*BABE_MODELS, *REPORT]}
    return pd.DataFrame({"text": rng.normal(1.5 * bad)} | answers), answer(1)


def tuned_thresholds(held_out, new, mistakes, llm_price, person):
    """The peer's test cost. Each set of rows is (probabilities, class, answer, confidence).

    It keeps the model's decision below one expected cost, goes to the person above another, and
    otherwise asks the LLM, whose answer goes to the person if its confidence is under a third.
    """

    def routes(probabilities, y, answer, confidence, least):
        expected = probabilities @ mistakes
        llm = llm_price + np.where(confidence < least, person, mistakes[y, answer])
        return expected.min(axis=1), mistakes[y, expected.argmin(axis=1)], llm

    def cost(risk, own, llm, low, high):
        return np.where(risk < low, own, np.where(risk < high, llm, person)).mean()

    trials = []
    for least in [*np.unique(held_out[3]), np.inf]:
        own = routes(*held_out, least)
        cuts = [*np.quantile(own[0], np.linspace(0, 1, THRESHOLDS)[:-1]), np.inf]
        trials += [(cost(*own, a, b), least, a, b) for a in cuts for b in cuts if a <= b]
    _, least, low, high = min(trials)
    return cost(*routes(*new, least), low, high)


def peer_cost(split, model, llm_price, person):
    """The tuned thresholds, over the probabilities of the cascade's own first model."""

    def coded(probabilities, X, y):
        stated = X["llm_confidence"].fillna(0) if "llm_confidence" in X else np.ones(len(y))
        y, answers = (split.classes.searchsorted(one) for one in (y, X["llm"].to_numpy(object)))
        return probabilities, y, answers, np.asarray(stated)

    first = split.first
    held_out = coded(first.probabilities, split.X.iloc[first.rows], split.y[first.rows])
    new = coded(model.predict_proba(split.X_test[["text"]]), split.X_test, split.y_test)
    return tuned_thresholds(held_out, new, split.mistakes, llm_price, person)


def llm(folder, seeds):
    """A model of the text, an LLM and a person, beside tuned thresholds."""
    table_head("set", "LLM, person", "cascade", "tuned thresholds", "ratio", "by seed")
    ratios = []
    for name in LLM_SETS if folder else LLM_SETS[:1]:
        splits = [Split(folder, name, seed) for seed in seeds]
        columns = [column for column in ("llm", "llm_confidence") if column in splits[0].X]
        for price, person in PRICES:
            sources, costs = {"llm": {"price": price, "columns": columns}}, []
            for split in splits:
                model = split.cascade(split.costs(person), sources, ["text"])
                costs.append((split.cost(model), peer_cost(split, model, price, person)))
            ours, theirs = np.mean(costs, axis=0)
            ratios.append(ours / theirs)
            each = [own / peer for own, peer in costs]
            cells = *digits(ours, theirs, ratios[-1]), f"{min(each):.2f} to {max(each):.2f}"
            table_row(name, f"{price}, {person}", *cells)
    print(f"\nGeometric mean {geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")
    return ratios


def several(folder, seeds):
    """Three LLMs at different prices, beside a cascade with each of them alone."""
    table_head("top price of LLM, person", *BABE_MODELS, "all three", "over the best alone")
    splits, ratios = [Split(folder, "llm-babe", seed) for seed in seeds], []
    for price, person in PRICES:
        sources = {k: {"price": price * part, "columns": [k]} for k, part in BABE_MODELS.items()}
        offers = [*({name: terms} for name, terms in sources.items()), sources]
        costs = [
            [split.cost(split.cascade(split.costs(person), one, ["text"])) for one in offers]
            for split in splits
        ]
        *alone, together = np.mean(costs, axis=0)
        ratios.append(together / min(alone))
        table_row(f"{price}, {person}", *digits(*alone, together, ratios[-1]))
    return ratios


def credit(folder, seeds):
    """A credit report at a sweep of prices, beside `auto` without it and with it."""
    costs, fixed, chosen = csframe.CostMatrix(CREDIT_COSTS), [], []
    for seed in seeds:
        split = Split(folder, "german-credit", seed)
        free = [name for name in split.X if name not in REPORT]
        fixed.append([split.cost_of("auto", costs, own) for own in (free, list(split.X))])
        for price in CREDIT_PRICES:
            model = split.cascade(costs, {"report": {"price": price, "columns": REPORT}}, free)
            bought = np.mean(model.predict(split.X_test[free]) == "ask report")
            chosen.append((split.cost(model), bought))
    table_head("price", "never", "always", "cascade", "over the better", "bought for")
    (never, always), ratios = np.mean(fixed, axis=0), []
    means = np.reshape(chosen, (len(seeds), -1, 2)).mean(axis=0)
    for price, (cost, bought) in zip(CREDIT_PRICES, means, strict=True):
        ratios.append(cost / min(never, always + price))
        table_row(price, *digits(never, always + price, cost, ratios[-1]), f"{bought:.0%}")
    return ratios


def latency(folder, seeds):
    """The time to decide one row from a dict, beside `bayes` on the same dict."""
    table_head("set", "the row", "cascade, µs", "bayes, µs", "ratio")
    ratios = []
    for name, bought in (("german-credit", REPORT), ("llm-babe", list(BABE_MODELS))):
        split = Split(folder, name, seeds[0])
        groups = [bought] if bought is REPORT else [[column] for column in bought]
        free = [one for one in split.X if one not in bought and not one.startswith("llm")]
        costs = csframe.CostMatrix(CREDIT_COSTS) if bought is REPORT else split.costs(1)
        sources = {own[0]: {"price": 0.03, "columns": own} for own in groups}
        model = split.cascade(costs, sources, free)
        for state, columns in (("unanswered", free), ("answered", free + groups[0])):
            peer = csframe.build("bayes", cost_matrix=costs, **split.settings)
            peer.fit(split.X[columns], split.y)
            rows = split.X_test[columns][:50].to_dict("records")
            times = [[microseconds(one, rows) for one in (model, peer)] for _ in range(7)]
            ours, theirs = np.min(times, axis=0)
            ratios.append(ours / theirs)
            table_row(name, state, f"{ours:.0f}", f"{theirs:.0f}", f"{ratios[-1]:.2f}")
    return ratios


def microseconds(model, rows):
    return 1e6 * timeit.timeit(lambda: [model.predict(row) for row in rows], number=1) / len(rows)


def digits(*values):
    return [f"{value:.3f}" for value in values]


BENCHMARKS = {one.__name__: one for one in (llm, several, credit, latency)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "on held-out rows")
    BENCHMARKS[arguments.benchmark](arguments.folder, arguments.seeds)
