"""The names, arguments and flags that csframe offers. Run it to record those of a release."""

import inspect
import json

import typer

import csframe
from csframe import core, metrics, protocols, testing
from csframe.cli import app

BUILT = ["csovo", "wap", "ovo", "csova", "filter-tree", "mixture", "regression", "bayes", "auto"]


def arguments(function):
    """Those that may be given by position, in their order, and all of them."""
    every = inspect.signature(function).parameters.values()
    return {
        "positional": [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD],
        "all": [p.name for p in every],
    }


def described(name, thing):
    if not callable(thing) or not getattr(thing, "__module__", "").startswith("csframe"):
        yield name, {}
        return
    yield name, {} if thing is csframe.InputError else arguments(thing)
    for attribute in dir(thing) if inspect.isclass(thing) else ():
        member = getattr(thing, attribute)
        function = member.fget if isinstance(member, property) else member
        ours = inspect.isroutine(function) and "csframe" in str(getattr(function, "__module__", ""))
        if ours and attribute[0] != "_":
            yield f"{name}.{attribute}", arguments(function)


def commands(name, command):
    flags = [flag for p in command.params for flag in p.opts if flag.startswith("-")]
    yield name, {"all": flags}
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def surface():
    found = dict(commands("csframe", typer.main.get_command(app)))
    for module in (csframe, core, metrics, protocols, testing):
        for name in module.__all__:
            found |= described(f"{module.__name__}.{name}", getattr(module, name))
    for method in [*BUILT, "active-csl"]:
        found |= described(method, type(csframe.build(method)))
    return found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(takes)}" for name, takes in surface().items())
    print("{", ",\n".join(lines), "}", sep="\n")
