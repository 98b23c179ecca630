"""Print the API reference, from the docstrings: `make docs-api`."""

import ast
import inspect
import textwrap

import csframe
from csframe import core, metrics, protocols, testing
from csframe.active.query import Query
from csframe.classifiers.base import CostClassifier
from csframe.classifiers.expected import ByExpectedCost
from csframe.classifiers.reductions import PairReport
from csframe.studies.comparison import Comparison
from csframe.studies.evaluation import Evaluation
from csframe.studies.simulation import Simulation

SHARED = {
    "Every classifier": CostClassifier,
    "`Auto`, `Bayes` and `Regression`": ByExpectedCost,
}
RESULTS = {
    "A pair report": PairReport,
    "A query": Query,
    "The result of `compare`": Comparison,
    "The result of `evaluate`": Evaluation,
    "The result of `simulate`": Simulation,
}


def arguments(function):
    """As written, without the annotations."""
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(definition.args).removeprefix("self").removeprefix("cls").lstrip(", ")


def prose(thing):
    paragraphs = inspect.cleandoc(thing.__doc__).split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


def members(cls):
    """Its documented methods and properties, but for those that every classifier has."""
    owners = [c for c in cls.__mro__ if c.__module__.startswith("csframe.")]
    for owner in owners:
        if owner in SHARED.values() and owner is not cls:
            break
        for name, member in vars(owner).items():
            shadowed = inspect.getattr_static(cls, name) is not member
            function = member.fget if isinstance(member, property) else getattr(owner, name, None)
            ours = inspect.isroutine(function) and function.__module__.startswith("csframe.")
            if name[0] != "_" and ours and not shadowed and function.__doc__:
                call = "" if isinstance(member, property) else f"({arguments(function)})"
                yield f"**`.{name}{call}`**\n\n{prose(function)}"


def entry(title, thing):
    yield f"### {title}"
    maker = vars(thing).get("__init__") if inspect.isclass(thing) else thing
    written = inspect.isfunction(maker) and maker.__code__.co_filename.endswith(".py")
    if written and maker.__module__.startswith("csframe") and thing not in RESULTS.values():
        yield f"`({arguments(maker)})`"
    yield prose(thing)
    if inspect.isclass(thing):
        yield from members(thing)


def reference():
    yield "# API reference\n\nMade from the docstrings by `make docs-api`."
    for module in (csframe, metrics, core, protocols, testing):
        yield f"## `{module.__name__}`\n\n{prose(module)}"
        for name in module.__all__:
            thing = getattr(module, name)
            if (
                inspect.isfunction(thing) or inspect.isclass(thing)
            ) and thing.__module__ != "builtins":
                yield from entry(f"`{name}`", thing)
        if module is csframe:
            yield "## What the classifiers share, and results"
            for title, cls in (SHARED | RESULTS).items():
                yield from entry(title, cls)


if __name__ == "__main__":
    print(*reference(), sep="\n\n")
