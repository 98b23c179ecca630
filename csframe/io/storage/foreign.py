"""Objects that are not csframe's own, such as a pipeline, saved through skops.

skops records a class by its name. So csframe's own objects are taken out of a foreign one first,
and saved as they would be alone.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

from csframe.registry import registry
from csframe.utils.errors import InputError

_MARK = "\0csframe part "


def type_name(value: object, joint: str = ".") -> str:
    return f"{type(value).__module__}{joint}{type(value).__qualname__}"


def dumps(value: Any, is_ours: Callable[[Any], bool]) -> tuple[bytes, list[Any], set[str]]:
    """The bytes, the parts of ours that were taken out, and the types that need trust."""
    import skops.io

    parts: list[Any] = []

    def mark(part: Any) -> str:
        parts.append(part)
        return f"{_MARK}{len(parts) - 1}"

    try:
        content = skops.io.dumps(_swapped(value, is_ours, mark))
    except Exception as error:
        raise InputError(
            f"a {type_name(value)} cannot be saved, since it would not load: {error}. A lambda, or"
            " a function or class defined inside another, must move to the top level of a module"
        ) from None
    return content, parts, needing_trust(content, type_name(value))


def loads(content: bytes, parts: list[Any]) -> Any:
    """Call it only once `needing_trust` is settled."""
    import skops.io

    def marked(part: Any) -> bool:
        return isinstance(part, str) and part.startswith(_MARK)

    value = skops.io.loads(content, trusted=list(untrusted(content)))
    return _swapped(value, marked, lambda mark: parts[int(mark[len(_MARK) :])]) if parts else value


def untrusted(content: bytes) -> set[str]:
    """The types for which skops does not vouch."""
    import skops.io

    return set(skops.io.get_untrusted_types(data=content))


def needing_trust(content: bytes, own_type: str) -> set[str]:
    """The types that a user must vouch for. An installed method's own need no more than that."""
    types = {own_type, *untrusted(content)}
    for plugin in registry.installed().plugins:
        for factory in plugin.offers.get("method", {}).values():
            module = getattr(registry.resolved(factory), "__module__", "csframe")
            if own_type.rpartition(".")[0] == module and plugin.distribution != "csframe":
                return {name for name in types if name.rpartition(".")[0] != module}
    return types


def _swapped(value: Any, wanted: Callable[[Any], bool], swap: Callable[[Any], Any]) -> Any:
    """A deep copy, with `swap` applied to the `wanted` objects. The pickle never leaves memory."""
    found: list[Any] = []

    class Taking(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not wanted(part):
                return None
            found.append(swap(part))
            return len(found) - 1

    class Putting(pickle.Unpickler):
        def persistent_load(self, number: Any) -> Any:
            return found[number]

    buffer = io.BytesIO()
    Taking(buffer).dump(value)
    buffer.seek(0)
    return Putting(buffer).load()
