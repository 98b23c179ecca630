"""The plugin hooks. Each calls `register(name, factory)`; see `csframe.protocols`."""

from collections.abc import Callable
from typing import Any

import pluggy

Register = Callable[[str, Callable[..., Any]], None]

hookspec = pluggy.HookspecMarker("csframe")
hookimpl = pluggy.HookimplMarker("csframe")


@hookspec
def register_backends(register: Register) -> None:
    """Offer learners of weighted problems."""


@hookspec
def register_encoders(register: Register) -> None:
    """Offer ways to turn text into features."""


@hookspec
def register_estimators(register: Register) -> None:
    """Offer estimators of class probabilities."""


@hookspec
def register_labeling_costs(register: Register) -> None:
    """Offer models of what a label costs."""


@hookspec
def register_methods(register: Register) -> None:
    """Offer cost-sensitive classifiers."""


@hookspec
def register_rules(register: Register) -> None:
    """Offer query strategies, which choose the next rows to label."""
