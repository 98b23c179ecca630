"""The search space of `auto`: the methods and backends that ask for a place by `in_auto`."""

from itertools import zip_longest

import numpy as np

from csframe.classifiers.search.candidates import Candidate, ConfiguredMethod
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols.adapters import BackendFactoryAdapter
from csframe.protocols.methods import Problem, Recipe
from csframe.protocols.tasks import Data
from csframe.registry import registry
from csframe.utils.errors import InputError


def default_backends(data: Data, n_classes: int, *, sharded: bool = False) -> list[str]:
    """The backends whose `in_auto` accepts the data, by priority. The first is the main one.

    `sharded` says that a model will be fitted on each shard of a Dask frame.
    """
    installed, priorities = registry.installed(), {}
    for name in installed.names("backend"):
        in_auto = BackendFactoryAdapter.of(installed.factory("backend", name)).in_auto
        priorities[name] = in_auto(data, n_classes, sharded) if callable(in_auto) else in_auto
    return sorted(filter(priorities.get, priorities), key=lambda name: -priorities[name])


def auto_backends(names: list[str]) -> list[GuardedBackend]:
    """Make the backends. One that lacks its library is left out, unless it is the main one."""
    backends = [GuardedBackend.of(names[0])]
    for name in names[1:]:
        try:
            backends.append(GuardedBackend.of(name))
        except InputError:
            continue
    return backends


def auto_candidates(
    problem: Problem,
    backends: list[GuardedBackend],
    *,
    tune: bool,
    sample: bool,
    needs_expected_cost: bool,
    needs_probabilities: bool,
) -> list[Candidate]:
    """The candidates of `auto`, the most promising first, since a time limit cuts from the end."""
    methods = _installed_methods(tune=tune, sample=sample)
    if needs_expected_cost:
        methods = [method for method in methods if method.output_kind.has_expected_cost]

    if needs_probabilities:
        methods = [method for method in methods if method.output_kind.has_probabilities]
    if problem.monotone:
        methods = [method for method in methods if method.optional.monotone]

    # Shortlists save time, but lack the strong regularisation that noisy labels need. A two-class
    # model is quick to fit, and with text the time goes to encoding, so those try every setting.
    shortlists = len(backends) > 1 and problem.n_classes > 2 and not problem.data.has_text
    refusals = []
    queues: list[list[Candidate]] = [[] for _ in backends]
    for backend, queue in zip(backends, queues, strict=True):
        for method in methods:
            count = method.in_auto(problem, backend is backends[0])
            too_large = _largest_task_rows(problem, method) > backend.optional.comfortable_rows
            if count and (len(backends) == 1 or not too_large):
                try:
                    candidates = method.candidates(problem, backend)
                except InputError as error:
                    refusals.append(error)
                    continue
                if shortlists:
                    candidates = _shortlist(method, backend) or candidates
                queue += candidates[:count]
    if not any(queues):
        raise InputError(f"auto has no method to try: {refusals[0]}")
    return [one for rank in zip_longest(*queues) for one in rank if one is not None]


def _shortlist(method: ConfiguredMethod, backend: GuardedBackend) -> list[Candidate]:
    """The candidates that the backend names for the stack of `bayes`, if any.

    Beside other backends, more settings of one backend add time and little else.
    """
    shortlist = backend.optional.shortlist if method.name == "bayes" and method.tune else ()
    return [Candidate(method, backend.using(own), Recipe(own)) for own in shortlist]


def _installed_methods(*, tune: bool, sample: bool) -> list[ConfiguredMethod]:
    """Every usable `Trainer`: those that give probabilities, then expected costs, then scores."""
    methods = []
    for name in registry.installed().trainers():
        try:
            methods.append(ConfiguredMethod.of(name, {}, tune=tune, sample=sample))
        except InputError:  # it needs a setting, or a library that is not there
            continue
    return sorted(
        methods,
        key=lambda m: (not m.output_kind.has_probabilities, not m.output_kind.has_expected_cost),
    )


def _largest_task_rows(problem: Problem, method: ConfiguredMethod) -> int:
    """The size to compare with a backend's `comfortable_rows`.

    That limit is for kernel methods, whose time grows with the square of the rows. They split a
    multiclass task into pairs of classes, so there the two largest classes count.
    """
    if not method.output_kind.has_probabilities:
        return len(problem.y)
    return int(np.sort(np.bincount(problem.y))[-2:].sum())
