"""Cost-sensitive classification, and active learning that buys only the labels worth their price.

Rows of a cost matrix are the true class and columns the prediction, everywhere.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from csframe import core, metrics
    from csframe.checks.errors import InputError
    from csframe.costs.matrix import CostMatrix
    from csframe.registry.hooks import hookimpl
    from csframe.registry.registry import build, register_plugin
    from csframe.storage.archive import load, save
    from csframe.studies.comparison import compare
    from csframe.studies.simulation import simulate

__all__ = [
    "CostMatrix",
    "InputError",
    "build",
    "compare",
    "core",
    "hookimpl",
    "load",
    "metrics",
    "register_plugin",
    "save",
    "simulate",
]

# Names load on first use, so that `csframe --help` does not wait for NumPy.
_HOMES = {
    "CostMatrix": "costs.matrix",
    "InputError": "checks.errors",
    "build": "registry.registry",
    "compare": "studies.comparison",
    "hookimpl": "registry.hooks",
    "load": "storage.archive",
    "register_plugin": "registry.registry",
    "save": "storage.archive",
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
