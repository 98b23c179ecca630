"""A race's result, as a user sees it."""

import math
from typing import Any

from csframe.classifiers.search.entries import Entry
from csframe.classifiers.search.race import Race


def leaderboard(race: Race) -> list[dict[str, Any]]:
    """A line for the winner, then one for each other entry."""
    winner, records = race.winner, race.records
    others = [entry for entry in records if [entry] != winner.members]
    costs = {entry: math.inf if own.cost is None else own.cost for entry, own in records.items()}
    others.sort(key=lambda entry: (records[entry].status != "finished", costs[entry]))
    cost = race.judge.cost(winner.losses) if len(winner.losses) else None
    return [
        _line(race, winner.members, cost, "chosen"),
        *(_line(race, [entry], records[entry].cost, records[entry].status) for entry in others),
    ]


def _line(race: Race, members: list[Entry], cost: float | None, status: str) -> dict[str, Any]:
    blend = [[entry.backend.name, entry.settings] for entry in members]
    return {
        "method": members[0].method.name,
        "backend": " + ".join(dict.fromkeys(entry.backend.name for entry in members)),
        "settings": members[0].settings if len(members) == 1 else {"blend": blend},
        "cost": cost,
        "folds": len(race.records[members[0]].outputs),
        "seconds": sum(race.records[entry].seconds for entry in members),
        "status": status,
    }
