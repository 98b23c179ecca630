"""The result of a search as the user sees it, in `leaderboard_`."""

import math
from typing import Any

from csframe.classifiers.search.candidates import Candidate
from csframe.classifiers.search.racing import ModelSearch


def leaderboard(search: ModelSearch) -> list[dict[str, Any]]:
    """A line for the winner, then one for each other candidate, the cheapest first."""
    winner, results = search.winner, search.results
    others = [candidate for candidate in results if [candidate] != winner.members]
    costs = {one: math.inf if own.cost is None else own.cost for one, own in results.items()}
    others.sort(key=lambda one: (results[one].status != "finished", costs[one]))
    cost = search.scorer.cost(winner.losses) if len(winner.losses) else None
    return [
        _line(search, winner.members, cost, "chosen"),
        *(_line(search, [one], results[one].cost, results[one].status) for one in others),
    ]


def _line(
    search: ModelSearch, members: list[Candidate], cost: float | None, status: str
) -> dict[str, Any]:
    blend = [[member.backend.name, member.settings] for member in members]
    return {
        "method": members[0].method.name,
        "backend": " + ".join(dict.fromkeys(member.backend.name for member in members)),
        "settings": members[0].settings if len(members) == 1 else {"blend": blend},
        "cost": cost,
        "folds": len(search.results[members[0]].outputs),
        "seconds": sum(search.results[member].seconds for member in members),
        "status": status,
    }
