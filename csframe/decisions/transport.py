"""The cheapest assignment of rows to actions of limited capacity: a transportation problem.

Its dual has a shadow price for each action: what one more unit of capacity would save. An
assignment within the limits is optimal if every row has an action of least cost plus shadow price,
and only full actions have a shadow price above zero.

Capacity is counted in `slots`, of which a row takes up its `size`. Both are integers, so that their
sums are exact.
"""

import heapq

import numpy as np

from csframe.core.jit import Bools, Floats, Ints, kernel

_SAMPLE_ROWS = 40_000  # from which the shadow prices of a larger problem are first estimated


def assign(
    costs: Floats, slots: Ints, sizes: Ints | None = None, slack: int = 0
) -> tuple[Ints, Floats]:
    """Each row's action, and each action's shadow price, for `costs` of shape (n, A).

    `sizes` are 1 by default. An action may go over its `slots` by `slack`.

    On many rows, shadow prices estimated from a sample settle all but the close calls, and only
    those are solved exactly. If the result shows that a settled row was wrong, more rows count as
    close, so the answer is still optimal.
    """
    costs = np.require(costs, np.float64, ["C", "W"])
    total = len(costs) if sizes is None else int(sizes.sum())

    def sizes_of(rows: Ints | Bools) -> Ints | None:
        return None if sizes is None else sizes[rows]

    if len(costs) > 2 * _SAMPLE_ROWS:
        drawn = np.random.default_rng(0).integers(len(costs), size=_SAMPLE_ROWS)
        room = np.ceil(slots * float(_SAMPLE_ROWS if sizes is None else sizes[drawn].sum()) / total)
        room = room.astype(np.int64)
        _, guess = _solve(costs[drawn], room, sizes_of(drawn), slack)
        actions, margins = _margins(costs, guess, slots < total)
        count = max(_SAMPLE_ROWS, len(costs) // 25)
        while 2 * count < len(costs):
            close = margins <= np.partition(margins, count)[count]
            room = slots - _taken(actions[~close], sizes_of(~close), len(slots))
            if room.min() >= 0:
                chosen, prices = _solve(costs[close], room, sizes_of(close), slack)
                settled = _margins(costs, prices, slots < total)[0]
                if (close | (settled == actions)).all():
                    actions[close] = chosen
                    return actions, prices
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
    """Solve the linear program, and give one action to each of the few rows that it splits."""
    actions, held, prices = _insert_rows(
        costs, slots, np.ones(len(costs), np.int64) if sizes is None else sizes
    )
    return actions if sizes is None else _rounded(costs, slots, sizes, held, slack), prices


def _rounded(costs: Floats, slots: Ints, sizes: Ints, held: Ints, slack: int) -> Ints:
    """Round a fractional solution, in which each action has `held` some slots of each row.

    The split rows go where they fit, the largest first. Smaller rows then fill the gaps.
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
def _margins(costs: Floats, prices: Floats, limited: Bools) -> tuple[Ints, Floats]:
    """Each row's best action at these shadow prices, and its margin over the next best.

    Only pairs of actions of which one is `limited` count, since no price can reorder the others.
    """
    actions, margins = np.zeros(len(costs), np.int64), np.full(len(costs), np.inf)
    for n in range(len(costs)):
        best = 0
        for a in range(1, len(prices)):
            if costs[n, a] + prices[a] < costs[n, best] + prices[best]:
                best = a
        actions[n] = best
        for a in range(len(prices)):
            if a != best and (limited[a] or limited[best]):
                margin = costs[n, a] + prices[a] - costs[n, best] - prices[best]
                margins[n] = min(margins[n], margin)
    return actions, margins


@kernel
def _insert_rows(costs: Floats, slots: Ints, sizes: Ints) -> tuple[Ints, Ints, Floats]:
    """Solve by successive shortest paths: a new row may push a chain of others to other actions.

    It returns each row's latest action, the slots of each row that each action holds, and the
    shadow prices. `moves[a * A + b]` is a heap of the rows that have had action a, keyed by how
    much more b would cost them.
    """
    n_rows, n_actions = costs.shape
    actions, prices, room = np.full(n_rows, -1), np.zeros(n_actions), slots.copy()
    held, total = np.zeros((n_rows, n_actions), np.int64), sizes.sum()
    moves = [[(np.inf, -1)] for _ in range(n_actions**2)]
    distance, settled = np.empty(n_actions), np.empty(n_actions, np.bool_)
    mover, origin = np.empty(n_actions, np.int64), np.empty(n_actions, np.int64)
    for new in range(n_rows):
        left = sizes[new]
        while left > 0:
            for a in range(n_actions):
                distance[a], settled[a] = costs[new, a] + prices[a], False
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
                    reached = distance[at] + heap[0][0] + prices[b] - prices[at]
                    if not settled[b] and reached < distance[b]:
                        distance[b], mover[b], origin[b] = reached, heap[0][1], at

            for a in range(n_actions):
                if settled[a]:
                    prices[a] += max(0.0, distance[at] - distance[a])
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
    return actions, held, prices
