"""What the model proposes, before any row is handed out: a plan, or the price of an audit."""

from typing import NamedTuple


class Plan(NamedTuple):
    """The `rows` worth labeling, best first.

    The plan was made at that `revision` of the settings, when the log had `seen` events. `second`
    holds those of the rows that already have a label. If there are no rows, `stop_reason` says why.
    """

    revision: int
    seen: int
    rows: list[int]
    second: frozenset[int]
    stop_reason: str | None


class AuditQuote(NamedTuple):
    """An audit's number of `rows` and its price from the cheapest and the costliest labeler.

    `funds` is what the budget has left.
    """

    rows: int
    lowest_price: float
    highest_price: float
    funds: float
