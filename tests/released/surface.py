"""The names, arguments, attributes and flags that csframe offers, found through public names."""

import dataclasses
import inspect
import itertools
import json
from contextlib import redirect_stdout, suppress
from io import StringIO

import numpy as np
import typer

import csframe
from csframe import core, metrics, protocols, testing
from csframe.cli import app, main

BUILT = ["csovo", "wap", "ovo", "csova", "filter-tree", "mixture", "regression", "bayes", "auto"]
UNDOCUMENTED = {"decided"}  # an attribute of results that only their reports read


def public(names):
    return [name for name in names if not name.startswith("_")]


def arguments(function):
    """Those that may be given by position, in their order; all of them; and the required ones."""
    every = inspect.signature(function).parameters.values()
    by_position = [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD]
    named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return {
        "positional": list(itertools.takewhile(lambda name: name[0] != "_", by_position)),
        "all": public(p.name for p in every),
        "required": public(p.name for p in named if p.default is p.empty),
    }


def attributes(thing):
    """The public attributes of a class or an object, less those that other libraries give it."""
    cls = thing if inspect.isclass(thing) else type(thing)
    inherited = {n for c in cls.__mro__ if not c.__module__.startswith("csframe") for n in vars(c)}
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    names = {*dir(thing), *fields} - inherited - UNDOCUMENTED
    return sorted(name for name in public(names) if not name.endswith("_request"))


def methods(name, cls):
    for attribute in public(dir(cls)):
        member = getattr(cls, attribute)
        function = member.fget if isinstance(member, property) else member
        ours = "csframe" in str(getattr(function, "__module__", ""))
        if ours and (inspect.isfunction(function) or inspect.ismethod(function)):
            yield f"{name}.{attribute}", arguments(function)


def described(name, thing):
    ours = callable(thing) and getattr(thing, "__module__", "").startswith("csframe")
    if not ours or thing is csframe.InputError:
        yield name, {}
    elif inspect.isclass(thing):
        yield name, arguments(thing) | {"attributes": attributes(thing)}
        yield from methods(name, thing)
    else:
        yield name, arguments(thing)


def commands(name, command):
    options = [p for p in command.params if p.opts[0].startswith("-")]
    flags = [flag for p in options for flag in (*p.opts, *p.secondary_opts)]
    yield name, {"all": flags, "required": [max(p.opts, key=len) for p in options if p.required]}
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def results():
    """An object of each kind that the library hands back, whose class has no public name."""
    y = np.arange(60) % 2
    X = 2 * y[:, None] + np.random.default_rng(0).normal(size=(60, 2))
    quick = {"backend": "logistic", "tune": False, "random_state": 0}
    csovo = csframe.build("csovo", **quick).fit(X[:30], y[:30])
    learner = csframe.build("active-csl", estimator="kernel", random_state=0).fit(X)
    return {
        "pair_report()": csovo.pair_report(X, y),
        "query()": learner.query(),
        "evaluate()": csframe.evaluate(csovo, X[30:], y[30:]),
        "compare()": csframe.compare(X, y, ["ovo", "csovo"], cv=2, **quick),
        "simulate()": csframe.simulate(X, y, ["random"], budget=2, n_repeats=2, estimator="kernel"),
    }


def registered():
    """The names that `csframe plugins` lists, by kind."""
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        main(["plugins", "--json"])
    names = {}
    for plugin in json.loads(printed.getvalue()):
        for kind, offered in plugin["offers"].items():
            names.setdefault(f"registered {kind}", {"all": []})["all"] += offered
    return names


def surface():
    found = dict(commands("csframe", typer.main.get_command(app))) | registered()
    for module in (csframe, core, metrics, protocols, testing):
        for name in module.__all__:
            found |= described(f"{module.__name__}.{name}", getattr(module, name))
    for method in [*BUILT, "active-csl"]:
        found |= described(method, type(csframe.build(method)))
    for name, result in results().items():
        found |= {name: {"attributes": attributes(result)}} | dict(methods(name, type(result)))
    return found


def breaks(then, now):
    """Each way in which a program written for the surface `then` would fail on `now`."""
    for name, old in then.items():
        if (new := now.get(name)) is None:
            owner, _, member = name.rpartition(".")
            if member not in now.get(owner, {}).get("attributes", ()):
                yield f"{name} is gone"
            continue
        for key in ("all", "attributes"):
            for lost in sorted({*old.get(key, ())} - {*new.get(key, ())}):
                yield f"{name} has lost {lost}"
        positional = old.get("positional", [])
        if new.get("positional", [])[: len(positional)] != positional:
            yield f"{name} does not start with the arguments {positional}"
        for added in sorted(
            {*new.get("required", ())} - {*old.get("required", old.get("all", ()))}
        ):
            yield f"{name} requires {added}"
