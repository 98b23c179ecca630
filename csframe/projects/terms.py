"""The terms on which a project buys labels: its budget, its horizon and its labelers' prices."""

import math
from collections.abc import Mapping
from typing import Any

from csframe.projects.project import Project, labeler_name
from csframe.utils.errors import amount


def limits(budget: float | None = None, horizon: float | None = None) -> dict[str, Any]:
    """Those that were given, checked. An infinite budget is none."""
    given: dict[str, Any] = {}
    if budget is not None:
        given["budget"] = None if budget == math.inf else amount("the budget", budget)
    if horizon is not None:
        given["horizon"] = amount("the horizon", horizon, zero=False, infinite=True)
    return given


def price(labeler: str, given: object) -> dict[str, float | None]:
    """A labeler's name and what they charge for an answer, checked. None is the row's own price."""
    name = labeler_name(labeler)
    return {name: None if given is None else amount(f"the price of {name!r}", given)}


def set_prices(project: Project, prices: Mapping[str, float | None]) -> None:
    """Change some labelers' prices, while `writing`."""
    merged = {**project.settings["prices"], **prices}
    project.change(prices={name: own for name, own in merged.items() if own is not None})
