"""Print the API reference, from the docstrings: `make docs-api`."""

import ast
import inspect
import textwrap

import csframe
from csframe import core, metrics, protocols, testing
from csframe.active.batch import Query
from csframe.active.learner import ActiveLearner
from csframe.methods.auto import Auto
from csframe.methods.base import CostClassifier
from csframe.methods.bayes import Bayes
from csframe.methods.classifiers import CSOVO, PairReport
from csframe.studies.comparison import Comparison
from csframe.studies.simulation import Simulation

RESULTS = {
    "Every classifier": CostClassifier,
    "`csovo`": CSOVO,
    "A pair report": PairReport,
    "`bayes`": Bayes,
    "`auto`": Auto,
    "`active-csl`": ActiveLearner,
    "A query": Query,
    "The result of `compare`": Comparison,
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
        if owner is CostClassifier is not cls:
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
    if written and maker.__module__.startswith("csframe") and thing not in (Comparison, Simulation):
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
            yield "## What `build`, `compare` and `simulate` give"
            for title, cls in RESULTS.items():
                yield from entry(title, cls)


if __name__ == "__main__":
    print(*reference(), sep="\n\n")
