"""One bar for the whole of a long piece of work."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

R = TypeVar("R")

_FORMAT = "{desc} {bar} {n_fmt}/{total_fmt} [{elapsed}]"


class Progress:
    """Its total grows with each stage. In a log, where a bar cannot be redrawn, it is one line."""

    def __init__(self) -> None:
        self._bar: Any = None

    def track(self, results: Iterable[R], count: int, doing: str) -> Iterator[R]:
        if self._bar is None:
            from tqdm import tqdm

            live = sys.stderr.isatty() or "ipykernel" in sys.modules
            self._bar = tqdm(total=0, leave=False, disable=not live, bar_format=_FORMAT)
            if not live:
                print(f"{doing}...", file=sys.stderr)
        self._bar.total += count
        self._bar.set_description_str(doing)
        for result in results:
            self._bar.update()
            yield result

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
