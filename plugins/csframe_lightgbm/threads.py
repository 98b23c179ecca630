"""Keep linear trees from running beside multi-threaded boosters.

LightGBM has one thread count for the whole process, which every booster sets anew. Linear trees
size their buffers by that count, and crash if it grows while they run. So they use one thread, and
never run beside a booster that uses more.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_changed = threading.Condition()
_running: Counter[str] = Counter()
_CONFLICTS = {"linear": "several", "several": "linear", "one": "nothing"}


@contextmanager
def taking_turns(threads: int, *, linear: bool) -> Iterator[None]:
    """Wait until no booster of a conflicting kind is running, and count this one as running."""
    own = "linear" if linear else "several" if threads > 1 else "one"
    with _changed:
        _changed.wait_for(lambda: not _running[_CONFLICTS[own]])
        _running[own] += 1
    try:
        yield
    finally:
        with _changed:
            _running[own] -= 1
            _changed.notify_all()
