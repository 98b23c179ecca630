"""The rows that the model would ask about next, before any is handed out."""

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
