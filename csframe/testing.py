"""Conformance checks for plugins. Call them from your own tests:

    def test_conforms():
        csframe.testing.check_backend("catboost", n_estimators=30)

Each takes a registered name or a factory, then its settings, and raises an `AssertionError` that
says what is wrong.
"""

import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

import csframe
from csframe import registry
from csframe.backends import Learner, Plugged, Prober
from csframe.protocols import Data, Task
from csframe.storage.codec import Reader, Writer

__all__ = ["check_backend", "check_estimator", "check_labeling_cost", "check_method", "check_rule"]

Offer = str | Callable[..., Any]

_SHARES = np.repeat([0, 1, 2], [140, 40, 20])


def check_backend(backend: Offer, /, **settings: Any) -> None:
    """Check each kind of task that the backend serves: scores, weights, seed, inputs and saving."""
    with _registered("backend", backend) as name:
        learner = Learner.of(name, settings)
        for kind in filter(learner.serves, ("binary", "multiclass", "regression")):
            task = _task(kind)
            _check_fits(learner, task, "predict")
            _check_weights(learner, task, "predict")
            for candidate in learner.candidates(kind):
                learner.using(candidate)


def check_estimator(estimator: Offer, /, **settings: Any) -> None:
    """Check the probabilities, their order with a class unseen, weights, seed and saving."""
    with _registered("estimator", estimator) as name:
        prober, task = Prober.of(name, settings, None, None), _task("multiclass")
        _check_fits(prober, task, "predict_proba")
        _check_weights(prober, task, "predict_proba")
        model = prober.plugin.fit(replace(task, y=np.array([0, 2, 3])[task.y], n_classes=4))
        p = np.asarray(model.predict_proba(task.X))
        _require(p.shape == (len(task.y), 4), "a class with no rows must keep its column")
        _require((p >= 0).all() and np.allclose(p.sum(axis=1), 1), "probabilities must sum to 1")
        _require(
            np.mean(p.argmax(axis=1) == np.array([0, 2, 3])[task.y]) > 0.9,
            "with a class unseen, the probability columns are out of order",
        )
        if hasattr(model, "leaves"):
            leaves = model.leaves(task.X)
            _require(
                0 <= leaves.min() <= leaves.max() < len(model.leaf_sizes),
                "leaves must index leaf_sizes",
            )


def check_labeling_cost(labeling_cost: Offer, X: Any = None, /, **settings: Any) -> None:
    """Check that prices are valid and repeatable, and survive saving.

    Pass a frame `X` of 30 or more rows if the model reads columns of its own.
    """
    with _registered("labeling cost", labeling_cost) as name:
        if X is None:
            X = pl.DataFrame(_task("binary").X).with_columns(price=pl.int_range(pl.len()) % 3 + 1)
        _check_learner(X, labeling_cost=name, labeling_cost_params=settings)


def check_rule(rule: Offer, /, **settings: Any) -> None:
    """Check that the rule appraises every candidate, draws only from its seed, and resumes."""
    with _registered("rule", rule) as name:
        _check_learner(_task("binary").X[:40], rule=name, rule_params=settings)


def check_method(method: Offer, /, *, cost_blind: bool = False, **settings: Any) -> None:
    """Check that it keeps labels, repeats itself, saves and, unless `cost_blind`, heeds costs."""
    with _registered("method", method) as name:
        task, labels = _task("multiclass"), np.array(["a", "b", "c"])
        model = csframe.build(name, random_state=0, **settings)
        predicted = clone(model).fit(task.X, labels[task.y]).predict(task.X)
        _require(np.mean(predicted == labels[task.y]) > 0.9, "it must learn three clear classes")

        noisy = np.random.default_rng(0).permutation(task.y)
        first, second = (clone(model).fit(task.X, noisy) for _ in range(2))
        predicted = first.predict(task.X)
        _require(np.array_equal(predicted, second.predict(task.X)), "one seed must give one result")
        _require(
            np.array_equal(predicted, _reloaded(first).predict(task.X)), "it changes when saved"
        )

        blank = np.zeros((len(_SHARES), 2))
        decided = clone(model).set_params(cost_matrix=[[0, 1], [9, 0]]).fit(blank, _SHARES > 0)
        _require(
            cost_blind or decided.predict(blank).all(),
            "it ignores the costs, or reads their rows as predictions",
        )


def _require(condition: Any, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


@contextmanager
def _registered(kind: str, offer: Offer) -> Iterator[str]:
    if isinstance(offer, str):
        yield offer
        return
    name, installed = "under-test", registry.installed()
    hook = csframe.hookimpl(lambda register: register(name, offer))
    before = installed.plugins
    csframe.register_plugin(SimpleNamespace(**{registry.HOOKS[kind]: hook}), name)
    try:
        yield name
    finally:
        installed.plugins = before


def _task(kind: Any) -> Task:
    """Clear clusters, on every second row of the data, so that ignoring `rows` shows."""
    rng = np.random.default_rng(0)
    n_classes = 3 if kind == "multiclass" else 2
    y = rng.integers(n_classes, size=600)
    X = 6 * np.eye(4)[y] + rng.normal(size=(600, 4))
    rows = np.arange(0, 600, 2)
    targets = y[rows].astype(float) if kind == "regression" else y[rows]
    return Task(kind, Data(X), rows, targets, np.ones(300), n_classes, seed=1)


def _decisions(scores: Any, kind: str) -> Any:
    if kind == "multiclass":
        return scores.argmax(axis=1)
    return scores > (0.5 if kind == "regression" else 0)


def _check_fits(part: Learner | Prober, task: Task, method: str) -> None:
    def output(model: Any, X: Any = task.X) -> Any:
        return np.asarray(getattr(model, method)(X))

    model, what = part.plugin.fit(task), f"on a {task.kind} task,"
    scores = output(model)
    shape = (len(task.y), task.n_classes) if task.kind == "multiclass" else (len(task.y),)
    _require(scores.shape == shape, f"{what} {method} must give shape {shape}, not {scores.shape}")
    _require(
        np.mean(_decisions(scores, task.kind) == task.y) > 0.9,
        f"{what} clear classes came out wrong: is a score flipped, or are columns out of order?",
    )
    _require(
        np.allclose(output(model, task.X[:1]), scores[:1], atol=1e-5),
        f"{what} a row alone gets another score",
    )

    noisy = replace(task, y=np.random.default_rng(0).permutation(task.y))
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(part.plugin.fit, [noisy, task, replace(noisy, threads=2)]))
    _require(
        np.allclose(output(runs[0]), output(runs[2]), rtol=0, atol=1e-9),
        f"{what} two fits differ: draw all randomness from task.seed, and keep no state in fit",
    )
    _require(
        np.array_equal(output(pickle.loads(pickle.dumps(model))), scores),
        f"{what} the model changes when pickled",
    )
    _require(
        np.array_equal(output(_saved(part, model)), scores), f"{what} the model changes when saved"
    )

    messy = task.data.X.copy()
    messy[::7, 2], messy[:, 3] = np.nan, np.arange(len(messy)) % 5
    model = part.plugin.fit(replace(task, data=Data(messy, categorical=(3,))))
    messy[::3, 3] = np.nan
    _require(
        np.isfinite(output(model, messy)).all(),
        f"{what} a missing value or a category broke the scores",
    )


def _check_weights(part: Learner | Prober, task: Task, method: str) -> None:
    """On rows that cannot be told apart, the weights alone must decide."""
    X = np.random.default_rng(0).integers(2, size=task.data.X.shape).astype(float)
    for heavy in (0, 1):
        weights = np.where(task.y == heavy, 20.0, 1.0)
        model = part.plugin.fit(replace(task, data=Data(X), weights=weights / weights.mean()))
        decided = _decisions(np.asarray(getattr(model, method)(X)), task.kind)
        _require(np.mean(decided == heavy) > 0.9, f"on a {task.kind} task, the weights are ignored")


def _saved(part: Learner | Prober, model: Any) -> Any:
    writer = Writer()
    try:
        entry = writer.encode(Plugged(part.kind, part.name, model))
    except csframe.InputError as error:
        raise AssertionError(str(error)) from None
    return Reader(lambda name: bytearray(writer.blobs[name]), writer.foreign).decode(entry).model


def _reloaded(model: Any) -> Any:
    writer = Writer()
    if not type(model).__module__.startswith("csframe."):
        writer.encode(model)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        csframe.save(model, Path(folder, "model"))
        return csframe.load(Path(folder, "model"), trusted=writer.foreign)


def _check_learner(X: Any, **settings: Any) -> None:
    y = np.arange(X.shape[0]) % 2
    start = np.where(np.arange(len(y)) < 6, y, np.nan)

    def steps(learner: Any) -> list[Any]:
        asked = []
        for _ in range(3):
            query = learner.query(2)
            learner.teach(query.rows, y[query.rows], paid=query.rows % 3)
            asked.append((query.rows.tolist(), query.prices.tolist()))
        return asked

    try:
        new = csframe.build(
            "active-csl",
            horizon=1e12,
            random_state=0,
            estimator_params={"n_estimators": 8},
            **settings,
        )
        first, second = (clone(new).fit(X, start) for _ in range(2))
        _require(
            steps(first) == steps(second),
            "two runs differ: draw all randomness from the seed given",
        )
        _require(
            steps(_reloaded(first)) == steps(first), "a run changes when it is saved and resumed"
        )
    except (csframe.InputError, RuntimeError) as error:
        raise AssertionError(str(error)) from None
