"""Plugins of each protocol, with the optional members of this release. Never change this file."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import softmax

import csframe
from csframe.core import squared_distances
from csframe.protocols import (
    Appraisal,
    Recipe,
    Space,
    Trees,
    Units,
    amount,
    check_settings,
    dense,
    whole_number,
)

CSFRAME_PROTOCOL = 2


@csframe.hookimpl
def register_backends(register):
    register("v2-stumps", Stumps)
    register("v2-ridge", Ridge)
    register("v2-by-name", ByName)


@csframe.hookimpl
def register_estimators(register):
    register("v2-on-backend", OnBackend)
    register("v2-centroids", Centroids)


@csframe.hookimpl
def register_methods(register):
    register("v2-scores", Scores)
    register("v2-costs", Costs)
    register("v2-logits", Logits)
    register("v2-probabilities", Probabilities)


@csframe.hookimpl
def register_labeling_costs(register):
    register("v2-quoted", Quoted)
    register("v2-by-doubt", ByDoubt)


@csframe.hookimpl
def register_rules(register):
    register("v2-risk", Risk)
    register("v2-look-ahead", LookAhead)
    register("v2-last-first", LastFirst)


@csframe.hookimpl
def register_encoders(register):
    register("v2-words", Words)
    register("v2-letters", Letters)


def ridge(features, task, penalty):
    """Slopes with a column for each output, and the intercept as their last row."""
    target = task.y[:, None]
    if task.kind != "regression":
        target = 4 * np.eye(task.n_classes)[task.y.astype(int)] - 2
        target = target[:, 1:] if task.kind == "binary" else target
    padded = np.column_stack([features, np.ones(len(features))])
    weighted = padded.T * task.weights
    return np.linalg.solve(weighted @ padded + penalty * np.eye(len(weighted)), weighted @ target)


class Stumps:
    """A backend whose model is `Trees`: a stump for each feature and cut."""

    kinds = ("binary", "multiclass", "regression")
    comfortable_rows = 10_000
    extremes = ({"penalty": 0.5}, {"penalty": 20.0})
    quantiles = (0.1, 0.33, 0.5, 0.66, 0.9)

    def __init__(self, **settings):
        check_settings("v2-stumps", settings, ["penalty"])
        self.penalty = amount("penalty", settings.get("penalty", 1.0), zero=False)

    @property
    def sketch(self):
        return {"penalty": 2.0}

    def candidates(self, kind):
        return [{"penalty": 0.5}, {"penalty": 20.0}]

    def fit(self, task):
        units, width = Units.of(task.data), task.data.X.shape[1]
        X = task.data.share("v2-standard", lambda: dense(units.apply(task.data.X)))[task.rows]
        cuts = np.quantile(np.nan_to_num(X), self.quantiles, axis=0).T + 1e-3
        slopes = ridge((X[:, :, None] <= cuts).reshape(len(X), -1), task, self.penalty)
        n_trees = cuts.size
        value = np.zeros((3 * n_trees, slopes.shape[1]))
        value[1::3] = slopes[:-1]
        trees = Trees.pack(
            sizes=np.full(n_trees, 3),
            feature=np.arange(width).repeat(3 * len(self.quantiles)),
            threshold=cuts.ravel().repeat(3),
            left=np.tile([1, -1, -1], n_trees),
            right=np.tile([2, -1, -1], n_trees),
            missing_left=np.zeros(3 * n_trees, bool),
            value=value,
            bias=slopes[-1],
            float32=True,
        )
        return units.undo(trees)


class Linear:
    def __init__(self, slopes):
        self.slopes = slopes

    def predict(self, X):
        scores = np.nan_to_num(dense(X)) @ self.slopes[:-1] + self.slopes[-1]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def graph(self, X):
        return X.filled(np.zeros(len(self.slopes) - 1)) @ self.slopes[:-1] + self.slopes[-1]

    def state(self):
        return {"slopes": self.slopes}


class Ridge:
    """A wide backend with a model of its own class."""

    wide = True

    def fit(self, task):
        X = np.nan_to_num(dense(task.X))
        for span in task.data.spans_of("codes"):
            X[:, span.features] = 0
        return Linear(ridge(X, task, 1.0))

    def restore(self, state):
        return Linear(state["slopes"])


class ByName:
    """A backend that reads the user's own column `signal` where there is one."""

    def reads_source(self, X):
        return "signal" in getattr(X, "columns", ())

    def fit(self, task):
        return OfSignal(ridge(signal(task.X), task, 1.0))

    def restore(self, state):
        return OfSignal(state["slopes"])


class OfSignal(Linear):
    def predict(self, X):
        return super().predict(signal(X))


def signal(X):
    if hasattr(X, "native"):
        return np.asarray(X.native["signal"], float)[:, None]
    return np.nan_to_num(dense(X))


class Softmax:
    def __init__(self, model):
        self.model = model

    def predict_proba(self, X):
        return softmax(self.model.predict(X), axis=1)

    def state(self):
        return {"model": self.model}


class OnBackend:
    """An estimator that is handed the user's backend."""

    def __init__(self, backend):
        self.backend = backend

    def fit(self, task):
        return Softmax(self.backend.fit(task))

    def restore(self, state):
        return Softmax(state["model"])


class Nearest:
    def __init__(self, space, centers, leaf_sizes, sharpness):
        self.space, self.centers = space, centers
        self.leaf_sizes, self.sharpness = leaf_sizes, sharpness

    def predict_proba(self, X):
        distances = squared_distances(points(Space(**self.space), X), self.centers)
        return softmax(np.log(self.leaf_sizes + 1e-9) - self.sharpness * distances, axis=1)

    def leaves(self, X):
        return self.predict_proba(X).argmax(axis=1)[:, None]

    def decide(self, X, matrices):
        """The cheapest action for the likeliest class, which is not that of least expected cost."""
        matrices = np.broadcast_to(matrices, (X.shape[0], *matrices.shape[1:]))
        return matrices[np.arange(X.shape[0]), self.leaves(X)[:, 0]].argmin(axis=1)

    def state(self):
        return vars(self)


def points(space, X):
    return np.hstack([dense(part) for part in space.parts(X)])


class Centroids:
    """A wide estimator with `update`."""

    wide = True

    def __init__(self, sharpness=4.0):
        self.sharpness = sharpness

    def candidates(self, kind):
        return [{"sharpness": 4.0}, {"sharpness": 2.0}]

    def fit(self, task):
        space = Space.of(task.data)
        members = np.eye(task.n_classes)[task.y.astype(int)].T * task.weights
        sizes = members.sum(axis=1)
        centers = members @ points(space, task.X) / np.maximum(sizes, 1e-9)[:, None]
        return Nearest(vars(space), centers, sizes, self.sharpness)

    def update(self, previous, task):
        assert previous is None or isinstance(previous, Nearest)
        return self.fit(task)

    def restore(self, state):
        return Nearest(**state)


class Columns:
    """A model for each action, side by side."""

    def __init__(self, models, scale):
        self.models, self.scale = models, scale

    def predict(self, X):
        return self.scale * np.column_stack([model.predict(X) for model in self.models])

    def state(self):
        return {"models": self.models, "scale": self.scale}


class Highest(Columns):
    def decide(self, X):
        return self.predict(X).argmax(axis=1)


class Scores:
    """A method that regresses a power of each action's regret, and tunes that power."""

    kind = "regression"

    def __init__(self, tune=True, sample="auto"):
        self.tune, self.sample = tune, sample

    def recipes(self, problem, backend):
        return [Recipe({}, {"power": power}) for power in ((1.0, 0.9) if self.tune else (1.0,))]

    def in_auto(self, problem, main):
        return int(main and problem.by_class)

    def trial(self, problem):
        return replace(problem, floor=np.zeros_like(problem.floor))

    def train(self, job):
        return Highest(job.map(self.fit_action, range(job.problem.n_actions)), -1.0)

    def fit_action(self, job, k):
        regrets = job.problem.regrets[job.rows, k] ** job.settings.get("power", 1.0)
        return job.fit(job.task("regression", job.rows, regrets, key=[k]))

    def restore(self, state):
        return Highest(**state)


class Costs:
    kind, gives = "regression", "costs"

    def train(self, job):
        problem, rows = job.problem, job.rows
        costs = problem.floor[rows, None] / problem.unit + problem.regrets[rows]
        return Columns([job.fit(job.task("regression", rows, c)) for c in costs.T], problem.unit)

    def restore(self, state):
        return Columns(**state)


class Logits:
    gives = "logits"

    def train(self, job):
        problem, rows = job.problem, job.rows
        return job.fit(job.task("multiclass", rows, problem.y[rows], n_classes=problem.n_classes))


class Probabilities(Logits):
    gives = "probabilities"

    def train(self, job):
        return Softmax(super().train(job))

    def restore(self, state):
        return Softmax(state["model"])


class Quoted:
    """The price in a column, if one is named."""

    def __init__(self, column=None):
        self.columns = [] if column is None else [column]

    def prices(self, market):
        return market.column(self.columns[0]) if self.columns else np.ones(market.data.X.shape[0])


class ByDoubt:
    """A price that rises with the model's doubt, and with what was paid."""

    adaptive = True

    def prices(self, market):
        doubt = 1 - market.probabilities().max(axis=1)
        noise = np.random.default_rng(market.seed).random(len(doubt)) / 100
        return 1 + doubt + noise + market.paid.sum() / (100 + len(market.paid_rows))


def risk(model, situation, rows):
    chances = model.predict_proba(situation.data.X[rows])
    return (chances[:, None] @ situation.matrices(rows))[:, 0].min(axis=1)


class Risk:
    stops = starts = True

    def appraise(self, situation):
        gains = risk(situation.model, situation, situation.candidates) + 1e-3
        merit = gains / (situation.prices + 1e-9)

        def revise(rows):
            merit[np.isin(situation.candidates - 1, rows)] /= 2
            return merit

        return Appraisal(merit.copy(), gains=gains / (1 + len(situation.labeled)), revise=revise)


class LookAhead:
    def __init__(self, tries=1):
        self.tries = whole_number("tries", tries)

    def appraise(self, situation):
        assert situation.holdout is None or len(situation.holdout) == 3
        merit = situation.rng.random(len(situation.candidates))
        for at in np.argsort(-merit)[: self.tries]:
            model = situation.refit(situation.candidates[at], int(situation.y[0]))
            merit[at] += risk(model, situation, situation.sample).mean()
        return Appraisal(merit, spread=True)


class LastFirst:
    blind = True

    def appraise(self, situation):
        return Appraisal(situation.candidates + 1.0)


def hashed(tokens, width):
    counts = np.zeros((len(tokens), width))
    for row, own in zip(counts, tokens, strict=True):
        np.add.at(row, [zlib.crc32(token.encode()) % width for token in own], 1)
    return counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1)


class Words:
    """An encoder with sparse features."""

    def __init__(self, width=64):
        self.width = width

    def fit(self, texts, seed):
        return self

    def transform(self, texts):
        return sparse.csr_matrix(hashed([text.split() for text in texts], self.width))

    def state(self):
        return {"width": self.width}

    def restore(self, state):
        return type(self)(**state)


class Letters(Words):
    """An encoder with dense features, and those of another beside them."""

    beside = "v2-words"

    def transform(self, texts):
        return hashed(texts, self.width)
