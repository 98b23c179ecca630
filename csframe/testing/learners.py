"""Checks of backends and probability estimators."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import get_args

import numpy as np

import csframe
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix
from csframe.io.storage.codec import Reader, Writer
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols import Data, Task
from csframe.protocols.adapters import (
    BackendAdapter,
    BackendFactoryAdapter,
    EstimatorAdapter,
    ModelAdapter,
)
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import TaskKind
from csframe.testing.shared import Offer, clusters, registered, require, warn_of_misspelt


def check_backend(backend: Offer, /, **settings: object) -> None:
    """Check each kind of task that the backend serves: scores, weights, seed, inputs and saving."""
    with registered("backend", backend) as name:
        learner = GuardedBackend.of(name, settings)
        warn_of_misspelt(learner.plugin, BackendAdapter)
        warn_of_misspelt(learner.factory, BackendFactoryAdapter)
        if hasattr(learner.plugin, "in_auto") and not hasattr(learner.factory, "in_auto"):
            warnings.warn(
                "auto reads in_auto from the registered factory, not from what it makes; set"
                " factory.in_auto = True",
                stacklevel=2,
            )
        for kind in filter(learner.serves, get_args(TaskKind)):
            task = clusters(kind)
            _check_fits(learner, task, "predict")
            _check_weights(learner, task, "predict")
            if kind == "binary" and learner.optional.monotone:
                _check_monotone(learner, task)
            for candidate in learner.candidates(kind):
                learner.using(candidate)


def check_estimator(estimator: Offer, /, **settings: object) -> None:
    """Check the probabilities, their order with a class unseen, weights, seed and saving."""
    with registered("estimator", estimator) as name:
        part, task = ConfiguredEstimator.of(name, settings, None, None), clusters("multiclass")
        warn_of_misspelt(part.plugin, EstimatorAdapter)
        _check_fits(part, task, "predict_proba")
        _check_weights(part, task, "predict_proba")
        model = part.plugin.fit(replace(task, y=np.array([0, 2, 3])[task.y], n_classes=4))
        p = np.asarray(model.predict_proba(task.X))
        require(p.shape == (len(task.y), 4), "a class with no rows must keep its column")
        require((p >= 0).all() and np.allclose(p.sum(axis=1), 1), "probabilities must sum to 1")
        require(
            np.mean(p.argmax(axis=1) == np.array([0, 2, 3])[task.y]) > 0.9,
            "with a class unseen, the probability columns are out of order",
        )
        if hasattr(model, "leaves"):
            leaves = model.leaves(task.X)
            require(
                0 <= leaves.min() <= leaves.max() < len(model.leaf_sizes),
                "leaves must index leaf_sizes",
            )


def _decisions(scores: Floats, kind: str) -> Ints | Bools:
    if kind == "multiclass":
        return np.asarray(scores.argmax(axis=1))
    return scores > (0.5 if kind == "regression" else 0)


def _check_fits(part: GuardedBackend | ConfiguredEstimator, task: Task, method: str) -> None:
    """Check the model's `method`: its shape, accuracy, seed, saving and missing values."""

    def output(model: object, X: Matrix = task.X) -> Floats:
        return np.asarray(getattr(model, method)(X))

    model, what = part.plugin.fit(task), f"on a {task.kind} task,"
    warn_of_misspelt(model, ModelAdapter)
    scores = output(model)
    shape = (len(task.y), task.n_classes) if task.kind == "multiclass" else (len(task.y),)
    require(scores.shape == shape, f"{what} {method} must give shape {shape}, not {scores.shape}")
    require(
        np.mean(_decisions(scores, task.kind) == task.y) > 0.9,
        f"{what} clear classes came out wrong: is a score flipped, or are columns out of order?",
    )
    require(
        np.allclose(output(model, task.X[:1]), scores[:1], atol=1e-5),
        f"{what} a row alone gets another score",
    )

    noisy = replace(task, y=np.random.default_rng(0).permutation(task.y))
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(part.plugin.fit, [noisy, task, replace(noisy, threads=2)]))
    require(
        np.allclose(output(runs[0]), output(runs[2]), rtol=0, atol=1e-9),
        f"{what} two fits differ: draw all randomness from task.seed, and keep no state in fit",
    )
    require(
        np.array_equal(output(pickle.loads(pickle.dumps(model))), scores),
        f"{what} the model changes when pickled",
    )
    require(
        np.array_equal(output(_saved(part, model)), scores), f"{what} the model changes when saved"
    )

    messy = task.data.X.copy()
    messy[::7, 2], messy[:, 3] = np.nan, np.arange(len(messy)) % 5
    model = part.plugin.fit(replace(task, data=Data(messy, categorical=(3,))))
    messy[::3, 3] = np.nan
    require(
        np.isfinite(output(model, messy)).all(),
        f"{what} a missing value or a category broke the scores",
    )


def _check_weights(part: GuardedBackend | ConfiguredEstimator, task: Task, method: str) -> None:
    """On rows that cannot be told apart, the weights alone must decide."""
    X = np.random.default_rng(0).integers(2, size=task.data.X.shape).astype(float)
    for heavy in (0, 1):
        weights = np.where(task.y == heavy, 20.0, 1.0)
        model = part.plugin.fit(replace(task, data=Data(X), weights=weights / weights.mean()))
        decided = _decisions(np.asarray(getattr(model, method)(X)), task.kind)
        require(np.mean(decided == heavy) > 0.9, f"on a {task.kind} task, the weights are ignored")


def _check_monotone(backend: GuardedBackend, task: Task) -> None:
    """Constrain the two telling features against the data, and move each from low to high."""
    signs = {0: 1, 1: -1}
    model = backend.plugin.fit(replace(task, monotone=signs))
    for feature, sign in signs.items():
        low, high = task.data.X.copy(), task.data.X.copy()
        low[:, feature], high[:, feature] = 0.0, 6.0
        change = sign * (model.predict(high) - model.predict(low))
        require((change >= 0).all(), "it says monotone, but its scores break task.monotone")


def _saved(part: GuardedBackend | ConfiguredEstimator, model: object) -> object:
    """The plugin's model after it has been encoded as in a file, and decoded."""
    writer = Writer()
    try:
        entry = writer.encode(PluginModel(part.kind, part.name, model))
    except csframe.InputError as error:
        raise AssertionError(str(error)) from None
    return Reader(lambda name: bytearray(writer.blobs[name]), writer.foreign).decode(entry).model
