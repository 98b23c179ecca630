"""The cheapest assignment of rows to actions of limited room: a transportation problem.

Its dual has a surcharge for each action. An assignment within the limits is the cheapest if every
row has an action of least cost plus surcharge, and only full actions have a surcharge.

A row takes up its `size` of an action's slots. Sizes are integers, so that sums of them are exact.
"""

import heapq
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints, kernel

_FEW_ROWS = 40_000


def assign(
    costs: Floats, slots: Ints, sizes: Ints | None = None, slack: int = 0
) -> tuple[Ints, Floats]:
    """Each row's action, and what one more of each action's `slots` would save.

    `sizes` are 1 by default. A row that fits an action but for `slack` slots may still have it.

    On many rows a sample's surcharges settle all but the close calls, which are then solved alone.
    If the result proves a settled row wrong, more rows count as close.
    """
    costs = np.require(costs, np.float64, ["C", "W"])
    total = len(costs) if sizes is None else int(sizes.sum())

    def sizes_of(rows: Any) -> Ints | None:
        return None if sizes is None else sizes[rows]

    if len(costs) > 2 * _FEW_ROWS:
        drawn = np.random.default_rng(0).integers(len(costs), size=_FEW_ROWS)
        room = np.ceil(slots * float(_FEW_ROWS if sizes is None else sizes[drawn].sum()) / total)
        room = room.astype(np.int64)
        _, guess = _solve(costs[drawn], room, sizes_of(drawn), slack)
        actions, leads = _leads(costs, guess, slots < total)
        count = max(_FEW_ROWS, len(costs) // 25)
        while 2 * count < len(costs):
            close = leads <= np.partition(leads, count)[count]
            room = slots - _taken(actions[~close], sizes_of(~close), len(slots))
            if room.min() >= 0:
                chosen, surcharges = _solve(costs[close], room, sizes_of(close), slack)
                settled = _leads(costs, surcharges, slots < total)[0]
                if (close | (settled == actions)).all():
                    actions[close] = chosen
                    return actions, surcharges
            count *= 3
    return _solve(costs, slots, sizes, slack)


def _taken(actions: Ints, sizes: Ints | None, n_actions: int) -> Ints:
    """The slots of each action that these rows fill."""
    if sizes is None:
        return np.bincount(actions, minlength=n_actions)
    taken = np.zeros(n_actions, np.int64)
    np.add.at(taken, actions, sizes)
    return taken


def _solve(costs: Floats, slots: Ints, sizes: Ints | None, slack: int) -> tuple[Ints, Floats]:
    """The linear program's solution, in which the few rows that it splits get one action each."""
    actions, held, surcharges = _insert_rows(
        costs, slots, np.ones(len(costs), np.int64) if sizes is None else sizes
    )
    return actions if sizes is None else _rounded(costs, slots, sizes, held, slack), surcharges


def _rounded(costs: Floats, slots: Ints, sizes: Ints, held: Ints, slack: int) -> Ints:
    """One action for each row, from how much of it each action has `held`.

    The split rows go, the largest first, where they fit. Smaller rows then fill the gaps.
    """
    actions: Ints = held.argmax(axis=1)
    whole = held.max(axis=1) + slack >= sizes
    room = slots + slack - _taken(actions[whole], sizes[whole], len(slots))
    split = np.flatnonzero(~whole)
    for row in split[np.argsort(-sizes[split], kind="stable")]:
        choices = np.lexsort((costs[row], -held[row]))
        fitting = choices[room[choices] >= sizes[row]]
        actions[row] = fitting[0] if len(fitting) else room.argmax()
        room[actions[row]] -= sizes[row]

    for action in range(len(slots)):
        gains = costs[np.arange(len(costs)), actions] - costs[:, action]
        rows = np.flatnonzero((gains > 0) & (sizes <= room[action]))
        rows = rows[np.argsort(-gains[rows], kind="stable")]
        rows = rows[sizes[rows].cumsum() <= room[action]]
        room += _taken(actions[rows], sizes[rows], len(slots))
        room[action] -= sizes[rows].sum()
        actions[rows] = action
    return actions


@kernel
def _leads(costs: Floats, surcharges: Floats, limited: Ints) -> tuple[Ints, Floats]:
    """Each row's best action, and its lead over any rival that a surcharge could favour."""
    actions, leads = np.zeros(len(costs), np.int64), np.full(len(costs), np.inf)
    for n in range(len(costs)):
        best = 0
        for a in range(1, len(surcharges)):
            if costs[n, a] + surcharges[a] < costs[n, best] + surcharges[best]:
                best = a
        actions[n] = best
        for a in range(len(surcharges)):
            if a != best and (limited[a] or limited[best]):
                lead = costs[n, a] + surcharges[a] - costs[n, best] - surcharges[best]
                leads[n] = min(leads[n], lead)
    return actions, leads


@kernel
def _insert_rows(costs: Floats, slots: Ints, sizes: Ints) -> tuple[Ints, Ints, Floats]:
    """Successive shortest paths: each new row may push a chain of others on to their next choice.

    It gives each row's latest action, how much of the row each action holds, and the surcharges.
    `moves[a * A + b]` is a heap of the rows that have had action a, by what b would cost them more.
    """
    n_rows, n_actions = costs.shape
    actions, surcharges, room = np.full(n_rows, -1), np.zeros(n_actions), slots.copy()
    held, total = np.zeros((n_rows, n_actions), np.int64), sizes.sum()
    moves = [[(np.inf, -1)] for _ in range(n_actions**2)]
    distance, settled = np.empty(n_actions), np.empty(n_actions, np.bool_)
    mover, origin = np.empty(n_actions, np.int64), np.empty(n_actions, np.int64)
    for new in range(n_rows):
        left = sizes[new]
        while left > 0:
            for a in range(n_actions):
                distance[a], settled[a] = costs[new, a] + surcharges[a], False
                mover[a], origin[a] = new, -1
            while True:  # Dijkstra, as far as the nearest action with room
                at = -1
                for a in range(n_actions):
                    if not settled[a] and (
                        at < 0 or (distance[a], room[a] == 0) < (distance[at], room[at] == 0)
                    ):
                        at = a
                if room[at] > 0:
                    break
                settled[at] = True
                for b in range(n_actions):
                    heap = moves[at * n_actions + b]
                    while heap[0][1] >= 0 and held[heap[0][1], at] == 0:
                        heapq.heappop(heap)
                    reached = distance[at] + heap[0][0] + surcharges[b] - surcharges[at]
                    if not settled[b] and reached < distance[b]:
                        distance[b], mover[b], origin[b] = reached, heap[0][1], at

            for a in range(n_actions):
                if settled[a]:
                    surcharges[a] += max(0.0, distance[at] - distance[a])
            amount, step = min(left, room[at]), at
            while origin[step] >= 0:
                # A row that only passes through an action needs to hold none of it.
                if mover[origin[step]] != mover[step]:
                    amount = min(amount, held[mover[step], origin[step]])
                step = origin[step]
            room[at] -= amount
            left -= amount
            while at >= 0:
                row = mover[at]
                for b in range(n_actions if slots[at] < total and held[row, at] <= 0 else 0):
                    if b != at:
                        extra = costs[row, b] - costs[row, at]
                        heapq.heappush(moves[at * n_actions + b], (extra, row))
                held[row, at] += amount
                actions[row], at = at, origin[at]
                if at >= 0:
                    held[row, at] -= amount
    return actions, held, surcharges
