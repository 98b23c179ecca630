"""Cost-sensitive classification, and active learning that buys only the labels worth their price.

Rows of a cost matrix are the true class and columns the action, everywhere.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from csframe import core, metrics
    from csframe.active.learner import ActiveLearner
    from csframe.classifiers.auto import Auto
    from csframe.classifiers.bayes import Bayes
    from csframe.classifiers.building import build
    from csframe.classifiers.cascade import Cascade
    from csframe.classifiers.reductions import (
        CSOVA,
        CSOVO,
        OVO,
        WAP,
        FilterTree,
        Mixture,
        Regression,
    )
    from csframe.costs.matrix import CostMatrix
    from csframe.decisions.bare import decide
    from csframe.io.onnx_graph.export import export
    from csframe.io.storage.archive import load, save
    from csframe.registry.hooks import hookimpl
    from csframe.registry.registry import register_plugin
    from csframe.studies.comparison import compare
    from csframe.studies.evaluation import evaluate
    from csframe.studies.monitoring import monitor
    from csframe.studies.simulation import simulate
    from csframe.utils.errors import InputError

__all__ = [
    "CSOVA",
    "CSOVO",
    "OVO",
    "WAP",
    "ActiveLearner",
    "Auto",
    "Bayes",
    "Cascade",
    "CostMatrix",
    "FilterTree",
    "InputError",
    "Mixture",
    "Regression",
    "build",
    "compare",
    "core",
    "decide",
    "evaluate",
    "export",
    "hookimpl",
    "load",
    "metrics",
    "monitor",
    "register_plugin",
    "save",
    "simulate",
]

# Names load on first use, so that `csframe --help` does not wait for NumPy.
_HOMES = {
    "ActiveLearner": "active.learner",
    "Auto": "classifiers.auto",
    "Bayes": "classifiers.bayes",
    "CSOVA": "classifiers.reductions",
    "CSOVO": "classifiers.reductions",
    "Cascade": "classifiers.cascade",
    "CostMatrix": "costs.matrix",
    "FilterTree": "classifiers.reductions",
    "InputError": "utils.errors",
    "Mixture": "classifiers.reductions",
    "OVO": "classifiers.reductions",
    "Regression": "classifiers.reductions",
    "WAP": "classifiers.reductions",
    "build": "classifiers.building",
    "compare": "studies.comparison",
    "decide": "decisions.bare",
    "evaluate": "studies.evaluation",
    "export": "io.onnx_graph.export",
    "hookimpl": "registry.hooks",
    "load": "io.storage.archive",
    "monitor": "studies.monitoring",
    "register_plugin": "registry.registry",
    "save": "io.storage.archive",
    "simulate": "studies.simulation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"csframe.{_HOMES[name]}"), name)
    if name in ("core", "metrics", "protocols", "testing"):
        return import_module(f"csframe.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("csframe")
    raise AttributeError(f"module 'csframe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
