"""A query that has not been booked, and what it was based on."""

from typing import NamedTuple


class Plan(NamedTuple):
    """The `rows` worth asking, best first, as of the settings' `revision` and `seen` log entries.

    `second` holds those of them that are second opinions. If there are none to ask, `stop_reason`
    says why.
    """

    revision: int
    seen: int
    rows: list[int]
    second: frozenset[int]
    stop_reason: str | None
