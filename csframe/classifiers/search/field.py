"""The candidates of `auto`: every method that asks for a place, on the backends that suit."""

import math
from itertools import zip_longest

import numpy as np

from csframe.classifiers.search.entries import Entry, Method
from csframe.methods.backends.guard import DEFAULT_BACKEND, GuardedBackend
from csframe.protocols.methods import Problem
from csframe.protocols.tasks import Data
from csframe.registry import registry
from csframe.utils.errors import InputError

_MOST_CLASSES_FOR_TEXT_TREES = 20


def default_backends(data: Data, n_classes: int, *, sharded: bool = False) -> list[str]:
    """The main one first. Trees see only a summary of a text, and a linear model every term.

    A forest or a kernel grows with its rows, so neither suits data that is trained in shards.
    """
    if sharded:
        return [n for n in default_backends(data, n_classes) if n in (DEFAULT_BACKEND, "logistic")]
    if not data.has_text:
        return [DEFAULT_BACKEND, "extra-trees", "svm", "logistic"]
    text = data.spans_of("terms", "summary", "embedding")
    backends = ["logistic", *["svm"] * bool(data.spans_of("embedding"))]
    if sum(span.stop - span.start for span in text) < data.X.shape[1]:
        backends += [DEFAULT_BACKEND] * (n_classes <= _MOST_CLASSES_FOR_TEXT_TREES)
        backends += ["extra-trees"]
    return backends


def auto_entries(
    problem: Problem, backends: list[GuardedBackend], *, tune: bool, sample: bool, in_money: bool
) -> list[Entry]:
    """The likeliest first, since a time limit cuts from the end.

    With `in_money`, only the methods that give expected costs.
    """
    methods, refusals = [], []
    for name in registry.installed().trainers():
        try:
            method = Method.of(name, {}, tune=tune, sample=sample)
        except InputError:  # it needs a setting, or a library that is not there
            continue
        if not in_money or method.gives != "scores":
            methods.append(method)
    methods.sort(key=lambda method: (not method.by_probabilities, method.gives != "costs"))

    queues: list[list[Entry]] = [[] for _ in backends]
    for backend, queue in zip(backends, queues, strict=True):
        comfortable = getattr(backend.plugin, "comfortable_rows", math.inf)
        for method in methods:
            count = method.in_auto(problem, backend is backends[0])
            if count and (len(backends) == 1 or _largest_task(problem, method) <= comfortable):
                try:
                    queue += method.entries(problem, backend)[:count]
                except InputError as error:
                    refusals.append(error)
    if not any(queues):
        raise InputError(f"auto has no method to try: {refusals[0]}")
    return [entry for rank in zip_longest(*queues) for entry in rank if entry is not None]


def _largest_task(problem: Problem, method: Method) -> int:
    """In rows. A kernel, whose time grows with their square, tells classes apart two by two."""
    if not method.by_probabilities:
        return len(problem.y)
    return int(np.sort(np.bincount(problem.y))[-2:].sum())
