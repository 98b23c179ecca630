"""Helpers that all the conformance checks use."""

import difflib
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
from csframe.protocols.adapters import Adapter
from csframe.protocols.tasks import TaskKind
from csframe.registry import registry

Offer = str | Callable[..., Any]
"""A registered name, or a factory."""

_MIN_NAME_SIMILARITY = 0.8
_REQUIRED_NAMES = ("predict", "predict_proba")  # which resemble optional ones


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def warn_of_misspelt(plugin: object, adapter: type[Adapter]) -> None:
    """Warn of a member whose name is close to an optional one's, since csframe would ignore it."""
    lacking = [name for name in adapter.names() if not hasattr(plugin, name)]
    owner = getattr(plugin, "__name__", type(plugin).__name__)
    for name in dir(plugin):
        if name.startswith("_") or name in (*adapter.names(), *_REQUIRED_NAMES):
            continue
        if close := difflib.get_close_matches(name, lacking, n=1, cutoff=_MIN_NAME_SIMILARITY):
            warnings.warn(
                f"{owner} has a member {name!r}, which csframe ignores; did you mean {close[0]!r}?",
                stacklevel=3,
            )


@contextmanager
def registered(kind: str, offer: Offer) -> Iterator[str]:
    """Give the name of the `offer`, registering it for the time being if it is a factory."""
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


def clusters(kind: TaskKind) -> Task:
    """A task of well separated clusters. It has every second row, so that ignoring `rows` fails."""
    rng = np.random.default_rng(0)
    n_classes = 3 if kind == "multiclass" else 2
    y = rng.integers(n_classes, size=600)
    X = 6 * np.eye(4)[y] + rng.normal(size=(600, 4))
    rows = np.arange(0, 600, 2)
    targets = y[rows].astype(float) if kind == "regression" else y[rows]
    return Task(kind, Data(X), rows, targets, np.ones(300), n_classes, seed=1)


def reloaded(model: object) -> Any:
    """The model after it has been saved and loaded."""
    writer = Writer()
    writer.encode(model)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        csframe.save(model, Path(folder, "model"))
        return csframe.load(Path(folder, "model"), trusted=writer.foreign)
