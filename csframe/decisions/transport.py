"""The cheapest assignment of rows to actions of limited room: a transportation problem.

Its dual has a surcharge for each action. An assignment within the limits is the cheapest if every
row has an action of least cost plus surcharge, and only full actions have a surcharge.
"""

import heapq

import numpy as np

from csframe.core.jit import Floats, Ints, kernel

_FEW_ROWS = 40_000


def assign(costs: Floats, slots: Ints) -> tuple[Ints, Floats]:
    """Each row's action, and what one more of each action's `slots` would save.

    On many rows a sample's surcharges settle all but the close calls, which are then solved alone.
    If the result proves a settled row wrong, more rows count as close.
    """
    costs = np.require(costs, np.float64, ["C", "W"])
    if len(costs) > 2 * _FEW_ROWS:
        sample = costs[np.random.default_rng(0).integers(len(costs), size=_FEW_ROWS)]
        _, guess = _insert_rows(sample, np.ceil(slots * _FEW_ROWS / len(costs)).astype(np.int64))
        actions, leads = _leads(costs, guess, slots < len(costs))
        count = max(_FEW_ROWS, len(costs) // 25)
        while 2 * count < len(costs):
            close = leads <= np.partition(leads, count)[count]
            room = slots - np.bincount(actions[~close], minlength=len(slots))
            if room.min() >= 0:
                chosen, surcharges = _insert_rows(costs[close], room)
                settled = _leads(costs, surcharges, slots < len(costs))[0]
                if (close | (settled == actions)).all():
                    actions[close] = chosen
                    return actions, surcharges
            count *= 3
    return _insert_rows(costs, slots)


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
def _insert_rows(costs: Floats, slots: Ints) -> tuple[Ints, Floats]:
    """Successive shortest paths: each new row may push a chain of others on to their next choice.

    `moves[a * A + b]` is a heap of the rows that have had action a, by what b would cost them more.
    """
    n_rows, n_actions = costs.shape
    actions, surcharges, room = np.full(n_rows, -1), np.zeros(n_actions), slots.copy()
    moves = [[(np.inf, -1)] for _ in range(n_actions**2)]
    distance, settled = np.empty(n_actions), np.empty(n_actions, np.bool_)
    mover = np.empty(n_actions, np.int64)
    for new in range(n_rows):
        for a in range(n_actions):
            distance[a], settled[a], mover[a] = costs[new, a] + surcharges[a], False, new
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
                while heap[0][1] >= 0 and actions[heap[0][1]] != at:
                    heapq.heappop(heap)
                reached = distance[at] + heap[0][0] + surcharges[b] - surcharges[at]
                if not settled[b] and reached < distance[b]:
                    distance[b], mover[b] = reached, heap[0][1]

        for a in range(n_actions):
            if settled[a]:
                surcharges[a] += max(0.0, distance[at] - distance[a])
        room[at] -= 1
        while at >= 0:
            row = mover[at]
            for b in range(n_actions if slots[at] < n_rows else 0):
                if b != at:
                    heapq.heappush(moves[at * n_actions + b], (costs[row, b] - costs[row, at], row))
            actions[row], at = at, actions[row]
    return actions, surcharges
