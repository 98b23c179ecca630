"""Validate and change a project's budget and horizon, and its labelers' prices and trust."""

import math
from collections.abc import Iterable, Mapping

from csframe.projects.project import Project, labeler_name
from csframe.projects.store import ProjectSettings
from csframe.utils.errors import InputError, amount


def limits(budget: float | None = None, horizon: float | str | None = None) -> ProjectSettings:
    """Return the validated settings for the limits given. An infinite budget is saved as None."""
    given: ProjectSettings = {}
    if budget is not None:
        given["budget"] = None if budget == math.inf else amount("the budget", budget)
    if isinstance(horizon, str):
        if horizon.strip().lower() != "pool":
            raise InputError(
                f"the horizon is a number of decisions or 'pool', not {horizon[:40]!r}"
            )
        given["horizon"] = "pool"
    elif horizon is not None:
        given["horizon"] = amount("the horizon", horizon, zero=False, infinite=True)
    return given


def price(labeler: str, given: object) -> dict[str, float | None]:
    """Return {name: price of an answer}, validated. None means each row's own price."""
    name = labeler_name(labeler)
    return {name: None if given is None else amount(f"the price of {name!r}", given)}


def set_prices(project: Project, prices: Mapping[str, float | None]) -> None:
    """Change some labelers' prices, inside `writing`. None removes a labeler's own price."""
    for given, own in prices.items():
        merged = {**project.settings["prices"], project.known_name(given): own}
        project.change(prices={name: one for name, one in merged.items() if one is not None})


def set_trust(project: Project, names: Iterable[str], trusted: bool) -> None:
    """Take some labelers' answers as true, or stop doing so. Call it inside `writing`."""
    for name in names:
        project.set_member("trusted", project.known_name(name), trusted)
