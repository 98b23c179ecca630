"""The keyboard shortcut of each class on the labeler's page."""

from collections.abc import Mapping, Sequence
from itertools import count

KEYS = "1234567890abcdefghijklmnopqrtvwxyz"
"""One key for each class, leaving S to skip and U to undo. More classes than this go by number."""


def assign(classes: Sequence[str], before: Mapping[str, str] | None = None) -> dict[str, str]:
    """Map each class to its key or number, in the order of display.

    A class that is called "2" or "B" gets that key. The others keep the keys that they had
    `before`, since labelers press them by habit.
    """
    single = len(classes) <= len(KEYS)

    def is_key(text: str) -> bool:
        if single:
            return len(text) == 1 and text in f"{KEYS}su"
        return text.isascii() and text.isdecimal()

    shown = sorted(classes, key=_natural_order)
    preferences = [
        *((name, name) for name in shown),
        *((name, name.lower()) for name in shown),
        *((name, key) for name, key in (before or {}).items() if name in classes),
    ]
    keys: dict[str, str] = {}
    taken: set[str] = set()
    for name, key in preferences:
        if is_key(key) and name not in keys and key not in taken:
            keys[name] = key
            taken.add(key)
    free = (key for key in (KEYS if single else map(str, count(1))) if key not in taken)
    return {name: keys.get(name) or next(free) for name in shown}


def _natural_order(name: str) -> str:
    return name.zfill(20) if name.isdecimal() else name.casefold()
