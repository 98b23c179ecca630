"""What all the checks share."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

import csframe
from csframe.io.storage.codec import Writer
from csframe.protocols import Data, Task
from csframe.registry import registry

Offer = str | Callable[..., Any]


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


@contextmanager
def registered(kind: str, offer: Offer) -> Iterator[str]:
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


def clusters(kind: Any) -> Task:
    """Clear clusters, on every second row of the data, so that ignoring `rows` shows."""
    rng = np.random.default_rng(0)
    n_classes = 3 if kind == "multiclass" else 2
    y = rng.integers(n_classes, size=600)
    X = 6 * np.eye(4)[y] + rng.normal(size=(600, 4))
    rows = np.arange(0, 600, 2)
    targets = y[rows].astype(float) if kind == "regression" else y[rows]
    return Task(kind, Data(X), rows, targets, np.ones(300), n_classes, seed=1)


def reloaded(model: Any) -> Any:
    writer = Writer()
    writer.encode(model)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        csframe.save(model, Path(folder, "model"))
        return csframe.load(Path(folder, "model"), trusted=writer.foreign)
