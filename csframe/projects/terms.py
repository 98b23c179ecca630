"""Validate and change a project's budget, horizon and labelers' prices."""

import math
from collections.abc import Mapping

from csframe.projects.project import Project, labeler_name
from csframe.projects.store import ProjectSettings
from csframe.utils.errors import amount


def limits(budget: float | None = None, horizon: float | None = None) -> ProjectSettings:
    """Return the validated settings for the limits given. An infinite budget is saved as None."""
    given: ProjectSettings = {}
    if budget is not None:
        given["budget"] = None if budget == math.inf else amount("the budget", budget)
    if horizon is not None:
        given["horizon"] = amount("the horizon", horizon, zero=False, infinite=True)
    return given


def price(labeler: str, given: object) -> dict[str, float | None]:
    """Return {name: price of an answer}, validated. None means each row's own price."""
    name = labeler_name(labeler)
    return {name: None if given is None else amount(f"the price of {name!r}", given)}


def set_prices(project: Project, prices: Mapping[str, float | None]) -> None:
    """Change some labelers' prices, inside `writing`. None removes a labeler's own price."""
    merged = {**project.settings["prices"], **prices}
    project.change(prices={name: own for name, own in merged.items() if own is not None})
